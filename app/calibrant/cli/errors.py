"""Command failures and their exit codes. click exits with 2 on a usage error."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from http import HTTPStatus

import click

from calibrant.cli.options import format_flag
from calibrant.cli.output import escape_unprintable
from calibrant.client.environment import KEY_VARIABLE
from calibrant.client.errors import (
    ConnectionFailedError,
    InvalidArgumentError,
    UnexpectedResponseError,
    is_outage,
)
from calibrant.errors import CalibrantError

_ARGUMENT_SOURCES = {"url": "--url", "key": KEY_VARIABLE, "dataset": "DATASET"}


class CommandError(click.ClickException):
    """`code` is that of the service's problem response, if there was one."""

    def __init__(self, message: str, code: str | None = None) -> None:
        super().__init__(message)
        self.code = code

    def format_message(self) -> str:
        return escape_unprintable(self.message)


class CheckFailedError(CommandError):
    exit_code = 1


class RequestRejectedError(CommandError):
    exit_code = 3


class ServiceUnavailableError(CommandError):
    exit_code = 4


@contextmanager
def translate_client_errors() -> Iterator[None]:
    """Re-raise each `CalibrantError` as the click exception that has its exit code."""
    try:
        yield
    except InvalidArgumentError as error:
        source = _ARGUMENT_SOURCES.get(error.field or "", "an option")
        raise click.BadParameter(error.faults[0].message, param_hint=source) from None
    except ConnectionFailedError as error:
        raise ServiceUnavailableError(
            f"{error} Start the service with `calibrant serve`, or set --url to its address."
        ) from None
    except UnexpectedResponseError as error:
        raise ServiceUnavailableError(f"{error} Check --url.") from None
    except CalibrantError as problem:
        error_type = ServiceUnavailableError if is_outage(problem) else RequestRejectedError
        raise error_type(_format_problem(problem), problem.code) from None


def _format_problem(problem: CalibrantError) -> str:
    """Return the service's message unchanged, followed by hints for the command line."""
    sentences = [problem.detail]
    if flags := _find_command_flags(problem.parameters):
        sentences.append(f"Related option{'s' * (len(flags) > 1)}: {', '.join(flags)}.")
    if problem.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        sentences.append(f"The command line reads its key from {KEY_VARIABLE}.")
    return " ".join(sentences)


def _find_command_flags(parameters: Iterable[str]) -> list[str]:
    """Return the flags of those query `parameters` that the current command accepts."""
    command = click.get_current_context().command
    accepted_flags = {flag for option in command.params for flag in option.opts}
    return [flag for flag in map(format_flag, parameters) if flag in accepted_flags]
