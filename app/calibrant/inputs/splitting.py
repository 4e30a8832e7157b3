"""Splitting of unlabelled answers into bodies within the limits of a batch decision."""

import io
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec

from calibrant import limits
from calibrant.errors import CalibrantError, relocate_error
from calibrant.inputs.bodies import Body, is_file, open_answers
from calibrant.inputs.encoding import join_answers
from calibrant.inputs.formats import PREFIX_BYTES
from calibrant.inputs.frames import is_frame
from calibrant.inputs.reading import create_answer_file
from calibrant.inputs.rows import collect_extra_columns, iter_encoded_rows
from calibrant.parsing.settings import DEFAULT_PARSING, ParsingSettings
lazy from calibrant.parsing.files import ColumnNames

type _ErrorLocator = Callable[[], AbstractContextManager[None]]

_ENVELOPE_BYTES = len(join_answers([]))


def split_answers(
    answers: Any,
    max_rows: int = limits.MAX_ANSWERS_PER_BATCH,
    max_bytes: int = limits.MAX_BATCH_BODY_BYTES,
    *,
    ids: Any = None,
    parsing: ParsingSettings = DEFAULT_PARSING,
    columns: ColumnNames | None = None,
    file_format: str | None = None,
) -> Generator[Body]:
    """Yield the inputs of `open_answers` as one or more bodies, each valid until the next.

    A file or frame within the limits is yielded unmodified. A larger one is parsed here, with
    `columns` and the dataset's `parsing` settings, and yielded as JSON. Send each body inside its
    `locate_errors()`.
    """
    if not is_file(answers) and not is_frame(answers):
        rows = iter_encoded_rows(answers, collect_extra_columns(None, ids))
        yield from _group_rows(rows, max_rows, max_bytes, nullcontext)
        return
    with open_answers(answers, ids=ids, file_format=file_format) as body:
        is_small = body.size_bytes <= max_bytes
        if is_small and _is_within_row_limit(body, max_rows):
            yield body
            return
        if is_small and _count_rows(body, parsing, columns, max_rows) <= max_rows:
            yield body
            return
        file = create_answer_file(body, parsing, columns, labelled=False)
        rows = (msgspec.json.encode(row) for chunk in file.iter_chunks() for row in chunk)
        with file.locate_errors():
            for part in _group_rows(rows, max_rows, max_bytes, file.locate_errors):
                yield replace(part, is_normalized=True)


def _is_within_row_limit(body: Body, max_rows: int) -> bool:
    """Return True if `body` is known, without parsing, to have at most `max_rows` answers."""
    if body.row_count is not None:
        return body.row_count <= max_rows
    if body.is_gzipped or body.format in ("xlsx", "parquet"):
        return False
    delimiters = [b"\n", b"\r"] if body.format == "csv" else [b"{"]
    blocks = iter(partial(body.file.read, PREFIX_BYTES), b"")
    upper_bound = sum(block.count(delimiter) for block in blocks for delimiter in delimiters)
    body.file.seek(0)
    return upper_bound <= max_rows


def _count_rows(
    body: Body, parsing: ParsingSettings, columns: ColumnNames | None, max_rows: int
) -> int:
    """Stop at the first chunk that exceeds `max_rows`."""
    file, row_count = create_answer_file(body, parsing, columns, labelled=False), 0
    with file.locate_errors():
        for chunk in file.iter_chunks():
            if (row_count := row_count + len(chunk)) > max_rows:
                break
    return row_count


def _group_rows(
    rows: Iterable[bytes], max_rows: int, max_bytes: int, locate_in_file: _ErrorLocator
) -> Iterator[Body]:
    """Yield at least one body. A row that exceeds `max_bytes` is a body of its own."""
    group: list[bytes] = []
    first_row, size_bytes = 0, _ENVELOPE_BYTES
    for row in rows:
        if group and (len(group) == max_rows or size_bytes + len(row) > max_bytes):
            yield _build_part(group, first_row, locate_in_file)
            group, first_row, size_bytes = [], first_row + len(group), _ENVELOPE_BYTES
        group.append(row)
        size_bytes += len(row) + 1
    yield _build_part(group, first_row, locate_in_file)


def _build_part(rows: list[bytes], first_row: int, locate_in_file: _ErrorLocator) -> Body:
    @contextmanager
    def locate_errors() -> Iterator[None]:
        with locate_in_file():
            try:
                yield
            except CalibrantError as error:
                if error.row is None:
                    raise
                faults = [
                    replace(fault, row=first_row + (fault.row or 0)) for fault in error.faults
                ]
                raise relocate_error(error, *faults) from None

    content = join_answers(rows)
    return Body(
        io.BytesIO(content),
        content,
        "json",
        row_count=len(rows),
        first_row=first_row,
        locate_errors=locate_errors,
    )
