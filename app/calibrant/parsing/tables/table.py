"""Reading a grid as chunks of answers, and reporting how its columns were mapped."""

from collections.abc import Iterator, MutableSequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

from calibrant import limits
from calibrant.errors import InvalidInputError, build_input_error, build_limit_error
from calibrant.parsing.row_errors import ChunkBuilder
from calibrant.parsing.schema import Answer
from calibrant.parsing.settings import ParsingSettings
from calibrant.parsing.tables import ambiguity
from calibrant.parsing.tables.answer_builder import AnswerBuilder
from calibrant.parsing.tables.cells import ENCODING_MESSAGE, UNDECODABLE_BYTE, parse_decimal
from calibrant.parsing.tables.column_inference import infer_column_mapping
from calibrant.parsing.tables.column_mapping import ColumnMapping
from calibrant.parsing.tables.column_names import ColumnNames
from calibrant.parsing.tables.grid import CellSource, ColumnChunk, Record, slice_rows


@dataclass(frozen=True)
class ColumnReport:
    """The column mapping, header line, sheet and encoding that were used to read a table."""

    read: dict[str, str]  # the field that each column fills, by header
    ignored: list[str]
    header_line: int  # Only titles and notes precede it.
    sheet: str | None
    encoding: str | None


@dataclass(frozen=True)
class ColumnSample:
    header: str
    field: str | None  # that the column fills
    cells: list[str]


def build_column_report(
    mapping: ColumnMapping, header_line: int, sheet: str | None = None, encoding: str | None = None
) -> ColumnReport:
    fields = mapping.describe_columns()
    ignored_columns = (column for column in range(len(mapping.headers)) if column not in fields)
    return ColumnReport(
        read={mapping.format_header(column): field for column, field in fields.items()},
        ignored=list(map(mapping.format_header, ignored_columns)),
        header_line=header_line,
        sheet=sheet,
        encoding=encoding,
    )


def check_column_count(column_count: int) -> None:
    if column_count > limits.MAX_TABLE_COLUMNS:
        raise build_limit_error(
            f"The table exceeds the limit of {limits.MAX_TABLE_COLUMNS:,} columns; "
            f"got {column_count:,}."
        )


def _build_rows(builder: AnswerBuilder, chunk: ColumnChunk, rows: slice) -> list[Answer]:
    return builder.build_answers(slice_rows(chunk, rows))


class TableReader:
    def __init__(
        self, grid: CellSource, names: ColumnNames, parsing: ParsingSettings, *, labelled: bool
    ) -> None:
        self._grid, self._names, self._parsing, self._labelled = grid, names, parsing, labelled
        self._mapping = ColumnMapping([])
        self._headers: list[str] = []
        self._first_chunk: ColumnChunk = []

    def iter_chunks(
        self, line_numbers: MutableSequence[int], chunk_builder: ChunkBuilder
    ) -> Iterator[list[Answer]]:
        """Yield chunks of answers, and append each answer's line to `line_numbers`."""
        preamble, headers = self._grid.read_header()
        if not headers:
            return
        check_column_count(len(headers))
        self._headers, builder = headers, None
        for chunk in self._grid.iter_chunks(len(headers), line_numbers):
            if is_first_chunk := builder is None:
                self._first_chunk = chunk
            builder = builder or self._create_builder(headers, chunk, preamble)
            row_count = len(chunk[self._mapping.value_columns[0]])
            answers = chunk_builder.build_chunk(row_count, partial(_build_rows, builder, chunk))
            self._check_inferred_columns(chunk, answers, is_first_chunk=is_first_chunk)
            yield answers
        if builder is None:
            # Validate the header of an empty table too: it may be a data row, or follow one.
            self._create_builder(headers, [()] * len(headers), preamble)

    def build_report(self) -> ColumnReport | None:
        """Return None until the columns have been mapped."""
        mapping, grid = self._mapping, self._grid
        if not mapping.form:
            return None
        return build_column_report(mapping, grid.header_line, grid.sheet, grid.encoding)

    def list_first_columns(self, row_count: int) -> list[ColumnSample]:
        """Return the start of each column that has been read, even if mapping them failed."""
        fields, chunk = self._mapping.describe_columns(), self._first_chunk
        return [
            ColumnSample(
                header, fields.get(index), list(islice(chunk[index], row_count)) if chunk else []
            )
            for index, header in enumerate(self._headers)
        ]

    def get_field_header(self, field: str | None) -> str | None:
        return self._mapping.get_field_header(field)

    def _create_builder(
        self, headers: list[str], first_chunk: ColumnChunk, preamble: list[Record]
    ) -> AnswerBuilder:
        try:
            self._mapping = infer_column_mapping(
                headers, first_chunk, self._names, self._parsing, labelled=self._labelled
            )
        except InvalidInputError as error:
            if not UNDECODABLE_BYTE.search("".join(headers)):
                raise
            raise build_input_error(
                f"{error} {ENCODING_MESSAGE}",
                line=self._grid.header_line,
                parameters=(*error.parameters, "encoding"),
            ) from None
        self._reject_answers_above_header(preamble)
        if "label" in self._mapping.columns_by_role and not self._names.label_column:
            ambiguity.check_score_label_column(self._mapping, first_chunk)
        return AnswerBuilder(
            self._mapping,
            first_chunk,
            self._parsing,
            explicit_decimal_separator=self._names.decimal,
            implied_decimal_separators=self._grid.implied_decimal_separators,
        )

    def _check_inferred_columns(
        self, chunk: ColumnChunk, answers: list[Answer], *, is_first_chunk: bool
    ) -> None:
        """A parameter that names the column answers each of these questions."""
        mapping, names = self._mapping, self._names
        may_be_binary = len(self._parsing.options or ()) <= 2
        if mapping.form == "confidence" and may_be_binary and not names.confidence_column:
            header = mapping.format_header(mapping.value_columns[0])
            ambiguity.check_confidence_column(
                header,
                answers,
                is_ambiguous=mapping.has_ambiguous_form,
                min_rows=0 if self._labelled else ambiguity.MIN_ROWS,
            )
        if is_first_chunk and "label" in mapping.columns_by_role and not names.label_column:
            ambiguity.check_label_column(mapping, chunk, answers)

    def _reject_answers_above_header(self, preamble: list[Record]) -> None:
        columns = self._mapping.describe_columns()
        for line, row in preamble:
            is_complete = len(row) > max(columns) and all(row[index].strip() for index in columns)
            if is_complete and len(columns) > 1:
                value = parse_decimal(row[self._mapping.value_columns[0]])
                # An integer above 1 is probably a count in a note, such as `Rows,3`.
                if value is not None and (value <= 1 or not value.is_integer()):
                    raise build_input_error(
                        "The row appears to be an answer, but precedes the header at line "
                        f"{self._grid.header_line}. Move the header to the top.",
                        line=line,
                    )
