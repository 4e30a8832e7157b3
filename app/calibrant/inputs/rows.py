"""Iterables of answers and NumPy arrays as encoded rows."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import zip_longest
from typing import Any

lazy import numpy as np

from calibrant.errors import InvalidInputError, build_input_error
from calibrant.inputs.encoding import convert_answer, encode_answer, infer_format

type ExtraColumns = dict[str, list[Any]]  # the values of `labels` and `ids`, by answer field

_FIELDS_BY_DIMENSION_COUNT = {1: "score", 2: "probabilities"}
_EXHAUSTED = object()


def collect_extra_columns(labels: Any, ids: Any) -> ExtraColumns:
    """Return `labels` and `ids` as lists. Values match answers by position, not by index."""
    columns = {}
    for field, values in (("label", labels), ("id", ids)):
        if values is None:
            continue
        if isinstance(values, str | bytes | Mapping) or getattr(values, "ndim", 1) != 1:
            raise build_input_error(
                f"`{field}s` must be a one-dimensional sequence with one value per answer.",
                field=f"{field}s",
            )
        if hasattr(values, "notna"):  # In pandas, NaN marks a missing value.
            values = values.astype(object).where(values.notna(), None)
        columns[field] = values.tolist() if hasattr(values, "tolist") else list(values)
    return columns


def build_length_error(field: str, value_count: int) -> InvalidInputError:
    return build_input_error(
        f"`{field}s` must have one value per answer; got {value_count:,} values.", field=f"{field}s"
    )


def build_conflict_error(field: str, row: int | None = None) -> InvalidInputError:
    message = f"Set either `{field}s` or the `{field}` of each answer, not both."
    return build_input_error(message, row=row, field=field)


def iter_encoded_rows(answers: Any, extra_columns: ExtraColumns) -> Iterator[bytes]:
    rows = _iter_rows(answers)
    for field, values in extra_columns.items():
        rows = _add_field(rows, field, values)
    return (encode_answer(answer, row=row) for row, answer in enumerate(rows))


def _iter_rows(answers: Any) -> Iterable[Any]:
    if isinstance(answers, Mapping) and answers.keys() == {"answers"}:
        answers = answers["answers"]
    if hasattr(answers, "__array__") and (array := np.asarray(answers)).dtype.kind in "fiu":
        if np.ma.is_masked(answers):  # `np.asarray` has exposed the masked values.
            raise build_input_error("An array must have no masked values.")
        if array.ndim not in _FIELDS_BY_DIMENSION_COUNT:
            raise build_input_error(
                "An array must have the shape (answers, options) for probabilities, or (answers,) "
                f"for scores; got {array.shape}."
            )
        field = _FIELDS_BY_DIMENSION_COUNT[array.ndim]
        return ({field: values.tolist()} for values in array)
    is_single_answer = isinstance(answers, Mapping) or (
        not isinstance(answers, list) and infer_format(answers)
    )
    if is_single_answer or isinstance(answers, bytes) or not isinstance(answers, Iterable):
        raise build_input_error(
            "`answers` must be an iterable of answers, a DataFrame, a NumPy array, a path or a "
            f"binary file; got {type(answers).__name__}.",
            field="answers",
        )
    return answers


def _add_field(rows: Iterable[Any], field: str, values: list[Any]) -> Iterator[dict[str, Any]]:
    for row, (answer, value) in enumerate(zip_longest(rows, values, fillvalue=_EXHAUSTED)):
        if answer is _EXHAUSTED or value is _EXHAUSTED:
            raise build_length_error(field, len(values))
        fields = convert_answer(answer, row)
        if fields.get(field) is not None:
            raise build_conflict_error(field, row)
        yield {**fields, field: value}
