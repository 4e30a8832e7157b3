"""Rows of text cells: the common representation of CSV and xlsx files."""

from collections.abc import Callable, Iterator, MutableSequence, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any, Protocol

from calibrant.errors import (
    CalibrantError,
    Fault,
    build_input_error,
    build_limit_error,
    relocate_error,
)
from calibrant.parsing.row_errors import MAX_LISTED_ROWS
from calibrant.parsing.tables.chunk_limits import MAX_CHUNK_CHARACTERS, MAX_CHUNK_ROWS

type Record = tuple[int, list[str]]  # the one-based line or worksheet row, and its cells
type ColumnChunk = Sequence[Sequence[str]]  # consecutive rows, indexed as [column][row]

_MAX_PADDING_CELLS = 50_000_000  # Empty cells compress to almost nothing, but take time to read.
_MAX_SCANNED_ROWS = 1_000  # after a row with too many cells
_CELL_OVERHEAD_CHARACTERS = 4  # added to a chunk's size, so that empty cells count too


class LazyChunk(Sequence[Sequence[str]]):
    """Converts a column on access, so an ignored column is converted only for inference."""

    def __init__(self, width: int, get_column: Callable[[int], Sequence[str]]) -> None:
        self._width, self._get_column = width, get_column

    def __len__(self) -> int:
        return self._width

    def __getitem__(self, column: Any) -> Any:
        return self._get_column(column)


class CellSource(Protocol):
    """The interface of `Grid`, which a columnar format implements without records."""

    @property
    def header_line(self) -> int: ...

    @property
    def implied_decimal_separators(self) -> str: ...

    @property
    def sheet(self) -> str | None: ...

    @property
    def encoding(self) -> str | None: ...

    def read_header(self) -> tuple[list[Record], list[str]]: ...

    def iter_chunks(
        self, width: int, line_numbers: MutableSequence[int]
    ) -> Iterator[ColumnChunk]: ...


@dataclass(frozen=True)
class Grid:
    records: Iterator[Record]
    header_line: int
    implied_decimal_separators: str = ""
    sheet: str | None = None
    encoding: str | None = None

    def read_header(self) -> tuple[list[Record], list[str]]:
        """Return the non-empty rows above the header, and the header (empty for an empty file)."""
        preamble: list[Record] = []
        for line, cells in filter(has_content, self.records):
            if line >= self.header_line:
                while not cells[-1].strip():
                    cells.pop()
                return preamble, cells
            preamble.append((line, cells))
        return preamble, []

    def iter_chunks(self, width: int, line_numbers: MutableSequence[int]) -> Iterator[ColumnChunk]:
        """Yield the remaining non-empty rows, and append each row's line to `line_numbers`."""
        cells: list[str] = []  # in row-major order
        chunk_size = padding_cell_count = 0
        for line, row in self.records:
            content = "".join(row).strip()
            if not content or len(row) != width:
                padding_cell_count += abs(len(row) - width) if content else len(row)
                if padding_cell_count > _MAX_PADDING_CELLS:
                    raise build_limit_error(
                        f"The table exceeds the limit of {_MAX_PADDING_CELLS:,} empty cells. "
                        "Delete its empty rows and columns."
                    )
                if not content:
                    continue
                if "".join(row[width:]).strip():
                    raise self._build_long_row_error(line, width)
                row = (row + [""] * width)[:width]
            cells += row
            line_numbers.append(line)
            chunk_size += len(content) + _CELL_OVERHEAD_CHARACTERS * width
            if len(cells) == MAX_CHUNK_ROWS * width or chunk_size > MAX_CHUNK_CHARACTERS:
                yield _split_columns(cells, width)
                cells, chunk_size = [], 0
        if cells:
            yield _split_columns(cells, width)

    def _build_long_row_error(self, first_line: int, width: int) -> CalibrantError:
        """List the rows from `first_line` on that have more than `width` cells."""
        lines = [first_line]
        with suppress(CalibrantError):  # A later error must not replace this one.
            for line, row in islice(self.records, _MAX_SCANNED_ROWS):
                if "".join(row[width:]).strip():
                    lines.append(line)
        message = (
            f"The row has more cells than the header, which has {width}. Name every column, and "
            "quote cells that contain the delimiter, such as a decimal comma."
        )
        faults = (Fault(message, line=line) for line in lines[:MAX_LISTED_ROWS])
        return relocate_error(build_input_error(message), *faults)


def slice_rows(chunk: ColumnChunk, rows: slice) -> ColumnChunk:
    return LazyChunk(len(chunk), lambda column: chunk[column][rows])


def has_content(record: Record) -> bool:
    return bool("".join(record[1]).strip())


def _split_columns(cells: list[str], width: int) -> ColumnChunk:
    return [cells[column::width] for column in range(width)]
