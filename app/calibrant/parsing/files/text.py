"""Decoding a file as text. A byte order mark wins, then the declared encoding, then UTF-8."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import BinaryIO

import webencodings

from calibrant import limits
from calibrant.errors import InvalidInputError, build_input_error, build_limit_error
from calibrant.parsing.files.streams import peek_bytes
from calibrant.parsing.signatures import SIGNATURE_BYTES, describe_binary_format

# Python's codecs also include escapes and transforms, which can produce invalid text.
_CHARACTER_SET = re.compile(r"utf-(8|16)|ascii|cp|iso|mac|gb|big5|shift_jis|euc|koi8")
_BLOCK_CHARACTERS = 16 * 1024


@contextmanager
def open_text(stream: BinaryIO, declared_encoding: str | None) -> Iterator[io.TextIOWrapper]:
    """Undecodable bytes become lone surrogates, which are an error only in a value that is used."""
    prefix, label = peek_bytes(stream, SIGNATURE_BYTES), declared_encoding or "utf-8"
    if description := describe_binary_format(prefix):
        raise build_input_error(f"The file is {description}")
    start, encoding = webencodings.decode(prefix, _look_up_encoding(label))
    if "\0" in start[:16]:
        raise _build_encoding_error("is binary data, or UTF-16 without a byte order mark")
    codec_name = encoding.codec_info.name
    try:
        with io.TextIOWrapper(stream, codec_name, "surrogateescape", newline="") as text:
            if text.read(1) != "\N{BYTE ORDER MARK}":
                text.seek(0)
            yield text
    except UnicodeDecodeError:  # `surrogateescape` cannot represent a byte below 128.
        raise _build_encoding_error(f"cannot be decoded as {codec_name!r}") from None


def iter_lines(text: io.TextIOWrapper, max_answers: int) -> Iterator[str]:
    """Yield lines, with limits on their length and count.

    Blank lines count too, since the limit on answers would never stop a file of blank lines.
    """
    return chain.from_iterable(_iter_line_blocks(text, 2 * max_answers + 1_000_000))


def _iter_line_blocks(text: io.TextIOWrapper, max_lines: int) -> Iterator[list[str]]:
    line_count, max_length = 0, limits.MAX_ANSWER_BYTES
    while block := text.read(_BLOCK_CHARACTERS):
        lines = io.StringIO(block + text.readline(max_length + 1), newline="").readlines()
        line_count += len(lines)
        if line_count >= max_lines:
            raise build_limit_error(f"The file exceeds the limit of {max_lines:,} lines. Split it.")
        if len(lines[-1]) > max_length:  # The other lines fit in the block.
            yield lines[:-1]
            raise build_limit_error(
                f"The line exceeds the limit of {max_length // limits.MIB} MiB. Write one answer "
                "per line.",
                line=line_count,
            )
        yield lines


def _look_up_encoding(label: str) -> webencodings.Encoding:
    """Accept the labels of the WHATWG standard, and Python's, such as `latin-1` and `cp850`."""
    try:
        encoding = webencodings.lookup(label) or webencodings.Encoding(label, codecs.lookup(label))
        if _CHARACTER_SET.match(encoding.codec_info.name):
            return encoding
    except LookupError, ValueError:
        pass
    raise _build_encoding_error(f"has the unsupported encoding {label[:40]!r}")


def _build_encoding_error(predicate: str) -> InvalidInputError:
    return build_input_error(
        f"The file {predicate}. Save it as UTF-8 text, or set the `encoding` parameter to its "
        "encoding, such as 'cp1252' or 'utf-16le'.",
        parameters=("encoding",),
    )
