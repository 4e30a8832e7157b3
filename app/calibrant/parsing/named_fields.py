"""Segments and features: the fields that `segment_field` and `feature_fields` name."""

import math
from collections.abc import Collection, Sequence
from operator import attrgetter

import numpy as np

from calibrant import limits
from calibrant.core.answers import NO_SEGMENT, Answers, Features, Segments
from calibrant.errors import build_input_error, build_limit_error
from calibrant.parsing.identifiers import normalize_identifier
from calibrant.parsing.schema import Answer, NamedValue

_NUMBER_TYPES = frozenset([float, bool, type(None)])


def add_named_fields(answers: Answers, rows: Sequence[Answer]) -> None:
    """Set `segments` and `features` of `answers`, from the fields that the type of `rows` has."""
    answer_type = type(rows[0])
    if name := answer_type.segment_field:
        answers.segments = _parse_segments(_read_values(rows, name), name)
    if names := answer_type.feature_fields:
        values = [_parse_feature(_read_values(rows, name), name) for name in names]
        answers.features = Features(names, np.array(values, np.float64))


def check_segment_count(names: Collection[str], field: str | None) -> None:
    if len(names) > limits.MAX_SEGMENTS:
        raise build_limit_error(
            f"The field {field!r} exceeds the limit of {limits.MAX_SEGMENTS:,} distinct segments. "
            "Set `segment_field` to a field with fewer values.",
            field=field,
        )


def _read_values(rows: Sequence[Answer], name: str) -> list[NamedValue]:
    return list(map(attrgetter(rows[0].attribute_by_name[name]), rows))


def _parse_segments(values: Sequence[NamedValue], field: str) -> Segments:
    """An integer is equivalent to its decimal string, and a boolean to "true" or "false"."""
    index_by_name: dict[str, int] = {}
    indices = []
    for row, value in enumerate(values):
        if value is None or value == "":
            indices.append(NO_SEGMENT)
            continue
        text = str(value).lower() if isinstance(value, bool) else value
        name = normalize_identifier(text, row=row, field=field)
        indices.append(index_by_name.setdefault(name, len(index_by_name)))
    return Segments(list(index_by_name), np.array(indices, np.int32), field)


def _parse_feature(values: Sequence[NamedValue], field: str) -> Sequence[NamedValue]:
    """Return values that NumPy converts to floats. It converts None to NaN."""
    if _NUMBER_TYPES.issuperset(map(type, values)):
        return values
    numbers = []
    for row, value in enumerate(values):
        if isinstance(value, str):
            message = "A feature must be a number, a boolean or null; got a string."
            raise build_input_error(message, row=row, field=field)
        try:
            numbers.append(math.nan if value is None else float(value))
        except OverflowError:
            raise build_input_error("Expected a finite number.", row=row, field=field) from None
    return numbers
