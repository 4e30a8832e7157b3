"""Splitting JSON documents and JSON Lines into chunks of records, each the text of one answer.

A document is read through a sliding window. The standard library's scanner finds the boundaries
of the answers in the window, and msgspec decodes each chunk. Neither library alternative keeps
the limits and the error locations:

- msgspec's `list[Raw]` allocates every element before it checks `max_length`, about 30 times the
  size of a body of `0,`. It reports NaN and syntax errors without a row, and needs the whole body
  in one decompressed UTF-8 buffer.
- ijson reports no byte offsets, so each answer would be built as Python objects before its size
  is known, and then encoded again for msgspec. It reports NaN without a field.
"""

import io
import json
import re
from collections.abc import Iterator, MutableSequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from calibrant import limits
from calibrant.errors import CalibrantError, build_input_error, build_limit_error
from calibrant.parsing.files.text import iter_lines, open_text
from calibrant.parsing.json_decoding import decode_json, offset_error_row
from calibrant.parsing.json_depth import build_depth_error
from calibrant.parsing.schema import Answer, build_array_type, build_envelope_type
from calibrant.parsing.tables.cells import quote_text
from calibrant.parsing.tables.chunk_limits import MAX_CHUNK_CHARACTERS, MAX_CHUNK_ROWS

_MAX_LISTED_KEYS = 5
_ARRAY_START = re.compile(r"\s*\[")
_ANSWERS_PREFIX = re.compile(r'\s*(?:\{\s*"answers"\s*:\s*)?\[\s*')  # `[` or `{"answers": [`
_ANSWER_SEPARATOR = re.compile(r"\s*(?:,\s*(?=[^\s\]])|(?P<array_end>\]))")  # `,` or `]`
# A truncated token, such as `fals` or `\u00`, fails within this distance of the window's end.
_MAX_PARTIAL_TOKEN_LENGTH = 10
# The scanned values are discarded, so `bool` replaces the slower conversion of numbers.
_scan_value = json.JSONDecoder(parse_float=bool, parse_int=bool).raw_decode


class _Chunk(NamedTuple):
    records: list[str]
    next_start: int  # the offset of the next answer, or after the array's `]`
    is_last: bool


def decode_answers(body: bytes, answer_type: type[Answer] = Answer) -> list[Answer]:
    """Decode a JSON document that is small enough to hold in memory."""
    with open_text(io.BytesIO(body), None) as text:
        return _decode_document(text.read(), answer_type)


def split_json_lines(
    text: io.TextIOWrapper, line_numbers: MutableSequence[int], max_answers: int
) -> Iterator[list[str]]:
    """Yield non-empty chunks of records, and append each record's line to `line_numbers`."""
    records, chunk_size = [], 0
    for line_number, line in enumerate(iter_lines(text, max_answers), start=1):
        if len(line) < 4 or line[0] != "{":  # rare, so most lines skip these checks
            if line.isspace():
                continue
            _check_line_start(line.strip(), line_number)
        line_numbers.append(line_number)
        records.append(line)
        chunk_size += len(line)
        if len(records) == MAX_CHUNK_ROWS or chunk_size > MAX_CHUNK_CHARACTERS:
            yield records
            records, chunk_size = [], 0
    if records:
        yield records


def _check_line_start(line: str, line_number: int) -> None:
    if line.startswith(("//", "/*", "#")):
        raise build_input_error("JSON does not allow comments. Remove the line.", line=line_number)
    if line == "{" or line.startswith("["):
        raise build_input_error(
            "JSON Lines has one whole object per line, but this line starts an array or an "
            "indented object. Send an array of answers as application/json.",
            line=line_number,
        )


def split_json_document(text: io.TextIOWrapper) -> Iterator[list[str]]:
    """Yield non-empty chunks of records from `[...]` or `{"answers": [...]}`."""
    # The window holds a full chunk plus one answer of the maximum size.
    window_size = MAX_CHUNK_CHARACTERS + limits.MAX_ANSWER_BYTES
    window = text.read(window_size)
    prefix = _ANSWERS_PREFIX.match(window)
    if prefix is None or window.startswith("]", prefix.end()):  # invalid, or no answers
        _reject_other_objects(window.lstrip())
        if _decode_document(window):
            raise build_input_error('Write the key "answers" once, without escapes.')
        _reject_trailing_data(text.read(limits.MAX_ANSWER_BYTES))
        return

    window, first_row = window[prefix.end() :], 0
    while True:
        window += text.read(window_size - len(window))
        try:
            chunk = _scan_chunk(window, is_full=len(window) == window_size)
        except CalibrantError as error:
            raise offset_error_row(error, first_row) from None
        yield chunk.records
        window, first_row = window[chunk.next_start :], first_row + len(chunk.records)
        if chunk.is_last:
            break

    suffix = window + text.read(limits.MAX_ANSWER_BYTES)
    _decode_document(f"{prefix[0]}]{suffix}")  # Validate the envelope, with an empty array.
    _reject_trailing_data(suffix.lstrip().removeprefix("}") + text.read(1))


def _reject_other_objects(document: str) -> None:
    if document.startswith(("//", "/*", "#")):
        raise build_input_error("JSON does not allow comments. Remove the first line.")
    with suppress(ValueError, RecursionError):  # `_decode_document` reports these.
        value, end = _scan_value(document)
        if isinstance(value, dict) and "answers" not in value:
            keys = ", ".join(map(quote_text, islice(value, _MAX_LISTED_KEYS))) or "none"
            content = "several JSON values" if document[end:].strip() else "a single JSON object"
            raise build_input_error(
                f"The file is {content} (keys: {keys}), not an array of answers. Send an array, "
                '{"answers": [...]}, or one answer per line as application/x-ndjson.',
                field="answers",
            )


def _scan_chunk(window: str, *, is_full: bool) -> _Chunk:
    """Scan one chunk of answers from the start of `window`. Error rows count from there."""
    records, next_start = [], 0
    for row in range(MAX_CHUNK_ROWS):
        try:
            _, end = _scan_value(window, next_start)
        except json.JSONDecodeError as error:
            raise _build_scan_error(error, row, is_window_full=is_full) from None
        except RecursionError:
            raise build_depth_error(row) from None
        if (separator := _ANSWER_SEPARATOR.match(window, end)) is None:
            raise build_input_error(
                "The file is not valid JSON: expected another answer or `]`.", row=row
            )
        records.append(window[next_start:end])
        next_start, is_last = separator.end(), separator.lastgroup == "array_end"
        if is_last or next_start > MAX_CHUNK_CHARACTERS:
            break
    return _Chunk(records, next_start, is_last)


def _build_scan_error(
    error: json.JSONDecodeError, row: int, *, is_window_full: bool
) -> CalibrantError:
    """An answer that continues past a full window is too large. Any other error is syntactic."""
    is_truncated = (
        error.msg.startswith("Unterminated")
        or error.pos > len(error.doc) - _MAX_PARTIAL_TOKEN_LENGTH
    )
    if is_truncated and is_window_full:
        message = f"The answer exceeds the limit of {limits.MAX_ANSWER_BYTES // limits.MIB} MiB."
        return build_limit_error(message, row=row)
    return build_input_error(f"The file is not valid JSON ({error.msg}).", row=row)


def _reject_trailing_data(suffix: str) -> None:
    """A whitespace `suffix` that reaches the read limit may precede more data, so it fails too."""
    if suffix.strip() or len(suffix) >= limits.MAX_ANSWER_BYTES:
        raise build_input_error("The file has data after its answers. Send them as one array.")


def _decode_document(document: str, answer_type: type[Answer] = Answer) -> list[Answer]:
    body = document.encode(errors="surrogateescape")
    if _ARRAY_START.match(document):
        return decode_json(body, build_array_type(answer_type))
    return decode_json(body, build_envelope_type(answer_type)).answers
