import pytest

from tests.services.chains import build_chain_answer
from tests.support.http import get_problem_location

ANSWER = {"probabilities": {"lost_card": 0.9, "refund": 0.1}}
STEP_LABELS = [{"name": "group", "label": "G"}, {"name": "intent", "label": "i"}]


@pytest.mark.parametrize(
    ("answer", "truth", "field"),
    [
        (ANSWER, {"label": "Lost_Card"}, "label"),
        (ANSWER, {"label": "lost card"}, "label"),
        (ANSWER, {"label": " refund "}, "label"),
        ({"confidence": 0.9, "prediction": "refund"}, {"label": "REFUND"}, "label"),
        (build_chain_answer("g", "i"), {"label": "I"}, "label"),
        (build_chain_answer("g", "i"), {"steps": STEP_LABELS}, "steps"),
    ],
)
def test_misspelt_label_rejects_the_request(dataset, answer, truth, field):
    dataset.update_settings()
    dataset.decide({"id": "valid", **ANSWER})
    dataset.decide({"id": "t", **answer})
    body = {"labels": [{"id": "valid", "label": "refund"}, {"id": "t", **truth}]}
    assert get_problem_location(dataset.request("POST", "/labels", body)) == (1, field)
    assert dataset.get_record("valid")["label"] is None


def test_label_of_an_unknown_id_is_checked_against_the_options_setting(dataset):
    dataset.update_settings(options=["lost_card", "refund"])
    body = {"labels": [{"id": "t", "label": "Refund"}]}
    assert get_problem_location(dataset.request("POST", "/labels", body)) == (0, "label")


@pytest.mark.parametrize("label", ["US", "other"])
def test_distinct_option_or_unlisted_label_counts_as_incorrect(dataset, label):
    dataset.update_settings()
    dataset.decide({"id": "t", "probabilities": {"us": 0.9, "US": 0.1}})
    dataset.submit_labels([{"id": "t", "label": label}])
    assert dataset.get_record("t")["correct"] is False
