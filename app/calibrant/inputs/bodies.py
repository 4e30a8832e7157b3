"""Any collection of answers as one request body."""

import io
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

from calibrant.atomic_files import expand_path
from calibrant.errors import build_input_error
from calibrant.inputs import formats
from calibrant.inputs.encoding import join_answers
from calibrant.inputs.frames import encode_frame, is_frame
from calibrant.inputs.rows import collect_extra_columns, iter_encoded_rows


@dataclass(frozen=True)
class Body:
    """A request body. `file` is seekable, so a retry can rewind it to offset 0."""

    file: BinaryIO
    source: Path | bytes = field(repr=False)  # the content of `file`
    format: str  # a key of `MEDIA_TYPE_BY_FORMAT`
    is_gzipped: bool = False
    row_count: int | None = None  # None for a file that has not been parsed
    # The remaining fields describe a part from `split_answers`.
    first_row: int = 0
    is_normalized: bool = False  # Columns are already mapped: send no column parameters.
    # Translates the location of a CalibrantError about this body to one in the whole input.
    locate_errors: Callable[[], AbstractContextManager[None]] = nullcontext

    @property
    def media_type(self) -> str:
        return formats.MEDIA_TYPE_BY_FORMAT[self.format]

    @property
    def size_bytes(self) -> int:
        return len(self.source) if isinstance(self.source, bytes) else self.source.stat().st_size

    @property
    def headers(self) -> dict[str, str]:
        headers = {"Content-Type": self.media_type, "Content-Length": str(self.size_bytes)}
        return headers | ({"Content-Encoding": "gzip"} if self.is_gzipped else {})


def is_file(answers: object) -> bool:
    return isinstance(answers, str | os.PathLike) or hasattr(type(answers), "read")


@contextmanager
def open_answers(
    answers: Any, *, labels: Any = None, ids: Any = None, file_format: str | None = None
) -> Iterator[Body]:
    """Open an iterable of answers, a DataFrame, a NumPy array, a path or a binary file.

    A matrix holds `probabilities`, and a one-dimensional array holds each `score`. `labels` and
    `ids` have one value per answer. `file_format` overrides the detection of a file's format.
    """
    extra_columns = collect_extra_columns(labels, ids)
    if is_frame(answers):
        content, row_count = encode_frame(answers, extra_columns)
        yield Body(io.BytesIO(content), content, "parquet", row_count=row_count)
    elif not is_file(answers):
        rows = list(iter_encoded_rows(answers, extra_columns))
        content = join_answers(rows)
        yield Body(io.BytesIO(content), content, "json", row_count=len(rows))
    elif extra_columns:
        raise build_input_error("`labels` and `ids` do not apply to a file. Add them as columns.")
    elif file_format not in (None, *formats.MEDIA_TYPE_BY_FORMAT):
        raise build_input_error(
            f"The file format must be one of {', '.join(formats.MEDIA_TYPE_BY_FORMAT)}; "
            f"got {file_format!r}."
        )
    else:
        with _open_regular_file(answers) as path, path.open("rb") as file:
            prefix = file.read(formats.PREFIX_BYTES)
            file.seek(0)
            file_format = file_format or formats.detect_format(prefix)
            yield Body(file, path, file_format, formats.is_gzipped(prefix))


@contextmanager
def _open_regular_file(source: Any) -> Iterator[Path]:
    """Yield the path of a regular file. A pipe or a file object is copied to a temporary file."""
    if is_path := isinstance(source, str | os.PathLike):
        source = expand_path(source)
        if source.is_file():
            yield source
            return
    if isinstance(source, io.TextIOBase):
        raise build_input_error("A file of answers must be opened in binary mode ('rb').")
    with tempfile.TemporaryDirectory(prefix="calibrant-") as directory:
        path = Path(directory, "answers")
        with (
            source.open("rb") if is_path else nullcontext(source) as stream,
            path.open("wb") as file,
        ):
            shutil.copyfileobj(stream, file)
        yield path
