"""Read request bodies into memory or a temporary file, up to a size limit."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from pathlib import Path

from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive

from calibrant import limits
from calibrant.api.asgi_types import RawHeaders
from calibrant.errors import LimitExceededError
from calibrant.parsing.files import ColumnNames, FileSpec
from calibrant.services.spooling import SpooledBody, create_temporary_file


async def read_body(headers: RawHeaders, receive: Receive, max_bytes: int) -> bytes:
    chunks: list[bytes] = []
    await _stream_body(headers, receive, max_bytes, chunks.append)
    return b"".join(chunks)


@asynccontextmanager
async def spool_body(
    headers: RawHeaders, receive: Receive, max_bytes: int, query: ColumnNames
) -> AsyncIterator[SpooledBody]:
    """Write the body to a temporary file that a child process can read."""
    with create_temporary_file() as path:
        await _stream_body(headers, receive, max_bytes, partial(_append_chunk, path))
        yield SpooledBody(path, build_file_spec(headers, query))


def spool_answer_file(
    request: Request, query: ColumnNames
) -> AbstractAsyncContextManager[SpooledBody]:
    """Spool the body of an upload or an evaluation."""
    headers = dict(request.scope["headers"])
    return spool_body(headers, request.receive, limits.MAX_FILE_BODY_BYTES, query)


def build_file_spec(headers: RawHeaders, query: ColumnNames) -> FileSpec:
    """Describe the body's format. Fields that a subclass adds to `query` are dropped."""
    columns = {field: getattr(query, field) for field in ColumnNames.model_fields}
    return FileSpec(
        headers.get(b"content-type", b"").decode("latin-1"),
        headers.get(b"content-encoding", b"").decode("latin-1"),
        ColumnNames.model_construct(**columns),
    )


def _append_chunk(path: Path, chunk: bytes) -> None:
    with path.open("ab") as file:  # per chunk, so that a stalled upload holds one descriptor fewer
        file.write(chunk)


async def _stream_body(
    headers: RawHeaders, receive: Receive, max_bytes: int, write: Callable[[bytes], object]
) -> None:
    """Pass each chunk to `write`. If Content-Length exceeds `max_bytes`, read nothing."""
    # Starlette's RequestBodyLimitMiddleware (a route's `max_body_size`) is unsuitable: when
    # Content-Length exceeds the limit, it replaces the error handler's response with a text/plain
    # 413 that has no `code` and does not state the limit.
    declared_bytes, received_bytes = int(headers.get(b"content-length", 0)), 0
    while declared_bytes <= max_bytes:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        chunk = message.get("body", b"")
        received_bytes += len(chunk)
        if received_bytes > max_bytes:
            break
        write(chunk)
        if not message.get("more_body"):
            return
    raise LimitExceededError(
        "body_too_large",
        f"The request body exceeds this route's limit of {max_bytes // limits.MIB} MiB. "
        "Split it into several requests.",
    )
