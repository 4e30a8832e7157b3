"""The first rows of a file, as an upload would read them. Nothing is stored."""

from dataclasses import dataclass, replace

import msgspec

from calibrant import limits
from calibrant.errors import Fault, InvalidInputError
from calibrant.parsing.files import AnswerFile
from calibrant.parsing.settings import ParsingSettings
from calibrant.parsing.tables.table import ColumnSample
from calibrant.runtime.settings import Settings
from calibrant.services.background.process_runner import ProcessRunner
from calibrant.services.snapshots.cache import SnapshotCache
from calibrant.services.spooling import SpooledBody
from calibrant.storage.database import Database

ROW_COUNT = 5
MAX_COLUMNS = 200
MAX_CELL_LENGTH = 200


@dataclass(frozen=True)
class FilePreview:
    sheets: list[str]
    sheet: str | None  # the one that was read
    columns: list[ColumnSample]  # empty unless the file is a table
    column_count: int
    answers: list[str]  # as JSON, if it is not a table
    errors: list[Fault]  # in the first chunk of rows
    parameters: tuple[str, ...]  # that the errors ask for


def preview_file(
    runner: ProcessRunner, snapshots: SnapshotCache, name: str, body: SpooledBody, *, labelled: bool
) -> FilePreview:
    """Read with the settings of dataset `name`, or with the defaults if it does not exist."""
    dataset = snapshots.by_name.get(name)
    parsing = (dataset.settings if dataset else Settings()).build_parsing_settings()
    return body.run_job(runner, _read_preview, body, parsing, labelled=labelled)


def _read_preview(
    _database: Database, body: SpooledBody, parsing: ParsingSettings, *, labelled: bool
) -> FilePreview:
    max_answers = limits.MAX_ANSWERS_PER_REVISION
    file = AnswerFile(body.path, body.spec, parsing, labelled=labelled, max_answers=max_answers)
    answers, errors, parameters = [], [], tuple[str, ...]()
    try:
        with file.locate_errors():
            answers = next(file.iter_chunks(), [])[:ROW_COUNT]
    except InvalidInputError as error:
        errors, parameters = list(error.faults) or [Fault(error.detail)], error.parameters
    columns = file.list_first_columns(ROW_COUNT)
    return FilePreview(
        sheets=file.list_sheets(),
        sheet=file.columns.sheet if file.columns else body.spec.columns.sheet,
        columns=[
            replace(column, cells=[cell[:MAX_CELL_LENGTH] for cell in column.cells])
            for column in columns[:MAX_COLUMNS]
        ],
        column_count=len(columns),
        answers=[]
        if columns
        else [msgspec.json.encode(answer).decode()[:MAX_CELL_LENGTH] for answer in answers],
        errors=errors,
        parameters=parameters,
    )
