"""Decoding a JSON document whose answers differ only in their numbers, with no object per answer.

A classifier with fixed options writes such documents. The text between the numbers, the *gaps*,
repeats in every answer:

    [{"logits": {"a": 1.5, "b": -2}}, {"logits": {"a": 0.25, "b": 3}}]
    |----- head -----|   |gap 0|  |------ gap 1 ------|    |gap 0| |-| tail

The general reader interprets the first answer's gaps. Each has one comma, so the document's commas
locate all the other gaps, which are compared with them. msgspec then decodes the numbers.
"""

import re
from functools import lru_cache
from itertools import cycle
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from calibrant.core.arrays import FloatArray, IntArray, pack_floats
from calibrant.core.option_names import are_names_normalized
from calibrant.errors import CalibrantError
from calibrant.parsing.answers import KIND_BY_FIELD
from calibrant.parsing.files.json_reader import decode_answers
from calibrant.parsing.matrix import UniformAnswers
from calibrant.parsing.schema import Answer

type _ByteMatrix = NDArray[np.uint8]

MIN_DOCUMENT_BYTES = 16 * 1024  # The general reader is faster on a smaller one.
_MAX_TEMPLATE_BYTES = 64 * 1024
_MAX_NUMBER_BYTES = 32
_MAX_PADDING_RATIO = 16  # bounds the memory that padding every gap to the longest one takes

_ANSWER_SEPARATOR = re.compile(rb"\}\s*,\s*\{")
# A number between a colon, bracket, comma or space, and a comma or closing bracket.
_NUMBER = re.compile(rb"[-\d](?<=[:\[,\s].)[\d.eE+-]*+(?=\s*[,}\]])")

# By a number's length, then by the index in its window: no limit in the number, a space after it.
_MAX_WINDOW_BYTES = np.where(np.tri(_MAX_NUMBER_BYTES + 1, k=-1), 255, ord(" ")).astype(np.uint8)

_decode_floats = msgspec.json.Decoder(list[float]).decode


class _Template(NamedTuple):
    """What the k gaps of an answer contain. The last gap leads to the next answer."""

    field: str
    options: tuple[str, ...] | None  # None if the field holds a list or one number
    row_shape: tuple[int, ...]  # (k,), or () if the field holds one number
    gaps: _ByteMatrix  # (k, longest gap), padded with zeros
    gap_lengths: IntArray  # (k,)
    comma_offsets: IntArray  # (k,) within each gap


def decode_uniform_answers(document: bytes) -> UniformAnswers | None:
    """Return what `decode_answers` would, as arrays, or None for a small or irregular document."""
    if len(document) < MIN_DOCUMENT_BYTES or not (texts := _split_first_answer(document)):
        return None
    head, gaps, tail = texts
    if not (template := _build_template(head, gaps, tail)):
        return None
    # With the last gap in place of the tail, every number is followed by its gap.
    padding = b" " * max(template.gaps.shape[1], _MAX_NUMBER_BYTES + 1)
    text = b"".join((memoryview(document)[len(head) : -len(tail)], gaps[-1], padding))
    if (values := _extract_numbers(text, template)) is None:
        return None
    return UniformAnswers(template.field, template.options, values.reshape(-1, *template.row_shape))


def _split_first_answer(document: bytes) -> tuple[bytes, tuple[bytes, ...], bytes] | None:
    """Guess the head, the gaps and the tail. A wrong guess has no template."""
    if not (separator := _ANSWER_SEPARATOR.search(document, 0, _MAX_TEMPLATE_BYTES)):
        return None
    gap_count = document.count(b",", 0, separator.end())
    # The last gap ends at the second answer's first number, which precedes the next comma.
    second_number_end = document.find(b",", separator.end(), 2 * _MAX_TEMPLATE_BYTES) + 1
    head, *gaps = _NUMBER.split(document[:second_number_end])
    tail = _NUMBER.split(document[document.rindex(b",") :][-_MAX_TEMPLATE_BYTES:])[-1]
    # With one comma per number, no answer can have a second field, such as a segment.
    comma_counts = [text.count(b",") for text in (head, *gaps[:-1], tail)]
    if comma_counts != [0, *[1] * gap_count, 0]:
        return None
    return head, tuple(gaps[:-1]), tail


@lru_cache(maxsize=16)
def _build_template(head: bytes, gaps: tuple[bytes, ...], tail: bytes) -> _Template | None:
    """Return None unless two answers with these texts hold their numbers in one output field."""
    gap_lengths = np.array(list(map(len, gaps)))
    if gap_lengths.max() > _MAX_PADDING_RATIO * (gap_lengths.mean() + 1):
        return None
    texts = (*gaps, *gaps[:-1], tail)
    numbered_texts = zip(cycle(range(len(gaps))), texts, strict=False)
    try:
        rows = decode_answers(head + b"".join(b"%d%b" % pair for pair in numbered_texts))
    except CalibrantError:
        return None
    if len(rows) != 2:
        return None
    for field in KIND_BY_FIELD:
        if (value := getattr(rows[0], field)) is None:
            continue
        options = tuple(value) if isinstance(value, dict) else None
        numbers = list(value.values()) if isinstance(value, dict) else value
        if (
            rows == [Answer(**{field: value})] * 2
            and np.array_equal(np.ravel(numbers), np.arange(len(gaps)))
            and are_names_normalized(options or ())
        ):
            padded_gaps = np.array(gaps).view(np.uint8).reshape(len(gaps), -1)
            comma_offsets = np.array([gap.index(b",") for gap in gaps])
            return _Template(
                field, options, np.shape(numbers), padded_gaps, gap_lengths, comma_offsets
            )
    return None


def _extract_numbers(text: bytes, template: _Template) -> FloatArray | None:
    """Return the numbers, or None unless `text` alternates between numbers and repeated gaps."""
    gap_count, gap_width = template.gaps.shape
    commas = np.flatnonzero(np.frombuffer(text, np.uint8) == ord(","))
    if len(commas) % gap_count:
        return None
    gap_starts = commas.reshape(-1, gap_count) - template.comma_offsets
    number_starts = np.append(0, (gap_starts + template.gap_lengths).ravel()[:-1])
    number_lengths = gap_starts.ravel() - number_starts
    if number_lengths.min() < 1 or (number_width := number_lengths.max()) > _MAX_NUMBER_BYTES:
        return None
    gaps = _gather_windows(text, gap_starts, gap_width)
    gaps *= (template.gaps > 0).view(np.uint8)  # Clear the bytes that follow a shorter gap.
    if not (gaps == template.gaps).all():
        return None

    # Each window becomes its number, whitespace and a comma. A gap's bytes below a space are kept,
    # and in valid JSON they are whitespace too.
    numbers = _gather_windows(text, number_starts, number_width + 1)
    max_bytes = _MAX_WINDOW_BYTES[:, : number_width + 1].take(number_lengths, axis=0)
    np.minimum(numbers, max_bytes, out=numbers)
    numbers[:, -1] = ord(",")
    try:
        return pack_floats(_decode_floats(b"".join((b"[", numbers.ravel()[:-1].data, b"]"))))
    except msgspec.DecodeError:
        return None


def _gather_windows(text: bytes, starts: IntArray, width: int) -> _ByteMatrix:
    """Return a copy of the `width` bytes at each of `starts`; shape (*starts.shape, width)."""
    windows = np.ndarray(len(text) - width + 1, f"V{width}", buffer=text, strides=(1,))
    gathered: _ByteMatrix = windows[starts].view(np.uint8)
    return gathered.reshape(*starts.shape, width)
