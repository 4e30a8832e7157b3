"""A fixed-sequence test of candidate thresholds, with a data-dependent start.

Start selection scans from the lowest threshold up for one that is likely to pass. Testing then
proceeds toward lower thresholds and stops at the first failure. No multiplicity correction is
needed, because an invalid threshold is reached only through the highest invalid one.
docs/guarantee.md has the proof.

`trials` and `errors` are cumulative counts, one per candidate, in descending order of threshold.
"""

from functools import lru_cache
from math import ceil, log

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.special import betainc, btdtria

from calibrant.core.arrays import BoolArray, FloatArray, IntArray

# The error counts that the test at a start candidate allows: each small integer, then 5% apart.
START_ERROR_COUNTS = np.unique(np.floor(1.05 ** np.arange(400)))

# A start candidate is futile, and skipped, if a binomial test at this level shows that its
# accuracy is below the target.
FUTILITY_LEVEL = 0.01

COPY_SKEW_LEVEL = 0.1  # of the test for errors being repeated more than correct answers


def run_fixed_sequence_test(
    trials: IntArray,
    errors: IntArray,
    accuracy: float,
    level: float,
    counts_with_copies: IntArray | None = None,
) -> range:
    """Return the indices of the candidates that pass binomial tests at significance `level`.

    Under the assumptions in docs/guarantee.md, the probability that any of them has a true
    accuracy below `accuracy` is at most `level`. Repeated rows may be frequent inputs, so where
    errors are repeated more than other rows, a candidate must pass on `counts_with_copies` too.
    """
    fallback_index = int(trials.searchsorted(compute_min_trials(accuracy, level)))
    if fallback_index == len(trials):
        return range(0)
    start = _select_start_index(trials, errors, accuracy, level, fallback_index)
    start_level = level if start == fallback_index else _compute_adjusted_level(level)
    if compute_binomial_cdf(errors[start], trials[start], accuracy) > start_level:
        return range(0)
    p_values = _compute_look_ahead_p_values(trials[start:], errors[start:], accuracy)
    if counts_with_copies is not None:
        all_trials, all_errors = counts_with_copies[:, start:]
        copy_p_values = _compute_look_ahead_p_values(all_trials, all_errors, accuracy)
        is_skewed = _find_skewed_copies(trials[start:], errors[start:], all_trials, all_errors)
        p_values = np.maximum(p_values, np.where(is_skewed, copy_p_values, 0))
    pass_count = int(np.append(p_values <= level, False).argmin())
    return range(start, start + pass_count)


def compute_min_trials(accuracy: float, level: float) -> int:
    """Return the smallest number of trials that passes the binomial test with no errors."""
    return ceil(log(level) / log(accuracy))


def compute_binomial_cdf(
    errors: ArrayLike, trials: ArrayLike, accuracy: float | FloatArray
) -> FloatArray:
    """Return P(X <= errors) for X ~ Binomial(trials, 1 - accuracy).

    The incomplete beta function extends it to fractional counts, and gives 0 at `errors` = -1.
    """
    error_counts = np.asarray(errors, dtype=np.float64)
    correct_counts = np.maximum(np.asarray(trials) - error_counts, 0)
    return np.asarray(betainc(correct_counts, error_counts + 1, accuracy), dtype=np.float64)


def _find_skewed_copies(
    trials: IntArray, errors: IntArray, all_trials: IntArray, all_errors: IntArray
) -> BoolArray:
    """Return a mask of the candidates whose copies have a significantly higher error rate."""
    accuracy = 1 - errors / trials
    fewer_errors = compute_binomial_cdf(all_errors - errors - 1, all_trials - trials, accuracy)
    return fewer_errors >= 1 - COPY_SKEW_LEVEL


def _select_start_index(
    trials: IntArray, errors: IntArray, accuracy: float, level: float, fallback_index: int
) -> int:
    """Return the lowest start candidate that is eligible and not futile, or `fallback_index`."""
    alpha = 1 - accuracy
    indices = trials.searchsorted(_compute_start_trial_counts(int(trials[-1]), accuracy, level))
    indices = indices[(fallback_index < indices) & (indices < len(trials))]
    start_trials, start_errors = trials[indices], errors[indices]

    # The window below a candidate has half as many trials, and enough to expect two errors.
    window_size = np.maximum(start_trials / 2, round(2 / alpha))
    window_ends = np.minimum(trials.searchsorted(start_trials + window_size), len(trials) - 1)
    window_errors = errors[window_ends] - start_errors
    expected_errors = alpha * (trials[window_ends] - start_trials)
    window_meets_target = (expected_errors >= 1) & (window_errors <= expected_errors + 1e-9)

    # Starting above a tie that holds over 3/4 of the trials would leave too few of them to test.
    has_dominant_tie = trials[indices - 1] < start_trials / 4

    is_eligible = window_meets_target | has_dominant_tie
    fewer_errors_probability = compute_binomial_cdf(start_errors - 1, start_trials, accuracy)
    is_futile = fewer_errors_probability >= 1 - FUTILITY_LEVEL
    return int(indices[is_eligible & ~is_futile].max(initial=fallback_index))


@lru_cache
def _compute_start_trial_counts(max_trials: int, accuracy: float, level: float) -> FloatArray:
    """Return the smallest trial count at which each of START_ERROR_COUNTS passes the test.

    At these counts the discrete test attains its nominal level, so it loses no power.
    """
    max_errors = (1 - accuracy) * max_trials
    error_counts = START_ERROR_COUNTS[: START_ERROR_COUNTS.searchsorted(max_errors)]
    correct_counts = btdtria(_compute_adjusted_level(level), error_counts + 1, accuracy)
    trial_counts: FloatArray = error_counts + correct_counts
    return trial_counts


def _compute_adjusted_level(level: float) -> float:
    """Return the significance level for a start candidate that passed the futility check.

    Conditioning on that check raises the pass probability by a factor of at most
    1 / (1 - FUTILITY_LEVEL).
    """
    return level * (1 - FUTILITY_LEVEL)


def _compute_look_ahead_p_values(trials: IntArray, errors: IntArray, accuracy: float) -> FloatArray:
    """Return each candidate's randomised binomial p-value, computed without a random number.

    The exact test is conservative, because error counts are discrete. A randomised test removes
    that slack with a uniform variate. Here the variate is `accuracy ** run_length`, for the run of
    correct answers just below the candidate. Below an invalid threshold, it is stochastically at
    least uniform.
    """
    run_length = trials[errors.searchsorted(errors, "right") - 1] - trials
    lower_cdf = compute_binomial_cdf(errors - 1, trials, accuracy)
    point_mass = compute_binomial_cdf(errors, trials, accuracy) - lower_cdf
    p_values: FloatArray = lower_cdf + point_mass * accuracy**run_length
    return p_values
