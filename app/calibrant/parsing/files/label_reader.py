"""Reading a file of labels in any supported format."""

from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from calibrant import limits
from calibrant.errors import CalibrantError, build_input_error, build_limit_error, relocate_error
from calibrant.parsing.files.csv_reader import read_csv
from calibrant.parsing.files.json_reader import split_json_lines
from calibrant.parsing.files.json_records import decode_record
from calibrant.parsing.files.label_table import iter_table_labels
from calibrant.parsing.files.spec import FileFormat, FileSpec
from calibrant.parsing.files.streams import open_decompressed
from calibrant.parsing.files.text import open_text
from calibrant.parsing.ground_truth import Label, LabelList
from calibrant.parsing.json_decoding import decode_json
from calibrant.parsing.tables.grid import CellSource
from calibrant.parsing.tables.header_detection import HeaderDetector
lazy from calibrant.parsing.files.parquet.batches import BatchReader
lazy from calibrant.parsing.files.parquet.grid import ParquetGrid
lazy from calibrant.parsing.files.xlsx_reader import read_workbook


class LabelFile:
    """The `labels` of a file of at most `max_rows` rows, without the rows that have no label."""

    def __init__(self, source: Path | bytes, spec: FileSpec, max_rows: int) -> None:
        self.labels: list[Label] = []
        self._row_indices = array("L")  # by label
        self._line_numbers = array("L")  # by row; empty for a JSON document or Parquet
        self._sheet: str | None = None
        is_parquet = spec.format is FileFormat.PARQUET
        with (
            self._add_line_to_errors(),
            open_decompressed(source, is_gzipped=spec.is_gzipped, spool=is_parquet) as stream,
        ):
            for row, label in enumerate(self._read_rows(stream, spec, max_rows)):
                if row >= max_rows:
                    raise build_limit_error(
                        f"The file exceeds the limit of {max_rows:,} rows of labels. Split it."
                    )
                if label.is_empty:
                    continue
                if label.id == "":
                    raise build_input_error("The label has no id.", row=row, field="id")
                self.labels.append(label)
                self._row_indices.append(row)

    @contextmanager
    def locate_errors(self) -> Iterator[None]:
        """Translate an error's index in `labels` to the file's row and line."""
        with self._add_line_to_errors():
            try:
                yield
            except CalibrantError as error:
                if error.row is None:
                    raise
                fault = replace(error.faults[0], row=self._row_indices[error.row])
                raise relocate_error(error, fault) from None

    @contextmanager
    def _add_line_to_errors(self) -> Iterator[None]:
        try:
            yield
        except CalibrantError as error:
            if error.row is None or error.row >= len(self._line_numbers):
                raise
            fault = replace(error.faults[0], line=self._line_numbers[error.row], sheet=self._sheet)
            raise relocate_error(error, fault) from None

    def _read_rows(self, stream: BinaryIO, spec: FileSpec, max_rows: int) -> Iterator[Label]:
        names, detector = spec.columns, HeaderDetector(spec.columns, None)
        grid: CellSource
        match spec.format:
            case FileFormat.JSON | FileFormat.JSON_LINES if names.selects_columns():
                raise build_input_error("Column parameters apply only to CSV, xlsx and Parquet.")
            case FileFormat.JSON:
                return iter(_read_document(stream, spec.encoding))
            case FileFormat.JSON_LINES:
                return self._read_json_lines(stream, spec.encoding, max_rows)
            case FileFormat.PARQUET:
                grid = ParquetGrid(BatchReader(stream, max_rows), None)
            case FileFormat.CSV:
                grid = read_csv(stream, spec.encoding, detector, max_rows, names.quotes)
            case FileFormat.XLSX:
                grid = read_workbook(stream, names.sheet, detector)
        self._sheet = grid.sheet
        return iter_table_labels(grid, names, self._line_numbers)

    def _read_json_lines(
        self, stream: BinaryIO, encoding: str | None, max_rows: int
    ) -> Iterator[Label]:
        with open_text(stream, encoding) as text:
            records = chain.from_iterable(split_json_lines(text, self._line_numbers, max_rows))
            for row, record in enumerate(records):
                yield decode_record(record, Label, row)


def _read_document(stream: BinaryIO, encoding: str | None) -> list[Label]:
    with open_text(stream, encoding) as text:
        document = text.read(limits.MAX_SMALL_BODY_BYTES + 1).encode(errors="surrogateescape")
    if len(document) > limits.MAX_SMALL_BODY_BYTES:
        raise build_limit_error(
            f"A JSON document of labels is limited to {limits.MAX_SMALL_BODY_BYTES // limits.MIB} "
            "MiB. Use JSON Lines."
        )
    if document.lstrip().startswith(b"["):
        return decode_json(document, list[Label])
    return decode_json(document, LabelList).labels
