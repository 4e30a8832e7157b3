import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import binom

from calibrant.core.risk_control.fixed_sequence import compute_binomial_cdf, run_fixed_sequence_test

ACCURACY, LEVEL = 0.98, 0.1


def find_passing_ranks(sample_size, error_ranks):
    """Return the one-based ranks that pass, in a sample with no ties."""
    trials = np.arange(1, sample_size + 1)
    passed = run_fixed_sequence_test(trials, np.isin(trials, error_ranks).cumsum(), ACCURACY, LEVEL)
    return trials[passed].tolist()


def test_binomial_cdf_matches_scipy():
    errors, trials = np.meshgrid(np.arange(-1, 12), [11, 114, 770, 100_000])
    assert_allclose(compute_binomial_cdf(errors, trials, 0.98), binom.cdf(errors, trials, 0.02))


def test_start_falls_back_to_the_minimum_trial_count_without_an_eligible_candidate():
    assert find_passing_ranks(400, range(151, 401)) == list(range(114, 151))


def test_error_above_the_start_does_not_stop_the_sequence():
    assert find_passing_ranks(770, [5, *range(601, 771)])[-1] >= 600


def test_failed_start_is_not_retried():
    # The first 333 answers would pass alone, but the selected start includes errors and fails.
    assert binom.cdf(0, 333, 0.02) < 0.1
    assert find_passing_ranks(770, [*range(340, 347), *range(651, 771)]) == []


def test_look_ahead_passes_a_count_that_narrowly_fails_the_exact_test():
    assert binom.cdf(1, 185, 0.02) > 0.1
    assert find_passing_ranks(400, [185, *range(241, 401)])[-1] == 240
    assert find_passing_ranks(400, [185, *range(188, 401)])[-1] == 184


def test_start_selection_skips_eligible_but_futile_candidates():
    assert find_passing_ranks(5000, range(1001, 2001))[-1] in range(1000, 1020)


def test_dominant_tie_passes_despite_errors_above_it():
    trials, errors = np.array([15, 520, 770]), np.array([2, 55, 130])
    assert run_fixed_sequence_test(trials, errors, 0.8, LEVEL) == range(1, 3)


@pytest.mark.parametrize("boundary_rank", [114, 150, 185, 230, 300, 500])
@pytest.mark.parametrize("error_rate_below", [0.02, 0.05])
def test_violation_rate_is_at_most_delta(boundary_rank, error_rate_below):
    """Worst case: the errors above the first invalid threshold are all adjacent to it."""
    run_count, rng = 1000, np.random.default_rng(boundary_rank)
    trials, violation_count = np.arange(1, 771), 0
    for errors_above in rng.binomial(boundary_rank, 0.02, run_count):
        is_error = np.where(
            trials <= boundary_rank,
            trials > boundary_rank - errors_above,
            rng.random(770) < error_rate_below,
        )
        passed = run_fixed_sequence_test(trials, is_error.cumsum(), ACCURACY, LEVEL)
        violation_count += passed.stop >= boundary_rank
    assert 0.04 * run_count < violation_count <= binom.ppf(0.999, run_count, 0.1)
