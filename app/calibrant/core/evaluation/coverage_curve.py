"""The accuracy-coverage curve: selective accuracy as a function of coverage."""

from dataclasses import dataclass

import numpy as np

from calibrant.core.arrays import FloatArray, divide_or_zero
from calibrant.core.evaluation.intervals import Interval, compute_clopper_pearson_intervals
from calibrant.core.evaluation.metrics import Ranking
from calibrant.core.weights import compute_effective_size

MAX_CURVE_POINTS = 100


@dataclass(frozen=True, slots=True)
class CurvePoint:
    """The selective accuracy of the most confident answers, at one coverage."""

    coverage: float
    confidence: float  # of the least confident answer included
    accuracy: float  # if the point splits a tie, the mean over all orders of the tie
    worst: float  # with the tie's incorrect answers first
    best: float  # with the tie's correct answers first
    accuracy_interval: Interval  # pointwise, so not valid for selecting a threshold


def compute_coverage_curve(ranking: Ranking) -> list[CurvePoint]:
    """Return up to MAX_CURVE_POINTS points, evenly spaced in coverage and ending at 1."""
    ties = ranking.ties
    answer_count = int(ties.count.sum())
    point_count = min(answer_count, MAX_CURVE_POINTS)
    ranks = np.arange(1, point_count + 1) * answer_count // point_count
    cumulative_weight = ties.weight.cumsum()
    covered_weight = ranks * (cumulative_weight[-1] / answer_count)
    tie_index = cumulative_weight[:-1].searchsorted(covered_weight)  # the tie at each point

    def sum_preceding_ties(values: FloatArray) -> FloatArray:
        sums: FloatArray = np.append(0.0, values.cumsum())[tie_index]
        return sums

    tie_weight, tie_correct_weight = ties.weight[tie_index], ties.correct_weight[tie_index]
    covered_tie_weight = (covered_weight - sum_preceding_ties(ties.weight)).clip(0, tie_weight)
    tie_fraction = divide_or_zero(covered_tie_weight, tie_weight)
    # The correct weight in the covered part of the tie: its mean, minimum and maximum.
    covered_tie_correct_weight = (
        tie_fraction * tie_correct_weight,
        (covered_tie_weight - (tie_weight - tie_correct_weight)).clip(0),
        np.minimum(covered_tie_weight, tie_correct_weight),
    )
    correct_weight = sum_preceding_ties(ties.correct_weight) + np.stack(covered_tie_correct_weight)
    accuracy, min_accuracy, max_accuracy = (correct_weight / covered_weight).clip(0, 1)
    squared_weight = (
        sum_preceding_ties(ties.squared_weight) + tie_fraction * ties.squared_weight[tie_index]
    )
    columns = (
        ranks / answer_count,
        ranking.confidence[tie_index],
        accuracy,
        np.minimum(min_accuracy, accuracy),
        np.maximum(max_accuracy, accuracy),
    )
    effective_size = compute_effective_size(covered_weight, squared_weight)
    intervals = compute_clopper_pearson_intervals(accuracy, effective_size)
    rows = zip(*(column.tolist() for column in columns), intervals, strict=True)
    return [CurvePoint(*row) for row in rows]
