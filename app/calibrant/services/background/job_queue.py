"""A bounded first-in, first-out queue for the threads that wait to run a job."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from calibrant import limits
from calibrant.errors import QueueFullError, RequestAbortedError

_DISCONNECT_POLL_INTERVAL_SECONDS = 0.25

# Set when the current request's connection closes. None in periodic tasks.
client_disconnected: ContextVar[threading.Event | None] = ContextVar(
    "client_disconnected", default=None
)


class JobQueue:
    def __init__(self, description: str) -> None:
        self._description = description
        self._condition = threading.Condition()
        self._tickets: list[object] = []  # The first `MAX_RUNNING_JOBS` are running.

    @contextmanager
    def acquire_slot(self) -> Iterator[None]:
        """Wait for a slot. Raise if the queue is full, or if the client disconnects first."""
        ticket = object()
        with self._condition:
            if len(self._tickets) >= limits.MAX_RUNNING_JOBS + limits.MAX_QUEUED_JOBS:
                raise QueueFullError(
                    "too_many_jobs",
                    f"The queue of {self._description} is at its limit of "
                    f"{limits.MAX_QUEUED_JOBS}. Retry shortly.",
                )
            self._tickets.append(ticket)
        try:
            self._wait_for_slot(ticket)
            yield
        finally:
            with self._condition:
                self._tickets.remove(ticket)
                self._condition.notify_all()

    def _wait_for_slot(self, ticket: object) -> None:
        disconnected = client_disconnected.get()
        with self._condition:
            while ticket not in self._tickets[: limits.MAX_RUNNING_JOBS]:
                self._condition.wait(_DISCONNECT_POLL_INTERVAL_SECONDS)
                if disconnected and disconnected.is_set():
                    raise RequestAbortedError(
                        "client_disconnected",
                        "The connection closed while the job was queued, so it was cancelled.",
                    )
