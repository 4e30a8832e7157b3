"""Parsing labelled answers in chunks, with a dataset's settings."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, Protocol

from calibrant.core.answers import Answers, AnswerShape
from calibrant.errors import CalibrantError, InvalidInputError, build_input_error
from calibrant.parsing.answers import parse_answers
from calibrant.parsing.consistency import ConsistencyCheck
from calibrant.parsing.json_decoding import offset_error_row
from calibrant.parsing.named_fields import check_segment_count
from calibrant.parsing.row_errors import add_invalid_rows
from calibrant.parsing.schema import Answer
from calibrant.parsing.settings import ParsingSettings

_ALL_ROWS = slice(None)


class ChunkReader(Protocol):
    @property
    def columns(self) -> object: ...

    def iter_chunks(
        self, validate: Callable[[list[Answer]], object] | None = None
    ) -> Iterator[list[Answer]]: ...


class LabelledChunk(NamedTuple):
    first_row: int
    rows: list[Answer]
    answers: Answers


def iter_labelled_chunks(
    file: ChunkReader, parsing: ParsingSettings, shape: AnswerShape | None, *, labelled: bool = True
) -> Iterator[LabelledChunk]:
    """Parse `file` in chunks. All must have `shape`, or if it is None the shape of the first."""

    def parse_rows(rows: list[Answer], row_slice: slice = _ALL_ROWS) -> Answers:
        nonlocal shape
        answers = parse_answers(rows[row_slice], parsing, labelled=labelled, shape=shape)
        shape = answers.shape
        return answers

    first_row, consistency = 0, ConsistencyCheck(parsing.options, parsing.positive_option)
    segment_names = set[str]()
    for rows in file.iter_chunks(parse_rows):
        try:
            answers = parse_rows(rows)
        except CalibrantError as error:
            extended = add_invalid_rows(error, len(rows), partial(parse_rows, rows))
            raise offset_error_row(extended, first_row) from None
        if answers.segments:
            segment_names.update(answers.segments.names)
            check_segment_count(segment_names, parsing.segment_field)
        if labelled:
            consistency.add_chunk(rows, answers)
        yield LabelledChunk(first_row, rows, answers)
        first_row += len(rows)
    consistency.raise_on_contradiction(is_table=file.columns is not None)


def reject_duplicate_ids(chunk: LabelledChunk, seen_ids: set[object]) -> None:
    """Also adds the chunk's ids to `seen_ids`."""
    for index, row in enumerate(chunk.rows, chunk.first_row):
        if row.id in seen_ids:
            message = (
                f"The id {row.id!r} is used twice. Ids must be unique, or omitted. To omit a "
                "file's column, set the `ignore_columns` parameter to its name."
            )
            raise build_input_error(message, row=index, field="id")
        if row.id is not None:
            seen_ids.add(row.id)


def build_empty_file_error() -> InvalidInputError:
    return build_input_error("At least one labelled answer is required; got 0.", field="answers")
