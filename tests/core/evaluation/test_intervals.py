import numpy as np
import pytest
from pytest import approx
from scipy.stats import binomtest

from calibrant.core.evaluation.intervals import (
    compute_anytime_interval,
    compute_clopper_pearson_intervals,
)


@pytest.mark.parametrize(
    ("correct_count", "total_count"), [(0, 1), (1, 1), (6, 10), (114, 114), (755, 770)]
)
def test_clopper_pearson_interval_matches_scipy(correct_count, total_count):
    expected = binomtest(correct_count, total_count).proportion_ci()
    assert compute_clopper_pearson_intervals(correct_count / total_count, total_count) == [
        approx(tuple(expected))
    ]


def test_anytime_interval_without_labels_is_the_unit_interval():
    assert compute_anytime_interval(0, 0) == (0, 1)


@pytest.mark.parametrize("total_count", [1, 2, 50, 10**4, 10**9])
@pytest.mark.parametrize("accuracy", [0, 0.5, 0.98, 1])
def test_anytime_interval_contains_the_fixed_sample_interval(total_count, accuracy):
    correct_count = round(total_count * accuracy)
    lower, upper = compute_anytime_interval(correct_count, total_count)
    fixed_lower, fixed_upper = compute_clopper_pearson_intervals(
        correct_count / total_count, total_count
    )[0]
    assert 0 <= lower <= correct_count / total_count <= upper <= 1
    assert total_count < 50 or (lower <= fixed_lower and fixed_upper <= upper)


def test_anytime_interval_is_less_than_two_thirds_wider_at_98_percent():
    fixed_width = np.diff(compute_clopper_pearson_intervals(0.98, 1000)[0])
    assert np.diff(compute_anytime_interval(980, 1000)) < 5 / 3 * fixed_width


def compute_miscoverage_probability(compute_interval, accuracy, max_count):
    """Return the exact probability that any of the first `max_count` intervals omits `accuracy`."""
    covered_probability = np.array([1.0])  # by error count, over paths covered so far
    for total_count in range(1, max_count + 1):
        covered_probability = np.convolve(covered_probability, [accuracy, 1 - accuracy])
        for error_count in np.flatnonzero(covered_probability > 1e-7):
            lower, upper = compute_interval(total_count - int(error_count), total_count)
            covered_probability[error_count] *= lower <= accuracy <= upper
    return 1 - covered_probability.sum()


@pytest.mark.parametrize("accuracy", [0.8, 0.98])
def test_only_the_anytime_interval_keeps_its_coverage_under_continuous_monitoring(accuracy):
    def compute_fixed_interval(correct_count, total_count):
        return compute_clopper_pearson_intervals(correct_count / total_count, total_count)[0]

    assert compute_miscoverage_probability(compute_anytime_interval, accuracy, 250) <= 0.05
    assert compute_miscoverage_probability(compute_fixed_interval, accuracy, 250) > 0.05
