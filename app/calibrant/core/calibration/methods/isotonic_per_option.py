"""One-vs-rest isotonic regression (Zadrozny and Elkan 2002): a curve per option, renormalised."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from calibrant.core.answers import (
    UNKNOWN_LABEL,
    UNLISTED_LABEL,
    Answers,
    CalibratedAnswers,
    OutputKind,
    Step,
)
from calibrant.core.arrays import FloatArray, IntArray, compute_offsets
from calibrant.core.calibration.methods.base import (
    Parameters,
    UnsupportedMethodError,
    build_from_option_probabilities,
)
from calibrant.core.calibration.methods.isotonic import (
    Interpolation,
    IsotonicCurve,
    Segments,
    build_block_warnings,
)
from calibrant.core.calibration.numerics.plateaus import PlateauTable
from calibrant.core.calibration.numerics.search import bisect_ranges
from calibrant.core.fit_warnings import Notice
from calibrant.core.option_names import normalize_keys

MAX_OPTIONS_PER_STEP = 10_000
_MIN_TABLE_SCORE_COUNT = 50_000  # A smaller batch does not justify a table's memory.
_POOLED_CURVE_INDEX, _REMAINDER_CURVE_INDEX = 0, 1


class StepCurves:
    """One step's curves, concatenated so that one binary search evaluates a whole batch.

    `pooled_curve` is fitted on all options together, and applies to options unseen in training.
    """

    def __init__(
        self,
        step_name: str,
        option_curves: dict[str, IsotonicCurve],
        pooled_curve: IsotonicCurve,
        remainder_curve: IsotonicCurve,
    ) -> None:
        self.step_name, self.option_curves = step_name, option_curves
        self.pooled_curve, self.remainder_curve = pooled_curve, remainder_curve
        curves = [pooled_curve, remainder_curve, *option_curves.values()]
        self._curve_indices = {name: i for i, name in enumerate(option_curves, start=2)}
        knot_counts = np.array([len(curve.knots) for curve in curves])
        offsets = compute_offsets(knot_counts)
        self._first_segments, self._last_segments = offsets[:-1], offsets[1:] - 2
        self._knots = np.concatenate([curve.knots for curve in curves])
        self._segments = Segments(self._knots, np.concatenate([curve.values for curve in curves]))
        self._tables: dict[Interpolation, PlateauTable] = {}

    @classmethod
    def fit(cls, step: Step, weight: FloatArray) -> Self:
        probabilities, entry_weight = np.exp(step.log_probs), weight.repeat(step.widths)
        is_label = np.zeros(len(probabilities), dtype=bool)
        is_label[(step.offsets[:-1] + step.label)[step.label >= 0]] = True
        order = step.options.argsort(kind="stable")
        entries_by_option = np.split(order, np.bincount(step.options).cumsum()[:-1])
        option_curves = {
            name: IsotonicCurve.fit(
                probabilities[entries], is_label[entries], entry_weight[entries]
            )
            for name, entries in zip(step.vocabulary, entries_by_option, strict=False)
            if len(entries)
        }
        return cls(
            step.name,
            dict(sorted(option_curves.items())),
            IsotonicCurve.fit(probabilities, is_label, entry_weight),
            IsotonicCurve.fit(np.exp(step.log_remainder), step.label == UNLISTED_LABEL, weight),
        )

    @classmethod
    def load(cls, parameters: Parameters) -> Self:
        return cls(
            step_name=parameters["step"],
            option_curves={
                name: IsotonicCurve.load(blocks)
                for name, blocks in normalize_keys(parameters["options"]).items()
            },
            pooled_curve=IsotonicCurve.load(parameters["unseen"]),
            remainder_curve=IsotonicCurve.load(parameters["remainder"]),
        )

    def to_parameters(self) -> Parameters:
        return {
            "step": self.step_name,
            "options": {name: curve.to_parameters() for name, curve in self.option_curves.items()},
            "unseen": self.pooled_curve.to_parameters(),
            "remainder": self.remainder_curve.to_parameters(),
        }

    def compute_probabilities(self, step: Step, interpolation: Interpolation) -> FloatArray:
        """Return the listed options' calibrated probabilities, ragged like `step.options`."""
        listed_count, widths = len(step.options), step.widths
        curve_by_option = np.array(
            [self._curve_indices.get(name, _POOLED_CURVE_INDEX) for name in step.vocabulary]
        )
        # These arrays hold every listed entry, followed by each row's remainder.
        curves = np.concatenate(
            (curve_by_option.take(step.options), np.full_like(widths, _REMAINDER_CURVE_INDEX))
        )
        scores = np.exp(np.concatenate((step.log_probs, step.log_remainder)))
        if len(scores) < _MIN_TABLE_SCORE_COUNT:
            values = self._evaluate_curves(interpolation, curves, scores)
        else:
            values = self._get_table(interpolation).look_up_scores(curves, scores)

        listed, remainder = values[:listed_count], values[listed_count:]
        row_sum = step.layout.compute_row_sum(listed) + remainder
        if row_sum.min() > 0:
            return listed / step.layout.repeat_rows(row_sum)
        # A row in which every curve gives 0 falls back to the uniform distribution.
        uniform = (1 / (widths + (scores[listed_count:] > 0))).repeat(widths)
        row_sum = step.layout.repeat_rows(row_sum)
        normalized: FloatArray = np.divide(listed, row_sum, out=uniform, where=row_sum > 0)
        return normalized

    def _evaluate_curves(
        self, interpolation: Interpolation, curves: IntArray, scores: FloatArray
    ) -> FloatArray:
        first, last = self._first_segments[curves], self._last_segments[curves]
        indices = bisect_ranges(self._knots, scores, first, last)
        return self._segments.interpolate_scores(scores, indices, interpolation)

    def _get_table(self, interpolation: Interpolation) -> PlateauTable:
        if interpolation not in self._tables:
            evaluate_curves = partial(self._evaluate_curves, interpolation)
            self._tables[interpolation] = PlateauTable(evaluate_curves, len(self._first_segments))
        return self._tables[interpolation]


@dataclass(frozen=True, slots=True)
class IsotonicPerOption:
    steps: tuple[StepCurves, ...]
    interpolation: Interpolation

    @classmethod
    def fit(cls, answers: Answers, interpolation: Interpolation = "linear") -> Self:
        """Fit each step on the answers whose earlier steps are correct, or on all if none are."""
        _validate_answers(answers)
        steps, is_reached = [], np.ones(len(answers), dtype=bool)
        for step in answers.steps:
            rows = is_reached.nonzero()[0] if is_reached.any() else np.arange(len(answers))
            steps.append(StepCurves.fit(step.take(rows), answers.weight[rows]))
            is_reached &= step.label == step.predicted
        return cls(tuple(steps), interpolation)

    @classmethod
    def load(cls, parameters: Parameters) -> Self:
        return cls(tuple(map(StepCurves.load, parameters["steps"])), parameters["interpolation"])

    def to_parameters(self) -> Parameters:
        steps = [step.to_parameters() for step in self.steps]
        return {"interpolation": self.interpolation, "steps": steps}

    def apply(self, answers: Answers, *, detail: bool = False) -> CalibratedAnswers:
        step_probabilities = tuple(
            curves.compute_probabilities(step, self.interpolation)
            for curves, step in zip(self.steps, answers.steps, strict=True)
        )
        return build_from_option_probabilities(answers, step_probabilities, detail)

    def build_warnings(self, answers: Answers) -> list[Notice]:
        curves = [curve for step in self.steps for curve in step.option_curves.values()]
        block_sizes = np.concatenate([curve.block_sizes for curve in curves])
        block_values = np.concatenate([curve.values[::2] for curve in curves])
        return build_block_warnings(block_sizes, block_values == 1)


def _validate_answers(answers: Answers) -> None:
    if any(step.kind is OutputKind.CONFIDENCE for step in answers.steps):
        raise UnsupportedMethodError(
            "`isotonic_per_option` requires a probability for each option; got a step with only "
            "a `confidence`. Use `isotonic` or `auto`."
        )
    option_count = max(np.count_nonzero(np.bincount(step.options)) for step in answers.steps)
    if option_count > MAX_OPTIONS_PER_STEP:
        raise UnsupportedMethodError(
            f"`isotonic_per_option` supports at most {MAX_OPTIONS_PER_STEP:,} options per step; "
            f"got {option_count:,}. Use `isotonic` or `auto`."
        )
    is_reached, lacks_label = np.ones(len(answers), dtype=bool), np.zeros(len(answers), dtype=bool)
    for step in answers.steps:
        lacks_label |= is_reached & (step.label == UNKNOWN_LABEL)
        is_reached &= step.label == step.predicted
    if lacks_label.any():
        raise UnsupportedMethodError(
            "`isotonic_per_option` requires the `label` of each step up to the first incorrect "
            f"one; it is missing in {int(lacks_label.sum()):,} of {len(answers):,} answers. "
            "Send the labels, or use `isotonic` or `auto`."
        )
