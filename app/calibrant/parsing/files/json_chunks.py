"""Decoding a large JSON document in small chunks, without first scanning it for boundaries.

A boundary is guessed: a comma between two objects, of which the second starts with the same key as
the first answer. If the text up to it decodes as an array, the guess was right. Any other document
is left to `AnswerFile`, which scans it, and locates its errors.
"""

import re
from collections.abc import Iterator
from mmap import mmap

from calibrant.errors import CalibrantError
from calibrant.parsing.files.uniform_json import decode_uniform_answers
from calibrant.parsing.json_decoding import decode_json
from calibrant.parsing.matrix import UniformAnswers
from calibrant.parsing.schema import Answer, build_array_type

CHUNK_BYTES = 320 * 1024  # about 3 ms of work, whose arrays fit in the CPU cache
_MAX_CHUNK_BYTES = 4 * CHUNK_BYTES
_MAX_ENVELOPE_BYTES = 1_024

_SPACE = rb"[ \t\r\n]*"
_PREFIX = re.compile(
    rb'~(?P<envelope>\{~"answers"~:~)?\[~(?=\{~(?P<key>"[^"\\]*"))'.replace(b"~", _SPACE)
)


class IrregularDocumentError(Exception):
    """The document is invalid, or its chunks cannot be guessed."""


def iter_answer_chunks(
    document: bytes | mmap, answer_type: type[Answer]
) -> Iterator[list[Answer] | UniformAnswers]:
    """Yield non-empty chunks of a UTF-8 `[...]` or `{"answers": [...]}`."""
    prefix = _PREFIX.match(document[:_MAX_ENVELOPE_BYTES])
    if prefix is None:
        raise IrregularDocumentError
    suffix_pattern = rb"\]~\}~\Z" if prefix["envelope"] else rb"\]~\Z"
    suffix = re.compile(suffix_pattern.replace(b"~", _SPACE)).search(
        document, max(len(document) - _MAX_ENVELOPE_BYTES, 0)
    )
    if suffix is None:
        raise IrregularDocumentError
    separator = re.compile(rb"\}~,(?=~\{~".replace(b"~", _SPACE) + re.escape(prefix["key"]) + b")")
    start, end = prefix.end(), suffix.start()
    while end - start > 1.5 * CHUNK_BYTES and (
        match := separator.search(document, start + CHUNK_BYTES, start + _MAX_CHUNK_BYTES)
    ):
        yield _decode_chunk(document, start, match.start() + 1, answer_type)
        start = match.end()
    if end - start > _MAX_CHUNK_BYTES:
        raise IrregularDocumentError
    yield _decode_chunk(document, start, end, answer_type)


def _decode_chunk(
    document: bytes | mmap, start: int, end: int, answer_type: type[Answer]
) -> list[Answer] | UniformAnswers:
    array = b"".join((b"[", memoryview(document)[start:end], b"]"))
    try:
        return decode_uniform_answers(array) or decode_json(array, build_array_type(answer_type))
    except CalibrantError:
        raise IrregularDocumentError from None
