"""The client as the commands use it."""

from collections.abc import Iterator
from contextlib import contextmanager

from calibrant.cli.errors import translate_client_errors
lazy from calibrant.client import Client

_TIMEOUT_SECONDS = 1800  # A command waits for a slow service; the user can interrupt it.


@contextmanager
def open_client(url: str) -> Iterator[Client]:
    """Yield a client. Its errors in the block end the command with the matching exit code."""
    with translate_client_errors(), Client(url, timeout=_TIMEOUT_SECONDS) as client:
        yield client
