import io

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from calibrant.core.risk_control.threshold_statistics import MAX_CANDIDATES, ThresholdStatistics
from tests.core.risk_control.samples import build_ranked_statistics, build_statistics, build_trials


def simulate_answers(size, seed=0):
    rng = np.random.default_rng(seed)
    confidence = rng.random(size)
    return confidence, rng.random(size) < confidence, rng.uniform(0.5, 2, size)


def test_each_candidate_totals_the_answers_at_or_above_it():
    confidence, correct, weight = simulate_answers(300)
    confidence = confidence.round(1)
    statistics = build_statistics(confidence, correct, weight)
    assert_array_equal(statistics.cuts, np.unique(confidence)[::-1])
    acted_weight = (confidence >= statistics.cuts[:, None]) * weight
    assert_allclose(statistics.coverage, acted_weight.sum(axis=1) / weight.sum())
    assert_allclose(statistics.accuracy, acted_weight @ correct / acted_weight.sum(axis=1))


def test_statistics_are_independent_of_answer_order():
    confidence, correct, weight = simulate_answers(300)
    rng = np.random.default_rng(1)
    columns, masks = (confidence.round(1), correct, weight), rng.random((3, 300)) < 0.7

    def serialize_rows(rows):
        is_trial, is_copy, is_eligible = masks[:, rows]
        trials = build_trials(is_trial, is_copy)
        return build_statistics(*(c[rows] for c in columns), trials, is_eligible).to_bytes()

    assert serialize_rows(rng.permutation(300)) == serialize_rows(np.arange(300))


@pytest.mark.parametrize("magnitude", [5e-324, 0.1, 7.0, 1e308])
def test_equal_weights_of_any_magnitude_count_every_answer_once(magnitude):
    confidence, correct, _ = simulate_answers(300)
    statistics = build_statistics(confidence, correct, np.full(300, magnitude))
    expected = build_statistics(confidence, correct, np.ones(300))
    assert statistics.to_bytes() == expected.to_bytes()
    assert (statistics.trials[-1], statistics.errors[-1]) == (300, (~correct).sum())


def test_serialisation_round_trips():
    statistics = build_statistics(*simulate_answers(300))
    restored = ThresholdStatistics.from_bytes(statistics.to_bytes())
    for name in ("cuts", "coverage", "accuracy", "trials", "errors"):
        assert_array_equal(getattr(restored, name), getattr(statistics, name), strict=True)
    assert type(restored.labels) is int and restored.labels == 300


def test_archive_format_matches_released_calibrators():
    stored = build_statistics(np.array([0.9, 0.6]), np.array([True, False]), np.ones(2)).to_bytes()
    with np.load(io.BytesIO(stored)) as archive:
        assert {name: array.tolist() for name, array in archive.items()} == {
            "cuts": [0.9, 0.6],
            "coverage": [0.5, 1.0],
            "accuracy": [1.0, 0.5],
            "trials": [1, 2],
            "errors": [0, 1],
            "labels": 2,
        }


def test_large_sample_is_limited_to_max_candidates_with_exact_totals():
    confidence, correct, _ = simulate_answers(200_000)
    statistics = build_statistics(confidence, correct, np.ones(200_000))
    assert len(statistics.cuts) == MAX_CANDIDATES and len(statistics.to_bytes()) < 200_000
    for index in (0, 1234, -1):
        acted = confidence >= statistics.cuts[index]
        assert statistics.trials[index] == acted.sum()
        assert statistics.errors[index] == (acted & ~correct).sum()
    assert statistics.coverage[-1] == 1


def test_copies_count_toward_coverage_but_not_toward_trials():
    trials = build_trials([1, 1, 1, 1], is_copy=[0, 1, 0, 1])
    statistics = build_statistics([0.9, 0.9, 0.6, 0.6], [1, 1, 0, 0], trials=trials)
    restored = ThresholdStatistics.from_bytes(statistics.to_bytes())
    assert (restored.trials.tolist(), restored.errors.tolist()) == ([1, 2], [0, 1])
    assert restored.counts_with_copies.tolist() == [[2, 4], [0, 2]]
    assert (restored.coverage.tolist(), restored.labels) == ([0.5, 1], 4)


def test_ineligible_answers_count_only_in_the_denominator_of_coverage():
    statistics = build_ranked_statistics([1, 1, 0, 0], is_eligible=np.array([0, 1, 1, 0], bool))
    assert statistics.trials.tolist() == [0, 1, 2, 2]
    assert statistics.errors.tolist() == [0, 0, 1, 1]
    assert statistics.coverage.tolist() == [0, 0.25, 0.5, 0.5]
    assert statistics.accuracy.tolist() == [0, 1, 0.5, 0.5]


def test_imputed_error_counts_at_each_candidate_that_would_act_on_it():
    trials = build_trials([1, 1, 1], imputed_errors=[0.1, 0.7, 0.95, 0.6])
    statistics = build_statistics([0.9, 0.7, 0.5], [1, 1, 1], trials=trials)
    assert (statistics.trials.tolist(), statistics.errors.tolist()) == ([2, 4, 6], [1, 2, 3])
    assert (statistics.accuracy.tolist(), statistics.labels) == ([1, 1, 1], 3)
