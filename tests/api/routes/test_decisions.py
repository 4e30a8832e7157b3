import json
import math

import pytest

from calibrant import limits
from tests.support.http import (
    CONFIDENT_ANSWER,
    UNCERTAIN_ANSWER,
    assert_problem_response,
    get_problem_location,
    simulate_two_option_answers,
)

# An accuracy of 3/4 at confidence 0.9 gives a temperature of exactly 2.
OVERCONFIDENT_ANSWERS = [
    {"probabilities": {"0": 0.9, "1": 0.1}, "label": label} for label in (0, 0, 0, 1)
]


def test_acts_if_and_only_if_confidence_reaches_threshold(fitted_dataset):
    threshold = fitted_dataset.get("/threshold")["threshold"]
    decisions = fitted_dataset.decide_batch(simulate_two_option_answers(2000))
    assert {decision["reason"] for decision in decisions} == {"meets_threshold", "below_threshold"}
    for decision in decisions:
        assert decision["threshold"] == threshold
        assert (decision["decision"] == "act") == (decision["confidence"] >= threshold)


def test_target_override_applies_to_one_request(fitted_dataset):
    assert fitted_dataset.decide(UNCERTAIN_ANSWER, target_accuracy=0.6)["decision"] == "act"
    assert fitted_dataset.decide(UNCERTAIN_ANSWER)["decision"] == "defer"


def test_probabilities_logprobs_and_logits_are_equivalent_but_not_inferred(dataset):
    dataset.fit(OVERCONFIDENT_ANSWERS, method="temperature")
    logprobs = [math.log(0.8), math.log(0.2)]
    equivalent_answers = [
        {"probabilities": [0.8, 0.2]},
        {"logits": [3, 1.6137]},
        {"logprobs": logprobs},
    ]
    for decision in dataset.decide_batch(equivalent_answers):
        assert decision["confidence"] == pytest.approx(2 / 3, abs=1e-4)
    response = dataset.request("POST", "/decisions", {"probabilities": [3, 1.6]})
    assert "logits" in assert_problem_response(response, 422)["detail"]
    response = dataset.request("POST", "/decisions", {"confidence": 0.8})
    assert get_problem_location(response) == (0, "confidence")


def test_detail_adds_calibrated_probabilities(dataset):
    dataset.fit(OVERCONFIDENT_ANSWERS, method="temperature")
    assert "steps" not in dataset.decide({"probabilities": [0.8, 0.2]})
    decision = dataset.decide({"probabilities": [0.8, 0.2]}, detail=True)
    assert decision["probabilities"] == pytest.approx({"0": 2 / 3, "1": 1 / 3})
    assert decision["steps"] == [{"name": "answer", "probabilities": decision["probabilities"]}]


def test_tiny_sample_without_errors_defers(dataset):
    answer = {"probabilities": {"a": 0.8, "b": 0.2}}
    calibrator = dataset.fit([answer | {"label": "a"}] * 4, method="temperature")
    assert "temperature_at_bound" in [warning["code"] for warning in calibrator["warnings"]]
    assert dataset.decide(answer)["decision"] == "defer"


def test_binary_prediction_follows_calibrated_score(dataset):
    underestimated_scores = [{"score": index / 1000, "label": index > 200} for index in range(1000)]
    dataset.fit(underestimated_scores, method="isotonic")
    decision = dataset.decide({"id": "t1", "score": 0.4})
    assert (decision["prediction"], decision["score"], decision["raw_confidence"]) == ("1", 1, 0.4)
    dataset.submit_labels([{"id": "t1", "correct": True}])
    assert (dataset.get_record("t1")["label"], dataset.get_record("t1")["correct"]) == ("1", True)


def test_unknown_option_is_deferred(fitted_dataset):
    assert fitted_dataset.decide({"probabilities": {"c": 0.9999}})["reason"] == "unknown_option"
    assert fitted_dataset.decide({"probabilities": {"a": 0.9999, "c": 0.0001}})["decision"] == "act"
    fitted_dataset.update_settings(options=["b", "c"])
    assert fitted_dataset.decide(CONFIDENT_ANSWER)["reason"] == "unknown_option"


def test_top_k_calibration_accepts_unseen_options(dataset):
    answers = [{"probabilities": {str(index % 9): 0.99}, "correct": True} for index in range(300)]
    dataset.fit(answers, method="temperature")
    assert dataset.decide({"probabilities": {"new": 0.999}})["decision"] == "act"


def test_revision_is_required_when_only_named_revisions_are_fitted(dataset):
    dataset.fit(simulate_two_option_answers(20), "v7")
    response = dataset.request("POST", "/decisions", CONFIDENT_ANSWER)
    assert "'v7'" in assert_problem_response(response, 422)["detail"]
    assert dataset.decide(CONFIDENT_ANSWER, revision="default")["reason"] == "no_calibrator"


@pytest.mark.parametrize("path", ["/decisions", "/decisions/batch", "/evaluations"])
@pytest.mark.parametrize(
    "query",
    [{"target": 0.9}, {"target_accuracy": "nan"}, {"assurance": [0, 0.5]}, {"revision": ""}],
)
def test_invalid_query_is_rejected(dataset, path, query):
    response = dataset.request("POST", path, CONFIDENT_ANSWER, **query)
    assert get_problem_location(response) == (None, *query)


def test_large_batch_matches_small_batch_and_records_nothing_if_rejected(fitted_dataset):
    answers = simulate_two_option_answers(9000, seed=1)
    invalid_batch = {"answers": [*answers, {"probabilities": {}}]}
    response = fitted_dataset.request("POST", "/decisions/batch", invalid_batch)
    assert get_problem_location(response) == (9000, "probabilities")
    assert fitted_dataset.get("/decisions")["decisions"] == []
    assert fitted_dataset.decide_batch(answers)[-50:] == fitted_dataset.decide_batch(answers[-50:])
    assert fitted_dataset.get("/monitor")["decisions"] == 9000
    assert fitted_dataset.decide_batch([]) == []


def test_revisions_created_by_decisions_are_limited(fitted_dataset, monkeypatch):
    monkeypatch.setattr(limits, "MAX_EMPTY_REVISIONS", 3)
    for revision in range(3):
        assert fitted_dataset.decide({"id": 1, **CONFIDENT_ANSWER}, revision=revision)["recorded"]
    assert len(fitted_dataset.get()["revisions"]) == 4
    response = fitted_dataset.request("POST", "/decisions", CONFIDENT_ANSWER, revision=3)
    assert_problem_response(response, 413, "too_many_revisions")
    assert fitted_dataset.decide(CONFIDENT_ANSWER, revision=2)["reason"] == "no_calibrator"
    fitted_dataset.upload(simulate_two_option_answers(5), revision=3)


@pytest.mark.parametrize("kind", ["regular", "irregular", "streamed"])
def test_large_json_is_decided_in_order_and_recorded(fitted_dataset, kind):
    answers = [
        {"id": f"t{index}", "text": "x" * 500, **(CONFIDENT_ANSWER, UNCERTAIN_ANSWER)[index % 2]}
        for index in range(2_500)
    ]
    if kind == "irregular":
        answers[0] = {"note": "a first key that no other answer has"} | answers[0]
    body = json.dumps({"answers": answers}).encode()
    response = fitted_dataset.client.post(
        f"/v1/datasets/{fitted_dataset.name}/decisions/batch",
        content=iter([body]) if kind == "streamed" else body,
    )
    assert [(d["id"], d["decision"], d["recorded"]) for d in response.json()["decisions"]] == [
        (f"t{index}", ("act", "defer")[index % 2], True) for index in range(2_500)
    ]
    assert fitted_dataset.get("/monitor")["decisions"] == 2_500
