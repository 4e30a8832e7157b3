"""Limiting the interpreter time that background threads take from decisions."""

import time
from collections.abc import Callable, Iterable, Iterator

_MAX_CPU_FRACTION = 0.2


def iter_throttled[T](items: Iterable[T], should_continue: Callable[[], bool]) -> Iterator[T]:
    """Yield while `should_continue`, and sleep in proportion to the CPU time of each item."""
    for item in items:
        if not should_continue():
            return
        started_at = time.thread_time()
        yield item
        time.sleep((time.thread_time() - started_at) * (1 / _MAX_CPU_FRACTION - 1))
