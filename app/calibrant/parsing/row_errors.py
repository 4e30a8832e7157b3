"""Listing the first several invalid rows of a chunk. Each validator reports only one."""

from collections.abc import Callable
from dataclasses import replace

from calibrant.errors import CalibrantError, InvalidInputError, relocate_error
from calibrant.parsing.json_decoding import offset_error_row
from calibrant.parsing.schema import Answer

MAX_LISTED_ROWS = 10

_MAX_ATTEMPTS = 4 * MAX_LISTED_ROWS


def add_invalid_rows(
    error: CalibrantError, row_count: int, parse_rows: Callable[[slice], object]
) -> CalibrantError:
    """Extend the `error` of a chunk by parsing the rows before and after each invalid one.

    The row of an error from `parse_rows` is an index into its slice.
    """
    if error.row is None or not isinstance(error, InvalidInputError):
        return error
    errors_by_row: dict[int, CalibrantError] = {error.row: error}
    pending = [slice(error.row + 1, row_count), slice(0, error.row)]  # The earliest is last.
    for _ in range(_MAX_ATTEMPTS):
        if not pending or sum(row < pending[-1].start for row in errors_by_row) >= MAX_LISTED_ROWS:
            break
        rows = pending.pop()
        try:
            if rows.start < rows.stop:
                parse_rows(rows)
        except CalibrantError as row_error:
            row = rows.start + (row_error.row or 0)
            errors_by_row[row] = row_error
            pending += [slice(row + 1, rows.stop), slice(rows.start, row)]
    listed = sorted(errors_by_row.items())[:MAX_LISTED_ROWS]
    parameters = dict.fromkeys(name for _, row_error in listed for name in row_error.parameters)
    faults = [replace(row_error.faults[0], row=row) for row, row_error in listed]
    return relocate_error(error, *faults, parameters=tuple(parameters))


class ChunkBuilder:
    """Builds a file's consecutive chunks, and locates their errors in the file.

    If a chunk is invalid, `validate` is applied to its readable rows, so that the error also lists
    the rows that a later stage would reject.
    """

    def __init__(self, validate: Callable[[list[Answer]], object] | None = None) -> None:
        self._validate = validate or len
        self.row_count = 0  # in the chunks built so far

    def build_chunk(
        self, row_count: int, build_rows: Callable[[slice], list[Answer]]
    ) -> list[Answer]:
        try:
            answers = build_rows(slice(0, row_count))
        except CalibrantError as error:
            extended = add_invalid_rows(
                error, row_count, lambda rows: self._validate(build_rows(rows))
            )
            raise offset_error_row(extended, self.row_count) from None
        self.row_count += row_count
        return answers
