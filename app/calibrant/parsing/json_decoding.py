"""Decoding of JSON into typed structs, with errors that name the row and the field."""

import re
from dataclasses import replace
from functools import lru_cache
from typing import Any

import msgspec

from calibrant.errors import CalibrantError, build_input_error, build_limit_error, relocate_error
from calibrant.parsing.json_depth import check_json_depth
from calibrant.parsing.schema import MAX_CACHED_TYPES, ZERO_WEIGHT_ADVICE

type _Document = bytes | str | msgspec.Raw

# msgspec reports the location and the cause of an error only in its message.
_ERROR_PATH = re.compile(
    r" - at (?:`key` in )?`\$(?:(?:\.answers|\.labels)?\[(?P<row>\d+)\])?\.?(?P<field>.*)`$"
)
_UNKNOWN_OR_MISSING_FIELD = re.compile(r"(?:unknown|required) field `(?P<name>.*)`")
_MAX_LENGTH_VIOLATION = re.compile(r"of length <= \d+")

_NON_FINITE_LITERAL = re.compile(r"NaN|Infinity")
_MAX_QUOTED_LENGTH = 200  # The name of an unknown field is unbounded.
_QUERY_ONLY_FIELDS = ("revision", "target_accuracy", "assurance")
_QUERY_ONLY_MESSAGE = "This field belongs in the query string"


def decode_json[T](body: _Document, target_type: type[T], *, row: int | None = None) -> T:
    """Decode `body`, or raise a 413 or 422 error. `row` is its index in a JSON Lines file."""
    try:
        decoded: T = _get_decoder(target_type).decode(body)  # type: ignore[arg-type]
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        check_json_depth(body, row=row)
        raise _convert_decode_error(error, body, target_type, row) from None
    check_json_depth(body, row=row, decoded=decoded)
    return decoded


def decode_json_fragment[T](fragment: msgspec.Raw, target_type: type[T]) -> T:
    """Decode a `Raw` field of a document whose depth `decode_json` has already checked."""
    try:
        decoded: T = _get_decoder(target_type).decode(fragment)  # type: ignore[arg-type]
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise _convert_decode_error(error, fragment, target_type, row=None) from None
    return decoded


def offset_error_row(error: CalibrantError, first_row: int) -> CalibrantError:
    """Return a copy of `error`, raised for a chunk, with `first_row` added to its row index."""
    faults = [replace(fault, row=first_row + (fault.row or 0)) for fault in error.faults]
    return relocate_error(error, *faults)


@lru_cache(MAX_CACHED_TYPES)
def _get_decoder(target_type: type) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(target_type, dec_hook=_reject_query_only_field)


def _reject_query_only_field(_field_type: type, _value: object) -> None:
    """msgspec calls this hook for custom types, and `QueryOnlyField` is the only one."""
    raise ValueError(_QUERY_ONLY_MESSAGE)


def _convert_decode_error(
    error: Exception, body: _Document, target_type: type, row: int | None
) -> CalibrantError:
    if isinstance(error, msgspec.ValidationError):
        return _convert_validation_error(error, row)
    # Python's `json` module writes NaN and Infinity, which are syntax errors and have no path.
    # Decoding again with an out-of-range number in their place gives the row and the field.
    text = body if isinstance(body, str) else bytes(body).decode(errors="replace")
    try:
        _get_decoder(target_type).decode(_NON_FINITE_LITERAL.sub("1e999", text))
    except msgspec.ValidationError as validation_error:
        return _convert_validation_error(validation_error, row)
    except msgspec.DecodeError:
        pass
    # The message of a UnicodeDecodeError would quote a byte of the body.
    reason = f" ({error})" if isinstance(error, msgspec.DecodeError) else ""
    return build_input_error(f"The input is not valid JSON in UTF-8{reason}.", row=row)


def _convert_validation_error(error: msgspec.ValidationError, row: int | None) -> CalibrantError:
    message, field = str(error), ""
    if path := _ERROR_PATH.search(message):
        message, field = message[: path.start()], path["field"].removesuffix("[...]")
        row = int(path["row"]) if path["row"] else row
    if message == _QUERY_ONLY_MESSAGE:
        return _build_query_only_error(field, row, field)
    if field_match := _UNKNOWN_OR_MISSING_FIELD.search(message):
        field = f"{field}.{field_match['name']}".lstrip(".")
        if field_match["name"] in _QUERY_ONLY_FIELDS:
            return _build_query_only_error(field_match["name"], row, field)
    if field == "weight" and ">=" in message:
        return build_input_error(f"{message}. {ZERO_WEIGHT_ADVICE}", row=row, field=field)
    message = message.replace("Number out of range", "Expected a finite number")
    build_error = build_limit_error if _MAX_LENGTH_VIOLATION.search(message) else build_input_error
    return build_error(
        f"{message[:_MAX_QUOTED_LENGTH]}.", row=row, field=field[:_MAX_QUOTED_LENGTH] or None
    )


def _build_query_only_error(parameter: str, row: int | None, field: str) -> CalibrantError:
    message = f"{_QUERY_ONLY_MESSAGE}. Remove it, and set the `{parameter}` parameter."
    return build_input_error(message, row=row, field=field, parameters=(parameter,))
