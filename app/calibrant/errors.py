"""Errors that callers can handle. Each has an HTTP status, a stable code and a message."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Fault:
    """An input error and its location. `row` is the answer's zero-based index, as in JSON paths."""

    message: str
    row: int | None = None
    field: str | None = None
    line: int | None = None  # one-based line of a file, or row of a worksheet
    column: str | None = None  # header of a table's column
    sheet: str | None = None

    def format_message(self) -> str:
        """Return the message, prefixed with the location if there is one."""
        location = self.format_location()
        return f"At {location}: {self.message}" if location else self.message

    def format_location(self) -> str:
        location = []
        if self.line is not None:
            location.append(
                f"row {self.line} of {self.sheet!r}" if self.sheet else f"line {self.line}"
            )
        elif self.row is not None:
            location.append(f"row {self.row}")
        if self.column is not None:
            location.append(f"column {self.column!r}")
        elif self.field:
            location.append(f"`{self.field}`")
        return ", ".join(location)


class CalibrantError(Exception):
    """`parameters` lists the query parameters that `detail` tells the caller to set, so that
    each interface can show its own spelling of them, such as a command-line flag.
    """

    status: int

    def __init__(
        self,
        code: str,
        detail: str,
        faults: tuple[Fault, ...] = (),
        parameters: tuple[str, ...] = (),
    ) -> None:
        super().__init__(code, detail, faults, parameters)  # Pickling restores from `args`.
        self.code, self.detail, self.faults, self.parameters = code, detail, faults, parameters

    def __str__(self) -> str:
        return self.detail

    @property
    def row(self) -> int | None:
        """The zero-based index of the invalid answer or label, if there is one."""
        return self.faults[0].row if self.faults else None

    @property
    def field(self) -> str | None:
        """The name of the invalid field or parameter, if there is one."""
        return self.faults[0].field if self.faults else None


class RequestAbortedError(CalibrantError):
    """The client has disconnected, so only the log and the metrics report this error."""

    status = 400


class UnauthorizedError(CalibrantError):
    status = 401


class ForbiddenError(CalibrantError):
    status = 403


class NotFoundError(CalibrantError):
    status = 404


class ConflictError(CalibrantError):
    status = 409


class LimitExceededError(CalibrantError):
    status = 413


class UnsupportedMediaTypeError(CalibrantError):
    status = 415


class InvalidInputError(CalibrantError):
    status = 422


class QueueFullError(CalibrantError):
    status = 429


class UnavailableError(CalibrantError):
    status = 503


class StorageFullError(UnavailableError):
    status = 507


def build_input_error(
    message: str,
    *,
    row: int | None = None,
    field: str | None = None,
    line: int | None = None,
    parameters: tuple[str, ...] = (),
) -> InvalidInputError:
    fault = Fault(message, row, field, line)
    return InvalidInputError("invalid_input", fault.format_message(), (fault,), parameters)


def build_limit_error(
    message: str, *, row: int | None = None, field: str | None = None, line: int | None = None
) -> LimitExceededError:
    fault = Fault(message, row, field, line)
    return LimitExceededError("too_large", fault.format_message(), (fault,))


def relocate_error(
    error: CalibrantError, *faults: Fault, parameters: tuple[str, ...] | None = None
) -> CalibrantError:
    """Return a copy of `error` with `faults`. Its detail states each distinct message once."""
    faults_by_message: dict[str, list[Fault]] = {}
    for fault in faults:
        faults_by_message.setdefault(fault.message, []).append(fault)
    sentences = []
    for first, *repeats in faults_by_message.values():
        sentences.append(first.format_message())
        if repeats:
            sentences.append(f"Also at {'; '.join(map(Fault.format_location, repeats))}.")
    parameters = error.parameters if parameters is None else parameters
    return type(error)(error.code, " ".join(sentences), faults, parameters)
