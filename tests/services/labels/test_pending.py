import pytest

from calibrant import limits
from tests.services.uploads.helpers import expire_data
from tests.support.http import (
    CONFIDENT_ANSWER,
    UNCERTAIN_ANSWER,
    assert_problem_response,
    extract_labels,
    simulate_two_option_answers,
)


@pytest.fixture
def dataset(dataset):
    """A dataset with the revisions `default` and `v2`."""
    for revision in ("default", "v2"):
        dataset.upload(simulate_two_option_answers(1), revision=revision)
    return dataset


def decide_and_get_label(dataset, revision="default", answer=CONFIDENT_ANSWER):
    dataset.decide({"id": "t", **answer}, revision=revision)
    record = dataset.get_record("t", revision=revision)
    return record["label"], record["correct"]


def submit_label(dataset, label, **query):
    return dataset.submit_labels([{"id": "t", "label": label}], **query)


def test_label_without_a_revision_applies_to_every_revision(dataset):
    assert submit_label(dataset, "b") == {"matched": 0, "unknown": ["t"]}
    assert decide_and_get_label(dataset) == ("b", False)
    assert decide_and_get_label(dataset, "v2") == ("b", False)


def test_label_for_one_revision_applies_to_it_only(dataset):
    submit_label(dataset, "a", revision="v2")
    assert decide_and_get_label(dataset) == (None, None)
    assert decide_and_get_label(dataset, "v2") == ("a", True)


def test_correct_applies_to_the_first_decision_only(dataset):
    dataset.submit_labels([{"id": "t", "correct": True}])
    assert decide_and_get_label(dataset) == (None, True)
    assert decide_and_get_label(dataset, "v2") == (None, None)


@pytest.mark.parametrize("first_query", [{}, {"revision": "default"}])
@pytest.mark.parametrize("second_query", [{}, {"revision": "default"}])
def test_latest_pending_label_wins(dataset, first_query, second_query):
    submit_label(dataset, "b", **first_query)
    submit_label(dataset, "a", **second_query)
    assert decide_and_get_label(dataset) == ("a", True)


@pytest.mark.parametrize("query", [{}, {"revision": "v2"}])
def test_correction_reaches_a_revision_that_decides_later(dataset, query):
    submit_label(dataset, "b", **query)
    decide_and_get_label(dataset)
    assert submit_label(dataset, "a")["matched"] == 1
    assert decide_and_get_label(dataset, "v2") == ("a", True)


@pytest.mark.parametrize("answer", [CONFIDENT_ANSWER, UNCERTAIN_ANSWER], ids=["retry", "replace"])
def test_repeated_id_keeps_its_corrected_label(dataset, answer):
    submit_label(dataset, "b")
    decide_and_get_label(dataset)
    assert decide_and_get_label(dataset, answer=answer) == ("b", False)
    submit_label(dataset, "a", revision="default")
    assert decide_and_get_label(dataset) == ("a", True)


def test_invalid_label_affects_neither_its_decision_nor_the_other_labels(dataset):
    truths = [{"label": "a"}, {"label": "A"}, {"label": "b", "correct": True}, {"label": "b"}]
    dataset.submit_labels([{"id": index, **truth} for index, truth in enumerate(truths)])
    decisions = dataset.decide_batch([{"id": index, **CONFIDENT_ANSWER} for index in range(4)])
    assert all(decision["recorded"] for decision in decisions)
    records = dataset.get("/decisions")["decisions"]
    assert [record["correct"] for record in records] == [True, None, None, False]


@pytest.mark.parametrize(("elapsed_days", "expected"), [(1.9, ("a", True)), (2.1, (None, None))])
def test_label_expires_after_retention_days(dataset, elapsed_days, expected):
    dataset.update_settings(retention_days=2)
    submit_label(dataset, "a")
    expire_data(dataset, elapsed_days)
    assert decide_and_get_label(dataset) == expected


def test_request_over_the_limit_stores_no_label(dataset, monkeypatch):
    monkeypatch.setattr(limits, "MAX_PENDING_LABELS", 1)
    labels = [{"id": answer_id, "label": "a"} for answer_id in "tu"]
    assert_problem_response(dataset.request("POST", "/labels", {"labels": labels}), 413)
    assert decide_and_get_label(dataset) == (None, None)


def test_pending_labels_trigger_a_breach(dataset):
    dataset.update_settings(audit_rate=1, target_accuracy=0.9)
    dataset.fit(simulate_two_option_answers(300), method="temperature")
    traffic = simulate_two_option_answers(40, seed=1, error_rate=0.9)
    dataset.submit_labels(extract_labels(traffic))
    dataset.decide_batch(traffic)
    assert dataset.get("/monitor")["status"] == "breached"
