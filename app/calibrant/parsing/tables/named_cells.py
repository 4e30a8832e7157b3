"""Parsers for the cells that a dataset's settings name: segments, features and binary classes."""

from collections.abc import Sequence

from calibrant.parsing.binary_options import BinaryOptions
from calibrant.parsing.tables import cells

_MISSING_SEGMENTS = frozenset(["nan", "null", "<na>"])  # NA is also North America, and Namibia.


def parse_segment(cell: str) -> str | None:
    """Booleans are lowercased, to equal those of JSON."""
    name = cells.parse_name(cell) or ""
    if not name or name.lower() in _MISSING_SEGMENTS:
        return None
    return name.lower() if name.lower() in ("true", "false") else name


def parse_feature_column(column: Sequence[str], parser: cells.NumberParser) -> list[float | None]:
    """Return None for a missing value, which includes NaN. A boolean is 1 or 0."""
    texts = cells.parse_column(_normalize_feature_cell, column)
    return parser.parse_column(texts, is_probability=False, is_percent=False)


def parse_class(cell: str, binary_options: BinaryOptions | None) -> str | None:
    """Return a binary label or prediction. With `binary_options`, parsing resolves the names."""
    if binary_options is None:
        return cells.parse_binary_class(cell)
    name = cells.parse_name(cell) or ""
    return None if name not in binary_options and name.lower() in cells.MISSING_VALUES else name


def _normalize_feature_cell(cell: str) -> str:
    text = cell.strip()
    if text.lower() in cells.MISSING_VALUES:
        return ""
    if text.isalpha() and cells.is_binary_class(text):
        return cells.parse_binary_class(text) or ""
    return cell
