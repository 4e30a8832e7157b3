import time

from tests.services.samples import cause_breach, decide_and_label
from tests.support.http import (
    CONFIDENT_ANSWER,
    assert_problem_response,
    assert_success,
    extract_labels,
    simulate_two_option_answers,
)


def delete_label(dataset, answer_id, **query):
    return dataset.request("DELETE", "/labels", id=answer_id, **query)


def list_queue_ids(dataset, limit):
    return [item["id"] for item in dataset.get("/queue", limit=limit)["items"]]


def test_audit_awaits_a_label_again_and_a_pending_label_is_not_applied(dataset):
    dataset.update_settings(audit_rate=1)
    decide_and_label(dataset, [{"id": "t1", "label": "b", **CONFIDENT_ANSWER}])
    dataset.submit_labels([{"id": "t2", "label": "b"}])
    for answer_id in ("t1", "t2"):
        assert_success(delete_label(dataset, answer_id))
        assert_problem_response(delete_label(dataset, answer_id), 404, "label_not_found")
    dataset.decide({"id": "t2", **CONFIDENT_ANSWER})
    awaiting = dataset.get("/decisions", awaiting_label=True)["decisions"]
    assert [(row["id"], row["label"]) for row in awaiting] == [("t1", None), ("t2", None)]


def test_error_behind_a_breach_cannot_be_removed(fitted_dataset):
    fitted_dataset.update_settings(audit_rate=1)
    decide_and_label(fitted_dataset, [{"id": "error", "label": "b", **CONFIDENT_ANSWER}])
    cause_breach(fitted_dataset)
    assert_problem_response(delete_label(fitted_dataset, "error"), 409, "label_in_use")
    assert fitted_dataset.get_record("error")["correct"] is False


def test_label_of_a_decision_that_would_expire_cannot_be_removed(dataset, monkeypatch):
    dataset.update_settings()
    decide_and_label(dataset, [{"id": "t1", "label": "b", **CONFIDENT_ANSWER}])
    later = type("Clock", (), {"time": lambda: time.time() + 31 * 86_400})
    monkeypatch.setattr("calibrant.services.labels.removal.time", later)
    assert_problem_response(delete_label(dataset, "t1"), 409, "label_in_use")


def test_queue_lists_the_item_again_until_a_calibrator_uses_its_label(dataset):
    # The pool's order is random, and errors among the first labels would leave the queue `done`.
    answers = simulate_two_option_answers(1000, error_rate=0)
    assert_success(dataset.request("PUT", "/pool", {"answers": answers}))
    ids = list_queue_ids(dataset, 60)
    labels = extract_labels(answer for answer in answers if answer["id"] in ids)
    dataset.submit_labels(labels)
    assert_success(delete_label(dataset, ids[3]))
    assert list_queue_ids(dataset, 1) == [ids[3]]
    assert dataset.get("/pool")["labelled"] == 59
    dataset.submit_labels(labels)
    dataset.fit()
    assert_problem_response(delete_label(dataset, ids[3]), 409, "label_in_use")


def test_decisions_are_paginated_newest_first(dataset):
    dataset.update_settings()
    dataset.decide_batch([{"id": index, **CONFIDENT_ANSWER} for index in range(3)])
    first = dataset.get("/decisions", order="newest", limit=2)
    last = dataset.get("/decisions", order="newest", limit=2, after=first["next"])
    assert [row["id"] for row in first["decisions"] + last["decisions"]] == ["2", "1", "0"]
    assert last["next"] is None
