import io
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy.stats import binomtest

from calibrant.core.evaluation.selective_metrics import OptionOutcomes
from calibrant.core.policies.global_threshold import GlobalThresholdPolicy
from tests.core.evaluation.identity import apply_identity_calibration
from tests.core.risk_control.samples import build_trials
from tests.support.answers import build_answers


def build_outcomes(answers):
    return OptionOutcomes.from_answers(answers, apply_identity_calibration(answers))


def build_row(option, confidence, correct, **extra_fields):
    return {"prediction": option, "confidence": confidence, "correct": correct, **extra_fields}


ANSWERS = build_answers(
    [build_row("accurate", 0.95, True)] * 8
    + [
        build_row("inaccurate", 0.9, True),
        build_row("inaccurate", 0.9, False),
        build_row("inaccurate", 0.5, False),
    ]
    + [build_row("deferred", 0.4, True)]
)


def compute_selective_metrics(answers, calibrated, acted):
    return OptionOutcomes.from_answers(answers, calibrated).evaluate_actions(acted)


def evaluate_threshold(outcomes, threshold, allowed_options=None):
    is_action = GlobalThresholdPolicy(threshold).select_actions(outcomes.confidence)
    return outcomes.evaluate_actions(is_action & outcomes.find_eligible_rows(allowed_options))


def test_options_are_sorted_by_accuracy_with_fully_deferred_options_last():
    result = compute_selective_metrics(
        ANSWERS, apply_identity_calibration(ANSWERS), ANSWERS.confidence >= 0.9
    )
    assert (result.answers, result.acted, result.accuracy) == (12, 10, 0.9)
    assert result.accuracy_interval == approx(tuple(binomtest(9, 10).proportion_ci()))
    assert [(row.option, row.answers, row.coverage, row.accuracy) for row in result.options] == [
        ("inaccurate", 3, 2 / 3, 0.5),
        ("accurate", 8, 1, 1),
        ("deferred", 1, 0, None),
    ]


def test_policy_without_a_threshold_has_zero_coverage():
    result = evaluate_threshold(build_outcomes(ANSWERS), None)
    assert (result.coverage, result.accuracy, result.accuracy_interval) == (0, None, None)


@pytest.mark.parametrize("threshold", [0, 0.5, 0.9, np.nextafter(0.9, 1), 1])
def test_deserialised_outcomes_give_the_same_metrics(threshold):
    restored = OptionOutcomes.from_bytes(build_outcomes(ANSWERS).to_bytes())
    expected = compute_selective_metrics(
        ANSWERS, apply_identity_calibration(ANSWERS), ANSWERS.confidence >= threshold
    )
    assert evaluate_threshold(restored, threshold) == expected


def test_serialisation_preserves_unicode_names_and_over_256_options():
    names = ['"é" 🙂', *map(str, range(300))]
    answers = build_answers([build_row(name, 0.9, True) for name in names])
    restored = OptionOutcomes.from_bytes(build_outcomes(answers).to_bytes())
    result = evaluate_threshold(restored, 0.5)
    assert [row.option for row in result.options] == sorted(names)


def test_coverage_and_accuracy_are_weighted():
    answers = build_answers(
        [build_row("a", 0.9, True, weight=3), build_row("a", 0.9, False), build_row("a", 0.1, True)]
    )
    result = evaluate_threshold(build_outcomes(answers), 0.5)
    assert (result.coverage, result.accuracy) == approx((0.8, 0.75))


def test_flipped_binary_prediction_counts_under_its_new_option():
    answers = build_answers([{"score": 0.6, "label": 0}])
    flipped = replace(apply_identity_calibration(answers), predicted=np.array([0]))
    [row] = compute_selective_metrics(answers, flipped, np.array([True])).options
    assert (row.option, row.accuracy) == ("0", 1)


def test_bare_confidence_has_no_option_metrics():
    answers = build_answers([{"confidence": 0.9, "correct": True}])
    result = compute_selective_metrics(
        answers, apply_identity_calibration(answers), np.array([True])
    )
    assert (result.accuracy, result.options) == (1, [])


def test_statistics_and_metrics_exclude_predictions_outside_the_allowed_options():
    outcomes = build_outcomes(ANSWERS)
    statistics = outcomes.compute_threshold_statistics({"inaccurate"})
    assert statistics.cuts.tolist() == [0.95, 0.9, 0.5, 0.4]
    assert (statistics.trials.tolist(), statistics.errors.tolist()) == ([0, 2, 3, 3], [0, 1, 2, 2])
    acting = evaluate_threshold(outcomes, 0.9, {"inaccurate"})
    assert (acting.coverage, acting.accuracy) == approx((2 / 12, 0.5))
    assert (statistics.coverage[1], statistics.accuracy[1]) == approx((2 / 12, 0.5))


def test_no_allowed_prediction_gives_zero_coverage():
    outcomes = build_outcomes(ANSWERS)
    statistics = outcomes.compute_threshold_statistics({"other"})
    assert not statistics.coverage.any() and not statistics.trials.any()
    acting = evaluate_threshold(outcomes, 0, {"other"})
    assert (acting.acted, acting.coverage, acting.accuracy) == (0, 0, None)


def test_trials_survive_serialisation():
    trials = build_trials(np.arange(12) > 1, np.arange(12) == 5, imputed_errors=[0.92])
    stored = replace(build_outcomes(ANSWERS), trials=trials).to_bytes()
    restored = OptionOutcomes.from_bytes(stored).trials
    assert [array.tolist() for array in restored] == [array.tolist() for array in trials]


def test_archive_without_trials_counts_every_equally_weighted_answer():
    with np.load(io.BytesIO(build_outcomes(ANSWERS).to_bytes())) as archive:
        keys = ("names", "option", "confidence", "correct", "weight")
        np.savez(buffer := io.BytesIO(), **{key: archive[key] for key in keys})
    statistics = OptionOutcomes.from_bytes(buffer.getvalue()).compute_threshold_statistics()
    assert (statistics.trials[-1], statistics.errors[-1]) == (12, 2)
