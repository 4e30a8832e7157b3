import numpy as np
import pytest
from pytest import approx

from calibrant.core.evaluation.comparison import (
    AccuracyDifference,
    estimate_paired_difference,
    estimate_unpaired_difference,
)

EMPTY_SAMPLE = np.zeros(0, dtype=bool)


def build_pairs(both_incorrect, broken, fixed, both_correct):
    counts = [both_incorrect, broken, fixed, both_correct]
    return np.repeat([False, True, False, True], counts), np.repeat([0, 0, 1, 1], counts) == 1


def test_paired_interval_matches_a_published_example():
    # From the manual of ci.prop.ps, in R's statpsych.
    result = estimate_paired_difference(*build_pairs(12, 4, 26, 6))
    assert result.interval == approx((0.2548067, 0.6251933))
    assert (result.difference, result.fixed, result.broken) == (22 / 48, 26, 4)


def test_paired_interval_has_positive_width_without_discordant_pairs():
    lower, upper = estimate_paired_difference(*build_pairs(2, 0, 0, 18)).interval
    assert -lower == upper > 0.1


@pytest.mark.parametrize(
    "estimate_difference", [estimate_paired_difference, estimate_unpaired_difference]
)
@pytest.mark.parametrize("counts", [(1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 500, 0), (0, 0, 0, 500)])
def test_extreme_difference_is_inside_its_interval(estimate_difference, counts):
    result = estimate_difference(*build_pairs(*counts))
    assert -1 <= result.interval[0] <= result.difference <= result.interval[1] <= 1


def test_empty_sample_gives_no_difference():
    paired = estimate_paired_difference(EMPTY_SAMPLE, EMPTY_SAMPLE)
    assert paired == AccuracyDifference(None, (-1, 1), 0, 0)
    unpaired = estimate_unpaired_difference(EMPTY_SAMPLE, np.array([True]))
    assert unpaired == AccuracyDifference(None, (-1, 1), None, None)


@pytest.mark.parametrize("is_paired", [True, False], ids=["paired", "unpaired"])
def test_weights_count_by_effective_sample_size(is_paired):
    # Weights of 3, 1, 1 and 1 have an effective sample size of 3, split equally by this mask.
    weight, is_first = np.array([3.0, 1, 1, 1]), np.arange(4) == 0
    before, after = np.zeros(4, dtype=bool), is_first
    if is_paired:
        result = estimate_paired_difference(before, after, weight)
        variance = (0.7 - 0.3**2) / 5
    else:
        result = estimate_unpaired_difference(before, after, weight, weight)
        variance = (0.2 * 0.8 + 0.5 * 0.5) / 5
    assert result.difference == approx(0.5)
    assert result.interval[0] == approx(0.3 - 1.959964 * variance**0.5)


@pytest.mark.parametrize("sample_size", [30, 770])
def test_intervals_cover_the_true_difference(sample_size):
    rng = np.random.default_rng(0)
    cell_counts = rng.multinomial(sample_size, [0.06, 0.02, 0.06, 0.86], 2000)
    samples = [build_pairs(*counts) for counts in cell_counts]
    paired = [estimate_paired_difference(*sample) for sample in samples]
    unpaired = [
        estimate_unpaired_difference(samples[index - 1][0], samples[index][1])
        for index in range(2000)
    ]
    for results in (paired, unpaired):
        covered = [
            lower <= 0.04 <= upper for lower, upper in (result.interval for result in results)
        ]
        assert 0.935 <= np.mean(covered) < 0.995
