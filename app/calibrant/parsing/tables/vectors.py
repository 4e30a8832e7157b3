"""Cells that hold the values of all options, as a list or as a mapping by option."""

import ast
import json
import math
import re
from collections.abc import Callable, Sequence
from typing import Any

from calibrant import limits
from calibrant.parsing.json_encoding import LOG_ZERO
from calibrant.parsing.schema import OptionValues
from calibrant.parsing.tables import cells

_MAX_LITERAL_LENGTH = 100_000  # A Python syntax tree is hundreds of times larger than its source.
# JSON, Python, NumPy, R and PostgreSQL lists, such as `[0.7 0.3]`, `c(0.7, 0.3)` and `{0.7,0.3}`.
_LIST = re.compile(r"(?:\w*\()?[\[({]?(?P<items>[^\[\](){}:]*+)[\])}]?\)?")
_VECTOR_START = re.compile(r"\s*\w*[\[({]")
_NUMPY_SCALAR = re.compile(r"np\.float\d+\(([^()]*)\)")


def has_vectors(column: Sequence[str]) -> bool:
    first_cell = next(filter(None, column), "")
    return first_cell == cells.UNSUPPORTED_PLACEHOLDER or bool(_VECTOR_START.match(first_cell))


def parse_vectors(
    column: Sequence[str], parse_option: Callable[[str], str | None]
) -> list[OptionValues]:
    vectors = []
    for row, cell in enumerate(column.values if isinstance(column, cells.ValueColumn) else column):
        try:
            vectors.append(_parse_vector(cell, parse_option))
        except cells.InvalidCellError as error:
            error.row = row
            raise
    return vectors


def _parse_vector(cell: Any, parse_option: Callable[[str], str | None]) -> OptionValues:
    try:
        vector = _parse_literal(cell) if isinstance(cell, str) else cell
        if isinstance(vector, dict) and vector.get("type") == 1 and "values" in vector:
            vector = vector["values"]  # a dense vector of Spark ML
        if not isinstance(vector, list):
            pairs = vector.items()
        elif vector and isinstance(vector[0], dict):  # the output of a Hugging Face pipeline
            pairs = [(entry.get("label", ""), entry.get("score", "")) for entry in vector]
        else:
            return list(map(_convert_number, vector))
        # A Parquet struct has every key in every row, so null is an absent key.
        items = [(str(key), value) for key, value in pairs if value is not None]
        values = {parse_option(key) or "": _convert_number(value) for key, value in items}
    except ValueError, TypeError, AttributeError, SyntaxError, OverflowError, RecursionError:
        raise cells.InvalidCellError(
            "Expected a list of numbers, or an object of numbers by option; got "
            f"{cells.quote_text(cell if isinstance(cell, str) else cells.format_value(cell))}."
        ) from None
    if len(values) < len(items):
        raise cells.InvalidCellError("An option occurs twice in the cell.")
    return values


def _parse_literal(cell: str) -> Any:
    text = _NUMPY_SCALAR.sub(r"\1", cell.strip())
    if _VECTOR_START.match(text) and (match := _LIST.fullmatch(text)):
        items = match["items"]
        # With a semicolon between the items, a comma is the decimal separator.
        items = items.replace(",", ".").replace(";", ",") if ";" in items else items
        return items.split("," if "," in items else None, limits.MAX_OPTIONS_PER_STEP)
    try:
        return json.loads(text)
    except ValueError:
        return ast.literal_eval(text[:_MAX_LITERAL_LENGTH])


def _convert_number(value: Any) -> float:
    number = float(value)
    if number == -math.inf:
        return LOG_ZERO
    if not math.isfinite(number) or isinstance(value, bool):
        raise ValueError
    return number
