from itertools import permutations

import numpy as np
import pytest
from pytest import approx

from calibrant.core.evaluation.coverage_curve import compute_coverage_curve
from calibrant.core.evaluation.metrics import Ranking


def build_curve(confidence, correct, weight=None):
    weight = np.ones(len(correct)) if weight is None else np.array(weight)
    return compute_coverage_curve(
        Ranking.from_answers(np.array(confidence), np.array(correct), weight)
    )


@pytest.mark.parametrize("seed", range(8))
def test_point_gives_the_mean_worst_and_best_accuracy_over_tie_orders(seed):
    rng = np.random.default_rng(seed)
    confidence, correct = rng.choice([0.5, 0.7, 0.9], 6), rng.random(6) < 0.6
    orders = np.array(list(permutations(range(6))))
    orders = orders[(np.diff(confidence[orders]) <= 0).all(axis=1)]
    accuracy = correct[orders].cumsum(axis=1) / np.arange(1, 7)
    curve = build_curve(confidence, correct)
    assert [point.accuracy for point in curve] == approx(accuracy.mean(axis=0))
    assert [point.worst for point in curve] == approx(accuracy.min(axis=0))
    assert [point.best for point in curve] == approx(accuracy.max(axis=0))
    assert [point.confidence for point in curve] == sorted(confidence, reverse=True)


def test_large_sample_gives_100_points_ending_at_full_coverage():
    rng = np.random.default_rng(0)
    confidence = rng.random(777)
    correct = rng.random(777) < confidence
    curve = build_curve(confidence, correct)
    assert (len(curve), curve[-1].coverage) == (100, 1)
    for point in curve:
        is_covered = confidence >= point.confidence
        assert (point.coverage, point.accuracy) == approx(
            (is_covered.mean(), correct[is_covered].mean())
        )
        assert point.accuracy_interval[0] <= point.accuracy <= point.accuracy_interval[1]


def test_coverage_is_weighted():
    half_coverage, full_coverage = build_curve([0.9, 0.6], [True, False], weight=[1.0, 3.0])
    assert (half_coverage.confidence, half_coverage.accuracy, full_coverage.accuracy) == (
        0.6,
        0.5,
        0.25,
    )
