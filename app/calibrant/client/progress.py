"""Progress bars on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread

lazy from tqdm import tqdm

_ELAPSED_TIME_FORMAT = "{desc} {elapsed}"
_DISPLAY_DELAY_SECONDS = 0.5
_REFRESH_INTERVAL_SECONDS = 0.25

type ProgressCallback = Callable[[int], object]


def is_interactive() -> bool:
    """Return whether standard error is a terminal or a notebook's output."""
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())


@contextmanager
def show_progress(
    description: str, *, enabled: bool, unit: str | None = None, total: int | None = None
) -> Iterator[ProgressCallback]:
    """Yield a function that adds a count of `unit` to the bar.

    Without `unit`, or after a count of 0, the bar shows only the elapsed time.
    """
    if not enabled:
        yield lambda _: None
        return
    finished = Event()
    with tqdm(
        desc=description,
        total=total,
        bar_format=None if unit else _ELAPSED_TIME_FORMAT,
        unit=unit or "",
        unit_scale=True,
        miniters=0,
        delay=_DISPLAY_DELAY_SECONDS,
        leave=False,
    ) as bar:

        def record_progress(count: int) -> None:
            if count:
                bar.update(count)
            else:
                bar.bar_format = _ELAPSED_TIME_FORMAT

        def refresh_until_finished() -> None:
            while not finished.wait(_REFRESH_INTERVAL_SECONDS):
                bar.update(0)

        refresh_thread = Thread(target=refresh_until_finished, daemon=True)
        refresh_thread.start()
        try:
            yield record_progress
        finally:
            finished.set()
            refresh_thread.join()
