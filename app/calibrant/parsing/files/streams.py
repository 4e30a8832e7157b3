"""Reading a spooled body as bytes or lines, with limits on decompression and line length."""

import gzip
import io
import shutil
import tempfile
import zlib
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO, cast

from calibrant import limits
from calibrant.errors import LimitExceededError, build_input_error, build_limit_error
from calibrant.parsing.signatures import GZIP_SIGNATURE

_GZIP_BLOCK_BYTES = 64 * 1024
_INITIAL_READ_BUDGET = 50_000
_DECOMPRESSED_BYTES_PER_READ = 1024  # The budget grows by one read per this many bytes.


class _ReadLimitedFile(io.BufferedReader):
    """Limits `read` calls: gzip reads empty members and padding one by one, without any output."""

    remaining_reads = _INITIAL_READ_BUDGET

    def read(self, size: int | None = -1, /) -> bytes:
        self.remaining_reads -= 1
        if self.remaining_reads < 0:
            raise build_limit_error(
                "The gzip data has too many small members or too much padding. Compress the file "
                "again as a single member."
            )
        return super().read(size)


def open_decompressed(source: Path | bytes, *, is_gzipped: bool, spool: bool = False) -> BinaryIO:
    """Open the file, and decompress it if `is_gzipped` or if it starts with gzip's magic number.

    `spool` decompresses to a temporary file, because each backward seek restarts a gzip stream.
    """
    if isinstance(source, bytes):  # encoded in this process, and never compressed
        return io.BytesIO(source)
    with source.open("rb") as file:
        if not is_gzipped and file.read(2) != GZIP_SIGNATURE:
            return source.open("rb")
    _validate_gzip(source)
    if not spool:
        return cast(BinaryIO, gzip.open(source))
    with gzip.open(source) as stream, ExitStack() as cleanup:
        spooled_file = cleanup.enter_context(tempfile.TemporaryFile())
        shutil.copyfileobj(stream, spooled_file)
        cleanup.pop_all()
    return spooled_file


def _validate_gzip(path: Path) -> None:
    """Decompress and discard the whole file, to reject a decompression bomb before any parsing."""
    try:
        with _ReadLimitedFile(io.FileIO(path)) as file, gzip.open(file) as stream:
            while block := stream.read(_GZIP_BLOCK_BYTES):
                file.remaining_reads += len(block) // _DECOMPRESSED_BYTES_PER_READ
                if stream.tell() > limits.MAX_DECOMPRESSED_BYTES:
                    raise build_decompression_limit_error(limits.MAX_DECOMPRESSED_BYTES)
    except gzip.BadGzipFile, EOFError, zlib.error:
        raise build_input_error(
            "The gzip data is corrupt or truncated. Send the file again."
        ) from None


def build_decompression_limit_error(max_bytes: int) -> LimitExceededError:
    return build_limit_error(
        f"The decompressed file exceeds the limit of {max_bytes // limits.MIB:,} MiB. Split it."
    )


def check_answer_count(answer_count: int, max_answers: int) -> None:
    if answer_count > max_answers:
        raise build_limit_error(f"The file exceeds the limit of {max_answers:,} answers.")


def peek_bytes(stream: BinaryIO, size: int) -> bytes:
    """Read the first `size` bytes of an unread stream, and rewind it."""
    prefix = stream.read(size)
    stream.seek(0)
    return prefix
