"""Fixed-sample confidence intervals, and an anytime-valid confidence sequence."""

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.optimize import brentq
lazy from scipy.special import betaincinv, betaln, gammaincinv, xlog1py, xlogy

from calibrant.core.arrays import FloatArray

Interval = tuple[float, float]  # Not a `type` alias, which would add an OpenAPI component.

CONFIDENCE_LEVEL = 0.95
TAIL_PROBABILITY = (1 - CONFIDENCE_LEVEL) / 2

# The confidence sequence's Beta prior on accuracy. Any prior is valid; this one gives the
# narrowest intervals at accuracies of 0.9 and above.
PRIOR_CORRECT_COUNT, PRIOR_ERROR_COUNT = 8.0, 0.6


def compute_clopper_pearson_intervals(
    proportion: ArrayLike, sample_size: ArrayLike
) -> list[Interval]:
    """Return one interval per proportion: exact for counts, approximate for effective sizes."""
    proportion = np.clip(np.atleast_1d(proportion), 0, 1)
    successes, failures = proportion * sample_size, (1 - proportion) * sample_size
    lower = np.where(successes > 0, betaincinv(successes, failures + 1, TAIL_PROBABILITY), 0)
    upper = np.where(failures > 0, betaincinv(successes + 1, failures, 1 - TAIL_PROBABILITY), 1)
    return list(zip(lower.tolist(), upper.tolist(), strict=True))


def compute_mean_loss_interval(
    mean_loss: float, losses: FloatArray, weight: FloatArray, *, unobserved_loss: float
) -> Interval:
    """Return an interval for the weighted mean of non-negative, right-skewed `losses`.

    A few confident errors dominate such a mean, so a gamma distribution approximates it better
    than a normal one. The upper bound includes one extra answer with `unobserved_loss`. Otherwise
    a sample that has no errors by chance would get an interval of almost zero width.
    """
    normalised_weight = weight / weight.sum()
    variance = float(np.square(normalised_weight * (losses - mean_loss)).sum())
    increment = unobserved_loss * float(normalised_weight @ normalised_weight)
    lower = _compute_gamma_quantile(mean_loss, variance, TAIL_PROBABILITY)
    upper = _compute_gamma_quantile(
        mean_loss + increment, variance + increment**2, 1 - TAIL_PROBABILITY
    )
    return min(lower, mean_loss), max(upper, mean_loss)


def _compute_gamma_quantile(mean: float, variance: float, probability: float) -> float:
    if variance <= 1e-18 * mean**2:
        return mean
    scale = variance / mean
    return float(gammaincinv(mean / scale, probability)) * scale


def compute_anytime_interval(
    correct_count: int, total_count: int, level: float = CONFIDENCE_LEVEL
) -> Interval:
    """Return a beta-binomial mixture confidence sequence for accuracy, valid at all counts at once.

    It contains each accuracy whose likelihood is at least 1 - `level` times the marginal
    likelihood. At the true accuracy the inverse of that ratio is a martingale with mean 1, so by
    Ville's inequality it ever reaches 1 / (1 - `level`) with probability at most 1 - `level`.
    """
    if total_count == 0:
        return 0.0, 1.0
    error_count = total_count - correct_count
    log_beta = betaln(PRIOR_CORRECT_COUNT + correct_count, PRIOR_ERROR_COUNT + error_count)
    log_marginal_likelihood = log_beta - betaln(PRIOR_CORRECT_COUNT, PRIOR_ERROR_COUNT)
    min_log_likelihood = log_marginal_likelihood + np.log1p(-level)

    def compute_excess_log_likelihood(accuracy: float) -> float:
        log_likelihood = xlogy(correct_count, accuracy) + xlog1py(error_count, -accuracy)
        return float(log_likelihood - min_log_likelihood)

    def find_bound(limit: float, interior_limit: float) -> float:
        if compute_excess_log_likelihood(interior_limit) >= 0:
            return limit
        return brentq(compute_excess_log_likelihood, interior_limit, correct_count / total_count)

    return find_bound(0.0, 1e-15), find_bound(1.0, 1 - 1e-15)
