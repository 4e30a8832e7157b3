"""Request bodies that are spooled to a temporary file, for a job to read."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Concatenate

from calibrant import limits
from calibrant.parsing.files import AnswerFile, FileSpec, is_plain_json
from calibrant.parsing.settings import ParsingSettings
from calibrant.services.background.process_runner import ProcessRunner
from calibrant.storage.database import Database, translate_disk_full_errors

_MAX_INLINE_BYTES = 64 * 1024  # Smaller JSON is parsed in less time than a process takes to start.

tempfile.gettempdir()  # The first call fixes the choice. It would skip a TMPDIR that was removed.


@dataclass(frozen=True)
class SpooledBody:
    path: Path
    spec: FileSpec

    def run_job[**P, T](
        self,
        runner: ProcessRunner,
        job: Callable[Concatenate[Database, P], T],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """Run `job` in the calling thread if this body is small JSON, or else in a process."""
        with self.path.open("rb") as file:
            prefix = file.read(_MAX_INLINE_BYTES)
        if len(prefix) < _MAX_INLINE_BYTES and is_plain_json(self.spec) and prefix[:1] in b"{[":
            return job(runner.database, *args, **kwargs)
        return runner.run(job, *args, **kwargs)

    def open_labelled_file(self, parsing: ParsingSettings) -> AnswerFile:
        return AnswerFile(
            self.path,
            self.spec,
            parsing,
            labelled=True,
            max_answers=limits.MAX_ANSWERS_PER_REVISION,
        )


@contextmanager
def create_temporary_file() -> Iterator[Path]:
    """Yield a path at which this process and its jobs can open a private file in TMPDIR.

    On Linux the file has no directory entry, so neither cleaning TMPDIR nor SIGKILL can affect it
    or leave it behind. The path is valid only until exit from the context.
    """
    with translate_disk_full_errors():
        Path(tempfile.gettempdir()).mkdir(mode=0o700, parents=True, exist_ok=True)
        if sys.platform == "linux":
            with tempfile.TemporaryFile(buffering=0) as file:
                yield Path(f"/proc/{os.getpid()}/fd/{file.fileno()}")
        else:
            with tempfile.NamedTemporaryFile(prefix="calibrant-") as named_file:
                yield Path(named_file.name)
