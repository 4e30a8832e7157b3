"""The client's own errors and warnings. No message contains the key or a URL's password."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from typing import Literal

from calibrant.errors import CalibrantError, Fault, InvalidInputError, UnavailableError

type ArgumentName = Literal["url", "key", "dataset", "revision", "query", "timeout", "max_retries"]


class InvalidArgumentError(InvalidInputError):
    """The argument in `field` cannot be used in a request. The request was not sent."""


class ConnectionFailedError(UnavailableError):
    """No response arrived. The service may still have processed the request."""


class UnexpectedResponseError(UnavailableError):
    """The response is not from Calibrant: for example, it is a proxy's error page.

    `status` is that of the response.
    """


class FitWarning(UserWarning):
    """A fit was not activated, or has no threshold."""


class SplitBatchWarning(UserWarning):
    """The calibrator or the threshold changed between the requests of one batch."""


def warn_caller(message: str, category: type[Warning]) -> None:
    warnings.warn(message, category, skip_file_prefixes=(f"{Path(__file__).parent}{os.sep}",))


@contextmanager
def note_completed_rows(row_count: int, outcome: str) -> Iterator[None]:
    """Add to an error in the block that the first `row_count` rows of the input took effect."""
    try:
        yield
    except CalibrantError as error:
        if row_count:
            error.detail += f" The input was split, and its first {row_count:,} {outcome}."
        raise


def build_argument_error(argument: ArgumentName, reason: str) -> InvalidArgumentError:
    fault = Fault(reason, field=argument)
    return InvalidArgumentError("invalid_argument", f"Invalid `{argument}`: {reason}", (fault,))


def is_outage(error: CalibrantError) -> bool:
    """Return whether the service is down or overloaded, as opposed to rejecting the request."""
    return error.status >= 500 or error.status == HTTPStatus.TOO_MANY_REQUESTS
