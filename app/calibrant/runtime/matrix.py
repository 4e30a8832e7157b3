"""Decisions as columns of arrays, which need no Python object per answer."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any

import numpy as np
from msgspec import Struct, structs

from calibrant.core.answers import FLAT_STEP_NAME
from calibrant.core.arrays import BoolArray, FloatArray, IntArray, ObjectArray
from calibrant.runtime.decision import Decision, Reason, StepDetail


class DecisionColumns(Struct, gc=False, eq=False):
    """The decisions for n answers. Row i of every array belongs to answer i."""

    options: Sequence[str]  # a matrix's column names; "" is a confidence's unnamed prediction
    reasons: Sequence[Reason]
    threshold: float | None
    calibrator: int | None
    prediction_indices: IntArray  # (n,) into `options`
    raw_confidence: FloatArray  # (n,)
    confidence: FloatArray | None  # (n,); None without a calibrator
    is_action: BoolArray  # (n,)
    reason_indices: IntArray  # (n,) into `reasons`
    score: FloatArray | None = None  # (n,) calibrated P("1"), for binary answers
    probabilities: FloatArray | None = None  # (n, k) calibrated; only for a matrix, with `detail`
    thresholds: ObjectArray | None = None  # (n,) overrides `threshold`, if the policy has rules
    groups: ObjectArray | None = None  # (n,)
    candidates: ObjectArray | None = None  # (n,) a list for each deferred answer

    def __len__(self) -> int:
        return len(self.is_action)

    def get_arrays(self) -> dict[str, np.ndarray[Any, Any]]:
        """Return the columns that are not None, by field name."""
        fields = structs.asdict(self)
        return {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}

    def get_optional_columns(self) -> dict[str, np.ndarray[Any, Any]]:
        """Return the columns that only some decisions have, by the field name of `Decision`."""
        columns = {
            "score": self.score,
            "threshold": self.thresholds,
            "group": self.groups,
            "candidates": self.candidates,
        }
        return {name: values for name, values in columns.items() if values is not None}

    def count_reasons(self) -> Counter[Reason]:
        counts = Counter[Reason]()
        for index, count in enumerate(np.bincount(self.reason_indices).tolist()):
            counts[self.reasons[index]] += count  # `reasons` may repeat a reason.
        return +counts

    def select_rows(self, rows: slice | IntArray | BoolArray) -> DecisionColumns:
        arrays = {name: array[rows] for name, array in self.get_arrays().items()}
        return structs.replace(self, **arrays)

    def build_decision(self, row: int) -> Decision:
        """Return the decision at index `row`, which may be negative, or raise `IndexError`."""
        return self.select_rows(np.array([row])).build_decisions()[0]

    def build_decisions(self, answer_ids: Iterable[Any] | None = None) -> list[Decision]:
        """Return one `Decision` per row, with `audit` and `recorded` false."""
        options, reasons = self.options, self.reasons
        threshold, calibrator, unset = self.threshold, self.calibrator, repeat(None)
        rows = zip(  # noqa: B905 (`unset` is infinite)
            unset if answer_ids is None else answer_ids,
            self.prediction_indices.tolist(),
            self.raw_confidence.tolist(),
            unset if self.confidence is None else self.confidence.tolist(),
            self.is_action.tolist(),
            self.reason_indices.tolist(),
        )
        decisions = [
            Decision(
                answer_id,
                options[option_index] or None,
                raw_confidence,
                confidence,
                "act" if is_action else "defer",
                reasons[reason_index],
                threshold,
                calibrator,
                False,
                False,
            )
            for answer_id, option_index, raw_confidence, confidence, is_action, reason_index in rows
        ]
        for name, column in self.get_optional_columns().items():
            for decision, value in zip(decisions, column.tolist(), strict=True):
                setattr(decision, name, value)
        if self.probabilities is not None:
            for decision, values in zip(decisions, self.probabilities.tolist(), strict=True):
                probabilities = dict(zip(options, values, strict=True))
                decision.set_steps([StepDetail(FLAT_STEP_NAME, probabilities)])
        return decisions


def concatenate_columns(chunks: Iterable[DecisionColumns], row_count: int) -> DecisionColumns:
    """Join one or more `chunks` that have the same `options`, and `row_count` rows in total.

    Each chunk is copied as it arrives, so the peak memory is that of the result and one chunk.
    """
    arrays: dict[str, np.ndarray[Any, Any]] = {}
    start = 0
    for chunk in chunks:
        for name, array in chunk.get_arrays().items():
            if name not in arrays:
                arrays[name] = np.empty((row_count, *array.shape[1:]), array.dtype)
            arrays[name][start : start + len(chunk)] = array
        start += len(chunk)
    return structs.replace(chunk, **arrays)
