"""Writing a file so that a reader never sees part of it."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

type Destination = str | os.PathLike[str] | BinaryIO


def expand_path(path: str | os.PathLike[str]) -> Path:
    """Expand a leading `~`. `Path.expanduser` would raise for a name such as "~answers.csv"."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


@contextmanager
def open_destination(destination: Destination) -> Iterator[BinaryIO]:
    """Yield a binary file. A path is replaced atomically, and only if the block succeeds."""
    if not isinstance(destination, str | os.PathLike):
        yield destination
        destination.flush()
        return
    path = expand_path(destination).resolve()
    path.parent.stat()  # Otherwise the error for a missing directory names the temporary file.
    temporary_path = path.with_name(f".calibrant-{uuid.uuid4().hex}")
    try:
        with temporary_path.open("xb") as file:
            if path.exists():
                temporary_path.chmod(path.stat().st_mode)
            yield file
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
