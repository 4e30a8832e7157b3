"""Reading delimited text as a grid."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from itertools import islice
from typing import BinaryIO

from calibrant import limits
from calibrant.errors import CalibrantError, build_input_error, build_limit_error
from calibrant.parsing.files.text import iter_lines, open_text
from calibrant.parsing.tables.cells import parse_decimal
from calibrant.parsing.tables.column_names import Quotes
from calibrant.parsing.tables.grid import Grid, Record, has_content
from calibrant.parsing.tables.header_detection import HeaderDetector
from calibrant.parsing.tables.headers import get_role

_DELIMITERS = ",;\t|"
_SAMPLE_ROWS = 50
_JSON_START = re.compile(r'\s*(?:\[\s*)?\{\s*"[^"\n]*"\s*:')
_QUOTED_CELL = re.compile(r'"((?:[^"]|"")*+)"')


def read_csv(
    stream: BinaryIO,
    encoding: str | None,
    detector: HeaderDetector,
    max_answers: int,
    quotes: Quotes | None = None,
) -> Grid:
    """Return the file's grid, using the delimiter that yields the most likely header row."""
    csv.field_size_limit(limits.MAX_ANSWER_BYTES)  # An ignored column may contain whole documents.
    with ExitStack() as cleanup:
        text = cleanup.enter_context(open_text(stream, encoding))
        start = text.tell()
        sample = text.read(limits.MAX_ANSWER_BYTES // 4)
        text.seek(start)
        if _JSON_START.match(sample):
            raise build_input_error(
                "The file is JSON, not CSV. Send it with the Content-Type application/json, or "
                "application/x-ndjson for JSON Lines."
            )
        delimiter, header_line = _detect_layout(sample, detector)
        has_row_names = _has_row_names(sample, delimiter, header_line)
        closing = cleanup.pop_all()

    def iter_records() -> Iterator[Record]:
        lines, preamble_length = iter_lines(text, max_answers), max(header_line - 1, 0)
        with closing:
            yield from _parse_leniently(islice(lines, preamble_length), delimiter)
            table_lines = _remove_header_marker(lines, delimiter)
            records = _parse_records(table_lines, delimiter, preamble_length + 1, quotes)
            if has_row_names:
                yield header_line, ["", *next(records)[1]]
            yield from records

    separators = "." if delimiter == "," else ""
    return Grid(iter_records(), header_line, separators, encoding=text.encoding)


def _detect_layout(sample: str, detector: HeaderDetector) -> tuple[str, int]:
    """Return the delimiter and the header's line. Spaces also occur in text, so they come last."""
    headers = {
        delimiter: detector.find_header(_parse_leniently(_split_lines(sample), delimiter))
        for delimiter in f"{_DELIMITERS} "
    }
    delimiter = max(_DELIMITERS, key=headers.__getitem__)
    best, spaced = headers[delimiter], headers[" "]
    if best.text_cell_count < 2 or best.recognized_cell_count == 0 < spaced.recognized_cell_count:
        header, *rows = _sample_rows(sample, " ", spaced.line) or [[]]
        width = len(list(filter(None, header)))
        if width > 1 and rows and len(rows[0]) >= width and _find_numeric_columns(rows[0]):
            delimiter = " "
    return delimiter, headers[delimiter].line


def _has_row_names(sample: str, delimiter: str, header_line: int) -> bool:
    """R's `write.table` starts each row with a unique name, for which the header has no cell.

    A decimal comma or an unnamed last column also adds a cell, and must remain an error.
    """
    header, *rows = _sample_rows(sample, delimiter, header_line) or [[]]
    if not rows or len(rows[0]) != len(header) + 1 or not any(row[-1] for row in rows):
        return False
    names = [row[0] for row in rows]
    is_quoted = next(islice(_split_lines(sample), header_line, None), "").startswith('"')
    is_numbered = delimiter != "," and all(map(str.isdigit, names))
    shifts_id = get_role(header[0]) == "id" and any("." in "".join(row[1:2]) for row in rows)
    return (
        len(set(names)) == len(names)
        and (is_quoted or is_numbered)
        and not shifts_id
        and all(len(row) == len(header) + 1 for row in rows[:-1])  # The last may be truncated.
    )


def _remove_header_marker(lines: Iterable[str], delimiter: str) -> Iterable[str]:
    """`numpy.savetxt` writes `# ` before the header, which a space would make a cell."""
    return (text.removeprefix("# ") for text in lines) if delimiter == " " else lines


def _split_lines(sample: str) -> Iterator[str]:
    return io.StringIO(sample, newline="")


def _sample_rows(sample: str, delimiter: str, header_line: int) -> list[list[str]]:
    """Return the header and the first non-empty rows."""
    lines = islice(_split_lines(sample), max(header_line - 1, 0), None)
    records = filter(has_content, _parse_leniently(lines, delimiter))
    return [cells for _, cells in islice(records, _SAMPLE_ROWS)]


def _parse_leniently(lines: Iterable[str], delimiter: str) -> Iterator[Record]:
    """Ignore errors: titles have stray quotes, and an incorrect delimiter breaks quoting."""
    lines = _remove_header_marker(lines, delimiter)
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 1
    with suppress(csv.Error):
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1


def _parse_records(
    lines: Iterable[str], delimiter: str, line: int, quotes: Quotes | None
) -> Iterator[Record]:
    """Parse the header, which is at `line`, and the rows. A stray quote never merges rows."""
    if quotes == "literal":
        yield from enumerate((_split_literally(text, delimiter) for text in lines), line)
        return
    record_lines: list[str] = []  # A record may span several lines.

    def iter_tracked_lines() -> Iterator[str]:
        continuation_size = 0
        for text in lines:
            continuation_size = continuation_size + len(text) if record_lines else 0
            if continuation_size > limits.MAX_ANSWER_BYTES:
                raise build_limit_error(
                    f"The row exceeds the limit of {limits.MAX_ANSWER_BYTES // limits.MIB} MiB. "
                    "Check for an unclosed quote.",
                    line=line,
                )
            record_lines.append(text)
            yield text

    reader = csv.reader(
        iter_tracked_lines(), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    width = 0  # of the header
    while True:
        try:
            for cells in reader:
                width = width or len(cells)
                if len(record_lines) == 1 or quotes == "csv":
                    yield line, cells
                else:
                    rows = _split_merged_rows(record_lines, delimiter, width, line)
                    yield from enumerate(rows or [cells], line)
                line += len(record_lines)
                record_lines.clear()
            return
        except csv.Error as error:
            rows = [_split_literally(text, delimiter) for text in record_lines]
            if quotes or not _is_unquoted_tsv(rows, delimiter, width):
                raise _build_quote_error(
                    f"The row has invalid quoting ({error}). Enclose whole cells in quotes and "
                    "double any quote inside a cell, or set the `quotes` parameter to 'literal' "
                    "if quotes are ordinary text.",
                    line,
                ) from None
            yield from enumerate(rows, line)
            line += len(rows)
            record_lines.clear()


def _split_merged_rows(
    record_lines: list[str], delimiter: str, width: int, line: int
) -> list[list[str]] | None:
    """Return the lines of a multi-line record as rows, or None if a cell has line breaks."""
    rows = [_split_literally(text, delimiter) for text in record_lines]
    if _is_unquoted_tsv(rows, delimiter, width):
        return rows
    min_width = 2 if delimiter == "\t" else width
    filled_rows = [row for row in rows if "".join(row).strip()]
    if all(len(row) >= min_width for row in filled_rows) and set.intersection(
        *map(_find_numeric_columns, filled_rows or [[]])
    ):
        raise _build_quote_error(
            f"A quoted cell spans {len(rows):,} lines, and each line could be a row. Set the "
            "`quotes` parameter to 'literal' if quotes are ordinary text, or to 'csv' if the "
            "cell has line breaks.",
            line,
        )
    return None


def _is_unquoted_tsv(rows: list[list[str]], delimiter: str, width: int) -> bool:
    """Text rarely contains tabs, so a line with as many as the header is a whole row."""
    return delimiter == "\t" and all(len(row) == width or row == [""] for row in rows)


def _split_literally(text: str, delimiter: str) -> list[str]:
    """Split at every delimiter, and remove only quotes that enclose a whole cell."""
    cells = text.split() if delimiter == " " else text.rstrip("\r\n").split(delimiter)
    return [
        match[1].replace('""', '"') if (match := _QUOTED_CELL.fullmatch(cell)) else cell
        for cell in cells
    ]


def _find_numeric_columns(row: list[str]) -> set[int]:
    cells = islice(row, limits.MAX_TABLE_COLUMNS)
    return {column for column, cell in enumerate(cells) if parse_decimal(cell) is not None}


def _build_quote_error(message: str, line: int) -> CalibrantError:
    return build_input_error(message, line=line, parameters=("quotes",))
