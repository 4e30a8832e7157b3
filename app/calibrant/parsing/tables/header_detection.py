"""Detection of the header row, which may follow titles and notes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

from calibrant.parsing.tables.cells import parse_decimal
from calibrant.parsing.tables.column_names import ColumnNames, split_names
from calibrant.parsing.tables.grid import Record, has_content
from calibrant.parsing.tables.headers import (
    get_role,
    normalize_name,
    parse_option_header,
    parse_option_rank,
)

_MAX_CANDIDATE_ROWS = 50
_MAX_SCANNED_ROWS = 1_000  # including empty rows
_MAX_HEADER_LENGTH = 300


@dataclass(frozen=True, order=True)
class HeaderCandidate:
    """A row that may be the header. A more likely header compares greater."""

    recognized_cell_count: int
    text_cell_count: int  # cells that are neither empty nor numeric
    negated_line: int  # The earlier row wins a tie.

    @property
    def line(self) -> int:
        return -self.negated_line


class HeaderDetector:
    """Recognizes standard headers, the columns named in `names` and the dataset's `options`."""

    def __init__(self, names: ColumnNames, options: Sequence[str] | None) -> None:
        self._explicit_keys = {
            normalize_name(name)
            for parameter, value in names.get_explicit_parameters().items()
            if "_column" in parameter
            for name in (value, *split_names(value))
        }
        self._option_keys = set(map(normalize_name, options or ()))

    def find_header(self, records: Iterable[Record]) -> HeaderCandidate:
        """Return the most likely header among the first rows. Its line is 0 if none has text."""
        best = HeaderCandidate(0, 0, 0)
        nonempty_records = filter(has_content, islice(records, _MAX_SCANNED_ROWS))
        for line, cells in islice(nonempty_records, _MAX_CANDIDATE_ROWS):
            text_cells = [cell for cell in cells if cell.strip() and parse_decimal(cell) is None]
            recognized_count = self._count_recognized_cells(text_cells)
            best = max(best, HeaderCandidate(recognized_count, len(text_cells), -line))
        return best

    def _count_recognized_cells(self, cells: Iterable[str]) -> int:
        """Two or more option names add only 1 in total, because data rows also contain them."""
        headers = {cell.strip() for cell in cells if len(cell) <= _MAX_HEADER_LENGTH}
        option_count = len(self._option_keys.intersection(map(normalize_name, headers)))
        return sum(map(self._is_recognized, headers)) + (option_count > 1)

    def _is_recognized(self, header: str) -> bool:
        return normalize_name(header) in self._explicit_keys or bool(
            get_role(header) or parse_option_rank(header) or parse_option_header(header)
        )
