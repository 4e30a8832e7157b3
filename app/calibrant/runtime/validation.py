"""Converting pydantic's errors in settings and parameters to `CalibrantError`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from calibrant.errors import CalibrantError, Fault, InvalidInputError, LimitExceededError

MAX_FIELD_LENGTH = 100  # Field names come from the request, so errors truncate them.

_MAX_FAULTS = 20


@contextmanager
def translate_validation_errors() -> Iterator[None]:
    """Re-raise pydantic's `ValidationError` as a `CalibrantError`."""
    try:
        yield
    except ValidationError as error:
        raise convert_validation_errors(error.errors(include_input=False)) from None


def convert_validation_errors(errors: Sequence[ErrorDetails]) -> CalibrantError:
    """Combine pydantic's errors into one, omitting the input values that pydantic includes."""
    errors = errors[:_MAX_FAULTS]
    faults = tuple(map(_convert_to_fault, errors))
    detail = " ".join(
        f"`{fault.field}`: {fault.message}" if fault.field else fault.message for fault in faults
    )
    if all(error["type"] == "too_long" for error in errors):
        return LimitExceededError("too_large", detail, faults)
    return InvalidInputError("invalid_input", detail, faults)


def _convert_to_fault(error: ErrorDetails) -> Fault:
    location = [str(part) for part in error["loc"]]
    if len(location) > 1 and location[0] in ("query", "path"):
        del location[0]
    message = f"{error['msg'].removeprefix('Value error, ')}."
    if error["type"] == "extra_forbidden":
        message = "Unknown field. Check its spelling, and whether it belongs in the body or query."
    return Fault(message, field=".".join(location)[:MAX_FIELD_LENGTH] or None)
