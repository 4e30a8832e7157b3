"""Errors for responses that are valid, but contain no usable answer."""

from calibrant.errors import Fault, InvalidInputError

FAILED_REQUEST_CAUSE = "The vendor returned an error instead of a reply."

_MAX_LISTED_ROWS = 5


class NoAnswerError(Exception):
    """One response has no usable answer. The message must not quote the model's output."""


class UnreadableRowsError(InvalidInputError):
    """A 422 for an upload. A decision defers the rows of `cause_by_index` instead."""

    cause_by_index: dict[int, str]  # by index in the parsed chunk


def build_unreadable_rows_error(
    cause_by_index: dict[int, str], first_row: int
) -> UnreadableRowsError:
    faults = tuple(
        Fault(cause, first_row + index, "response")
        for index, cause in list(cause_by_index.items())[:_MAX_LISTED_ROWS]
    )
    detail = " ".join(fault.format_message() for fault in faults)
    error = UnreadableRowsError("invalid_input", detail, faults)
    error.cause_by_index = cause_by_index
    return error
