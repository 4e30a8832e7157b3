"""Validating a caller's parameters and labelled answers as the service does."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import BaseModel

from calibrant import limits
from calibrant.core.answers import Answers, AnswerShape, concatenate_answers
from calibrant.errors import build_limit_error
from calibrant.inputs import AnswerReader, encode_json
from calibrant.parsing.matrix import get_scalar_kind, validate_matrix
from calibrant.parsing.settings import ParsingSettings
from calibrant.parsing.tables.column_names import ColumnNames
from calibrant.runtime.labelled_chunks import (
    build_empty_file_error,
    iter_labelled_chunks,
    reject_duplicate_ids,
)
from calibrant.runtime.validation import translate_validation_errors


def parse_parameters[Model: BaseModel](model: type[Model], values: Mapping[str, Any]) -> Model:
    """Validate the `values` that are not None, as JSON, so that NumPy values are accepted."""
    explicit_values = {name: value for name, value in values.items() if value is not None}
    with translate_validation_errors():
        return model.model_validate_json(encode_json(explicit_values))


def parse_column_parameters(values: Mapping[str, Any]) -> ColumnNames:
    """A list of columns may be a sequence of names, or comma-separated text as in a query."""
    if unknown_names := values.keys() - ColumnNames.model_fields.keys():
        raise TypeError(f"Unexpected keyword argument {min(unknown_names)!r}.")
    joined_values = {
        name: ",".join(map(str, value))
        for name, value in values.items()
        if name.endswith("_columns") and not isinstance(value, str | None)
    }
    return parse_parameters(ColumnNames, {**values, **joined_values})


def convert_scalar_outputs(answers: Any, shape: AnswerShape) -> Any:
    """Return (n,) numbers as answers with the field that `shape` expects; other input unchanged."""
    is_vector = len(getattr(answers, "shape", ())) == 1 and len(answers) > 0
    if not is_vector or np.asarray(answers).dtype.kind not in "fiu":
        return answers
    field = get_scalar_kind(shape).value
    return ({field: value} for value in validate_matrix(answers).tolist())


def parse_labelled_answers(
    reader: AnswerReader, parsing: ParsingSettings, shape: AnswerShape | None, *, unique_ids: bool
) -> Answers:
    parts, seen_ids = [], set[object]()
    for chunk in iter_labelled_chunks(reader, parsing, shape):
        if chunk.first_row + len(chunk.rows) > limits.MAX_ANSWERS_PER_REVISION:
            raise build_limit_error(
                f"The input exceeds the limit of {limits.MAX_ANSWERS_PER_REVISION:,} answers."
            )
        if unique_ids:
            reject_duplicate_ids(chunk, seen_ids)
        parts.append(chunk.answers)
    if not parts:
        raise build_empty_file_error()
    return concatenate_answers(parts)
