"""A batch of decisions, as a read-only sequence that converts to a DataFrame."""

import operator
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, SupportsIndex, overload

from msgspec import to_builtins
lazy import numpy as np

from calibrant.runtime.decision import Decision
lazy from calibrant.runtime.matrix import DecisionColumns

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

_OPTIONAL_FIELDS = Decision.__struct_fields__[-len(Decision.__struct_defaults__) :]
_FLOAT_FIELDS = ("raw_confidence", "confidence", "threshold", "score")
_ITERATION_CHUNK_ROWS = 4096


class Decisions(Sequence[Decision]):
    """Decisions in the order of their answers.

    Those of a matrix are held as arrays, and each `Decision` is built when it is accessed.
    """

    def __init__(self, decisions: Sequence[Decision] | DecisionColumns = ()) -> None:
        self._source = decisions

    def __len__(self) -> int:
        return len(self._source)

    @overload
    def __getitem__(self, index: SupportsIndex) -> Decision: ...
    @overload
    def __getitem__(self, index: slice) -> Decisions: ...
    def __getitem__(self, index: SupportsIndex | slice) -> Decision | Decisions:
        source = self._source
        if isinstance(index, slice):
            return Decisions(
                source[index] if isinstance(source, Sequence) else source.select_rows(index)
            )
        row = operator.index(index)
        return source[row] if isinstance(source, Sequence) else source.build_decision(row)

    def __iter__(self) -> Iterator[Decision]:
        if isinstance(self._source, Sequence):
            yield from self._source
            return
        for start in range(0, len(self), _ITERATION_CHUNK_ROWS):
            chunk = self._source.select_rows(slice(start, start + _ITERATION_CHUNK_ROWS))
            yield from chunk.build_decisions()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Decisions | list):
            return NotImplemented
        return len(self) == len(other) and all(map(operator.eq, self, other, strict=True))

    def __repr__(self) -> str:
        if isinstance(self._source, Sequence):
            action_count = sum(decision.decision == "act" for decision in self._source)
        else:
            action_count = int(self._source.is_action.sum())
        return f"<Decisions: {action_count:,} act, {len(self) - action_count:,} defer>"

    def to_pandas(self) -> pd.DataFrame:
        """Return one row per decision. An optional field that none includes has no column."""
        import pandas as pd

        frame = pd.DataFrame(self._build_columns())
        return frame.astype({name: float for name in _FLOAT_FIELDS if name in frame})

    def to_polars(self) -> pl.DataFrame:
        """As `to_pandas`. `probabilities` is a struct with a field for each option."""
        import polars as pl

        columns = self._build_columns()
        for name in columns.keys() & {"probabilities", "steps"}:
            # Polars would otherwise infer a struct's fields from the first rows only.
            rows = [{name: value} for value in columns[name]]
            columns[name] = pl.from_dicts(rows, infer_schema_length=None).to_series()
        types = {"id": pl.String, "prediction": pl.String, "calibrator": pl.Int64} | {
            name: pl.Float64 for name in _FLOAT_FIELDS if name in columns
        }
        return pl.DataFrame(columns, schema_overrides=types)

    def _build_columns(self) -> dict[str, Any]:
        source = self._source
        if isinstance(source, Sequence):
            return _transpose_decisions(source)
        if source.probabilities is not None:  # Detail needs an object per row in any case.
            return _transpose_decisions(source.build_decisions())
        return _expand_columns(source)


def _transpose_decisions(decisions: Sequence[Decision]) -> dict[str, Any]:
    columns = {}
    for name in Decision.__struct_fields__:
        values = [getattr(decision, name) for decision in decisions]
        if name not in _OPTIONAL_FIELDS:
            columns[name] = values
        elif any(value is not None for value in values):
            columns[name] = to_builtins(values)
    return columns


def _expand_columns(source: DecisionColumns) -> dict[str, Any]:
    """Return the result of `_transpose_decisions`, without building a `Decision` per row."""

    def look_up_names(names: Sequence[str], indices: Any) -> Any:
        return np.array([name or None for name in names], dtype=object).take(indices).tolist()

    row_count = len(source)
    columns = {
        "id": [None] * row_count,
        "prediction": look_up_names(source.options, source.prediction_indices),
        "raw_confidence": source.raw_confidence,
        "confidence": [None] * row_count if source.confidence is None else source.confidence,
        "decision": look_up_names(["defer", "act"], source.is_action),
        "reason": look_up_names(source.reasons, source.reason_indices),
        "threshold": [source.threshold] * row_count,
        "calibrator": [source.calibrator] * row_count,
        "audit": np.zeros(row_count, dtype=bool),
        "recorded": np.zeros(row_count, dtype=bool),
    }
    return columns | {
        name: values.tolist() if values.dtype == object else values
        for name, values in source.get_optional_columns().items()
    }
