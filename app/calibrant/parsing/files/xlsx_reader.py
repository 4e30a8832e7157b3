"""Reading an xlsx workbook as a grid.

openpyxl streams the rows. Budgets on the bytes and XML tags that it reads from the archive stop
decompression bombs.
"""

import io
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import IO, Any, BinaryIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from openpyxl.reader.excel import ExcelReader
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

from calibrant import limits
from calibrant.errors import CalibrantError, build_input_error, build_limit_error
from calibrant.parsing.files.streams import build_decompression_limit_error
from calibrant.parsing.tables.cells import DATE_PLACEHOLDER, FORMULA_PLACEHOLDER, quote_text
from calibrant.parsing.tables.grid import Grid, Record
from calibrant.parsing.tables.header_detection import HeaderDetector

# Memory use grows with the number of XML tags held at once, not with the number of bytes.
_SMALL_TAG_BUDGET = 200_000  # for one row, or for the styles and other small parts
_LARGE_TAG_BUDGET = 2_000_000  # for the shared string table
_MAX_WORKSHEET_ROWS = 1_048_576  # Excel's limit
_ROWS_PER_READ = 50
_MAX_LISTED_SHEETS = 20


def read_workbook(stream: BinaryIO, sheet_name: str | None, detector: HeaderDetector) -> Grid:
    """Return the grid of `sheet_name`, or else of the only visible sheet with a table header."""
    reader = _open_workbook(stream)
    sheets = {sheet.title: sheet for sheet in reader.wb.worksheets}
    if sheet_name is None:
        candidates = [name for name, sheet in sheets.items() if sheet.sheet_state == "visible"]
    elif sheet_name in sheets:
        candidates = [sheet_name]
    else:
        raise _build_sheet_error(f"The workbook has no sheet {sheet_name!r}.", sheets)

    headers = {name: detector.find_header(reader.iter_records(sheets[name])) for name in candidates}
    # A table has two recognized header cells, or as many as the best sheet if that has fewer.
    best_count = max((header.recognized_cell_count for header in headers.values()), default=0)
    table_count = sum(
        header.text_cell_count > 0 and header.recognized_cell_count >= min(2, best_count)
        for header in headers.values()
    )
    if table_count > 1 or not headers:
        raise _build_sheet_error("The sheet of answers cannot be determined.", sheets)
    sheet_name = max(headers, key=headers.__getitem__)
    return Grid(
        reader.iter_records(sheets[sheet_name]),
        headers[sheet_name].line,
        implied_decimal_separators=".",
        sheet=sheet_name,
    )


def list_sheets(stream: BinaryIO) -> list[str]:
    return [sheet.title for sheet in _open_workbook(stream).wb.worksheets]


def _open_workbook(stream: BinaryIO) -> _WorkbookReader:
    with _translate_workbook_errors():
        reader = _WorkbookReader(stream)
        reader.read()
    return reader


class _WorkbookReader(ExcelReader):
    archive: _BudgetedArchive

    def __init__(self, stream: BinaryIO) -> None:
        super().__init__(stream, read_only=True, data_only=True, keep_links=False)
        self.archive = _BudgetedArchive(stream)

    def read_strings(self) -> None:
        self.archive.remaining_tags = _LARGE_TAG_BUDGET
        super().read_strings()
        self.archive.remaining_tags = _SMALL_TAG_BUDGET

    def read_worksheets(self) -> None:
        # openpyxl scans a whole sheet if the sheet does not declare its dimensions.
        self.archive.remaining_tags = _LARGE_TAG_BUDGET
        super().read_worksheets()

    def read_chartsheet(self, sheet: object, rel: object) -> None:
        """Skip the sheet: charts contain no answers."""

    def iter_records(self, sheet: Any) -> Iterator[Record]:
        """Read in batches, so that the warning filter is never active across a `yield`."""
        records = self._parse_sheet(sheet)
        while True:
            with _translate_workbook_errors():
                batch = list(islice(records, _ROWS_PER_READ))
            if not batch:
                return
            yield from batch

    def _parse_sheet(self, sheet: Any) -> Iterator[Record]:
        """Ignore the declared dimensions, which some programs write too small."""
        self.archive.remaining_tags = _SMALL_TAG_BUDGET
        with sheet._get_source() as source:
            parser = _SheetParser(
                source, self.shared_strings, data_only=True, date_formats=sheet.parent._date_formats
            )
            for row_count, (line, cells) in enumerate(parser.parse(), start=1):
                if max(line, row_count) > _MAX_WORKSHEET_ROWS:
                    raise _build_size_error()
                values = {cell["column"]: _format_cell(cell["value"]) for cell in cells}
                width = min(max(values, default=0), limits.MAX_TABLE_COLUMNS + 1)
                yield line, [values.get(column, "") for column in range(1, width + 1)]
                self.archive.remaining_tags = _SMALL_TAG_BUDGET


class _SheetParser(WorkSheetParser):
    """openpyxl reads a formula that was never calculated as an empty cell."""

    def parse_cell(self, element: Any) -> Any:
        cell = super().parse_cell(element)
        # A formula whose result is the empty string has the type "str".
        is_empty = cell["value"] is None and cell["data_type"] != "str"
        if is_empty and element.find(FORMULA_TAG) is not None:
            cell["value"] = FORMULA_PLACEHOLDER
        return cell


def _format_cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, str):
        # Longer text is either rejected later or in an ignored column. `_x000D_` is an escape.
        text = value[: 2 * limits.MAX_TEXT_LENGTH]
        return unescape(text) if "_x" in text else text
    if isinstance(value, int | float):
        return str(value).lower()
    return DATE_PLACEHOLDER  # The text that the user typed cannot be recovered from a date.


class _BudgetedArchive(ZipFile):
    def __init__(self, stream: BinaryIO) -> None:
        super().__init__(stream)
        self.remaining_tags = _SMALL_TAG_BUDGET
        self.remaining_bytes = 3 * limits.MAX_WORKBOOK_BYTES  # A sheet may be opened three times.
        members = self.infolist()
        if sum(member.file_size for member in members) > limits.MAX_WORKBOOK_BYTES:
            raise build_decompression_limit_error(limits.MAX_WORKBOOK_BYTES)
        if any(member.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for member in members):
            raise BadZipFile

    def open(self, name: Any, *args: Any, **kwargs: Any) -> IO[bytes]:
        return io.BufferedReader(_BudgetedMember(super().open(name, *args, **kwargs), self))


class _BudgetedMember(io.RawIOBase):
    """An archive member whose reads are subtracted from the archive's budgets."""

    def __init__(self, member: IO[bytes], archive: _BudgetedArchive) -> None:
        self._member, self._archive = member, archive

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._member.read(len(buffer))
        self._archive.remaining_tags -= data.count(b"<")
        self._archive.remaining_bytes -= len(data)
        if min(self._archive.remaining_tags, self._archive.remaining_bytes) < 0:
            raise _build_size_error()
        buffer[: len(data)] = data
        return len(data)


@contextmanager
def _translate_workbook_errors() -> Iterator[None]:
    try:
        # openpyxl warns about unsupported features, which contain no data.
        with warnings.catch_warnings(action="ignore"):
            yield
    except CalibrantError:
        raise
    except Exception:  # openpyxl has no specific exception type for a corrupt file.
        raise build_input_error(
            "The file is not a readable xlsx workbook. Save it again as .xlsx without a password, "
            "or as CSV."
        ) from None


def _build_sheet_error(reason: str, sheet_names: Iterable[str]) -> CalibrantError:
    name_list = ", ".join(map(quote_text, islice(sheet_names, _MAX_LISTED_SHEETS)))
    return build_input_error(
        f"{reason} Set the `sheet` parameter to one of {name_list}.",
        field="sheet",
        parameters=("sheet",),
    )


def _build_size_error() -> CalibrantError:
    return build_limit_error(
        "The workbook exceeds the limit on rows, XML elements or decompressed bytes. Save the "
        "sheet of answers as CSV."
    )
