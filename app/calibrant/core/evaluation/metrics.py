"""Calibration and ranking metrics.

`confidence`, `correct` and `weight` have shape (n,), with n >= 1.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
lazy from scipy.special import gammaln, xlog1py, xlogy

from calibrant.core.arrays import BoolArray, FloatArray, IntArray, divide_or_zero
from calibrant.core.evaluation.intervals import Interval, compute_clopper_pearson_intervals
from calibrant.core.weights import compute_effective_size

DEFAULT_BIN_COUNT = 15
MIN_PROBABILITY = float(np.finfo(np.float64).eps)  # caps the log loss of one answer at about 36

type Estimate = tuple[float, Interval] | tuple[None, None]  # a value and its interval, if defined


@dataclass(frozen=True, slots=True)
class GroupTotals:
    """Sums over groups of answers. Each array has one entry per group."""

    count: IntArray
    weight: FloatArray
    squared_weight: FloatArray
    correct_weight: FloatArray

    @classmethod
    def from_answers(
        cls, group_index: IntArray, correct: BoolArray, weight: FloatArray, group_count: int
    ) -> Self:
        return cls(
            count=np.bincount(group_index, minlength=group_count),
            weight=sum_by_group(group_index, weight, group_count),
            squared_weight=sum_by_group(group_index, weight**2, group_count),
            correct_weight=sum_by_group(group_index, weight * correct, group_count),
        )

    @property
    def accuracy(self) -> FloatArray:
        """Weighted accuracy; 0 for an empty group."""
        return divide_or_zero(self.correct_weight, self.weight)

    @property
    def effective_size(self) -> FloatArray:
        return compute_effective_size(self.weight, self.squared_weight)

    def estimate_accuracies(self) -> list[Estimate]:
        """Return each group's accuracy and its interval, or (None, None) for an empty group."""
        accuracy = self.accuracy
        intervals = compute_clopper_pearson_intervals(accuracy, self.effective_size)
        return [
            (value, interval) if count else (None, None)
            for value, interval, count in zip(accuracy.tolist(), intervals, self.count, strict=True)
        ]


def sum_by_group(group_index: IntArray, values: FloatArray, group_count: int) -> FloatArray:
    return np.bincount(group_index, values, group_count).astype(np.float64, copy=False)


@dataclass(frozen=True, slots=True)
class ReliabilityDiagram:
    """Answers in equal-width bins of confidence, closed on the left, with 1.0 in the last."""

    edges: FloatArray
    bins: GroupTotals
    mean_confidence: FloatArray  # one entry per bin

    @classmethod
    def from_answers(
        cls,
        confidence: FloatArray,
        correct: BoolArray,
        weight: FloatArray,
        bin_count: int = DEFAULT_BIN_COUNT,
    ) -> Self:
        # 29 / 100 is the same float as the literal 0.29, whereas 0.29 * 100 is less than 29.
        edges = np.arange(bin_count + 1) / bin_count
        bin_index = edges[1:-1].searchsorted(confidence, side="right")
        bins = GroupTotals.from_answers(bin_index, correct, weight, bin_count)
        confidence_sums = sum_by_group(bin_index, weight * confidence, bin_count)
        return cls(edges, bins, divide_or_zero(confidence_sums, bins.weight))

    @property
    def ece(self) -> float:
        gaps = np.abs(self.bins.accuracy - self.mean_confidence)
        return compute_weighted_mean(gaps, self.bins.weight)

    @property
    def ece_if_calibrated(self) -> float:
        """The expected ECE if each answer were correct with probability equal to its confidence.

        A bin's gap is then the mean absolute deviation of a Binomial(n, p) proportion, given by de
        Moivre's formula. A normal approximation overestimates it in small bins and near 1.
        """
        n = np.maximum(self.bins.effective_size.round(), 1)
        p = np.minimum(self.mean_confidence, 1 - self.mean_confidence).clip(0)
        k = np.floor(n * p) + 1
        log_n_choose_k = gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
        gaps = 2 * k / n * np.exp(log_n_choose_k + xlogy(k, p) + xlog1py(n - k + 1, -p))
        return compute_weighted_mean(gaps, self.bins.weight)


@dataclass(frozen=True, slots=True)
class Ranking:
    """Answers grouped into ties of equal confidence. Arrays have one entry per tie."""

    confidence: FloatArray  # in descending order
    ties: GroupTotals
    correct_squared_weight: FloatArray  # the sum of squared weights over the correct answers

    @classmethod
    def from_answers(cls, confidence: FloatArray, correct: BoolArray, weight: FloatArray) -> Self:
        negated_confidence, tie_index = np.unique(-confidence, return_inverse=True)
        tie_count = len(negated_confidence)
        return cls(
            -negated_confidence,
            GroupTotals.from_answers(tie_index, correct, weight, tie_count),
            sum_by_group(tie_index, weight**2 * correct, tie_count),
        )

    @property
    def largest_tie(self) -> float:
        """The unweighted fraction of the answers that are in the largest tie."""
        return float(self.ties.count.max() / self.ties.count.sum())

    def estimate_auroc(self) -> Estimate:
        """Return the AUROC and its interval, or (None, None) unless both outcomes occur.

        The AUROC is the probability that a correct answer outranks an error. The interval is that
        of a binomial proportion whose variance equals DeLong's estimate.
        """
        correct_weight = self.ties.correct_weight
        error_weight = self.ties.weight - correct_weight
        correct_total, error_total = correct_weight.sum(), error_weight.sum()
        if correct_total == 0 or error_total == 0:
            return None, None
        # DeLong's placement values: the fraction of errors below, and of correct answers above.
        errors_below = 1 - (error_weight.cumsum() - error_weight / 2) / error_total
        correct_above = (correct_weight.cumsum() - correct_weight / 2) / correct_total
        area = min(compute_weighted_mean(correct_above, error_weight), 1.0)

        error_squared_weight = self.ties.squared_weight - self.correct_squared_weight
        correct_coefficients = self.correct_squared_weight / correct_total**2
        error_coefficients = error_squared_weight / error_total**2
        variance = (
            correct_coefficients @ (errors_below - area) ** 2
            + error_coefficients @ (correct_above - area) ** 2
        )
        # With few errors the variance estimate can be near 0, so cap the sample size. Under random
        # ranking, m errors give a variance of 1 / (12 m): that of 3 m Bernoulli(0.5) trials.
        sample_size = 3 / max(correct_coefficients.sum(), error_coefficients.sum())
        if variance * sample_size > area * (1 - area) > 0:
            sample_size = area * (1 - area) / variance
        return area, compute_clopper_pearson_intervals(area, sample_size)[0]


def compute_weighted_mean(values: FloatArray | BoolArray, weight: FloatArray) -> float:
    return float((values * weight).sum() / weight.sum())


def compute_squared_errors(confidence: FloatArray, correct: BoolArray) -> FloatArray:
    return np.square(confidence - correct)


def compute_negative_log_likelihoods(confidence: FloatArray, correct: BoolArray) -> FloatArray:
    likelihood = np.where(correct, confidence, 1 - confidence)
    losses: FloatArray = -np.log(likelihood.clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY))
    return losses


def compute_ece(
    confidence: FloatArray,
    correct: BoolArray,
    weight: FloatArray,
    bin_count: int = DEFAULT_BIN_COUNT,
) -> float:
    """Return the expected calibration error: the mean over bins of |accuracy - confidence|."""
    return ReliabilityDiagram.from_answers(confidence, correct, weight, bin_count).ece


def compute_brier_score(confidence: FloatArray, correct: BoolArray, weight: FloatArray) -> float:
    return compute_weighted_mean(compute_squared_errors(confidence, correct), weight)


def compute_log_loss(confidence: FloatArray, correct: BoolArray, weight: FloatArray) -> float:
    return compute_weighted_mean(compute_negative_log_likelihoods(confidence, correct), weight)
