from datetime import UTC, datetime

import pytest

from tests.support.http import (
    CONFIDENT_ANSWER,
    assert_problem_response,
    assert_success,
    get_problem_location,
    simulate_two_option_answers,
)

METHODS = ["auto", "temperature", "isotonic", "platt", "isotonic_per_option", "smooth"]


def test_refit_creates_version_and_rollback_restores_decisions(fitted_dataset):
    original_decision, original_calibrator = (
        fitted_dataset.decide(CONFIDENT_ANSWER),
        fitted_dataset.get("/calibrators/1"),
    )
    assert (
        fitted_dataset.fit(simulate_two_option_answers(500, seed=1, error_rate=0.3))["version"] == 2
    )
    assert fitted_dataset.decide(CONFIDENT_ANSWER)["calibrator"] == 2
    calibrators = fitted_dataset.get("/calibrators")["calibrators"]
    assert [calibrator["active"] for calibrator in calibrators] == [False, True]
    assert (
        assert_success(fitted_dataset.request("POST", "/calibrators/1/activate"))
        == original_calibrator
    )
    assert fitted_dataset.decide(CONFIDENT_ANSWER) == original_decision


def test_inactive_calibrator_can_be_evaluated(fitted_dataset):
    assert not fitted_dataset.fit(method="isotonic", activate=False)["active"]
    assert fitted_dataset.decide(CONFIDENT_ANSWER)["calibrator"] == 1
    assert fitted_dataset.evaluate(simulate_two_option_answers(50), calibrator=2)["calibrator"] == 2


def test_unfitted_revision_defers_without_affecting_fitted_revision(fitted_dataset):
    fitted_dataset.upload(simulate_two_option_answers(2000, seed=1), revision="v2")
    decision = fitted_dataset.decide(CONFIDENT_ANSWER, revision="v2")
    assert (decision["reason"], decision["confidence"]) == ("no_calibrator", None)
    fitted_dataset.fit(revision="v2")
    assert fitted_dataset.decide(CONFIDENT_ANSWER)["calibrator"] == 1
    assert fitted_dataset.decide(CONFIDENT_ANSWER, revision="v2")["calibrator"] == 2


def test_threshold_for_any_target_survives_replacing_answers(fitted_dataset):
    default, empirical = (
        fitted_dataset.get("/threshold"),
        fitted_dataset.get("/threshold", assurance=0),
    )
    fitted_dataset.upload(simulate_two_option_answers(3, seed=9))
    lower_target = fitted_dataset.get("/threshold", target_accuracy=0.95)
    assert empirical["coverage"] > default["coverage"] < lower_target["coverage"]
    fitted_dataset.update_settings(target_accuracy=0.95)
    assert fitted_dataset.get("/threshold") == lower_target
    assert fitted_dataset.get("/plan")["coverage"] == lower_target["coverage"]


def test_status_distinguishes_too_few_answers_from_out_of_reach(dataset):
    small_sample = dataset.fit([{"confidence": 0.9, "correct": True}] * 113)["threshold"]
    assert (small_sample["status"], small_sample["threshold"]) == ("too_few_answers", None)
    assert small_sample["answers_needed"] > 0
    low_accuracy = dataset.fit(simulate_two_option_answers(2000, error_rate=0.3))["threshold"]
    assert (low_accuracy["status"], low_accuracy["threshold"]) == ("out_of_reach", None)
    reachable_accuracy = low_accuracy["reachable_accuracy"]
    assert dataset.get("/threshold", target_accuracy=reachable_accuracy)["status"] == "ok"
    assert dataset.decide(CONFIDENT_ANSWER)["reason"] == "no_threshold"


@pytest.mark.parametrize("method", METHODS)
def test_single_batch_and_evaluation_results_agree(dataset, method):
    dataset.update_settings(target_accuracy=0.95)
    assert dataset.fit(simulate_two_option_answers(1000), method=method)["method"] == method
    answers = simulate_two_option_answers(300, seed=1)
    batch = dataset.decide_batch(answers)
    assert [dataset.decide(answer) for answer in answers[:10]] == batch[:10]
    is_correct = [
        decision["prediction"] == answer["label"]
        for decision, answer in zip(batch, answers, strict=True)
        if decision["decision"] == "act"
    ]
    evaluation = dataset.evaluate(answers)
    assert evaluation["coverage"] == pytest.approx(len(is_correct) / 300)
    assert evaluation["accuracy"] == pytest.approx(sum(is_correct) / len(is_correct))
    mean_confidence = sum(decision["confidence"] for decision in batch) / 300
    assert evaluation["calibrated"]["mean_confidence"] == pytest.approx(mean_confidence)


def test_since_excludes_earlier_answers_from_fit(dataset):
    dataset.upload(simulate_two_option_answers(30))
    since = datetime.now(UTC).isoformat()
    dataset.upload(simulate_two_option_answers(20, seed=1), "POST")
    assert dataset.fit(since=since)["answers"] == 20
    assert dataset.fit(since="2020-01-01")["answers"] == 50
    assert_problem_response(dataset.request("POST", "/calibrators", {"since": "9999-01-01"}), 409)


def test_missing_prerequisites_have_distinct_error_codes(dataset):
    assert_problem_response(dataset.request("POST", "/calibrators"), 404, "unknown_dataset")
    dataset.update_settings()
    assert_problem_response(dataset.request("POST", "/calibrators"), 409, "nothing_to_fit")
    assert_problem_response(dataset.request("GET", "/threshold"), 409, "no_calibrator")
    response = dataset.request("POST", "/evaluations", {"answers": simulate_two_option_answers(1)})
    assert_problem_response(response, 409, "no_calibrator")
    response = dataset.request("POST", "/calibrators/4/activate")
    assert_problem_response(response, 404, "unknown_calibrator")


@pytest.mark.parametrize(
    "body",
    [
        {"target_accuracy": 0.9},
        {"method": "best"},
        {"activate": 1},
        {"since": 2020},
        {"since": "2020"},
    ],
)
def test_invalid_fit_request_is_rejected(dataset, body):
    assert get_problem_location(dataset.request("POST", "/calibrators", body)) == (None, *body)
