import pytest

import calibrant
from tests.support.http import CONFIDENT_ANSWER, simulate_two_option_answers

POOL = simulate_two_option_answers(1000)
LABELS = {answer["id"]: answer["label"] for answer in POOL}


def test_interrupted_call_resumes_with_the_same_result():
    called_ids = []

    def get_label(item):
        called_ids.append(item.id)
        if len(called_ids) == 14:
            raise KeyboardInterrupt
        return LABELS[item.id]

    with pytest.raises(KeyboardInterrupt) as raised:
        calibrant.label_and_fit(POOL, get_label, budget=55, target_accuracy=0.9)
    resumed = calibrant.label_and_fit(
        POOL, get_label, budget=42, label_cache=raised.value.label_cache, target_accuracy=0.9
    )
    expected = calibrant.label_and_fit(
        POOL, lambda item: LABELS[item.id], budget=55, target_accuracy=0.9
    )
    assert resumed.answers == len(called_ids) - 1 == 55
    assert resumed.threshold == expected.threshold
    assert resumed.decide(CONFIDENT_ANSWER).decision == "act"


def test_labelling_stops_within_the_budget_if_the_target_is_unreachable():
    pool = simulate_two_option_answers(1000, error_rate=0.4)
    labels = {answer["id"]: answer["label"] for answer in pool}
    calibrator = calibrant.label_and_fit(pool, lambda item: labels[item.id], budget=1000)
    assert calibrator.answers < 500
    assert calibrator.threshold.threshold is None


@pytest.mark.parametrize("value", [None, {}, "A", {"label": "a", "undecidable": True}])
def test_invalid_label_is_rejected_and_not_cached(value):
    with pytest.raises(calibrant.InvalidInputError) as raised:
        calibrant.label_and_fit(POOL, lambda item: value, budget=5)
    assert raised.value.label_cache == {}


def test_pool_that_is_too_small_for_the_target_is_reported():
    with pytest.raises(calibrant.ConflictError, match="too small"):
        calibrant.label_and_fit(POOL[:50], lambda item: LABELS[item.id], budget=50)
