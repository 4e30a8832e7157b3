import pytest

from tests.services.chains import build_chain_answer
from tests.support.http import (
    CONFIDENT_ANSWER,
    UNCERTAIN_ANSWER,
    extract_labels,
    simulate_two_option_answers,
)

CONFIDENT_IN_B = {"probabilities": {"a": 0.0001, "b": 0.9999}}


def test_only_decisions_with_an_id_are_recorded_but_all_are_counted(fitted_dataset):
    assert not fitted_dataset.decide(CONFIDENT_ANSWER)["recorded"]
    decision = fitted_dataset.decide({"id": 7, "label": "b", **UNCERTAIN_ANSWER})
    assert decision["recorded"]
    assert (
        fitted_dataset.get_record("7").items()
        >= (decision | {"label": None, "correct": None}).items()
    )
    assert len(fitted_dataset.get("/decisions")["decisions"]) == 1
    monitor = fitted_dataset.get("/monitor")
    assert (monitor["decisions"], monitor["acted"], monitor["coverage"]) == (2, 1, 0.5)


def test_retry_counts_once_and_new_numbers_replace_the_record(fitted_dataset):
    assert fitted_dataset.decide({"id": "t", **CONFIDENT_ANSWER}) == fitted_dataset.decide(
        {"id": "t", **CONFIDENT_ANSWER}
    )
    assert (
        fitted_dataset.get("/monitor")["decisions"],
        fitted_dataset.get("/monitor")["acted"],
    ) == (1, 1)
    fitted_dataset.decide({"id": "t", **UNCERTAIN_ANSWER})
    assert fitted_dataset.get_record("t")["raw_confidence"] == 0.55
    assert (
        fitted_dataset.get("/monitor")["decisions"],
        fitted_dataset.get("/monitor")["acted"],
    ) == (1, 0)


@pytest.mark.parametrize(
    ("ground_truth", "replacement", "correct"),
    [
        ({"correct": True}, CONFIDENT_IN_B, None),
        ({"correct": True}, UNCERTAIN_ANSWER, True),
        ({"label": "a"}, CONFIDENT_IN_B, False),
    ],
)
def test_replacement_keeps_a_label_that_still_applies(
    fitted_dataset, ground_truth, replacement, correct
):
    fitted_dataset.decide({"id": "t", **CONFIDENT_ANSWER})
    fitted_dataset.submit_labels([{"id": "t", **ground_truth}])
    fitted_dataset.decide({"id": "t", **replacement})
    assert fitted_dataset.get_record("t")["correct"] is correct


def test_audit_sampling_is_deterministic_and_independent_of_the_answer(fitted_dataset):
    fitted_dataset.update_settings(audit_rate=0.25)

    def get_audit_flags(answer, **query):
        decisions = fitted_dataset.decide_batch(
            [{"id": index, **answer} for index in range(2000)], **query
        )
        return [decision["audit"] for decision in decisions]

    expected_flags = get_audit_flags(CONFIDENT_ANSWER)
    assert 400 < sum(expected_flags) < 600  # five standard deviations
    assert (
        get_audit_flags(UNCERTAIN_ANSWER)
        == get_audit_flags(CONFIDENT_ANSWER, target_accuracy=0.9999)
        == expected_flags
    )


def test_unlabelled_audits_are_paginated(dataset):
    dataset.update_settings()
    answers = simulate_two_option_answers(25)
    dataset.decide_batch(answers)
    dataset.submit_labels(extract_labels(answers[:5]))
    ids, after = [], 0
    while after is not None:
        page = dataset.get("/decisions", awaiting_label=True, limit=10, after=after)
        ids, after = ids + [decision["id"] for decision in page["decisions"]], page["next"]
    assert ids == [answer["id"] for answer in answers[5:]]


def test_audit_remains_an_audit_when_retried_after_a_fit(dataset):
    dataset.update_settings(audit_rate=0)
    dataset.decide({"id": "t", **CONFIDENT_ANSWER})
    dataset.fit(simulate_two_option_answers(2000), method="temperature")
    retry = dataset.decide({"id": "t", **CONFIDENT_ANSWER})
    assert (retry["decision"], retry["audit"]) == ("act", True)
    assert dataset.get_record("t", awaiting_label=True).items() >= retry.items()


def test_replacement_drops_correct_if_an_earlier_step_changes(dataset):
    dataset.update_settings()
    dataset.decide({"id": "t", **build_chain_answer("x", "other")})
    dataset.submit_labels([{"id": "t", "correct": True}])
    dataset.decide({"id": "t", **build_chain_answer("y", "other")})
    assert dataset.get_record("t")["correct"] is None


def test_self_selected_label_does_not_complete_a_later_audit(fitted_dataset):
    fitted_dataset.update_settings(audit_rate=0)
    fitted_dataset.decide({"id": "t", **CONFIDENT_ANSWER})
    fitted_dataset.submit_labels([{"id": "t", "label": "b"}])
    fitted_dataset.update_settings(audit_rate=1)
    fitted_dataset.decide({"id": "t", **UNCERTAIN_ANSWER})
    assert fitted_dataset.get_record("t", awaiting_label=True)["label"] == "b"
    fitted_dataset.submit_labels([{"id": "t", "label": "b"}])
    assert fitted_dataset.get_record("t")["correct"] is False
