"""Parsers for cells that contain names, booleans and numbers, in common spreadsheet formats."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from calibrant import limits
from calibrant.parsing.boolean_words import BOOLEANS, INTEGRAL_FLOAT, find_binary_class
from calibrant.parsing.json_encoding import LOG_ZERO

MISSING_VALUES = frozenset(["", "na", "n/a", "nan", "null", "<na>", "#n/a"])
DATE_PLACEHOLDER = "#DATE!"  # replaces a date, and is rejected like a spreadsheet error
UNSUPPORTED_PLACEHOLDER = "#UNSUPPORTED!"  # likewise, for a nested or binary value
FORMULA_PLACEHOLDER = "#FORMULA!"  # likewise, for a formula without a stored value
ENCODING_MESSAGE = (
    "The text has bytes that are invalid in the file's encoding, which is UTF-8 by default. Save "
    "the file as UTF-8, or set the `encoding` parameter to its encoding, such as 'cp1252'."
)
UNDECODABLE_BYTE = re.compile(r"[\ud800-\udfff]")  # as the `surrogateescape` handler decodes it

_MAX_NUMBER_LENGTH = 399
_MAX_QUOTED_LENGTH = 40
_MAX_EXACT_INTEGER = 2**53

_NUMBER = re.compile(
    r"(?P<mantissa>[+-]?(?:\d+[.,]?\d*|[.,]\d+))(?:e(?P<exponent>[+-]?\d{1,4}))?(?P<percent>%?)"
)
_NUMBER_WITH_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_SCIENTIFIC_NOTATION = re.compile(r"\d[.,]\d+[eE]\+\d+")
# Spreadsheets localize their error values. A hashtag such as `#SALE` is a valid name.
_SPREADSHEET_ERROR = re.compile(
    r"#[¡¿]?[^\W\da-z][^\sa-z]*(?: [^\sa-z]+)* ?[!?]"  # #DIV/0!, #ÜBERLAUF!, #¿NOMBRE?
    r"|#[^\W\d]/[^\W\d]|#{3,}"  # #N/A, #N/D, and a number that is too wide for its column
    r"|#(?:NV|YOK|BRAK|HIÁNYZIK|NEDOSTUPNÝ|NENÍ_K_DISPOZICI|GETTING_DATA)"
    # LibreOffice's codes. An ASCII name such as `HTTP:502` or `Error:502` is valid.
    r"|(?:Err(?:o|ore|eur)?|Fehler|Fout|Chyba|Błąd|Hiba|Hata|Virhe|Fe[ij]?l|[^\W\x00-\x7f]+)"
    r"\s?[:\uff1a] ?5[0-4]\d"
)
_MESSAGES_BY_PLACEHOLDER = {
    UNSUPPORTED_PLACEHOLDER: "Expected text, a number or a boolean; got nested or binary data.",
    DATE_PLACEHOLDER: "The cell contains a date. Format the column as text or numbers.",
    FORMULA_PLACEHOLDER: "The cell contains a formula with no stored value. Open the workbook in "
    "a spreadsheet and save it, or write values instead of formulas.",
}


class InvalidCellError(Exception):
    """`row` is the cell's index in its column. `parameters` is as in `CalibrantError`."""

    def __init__(self, message: str, *, parameters: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.parameters = parameters
        self.row = 0


class FloatColumn(Sequence[str]):
    """Cells that are stored as floats. `NumberParser` reads `values` without formatting them."""

    def __init__(self, values: list[float | None], decimal_separator: str) -> None:
        self.values, self._decimal_separator = values, decimal_separator

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[str]:
        return map(self._format_value, self.values)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return FloatColumn(self.values[index], self._decimal_separator)
        return self._format_value(self.values[index])

    def _format_value(self, value: float | None) -> str:
        if value is None:
            return ""
        # In scientific notation, `parse_id` rejects an integer that may have been rounded.
        text = f"{value:.16e}" if abs(value) >= _MAX_EXACT_INTEGER else repr(value)
        return text.removesuffix(".0").replace(".", self._decimal_separator)


class ValueColumn(Sequence[str]):
    """Cells that are stored as JSON values. A list or an object is available in `values`."""

    def __init__(self, values: list[Any]) -> None:
        self.values = values

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[str]:
        return map(format_value, self.values)

    def __getitem__(self, index: Any) -> Any:
        value = self.values[index]
        return ValueColumn(value) if isinstance(index, slice) else format_value(value)


def format_value(value: object) -> str:
    if isinstance(value, str | None):
        return value or ""
    return str(value).lower() if isinstance(value, int | float) else UNSUPPORTED_PLACEHOLDER


def parse_column[T](parse_cell: Callable[[str], T], cells: Sequence[str]) -> list[T]:
    """Return the value of each cell, calling `parse_cell` once per distinct cell."""
    values = {}
    for cell in dict.fromkeys(cells):
        try:
            values[cell] = parse_cell(cell)
        except InvalidCellError as error:
            error.row = cells.index(cell)
            raise
    return list(map(values.__getitem__, cells))


def parse_name(cell: str) -> str | None:
    """Return an id, a label or an option, or None for an empty cell. `3.0` becomes `3`."""
    text = cell.strip()
    if len(text) > limits.MAX_TEXT_LENGTH:
        raise InvalidCellError(f"A name must have at most {limits.MAX_TEXT_LENGTH} characters.")
    if "\n" in text or "\r" in text:
        raise InvalidCellError("The cell contains a line break. Check for an unclosed quote.")
    _reject_unreadable_text(text)
    if match := INTEGRAL_FLOAT.fullmatch(text):
        return match[1]
    return text or None


def parse_name_or_empty(cell: str) -> str:
    """Like `parse_name`, but return "" for an empty or invalid cell."""
    try:
        return parse_name(cell) or ""
    except InvalidCellError:
        return ""


def parse_id(cell: str) -> str | None:
    if _SCIENTIFIC_NOTATION.fullmatch(cell.strip()):
        raise InvalidCellError(
            f"A spreadsheet has rounded this id to {quote_text(cell)}. Format the column as text."
        )
    return parse_name(cell)


def parse_boolean(cell: str) -> bool | None:
    text = (parse_name(cell) or "").lower()
    if text not in BOOLEANS and text not in MISSING_VALUES:
        raise InvalidCellError(
            f"Expected true or false, yes or no, 1 or 0; got {quote_text(cell)}. If this column "
            "contains true labels, set the `label_column` parameter to its name.",
            parameters=("label_column",),
        )
    return BOOLEANS.get(text)


def is_binary_class(cell: str) -> bool:
    return find_binary_class(cell) is not None


def parse_binary_class(cell: str) -> str | None:
    """Return a binary label or prediction as the option "0" or "1", or None if it is missing."""
    text = (parse_name(cell) or "").lower()
    if text in MISSING_VALUES:
        return None
    if not is_binary_class(text):
        raise InvalidCellError(
            "A binary classifier's class must be 1 or 0, true or false, yes or no; got "
            f"{quote_text(cell)}. For two named options, set the dataset's `positive_option` to "
            "the one that the numeric column is the probability of. If that column is the "
            "prediction's confidence, set the `confidence_column` parameter to its name.",
            parameters=("positive_option", "confidence_column"),
        )
    return "1" if find_binary_class(text) else "0"


def parse_decimal(cell: str, *, is_percent: bool = False) -> float | None:
    """Return the cell's number, or None. Both a point and a comma are decimal separators."""
    if len(cell) > _MAX_NUMBER_LENGTH or not (match := _NUMBER.fullmatch(_normalize_number(cell))):
        return None
    # Unlike division by 100, shifting the exponent makes 83% exactly 0.83.
    exponent = int(match["exponent"] or 0) - 2 * bool(is_percent or match["percent"])
    return float(f"{match['mantissa'].replace(',', '.')}e{exponent}")


class NumberParser:
    """Parses numeric columns. 1,234 is accepted only if the decimal separator is known.

    The separator is `explicit_separator` if set. Otherwise it is one that the file format implies,
    or one that occurs in an unambiguous cell of `sample_cells`.
    """

    def __init__(
        self, explicit_separator: str | None, implied_separators: str, sample_cells: Iterable[str]
    ) -> None:
        unambiguous_text = "".join(
            cell
            for cell in sample_cells
            if not _NUMBER_WITH_THOUSANDS.fullmatch(_normalize_number(cell))
        )
        self._explicit_separator = explicit_separator
        self._decimal_separators = explicit_separator or "".join(
            separator for separator in ".," if separator in implied_separators + unambiguous_text
        )

    def parse_column(
        self, cells: Sequence[str], *, is_probability: bool, is_percent: bool
    ) -> list[float | None]:
        """Return None for a missing value. A probability has no thousands separator."""
        if (
            isinstance(cells, FloatColumn)
            and not is_percent
            and math.isfinite(sum(filter(None, cells.values)))
        ):
            return cells.values
        if not is_percent and (self._decimal_separators == "." or is_probability):
            with suppress(ValueError):  # Fast path: every cell is a float literal.
                values = list(map(float, cells))
                if math.isfinite(sum(values)):
                    return [*values]
        return parse_column(lambda cell: self._parse_cell(cell, is_probability, is_percent), cells)

    def _parse_cell(self, cell: str, is_probability: bool, is_percent: bool) -> float | None:
        text = _normalize_number(cell)
        if text in ("", "na"):  # missing in pandas and R. NaN is a failed computation.
            return None
        if text in ("-inf", "-infinity") and not is_probability:
            return LOG_ZERO
        if not is_probability and (match := _NUMBER_WITH_THOUSANDS.fullmatch(text)):
            separator = match[1]
            if not _NUMBER.fullmatch(text) or self._explicit_separator not in (None, separator):
                text = text.replace(separator, "")
            elif separator not in self._decimal_separators:
                raise InvalidCellError(
                    f"In {quote_text(cell)}, {separator!r} could be the decimal separator or the "
                    "thousands separator. Set the `decimal` parameter to '.' or ','.",
                    parameters=("decimal",),
                )
        value = parse_decimal(text, is_percent=is_percent)
        if value is not None and math.isfinite(value):
            return value
        _reject_unreadable_text(cell.strip()[:_MAX_NUMBER_LENGTH])
        raise InvalidCellError(f"Expected a number; got {quote_text(cell)}.")


def quote_text(text: str) -> str:
    """Return text from a file, truncated and quoted for an error message."""
    return repr(text.strip()[:_MAX_QUOTED_LENGTH])


def _normalize_number(cell: str) -> str:
    """Normalize Unicode and case, and remove spaces before `%` and between thousands."""
    text = unicodedata.normalize("NFKC", cell).lower().replace("\N{MINUS SIGN}", "-")
    return re.sub(r"\s+(?=%|\d{3}(?!\d))", "", text.strip())


def _reject_unreadable_text(text: str) -> None:
    if not text.isascii() and UNDECODABLE_BYTE.search(text):
        raise InvalidCellError(ENCODING_MESSAGE, parameters=("encoding",))
    if _SPREADSHEET_ERROR.fullmatch(text):
        message = f"The cell contains the spreadsheet error {quote_text(text)}. Correct it."
        raise InvalidCellError(_MESSAGES_BY_PLACEHOLDER.get(text, message))
