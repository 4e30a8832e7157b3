"""Functions that run at a fixed interval, each in its own thread."""

import threading
import time
from collections.abc import Callable

from calibrant.errors import QueueFullError, UnavailableError
from calibrant.logs import log_exception

_JOIN_TIMEOUT_SECONDS = 1  # for all tasks. One may be interrupted: the next start resumes its work.
_CONDITION_POLL_INTERVAL_SECONDS = 0.25


class PeriodicTasks:
    def __init__(self) -> None:
        self._stop_event = threading.Event()
        self._threads: list[threading.Thread] = []

    def start_task(
        self,
        task: Callable[[], None],
        interval_seconds: float,
        condition: Callable[[], bool] = lambda: True,
    ) -> None:
        """Run `task` repeatedly. Each run waits until `condition` is true."""
        arguments = task, interval_seconds, condition
        thread = threading.Thread(target=self._repeat_task, args=arguments, daemon=True)
        self._threads.append(thread)
        thread.start()

    def stop_tasks(self) -> None:
        self._stop_event.set()
        deadline = time.monotonic() + _JOIN_TIMEOUT_SECONDS
        for thread in self._threads:
            thread.join(deadline - time.monotonic())

    def _repeat_task(
        self, task: Callable[[], None], interval_seconds: float, condition: Callable[[], bool]
    ) -> None:
        while not self._stop_event.is_set():
            if not condition():
                self._stop_event.wait(_CONDITION_POLL_INTERVAL_SECONDS)
                continue
            try:
                task()
            except QueueFullError, UnavailableError:
                pass  # Both are transient, and `Database` logs an outage.
            except Exception:
                log_exception("background work failed")
            self._stop_event.wait(interval_seconds)
