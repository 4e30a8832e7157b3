"""Whether labels that arrived after a threshold was certified count against it."""

from calibrant.core.arrays import BoolArray, FloatArray
from calibrant.core.risk_control.fixed_sequence import compute_binomial_cdf
from calibrant.core.weights import scale_to_effective_size

RETEST_LEVEL = 0.01


def is_target_contradicted(correct: BoolArray, weight: FloatArray, target_accuracy: float) -> bool:
    """Return whether a one-sided binomial test puts these actions' accuracy below the target."""
    return compute_shortfall_p_value(correct, weight, target_accuracy) <= RETEST_LEVEL


def compute_shortfall_p_value(correct: BoolArray, weight: FloatArray, accuracy: float) -> float:
    """Return the probability of at least this many errors, if the true accuracy is `accuracy`."""
    if correct.all():
        return 1.0
    weight = scale_to_effective_size(weight)
    error_count, action_count = weight[~correct].sum(), weight.sum()
    return float(1 - compute_binomial_cdf(error_count - 1, action_count, accuracy))
