"""Reading a file of answers in any supported format."""

from array import array
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from calibrant.errors import CalibrantError, Fault, relocate_error
from calibrant.parsing.files import json_records
from calibrant.parsing.files.csv_reader import read_csv
from calibrant.parsing.files.json_reader import split_json_document, split_json_lines
from calibrant.parsing.files.spec import FileFormat, FileSpec
from calibrant.parsing.files.streams import check_answer_count, open_decompressed
from calibrant.parsing.files.text import open_text
from calibrant.parsing.row_errors import ChunkBuilder
from calibrant.parsing.schema import Answer
from calibrant.parsing.settings import ParsingSettings
from calibrant.parsing.tables.grid import CellSource
from calibrant.parsing.tables.header_detection import HeaderDetector
from calibrant.parsing.tables.table import ColumnReport, ColumnSample, TableReader
lazy from calibrant.parsing.files.parquet.batches import BatchReader
lazy from calibrant.parsing.files.parquet.grid import ParquetGrid
lazy from calibrant.parsing.files.parquet.records import RecordReader, has_nested_output
lazy from calibrant.parsing.files.xlsx_reader import list_sheets, read_workbook


class AnswerFile:
    """A file of at most `max_answers` answers, for a dataset with the settings `parsing`."""

    def __init__(
        self,
        source: Path | bytes,
        spec: FileSpec,
        parsing: ParsingSettings,
        *,
        labelled: bool,
        max_answers: int,
    ) -> None:
        self._source, self._spec, self._parsing = source, spec, parsing
        self._labelled, self._max_answers = labelled, max_answers
        self._line_numbers = array("L")  # by row; empty for a JSON document
        self._table: TableReader | RecordReader | None = None
        self._sheet: str | None = None

    @property
    def columns(self) -> ColumnReport | None:
        """The report on a table's column mapping, or None for JSON in the answer's schema."""
        return self._table.build_report() if self._table else None

    def list_first_columns(self, row_count: int) -> list[ColumnSample]:
        """Call this after `iter_chunks`. It is empty unless the file is a table."""
        table = self._table
        return table.list_first_columns(row_count) if isinstance(table, TableReader) else []

    def list_sheets(self) -> list[str]:
        if self._spec.format is not FileFormat.XLSX:
            return []
        with open_decompressed(self._source, is_gzipped=self._spec.is_gzipped) as stream:
            return list_sheets(stream)

    def iter_chunks(
        self, validate: Callable[[list[Answer]], object] | None = None
    ) -> Iterator[list[Answer]]:
        """Yield non-empty lists of at most `MAX_CHUNK_ROWS` answers. See `ChunkBuilder`."""
        answer_count = 0
        is_gzipped, is_parquet = self._spec.is_gzipped, self._spec.format is FileFormat.PARQUET
        with open_decompressed(self._source, is_gzipped=is_gzipped, spool=is_parquet) as stream:
            for answers in self._read_chunks(stream, ChunkBuilder(validate)):
                answer_count += len(answers)
                check_answer_count(answer_count, self._max_answers)
                if answers:
                    yield answers

    @contextmanager
    def locate_errors(self) -> Iterator[None]:
        """Add the file's line, column and sheet to an error that is raised in the block."""
        try:
            yield
        except CalibrantError as error:
            faults = tuple(map(self._locate_fault, error.faults))
            if all(fault.line is None and fault.column is None for fault in faults):
                raise
            raise relocate_error(error, *faults) from None

    def _locate_fault(self, fault: Fault) -> Fault:
        if fault.row is not None and fault.row < len(self._line_numbers):
            fault = replace(fault, line=self._line_numbers[fault.row])
        if self._table and fault.column is None:
            fault = replace(fault, column=self._table.get_field_header(fault.field))
        return replace(fault, sheet=self._sheet)

    def _read_chunks(self, stream: BinaryIO, builder: ChunkBuilder) -> Iterator[list[Answer]]:
        file_format, names = self._spec.format, self._spec.columns
        answer_type = self._parsing.answer_type
        if file_format in (FileFormat.JSON, FileFormat.JSON_LINES):
            return self._read_json(stream, builder)
        detector = HeaderDetector(names, self._parsing.options)
        grid: CellSource
        if file_format is FileFormat.PARQUET:
            reader = BatchReader(stream, self._max_answers)
            if has_nested_output(reader, names):
                self._table = RecordReader(reader, names, answer_type, labelled=self._labelled)
                return self._table.iter_chunks(builder)
            grid = ParquetGrid(reader, names.decimal)
        elif file_format is FileFormat.CSV:
            grid = read_csv(stream, self._spec.encoding, detector, self._max_answers, names.quotes)
        else:
            grid = read_workbook(stream, names.sheet, detector)
        return self._read_table(grid, builder)

    def _read_table(self, grid: CellSource, builder: ChunkBuilder) -> Iterator[list[Answer]]:
        self._sheet = grid.sheet
        self._table = TableReader(grid, self._spec.columns, self._parsing, labelled=self._labelled)
        return self._table.iter_chunks(self._line_numbers, builder)

    def _read_json(self, stream: BinaryIO, builder: ChunkBuilder) -> Iterator[list[Answer]]:
        """The keys of the first record decide whether the file is read as a table."""
        names, labelled = self._spec.columns, self._labelled
        answer_type = self._parsing.answer_type
        is_document = self._spec.format is FileFormat.JSON
        with open_text(stream, self._spec.encoding) as text:
            if is_document:
                chunks = split_json_document(text)
            else:
                chunks = split_json_lines(text, self._line_numbers, self._max_answers)
            if not (first_records := next(chunks, None)):
                return
            chunks, keys = chain([first_records], chunks), json_records.list_keys(first_records[0])
            if json_records.is_table(keys, names, labelled=labelled):
                grid = json_records.JsonGrid(chunks, names, text.encoding)
                yield from self._read_table(grid, builder)
                return
            renamer = None
            if json_records.needs_renaming(keys, names, labelled=labelled):
                renamer = json_records.KeyRenamer(first_records[0], names, labelled=labelled)

            def decode_rows(records: list[str], rows: slice) -> list[Answer]:
                records = renamer.rename_keys(records[rows]) if renamer else records[rows]
                return json_records.decode_records(records, answer_type, are_delimited=is_document)

            for records in chunks:
                answers = builder.build_chunk(len(records), partial(decode_rows, records))
                if labelled and records is first_records and not renamer:
                    json_records.check_answer_keys(records, answers, self._parsing)
                yield answers
