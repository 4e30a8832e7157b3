"""A reversible escape for ids and options that a spreadsheet would convert or evaluate."""

import re
from urllib.parse import quote, unquote

_MARKER = "'"

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
# Numbers, dates, times and booleans, and any text that starts like a formula or with the marker.
_CONVERTIBLE = re.compile(
    rf"\W.*|true|false|(?=.*\d)(?:(?<=\d)\s?(?:[etz]|[ap]m?)(?![a-z])|[\W\d]|{_MONTH})++",
    re.IGNORECASE | re.DOTALL,
)
_SHORT_INTEGER = re.compile(r"0|[1-9][0-9]{0,10}")  # Excel saves a longer one with an exponent.
# Readers strip a trailing space, and many spreadsheets split cells at a semicolon.
_UNSTABLE_CHARACTER = re.compile(r";|[^\S ]|\s\Z|[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def escape_cell(text: str) -> str:
    """Return `text`, or if a spreadsheet could alter it, an apostrophe and its percent-encoding."""
    is_convertible = _CONVERTIBLE.fullmatch(text) and not _SHORT_INTEGER.fullmatch(text)
    if not is_convertible and not _UNSTABLE_CHARACTER.search(text):
        return text
    return _MARKER + _UNSTABLE_CHARACTER.sub(lambda m: quote(m[0]), text.replace("%", "%25"))


def unescape_cell(text: str) -> str:
    return unquote(text[1:]) if text.startswith(_MARKER) and text != _MARKER else text
