"""Isotonic regression (Zadrozny and Elkan 2002), by the pool-adjacent-violators algorithm (PAV).

The fit is the non-decreasing function of the raw score with the least weighted squared error.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
lazy from scipy.optimize import isotonic_regression

from calibrant.core.answers import Answers, CalibratedAnswers
from calibrant.core.arrays import BoolArray, FloatArray, IntArray
from calibrant.core.calibration.methods.base import (
    Parameters,
    build_from_outcome_probability,
    get_outcomes,
)
from calibrant.core.calibration.numerics.log_odds import get_raw_score
from calibrant.core.calibration.numerics.search import GridSearch
from calibrant.core.fit_warnings import Notice
from calibrant.formatting import format_count

# Not a `type` statement, which would add an OpenAPI component.
Interpolation = Literal["linear", "nearest"]

MIN_RELIABLE_BLOCK_SIZE = 10  # answers
_TIE_TOLERANCE = 1e-15  # closer scores differ only by rounding, and would overflow a slope


@dataclass(frozen=True, slots=True)
class IsotonicCurve:
    """The b blocks of a PAV solution. A block is a score interval with one fitted value."""

    knots: FloatArray  # (2b,) each block's minimum score, then its maximum
    values: FloatArray  # (2b,) the fitted value at each knot
    block_sizes: IntArray  # (b,) in answers

    @classmethod
    def fit(cls, scores: FloatArray, outcome: BoolArray, weight: FloatArray) -> Self:
        scores, positive_weight, weight = _sort_by_score(scores, outcome, weight)
        is_new_score = np.concatenate(([True], scores[1:] - scores[:-1] >= _TIE_TOLERANCE))
        tie_starts = is_new_score.nonzero()[0]
        if len(tie_starts) < len(scores):
            positive_weight = np.add.reduceat(positive_weight, tie_starts)
            weight = np.add.reduceat(weight, tie_starts)
        starts = isotonic_regression(positive_weight / weight, weights=weight).blocks[:-1]
        # Recomputing the means from sums makes equal blocks exactly equal, so that they merge.
        values = np.add.reduceat(positive_weight, starts) / np.add.reduceat(weight, starts)
        is_increase = np.diff(np.maximum.accumulate(values), prepend=-1) > 0
        edges = np.append(tie_starts[starts[is_increase]], len(scores))
        knots = np.stack((scores[edges[:-1]], scores[edges[1:] - 1]), axis=1).ravel()
        return cls(knots, values[is_increase].repeat(2), np.diff(edges))

    @classmethod
    def load(cls, blocks: list[Parameters]) -> Self:
        return cls(
            knots=np.array([(block["low"], block["high"]) for block in blocks], np.float64).ravel(),
            values=np.array([block["value"] for block in blocks], np.float64).repeat(2),
            block_sizes=np.array([block["answers"] for block in blocks]),
        )

    def to_parameters(self) -> list[Parameters]:
        columns = self.knots[::2], self.knots[1::2], self.block_sizes, self.values[::2]
        return [
            {"low": low, "high": high, "answers": size, "value": value}
            for low, high, size, value in zip(*(array.tolist() for array in columns), strict=True)
        ]


def _sort_by_score(
    scores: FloatArray, outcome: BoolArray, weight: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the sorted scores, with weight * outcome and weight in that order; each (n,).

    The last two are exact only when summed over each run of tied scores.
    """
    if weight.min() < weight.max():
        order = scores.argsort()
        return scores[order], np.where(outcome, weight, 0)[order], weight[order]
    # With equal weights `sort` suffices, and it is several times faster than `argsort`.
    sorted_scores, negative_scores = np.sort(scores), np.sort(scores.compress(~outcome))
    negatives = np.bincount(sorted_scores.searchsorted(negative_scores), minlength=len(scores))
    return sorted_scores, np.subtract(1, negatives, dtype=np.float64), np.ones(len(scores))


class Segments:
    """The intervals between consecutive knots. Segment i runs from knot i to knot i + 1."""

    def __init__(self, knots: FloatArray, values: FloatArray) -> None:
        self._left_knots, self._right_knots = knots[:-1], knots[1:]
        self._left_values, self._right_values = values[:-1], values[1:]
        self._widths = np.maximum(np.diff(knots), _TIE_TOLERANCE)
        self._rises = np.diff(values)

    def interpolate_scores(
        self, scores: FloatArray, indices: IntArray, interpolation: Interpolation
    ) -> FloatArray:
        """Evaluate each score in its segment. A score outside it gets the nearer knot's value."""
        left, right = self._left_values[indices], self._right_values[indices]
        distance = scores - self._left_knots[indices]
        if interpolation == "nearest":
            return np.where(distance <= self._right_knots[indices] - scores, left, right)
        fraction = np.maximum(distance, 0.0) / self._widths[indices]
        linear: FloatArray = np.minimum(left + fraction * self._rises[indices], right)
        np.putmask(linear, fraction >= 1.0, right)  # `left + rise` can round to less than `right`.
        return linear


@dataclass(frozen=True)
class Isotonic:
    curve: IsotonicCurve
    interpolation: Interpolation

    @classmethod
    def fit(cls, answers: Answers, interpolation: Interpolation = "linear") -> Self:
        curve = IsotonicCurve.fit(get_raw_score(answers), get_outcomes(answers), answers.weight)
        return cls(curve, interpolation)

    @classmethod
    def load(cls, parameters: Parameters) -> Self:
        return cls(IsotonicCurve.load(parameters["blocks"]), parameters["interpolation"])

    def to_parameters(self) -> Parameters:
        return {"interpolation": self.interpolation, "blocks": self.curve.to_parameters()}

    @cached_property
    def _segments(self) -> Segments:
        return Segments(self.curve.knots, self.curve.values)

    @cached_property
    def _inner_knots(self) -> GridSearch:
        return GridSearch(self.curve.knots[1:-1])

    def apply(self, answers: Answers, *, detail: bool = False) -> CalibratedAnswers:
        scores = get_raw_score(answers)
        indices = self._inner_knots.find_insertion_indices(scores)
        probability = self._segments.interpolate_scores(scores, indices, self.interpolation)
        return build_from_outcome_probability(answers, probability, detail)

    def build_warnings(self, answers: Answers) -> list[Notice]:
        values = self.curve.values[::2]
        has_confidence_one = (values == 1) | ((values == 0) & answers.is_binary)
        return build_block_warnings(self.curve.block_sizes, has_confidence_one)


def build_block_warnings(block_sizes: IntArray, has_confidence_one: BoolArray) -> list[Notice]:
    """Return warnings about small blocks, and about blocks that give a confidence of 1."""
    warnings = []
    if small_block_count := int((block_sizes < MIN_RELIABLE_BLOCK_SIZE).sum()):
        message = (
            f"{small_block_count:,} of {len(block_sizes):,} isotonic blocks contain fewer than "
            f"{MIN_RELIABLE_BLOCK_SIZE} answers, so their values have high variance. "
            "Add answers, or use `auto`."
        )
        warnings.append(Notice("thin_blocks", message))
    if has_confidence_one.any():
        message = (
            "The isotonic fit gives a confidence of 1.0 to blocks without errors, the smallest of "
            f"which has {format_count(int(block_sizes[has_confidence_one].min()), 'answer')}. New "
            "answers in these blocks can still be incorrect. `auto` and `smooth` never give 1.0."
        )
        warnings.append(Notice("block_at_one", message))
    return warnings
