"""An exact one-sided sequential binomial test, by alpha spending (Lan and DeMets 1983).

The test passes as soon as the first n trials have e errors and n >= boundary[e]. If the error rate
is alpha or more, the probability that it ever passes is at most `level`.
"""

from bisect import bisect_left
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.special import gammaln

from calibrant.core.arrays import BoolArray, FloatArray, IntArray
from calibrant.core.risk_control.target import RiskTarget

UNREACHABLE = 2**62  # the last entry of a boundary: no trial count passes with more errors

# The level is spent mostly within the errors expected in this many trials, a typical labelling
# budget. These constants affect the number of labels needed, but not validity.
SPENDING_SCALE_TRIALS = 600
MARGINAL_SCALE_TRIALS = 100  # Recall has few positives, and overall accuracy small budgets.
MIN_SPENDING_SCALE, MAX_SPENDING_SCALE = 8, 120  # errors
SPENDING_HORIZON = 3  # in scales; over 99.9% of the level is spent by then

MIN_TRIALS = 15  # A calibrator needs this many labels, however low the target is.

ROUND_COUNT = 3
MIN_RESERVE, MAX_RESERVE = 0.02, 0.4  # the fraction of delta for the rounds after the first


@lru_cache
def compute_boundary(
    accuracy: float, level: float, scale_trials: int = SPENDING_SCALE_TRIALS
) -> IntArray:
    """Return, for each error count e, the smallest number of trials that passes with e errors.

    A sequence that first passes at boundary[e] has exactly e errors there. That has the binomial
    probability of e errors, less the probability of having passed with fewer on the way.
    """
    alpha = 1 - accuracy
    budgets = level * _compute_spending(alpha, scale_trials)
    trial_counts, probabilities = np.zeros(len(budgets), np.int64), np.zeros(len(budgets))

    def compute_first_passage(errors: int, trials: int) -> float:
        further_errors, further_trials = errors - np.arange(errors), trials - trial_counts[:errors]
        earlier = probabilities[:errors] @ _compute_pmf(further_errors, further_trials, alpha)
        return float(_compute_pmf(errors, trials, alpha) - earlier)

    for errors, budget in enumerate(budgets - 1e-12 * level):
        available = budget - probabilities.sum()
        first = max(int(trial_counts.max()) + 1, MIN_TRIALS)
        # The search range doubles until it holds a count within the budget.
        span = int(2 / alpha)
        while compute_first_passage(errors, first + span) > available:
            span *= 2
        trial_counts[errors] = first + bisect_left(
            range(first, first + span),
            True,
            key=lambda trials: compute_first_passage(errors, trials) <= available,
        )
        probabilities[errors] = compute_first_passage(errors, int(trial_counts[errors]))
    return np.append(trial_counts, UNREACHABLE)


def compute_round_level(
    target: RiskTarget, round_index: int, *, is_marginal: bool = False
) -> float:
    """Return the share of delta with which a round tests. The shares sum to delta.

    Halving a level costs about 0.7 / alpha labels, so more is held back where that is cheap.
    A marginal test does not stall on a poor ranking, so it holds back the minimum.
    """
    reserve = float(np.clip(1.5 * (1 - target.accuracy), MIN_RESERVE, MAX_RESERVE))
    if is_marginal:
        reserve = MIN_RESERVE
    return target.delta * (1 - reserve, 0.85 * reserve, 0.15 * reserve)[round_index]


def find_passing_trials(is_error: BoolArray, boundary: IntArray) -> BoolArray:
    """Return whether the test passes at each trial of `is_error`, along its last axis."""
    required = boundary.take(is_error.cumsum(axis=-1), mode="clip")
    return np.arange(1, is_error.shape[-1] + 1) >= required


def _compute_spending(alpha: float, scale_trials: int) -> FloatArray:
    """Return the cumulative share of the level that passes with at most e errors may use.

    The rarer errors are, the more labels each one costs, so the more goes to passing with none.
    """
    scale = np.clip(scale_trials * alpha, MIN_SPENDING_SCALE, MAX_SPENDING_SCALE)
    error_free_share = min(1 / (1 + scale_trials / 10 * alpha), 0.7)
    errors = np.arange(round(SPENDING_HORIZON * scale))
    shares: FloatArray = 1 - (1 - error_free_share) * (1 + errors / scale) ** -6
    return shares


def _compute_pmf(errors: ArrayLike, trials: ArrayLike, alpha: float) -> FloatArray:
    e, n = np.asarray(errors, np.float64), np.asarray(trials, np.float64)
    log_count = gammaln(n + 1) - gammaln(e + 1) - gammaln(n - e + 1)
    pmf: FloatArray = np.exp(log_count + e * np.log(alpha) + (n - e) * np.log1p(-alpha))
    return pmf
