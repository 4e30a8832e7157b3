"""Helpers that parse answers and files, and inspect the results and errors."""

import json

import msgspec
import numpy as np
import pytest

from calibrant.errors import CalibrantError
from calibrant.parsing.answers import parse_answers
from calibrant.parsing.files import MEDIA_TYPES, AnswerFile, ColumnNames, FileSpec
from calibrant.parsing.json_decoding import decode_json
from calibrant.parsing.schema import Answer
from calibrant.parsing.settings import ParsingSettings
from calibrant.parsing.vendors import ResponseSettings
from calibrant.runtime.labelled_chunks import iter_labelled_chunks

JSON, JSON_LINES, CSV, TSV, XLSX, PARQUET = MEDIA_TYPES


def decode_rows(rows):
    return decode_json(json.dumps(rows).encode(), list[Answer])


def serialize_rows(rows):
    """Return `Answer` structs as the JSON values that would be stored."""
    return msgspec.json.decode(msgspec.json.encode(rows))


def normalize_row(row, *, options=None, **response_settings):
    """Parse `row` as an unlabelled answer, and return it as it would be stored."""
    rows, settings = decode_rows([row]), ResponseSettings(**response_settings)
    parse_answers(rows, ParsingSettings(options, settings), labelled=False)
    return serialize_rows(rows)[0]


def capture_error(function, *args, **kwargs):
    with pytest.raises(CalibrantError) as exception_info:
        function(*args, **kwargs)
    return exception_info.value


def get_error_location(error):
    return error.faults[0].row, error.faults[0].field


def describe_answer(answers, row=0):
    """Return every value of one answer, in a form independent of its batch's vocabulary."""
    steps = []
    for step in answers.take(np.array([row])).steps:
        option_names = [step.vocabulary[option] for option in step.options]
        arrays = (step.log_probs, step.log_remainder, step.predicted, step.confidence, step.label)
        steps.append((step.name, step.kind, option_names, *(array.tolist() for array in arrays)))
    return steps, answers.weight[row], answers.correct[row]


class FileReader:
    """Parses a request body as the service does. `columns` is the last file's column report."""

    def __init__(self, directory):
        self.path = directory / "body"

    def open_file(
        self,
        body,
        media_type,
        *,
        content_encoding="",
        options=None,
        labelled=True,
        max_answers=10**6,
        positive_option=None,
        **parameters,
    ):
        self.path.write_bytes(body.encode() if isinstance(body, str) else body)
        spec = FileSpec(media_type, content_encoding, ColumnNames(**parameters))
        return AnswerFile(
            self.path,
            spec,
            ParsingSettings(options, positive_option=positive_option),
            labelled=labelled,
            max_answers=max_answers,
        )

    def read_rows(self, body, media_type=CSV, *, options=None, labelled=True, **kwargs):
        file = self.open_file(body, media_type, options=options, labelled=labelled, **kwargs)
        settings = ParsingSettings(options, positive_option=kwargs.get("positive_option"))
        stored_rows = []
        with file.locate_errors():
            for chunk in iter_labelled_chunks(file, settings, None, labelled=labelled):
                stored_rows += serialize_rows(chunk.rows)
        self.columns = file.columns
        return stored_rows

    def capture_error(self, *args, **kwargs):
        return capture_error(self.read_rows, *args, **kwargs)
