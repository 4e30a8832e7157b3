"""The difference in accuracy between two revisions, with a 95% confidence interval."""

from dataclasses import dataclass
from math import sqrt

lazy from scipy.special import ndtri

from calibrant.core.arrays import BoolArray, FloatArray
from calibrant.core.evaluation.intervals import TAIL_PROBABILITY, Interval
from calibrant.core.weights import scale_to_effective_size

NORMAL_CRITICAL_VALUE = float(ndtri(1 - TAIL_PROBABILITY))


@dataclass(frozen=True, slots=True)
class AccuracyDifference:
    difference: float | None  # after minus before; None if either sample is empty
    interval: Interval
    fixed: int | None  # pairs that were incorrect before and are correct after; None if unpaired
    broken: int | None  # pairs that were correct before and are incorrect after


def estimate_paired_difference(
    before_correct: BoolArray, after_correct: BoolArray, weight: FloatArray | None = None
) -> AccuracyDifference:
    """Compare answers to the same n cases. Each array has shape (n,).

    The interval is Bonett and Price's: a Wald interval after adding one discordant pair of each
    kind, which keeps its coverage when few answers changed, or none.
    """
    is_fixed, is_broken = after_correct & ~before_correct, before_correct & ~after_correct
    fixed_count, pair_count = _compute_effective_counts(is_fixed, weight)
    broken_count, _ = _compute_effective_counts(is_broken, weight)
    centre = (fixed_count - broken_count) / (pair_count + 2)
    discordant_rate = (fixed_count + broken_count + 2) / (pair_count + 2)
    interval = _compute_wald_interval(centre, (discordant_rate - centre**2) / (pair_count + 2))
    difference = (fixed_count - broken_count) / pair_count if pair_count else None
    return AccuracyDifference(difference, interval, int(is_fixed.sum()), int(is_broken.sum()))


def estimate_unpaired_difference(
    before_correct: BoolArray,
    after_correct: BoolArray,
    before_weight: FloatArray | None = None,
    after_weight: FloatArray | None = None,
) -> AccuracyDifference:
    """Compare two independent samples.

    The interval is Agresti and Caffo's: a Wald interval after adding one correct and one incorrect
    answer to each sample.
    """
    if len(before_correct) == 0 or len(after_correct) == 0:
        return AccuracyDifference(None, (-1.0, 1.0), None, None)
    before_count, before_size = _compute_effective_counts(before_correct, before_weight)
    after_count, after_size = _compute_effective_counts(after_correct, after_weight)
    before_centre, before_variance = _estimate_adjusted_accuracy(before_count, before_size)
    after_centre, after_variance = _estimate_adjusted_accuracy(after_count, after_size)
    interval = _compute_wald_interval(
        after_centre - before_centre, before_variance + after_variance
    )
    difference = after_count / after_size - before_count / before_size
    return AccuracyDifference(difference, interval, None, None)


def _compute_effective_counts(mask: BoolArray, weight: FloatArray | None) -> tuple[float, float]:
    """Return the count of true values and the total count, scaled to the effective sample size."""
    if weight is None or len(weight) == 0:
        return float(mask.sum()), float(len(mask))
    weight = scale_to_effective_size(weight)
    return float(weight[mask].sum()), float(weight.sum())


def _estimate_adjusted_accuracy(correct_count: float, sample_size: float) -> tuple[float, float]:
    """Return the accuracy and its variance, after adding one correct and one incorrect answer."""
    accuracy = (correct_count + 1) / (sample_size + 2)
    return accuracy, accuracy * (1 - accuracy) / (sample_size + 2)


def _compute_wald_interval(centre: float, variance: float) -> Interval:
    margin = NORMAL_CRITICAL_VALUE * sqrt(variance)
    return max(centre - margin, -1.0), min(centre + margin, 1.0)
