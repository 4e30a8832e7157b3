"""Any collection of answers as chunks of `Answer`, decoded by the service's readers."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from itertools import batched, chain, islice
from typing import Any, Protocol

from calibrant.inputs.bodies import Body, is_file, open_answers
from calibrant.inputs.encoding import join_answers
from calibrant.inputs.frames import is_frame
from calibrant.inputs.rows import collect_extra_columns, iter_encoded_rows
from calibrant.parsing.json_decoding import decode_json
from calibrant.parsing.row_errors import ChunkBuilder
from calibrant.parsing.schema import Answer, build_envelope_type
from calibrant.parsing.settings import DEFAULT_PARSING, ParsingSettings
from calibrant.parsing.tables.chunk_limits import MAX_CHUNK_ROWS
lazy from calibrant.parsing.files import (
    AnswerFile,
    ColumnNames,
    ColumnReport,
    FileSpec,
    json_records,
)

type _Validator = Callable[[list[Answer]], object]


class AnswerReader(Protocol):
    """The interface of `AnswerFile`."""

    @property
    def columns(self) -> ColumnReport | None: ...

    def iter_chunks(self, validate: _Validator | None = None) -> Iterator[list[Answer]]: ...

    def locate_errors(self) -> AbstractContextManager[None]: ...


class _RowReader:
    columns = None

    def __init__(
        self, encoded_rows: Iterator[bytes], parsing: ParsingSettings, *, labelled: bool
    ) -> None:
        self._encoded_rows, self._parsing, self._labelled = encoded_rows, parsing, labelled
        self._envelope_type = build_envelope_type(parsing.answer_type)

    def iter_chunks(self, validate: _Validator | None = None) -> Iterator[list[Answer]]:
        builder = ChunkBuilder(validate)
        for rows in batched(self._encoded_rows, MAX_CHUNK_ROWS, strict=False):
            answers = builder.build_chunk(len(rows), partial(self._decode_rows, rows))
            if self._labelled and builder.row_count == len(rows):
                json_records.check_answer_keys(
                    [row.decode() for row in rows], answers, self._parsing
                )
            yield answers

    def _decode_rows(self, encoded_rows: Sequence[bytes], rows: slice) -> list[Answer]:
        return decode_json(join_answers(encoded_rows[rows]), self._envelope_type).answers

    def locate_errors(self) -> AbstractContextManager[None]:
        return nullcontext()


@contextmanager
def read_answers(
    answers: Any,
    *,
    labelled: bool,
    parsing: ParsingSettings = DEFAULT_PARSING,
    labels: Any = None,
    ids: Any = None,
    columns: ColumnNames | None = None,
    file_format: str | None = None,
) -> Iterator[AnswerReader]:
    """Open the inputs of `open_answers` for one pass. `parsing` has the dataset's settings.

    An error that is raised in the block gains its line and column in the file.
    """
    if is_file(answers) or is_frame(answers) or (columns and columns.get_explicit_parameters()):
        with open_answers(answers, labels=labels, ids=ids, file_format=file_format) as body:
            file = create_answer_file(body, parsing, columns, labelled=labelled)
            with file.locate_errors():
                yield file
        return
    rows = iter_encoded_rows(answers, collect_extra_columns(labels, ids))
    first_rows = list(islice(rows, 1))
    if labelled and first_rows and json_records.has_other_keys(first_rows[0].decode()):
        content = join_answers([*first_rows, *rows])
        file = AnswerFile(content, FileSpec(), parsing, labelled=True, max_answers=sys.maxsize)
        with file.locate_errors():
            yield file
    else:
        yield _RowReader(chain(first_rows, rows), parsing, labelled=labelled)


def create_answer_file(
    body: Body, parsing: ParsingSettings, columns: ColumnNames | None, *, labelled: bool
) -> AnswerFile:
    spec = FileSpec(body.media_type, columns=columns or ColumnNames())
    return AnswerFile(body.source, spec, parsing, labelled=labelled, max_answers=sys.maxsize)
