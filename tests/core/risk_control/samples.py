"""Threshold statistics of independent answers, with no calibration."""

from dataclasses import replace

import numpy as np

from calibrant.core.risk_control.alpha_spending import append_look
from calibrant.core.risk_control.threshold_statistics import ThresholdStatistics, Trials


def build_trials(is_trial, is_copy=None, imputed_errors=()):
    is_trial = np.array(is_trial, bool)
    is_copy = np.zeros_like(is_trial) if is_copy is None else np.array(is_copy, bool)
    return Trials(is_trial, is_copy, np.array(imputed_errors, float))


def build_statistics(confidence, correct, weight=None, trials=None, is_eligible=None):
    """Without `trials`, the rows are thinned against the largest weight."""
    weight = np.ones(len(correct)) if weight is None else np.array(weight, float)
    if trials is None:
        trials = build_trials(np.random.default_rng(7).random(len(weight)) < weight / weight.max())
    return ThresholdStatistics.from_answers(
        np.array(confidence, float), np.array(correct, bool), weight, trials, is_eligible
    )


def build_ranked_statistics(correct, weight=None, **arguments):
    """`correct` is in descending order of confidence, with no ties."""
    return build_statistics(np.linspace(0.99, 0.5, len(correct)), correct, weight, **arguments)


def build_nested_looks(*row_counts):
    """Return the looks at a sample that only grows."""
    looks = ()
    for row_count in row_counts:
        looks = append_look(looks, row_count, looks[-1].row_count if looks else 0)
    return looks


def attach_looks(statistics, *earlier_row_counts):
    return replace(statistics, looks=build_nested_looks(*earlier_row_counts, statistics.labels))
