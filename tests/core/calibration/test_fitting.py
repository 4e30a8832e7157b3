from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from calibrant.core.calibration.fitting import MAX_CURVE_BINS, fit_calibration
from calibrant.core.calibration.methods import load_model
from calibrant.core.risk_control.target import RiskTarget
from calibrant.core.risk_control.threshold import find_threshold
from calibrant.core.sampling.design import SamplingDesign
from tests.core.calibration.shapes import (
    generate_rows,
    map_probabilities,
    simulate_confidences,
    simulate_distributions,
)
from tests.support.answers import build_answers


def test_report_uses_out_of_fold_confidence():
    answers = build_answers(generate_rows("confidence"))
    result = fit_calibration(answers, "isotonic")
    in_sample = load_model("isotonic", result.parameters).apply(answers).confidence
    assert result.report.calibrated.brier > np.mean((in_sample - answers.correct) ** 2) + 0.01


@pytest.mark.parametrize("method", ["auto", "temperature", "platt", "smooth"])
def test_report_preserves_ties_across_folds(method):
    rng = np.random.default_rng(0)
    confidences = rng.choice([0.6, 0.8, 0.95], 600, p=[0.1, 0.2, 0.7]).tolist()
    rows = [{"confidence": c, "correct": rng.random() < c} for c in confidences]
    result = fit_calibration(build_answers(rows), method)
    raw, calibrated = result.report.raw, result.report.calibrated
    assert (calibrated.distinct_confidences, calibrated.largest_tie) == (3, raw.largest_tie)
    assert calibrated.auroc == pytest.approx(raw.auroc)
    assert "large_tie" in [warning.code for warning in result.warnings]


@pytest.mark.parametrize("shape", ["full distribution", "top k"])
def test_threshold_statistics_are_independent_of_option_order(shape):
    rows = generate_rows(shape)
    reversed_rows = map_probabilities(rows, lambda options: dict(reversed(options.items())))
    expected = fit_calibration(build_answers(rows)).threshold_statistics
    actual = fit_calibration(build_answers(reversed_rows)).threshold_statistics
    assert actual.errors.tolist() == expected.errors.tolist()
    assert actual.cuts == pytest.approx(expected.cuts)


@pytest.mark.parametrize("repeat_count", [0, 10])
def test_unseen_free_text_prediction_meets_same_threshold_as_training_answers(repeat_count):
    predictions = ["frequent"] * repeat_count + [f"text {i}" for i in range(repeat_count, 400)]
    rows = [
        {"confidence": 0.95, "prediction": prediction, "correct": i % 25 < 24}
        for i, prediction in enumerate(predictions)
    ]
    result = fit_calibration(build_answers(rows))
    selection = find_threshold(result.threshold_statistics, RiskTarget(0.9, 0.9))
    unseen = build_answers([{"confidence": 0.95, "prediction": "new text"}], labelled=False)
    assert selection.coverage == 1
    assert load_model("auto", result.parameters).apply(unseen).confidence[0] >= selection.threshold


def test_report_has_same_distinct_confidence_count_as_final_model():
    answers = build_answers(generate_rows("chain"))
    result = fit_calibration(answers)
    confidence = load_model("auto", result.parameters).apply(answers).confidence
    assert result.report.calibrated.distinct_confidences == len(set(confidence.tolist()))


@pytest.mark.parametrize(("n", "decimals"), [(3, 9), (300, 1), (3000, 9)])
def test_curve_bins_partition_answers_without_splitting_ties(n, decimals):
    rows = simulate_confidences(np.random.default_rng(0), n)
    answers = build_answers(
        [row | {"confidence": round(row["confidence"], decimals)} for row in rows]
    )
    result = fit_calibration(answers, "smooth")
    raw = answers.confidence
    calibrated = load_model("smooth", result.parameters).apply(answers).confidence
    assert len(result.curve) <= MAX_CURVE_BINS
    assert sum(curve_bin.answers for curve_bin in result.curve) == n
    assert all(left.raw_high < right.raw_low for left, right in pairwise(result.curve))
    for curve_bin in result.curve:
        is_in_bin = (raw >= curve_bin.raw_low) & (raw <= curve_bin.raw_high)
        expected = [values[is_in_bin].mean() for values in (raw, calibrated, answers.correct)]
        actual = [curve_bin.raw_mean, curve_bin.calibrated_mean, curve_bin.accuracy]
        assert actual == pytest.approx(expected)


def get_warning_codes(result):
    return [warning.code for warning in result.warnings]


@pytest.mark.parametrize("method", ["auto", "temperature"])
def test_doubled_file_has_the_threshold_of_the_single_file(method):
    rows = simulate_distributions(np.random.default_rng(0), 300)
    single, doubled = (fit_calibration(build_answers(rows * n), method) for n in (1, 2))
    assert "repeated_answers" in set(get_warning_codes(doubled)) - set(get_warning_codes(single))
    expected, actual = single.threshold_statistics, doubled.threshold_statistics
    for name in ("cuts", "coverage", "trials", "errors"):
        assert getattr(actual, name) == pytest.approx(getattr(expected, name))
    target = RiskTarget(0.8, 0.9)
    threshold = find_threshold(replace(actual, looks=expected.looks), target).threshold
    assert threshold is not None
    assert threshold == pytest.approx(find_threshold(expected, target).threshold)


def test_rejection_sample_has_the_weighted_error_rate():
    confidences = np.random.default_rng(0).random(20_000).tolist()
    rows = [
        {"confidence": c, "correct": i % 10 > 0, "weight": 1 if i % 10 else 3}
        for i, c in enumerate(confidences)
    ]
    statistics = fit_calibration(build_answers(rows), "platt").threshold_statistics
    assert statistics.errors[-1] / statistics.trials[-1] == pytest.approx(3 / 12, abs=0.01)


def test_rows_are_thinned_against_the_largest_weight_in_the_traffic():
    answers = build_answers(simulate_confidences(np.random.default_rng(0), 1000))
    design = SamplingDesign.from_weights(answers.weight, max_weight=4)
    statistics = fit_calibration(answers, "platt", design=design).threshold_statistics
    assert statistics.trials[-1] == pytest.approx(250, abs=45)


def test_trial_probability_follows_the_input_order():
    answers = build_answers(generate_rows("confidence"))
    design = SamplingDesign(answers.correct.astype(float))
    statistics = fit_calibration(answers, "platt", design=design).threshold_statistics
    assert (statistics.trials[-1], statistics.errors[-1]) == (answers.correct.sum(), 0)


def test_unlabelled_answers_are_errors_at_their_calibrated_confidence():
    answers = build_answers(generate_rows("confidence"))
    design = SamplingDesign(
        np.ones(len(answers)),
        unlabelled=build_answers([{"confidence": 1}], labelled=False),
        unlabelled_raw_confidence=np.array([1.0, 0.0]),
    )
    baseline = fit_calibration(answers, "smooth").threshold_statistics
    actual = fit_calibration(answers, "smooth", design=design).threshold_statistics
    expected = [2] * (len(answers) - 1) + [3]
    assert (actual.errors - baseline.errors).tolist() == expected
    assert (actual.trials - baseline.trials).tolist() == expected
