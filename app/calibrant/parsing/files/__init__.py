"""Files of answers: JSON, JSON Lines, CSV, xlsx and Parquet, optionally compressed with gzip."""

from calibrant.parsing.files.json_reader import decode_answers
from calibrant.parsing.files.reader import AnswerFile
from calibrant.parsing.files.spec import MEDIA_TYPES, FileSpec, is_plain_json
from calibrant.parsing.tables.column_names import ColumnNames
from calibrant.parsing.tables.table import ColumnReport

__all__ = [
    "MEDIA_TYPES",
    "AnswerFile",
    "ColumnNames",
    "ColumnReport",
    "FileSpec",
    "decode_answers",
    "is_plain_json",
]
