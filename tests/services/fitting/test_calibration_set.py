import pytest

from tests.services.samples import decide_and_label, fit_temperature, get_warning_codes
from tests.support.http import extract_labels, get_problem_location, simulate_two_option_answers

ANSWERS = simulate_two_option_answers(2000)


def is_correct(answer):
    return answer["probabilities"][answer["label"]] > 0.5


def fit_on_audits(dataset, answers, labelled):
    dataset.update_settings()
    dataset.decide_batch(answers)
    dataset.submit_labels(extract_labels(labelled))
    return fit_temperature(dataset)


def test_skipped_errors_do_not_raise_coverage(dataset):
    skipped = [answer for answer in ANSWERS if not is_correct(answer)][1::5]
    partial = fit_on_audits(dataset, ANSWERS, [a for a in ANSWERS if a not in skipped])
    complete = fit_temperature(dataset, ANSWERS, revision="complete")
    assert "unlabelled_audits_as_errors" in get_warning_codes(partial)
    assert partial["threshold"]["coverage"] == pytest.approx(
        complete["threshold"]["coverage"], abs=0.03
    )


def test_half_labelled_audits_give_no_threshold_until_the_rest_are_labelled(dataset):
    calibrator = fit_on_audits(dataset, ANSWERS, ANSWERS[::2])
    assert "audits_incomplete" in get_warning_codes(calibrator)
    assert (calibrator["answers"], calibrator["threshold"]["threshold"]) == (1000, None)
    dataset.submit_labels(extract_labels(ANSWERS))
    assert fit_temperature(dataset)["threshold"]["status"] == "ok"


def test_audits_count_fully_beside_an_upload_with_large_equal_weights(dataset):
    dataset.update_settings()
    thresholds = []
    for weight in (1, 100):
        revision = f"weight-{weight}"
        dataset.upload([a | {"weight": weight} for a in ANSWERS[:100]], revision=revision)
        decide_and_label(dataset, ANSWERS[100:], revision=revision)
        thresholds.append(fit_temperature(dataset, revision=revision)["threshold"])
    assert thresholds[0]["status"] == "ok"
    assert thresholds[1]["coverage"] == pytest.approx(thresholds[0]["coverage"])


def test_unequal_weights_are_thinned_against_max_weight(dataset):
    dataset.upload([answer | {"weight": 1 + index % 2} for index, answer in enumerate(ANSWERS)])
    for settings in ({}, {"max_weight": 1.5}):
        response = dataset.request("POST", "/calibrators", {"settings": settings})
        assert get_problem_location(response)[1] == "max_weight"
    for max_weight, expected_status in ((2, "ok"), (100, "too_few_answers")):
        calibrator = fit_temperature(dataset, settings={"max_weight": max_weight})
        assert calibrator["threshold"]["status"] == expected_status


@pytest.mark.parametrize("options_order", ["before_fit", "after_fit"])
def test_reported_coverage_and_accuracy_allow_for_options(dataset, options_order):
    # Predictions of "c" are always correct, but are deferred once `options` is set.
    answers = [
        {"prediction": "c", "confidence": 0.5 + index / 2001, "label": "c"}
        if index % 5
        else {"prediction": "a", "confidence": 0.5 + index / 2001, "label": "ab"[index % 65 == 0]}
        for index in range(1000)
    ]
    dataset.update_settings(target_accuracy=0.85, min_recall=0)
    dataset.upload(answers)
    if options_order == "after_fit":
        assert fit_temperature(dataset)["threshold"]["coverage"] == 1
    dataset.update_settings(options=["a", "b"])
    if options_order == "before_fit":
        fit_temperature(dataset)
    pairs = zip(answers, dataset.decide_batch(answers), strict=True)
    outcomes = [a["label"] == d["prediction"] for a, d in pairs if d["decision"] == "act"]
    acting = dataset.get("/calibrators/1")["acting"]
    assert dataset.get("/threshold")["coverage"] == acting["coverage"]
    assert acting["coverage"] == pytest.approx(len(outcomes) / 1000, abs=0.005)
    assert acting["accuracy"] == pytest.approx(sum(outcomes) / len(outcomes), abs=0.005)
    assert dataset.get("/threshold", target_accuracy=0.97)["threshold"] is None


def test_since_includes_audits_from_before_the_upload(fitted_dataset):
    fitted_dataset.update_settings(audit_rate=1)
    decide_and_label(fitted_dataset, simulate_two_option_answers(100, seed=1))
    assert fit_temperature(fitted_dataset, simulate_two_option_answers(300, seed=2))["audits"] == 0
    refit = fit_temperature(fitted_dataset, since="2000-01-01")
    assert (refit["answers"], refit["audits"]) == (400, 100)
