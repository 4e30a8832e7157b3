"""Recognising a decision request from its head: the request line and the headers.

Most clients repeat their head with only Content-Length changed, so the results are cached. A head
with a unique header, such as `traceparent`, is parsed and authorized each time.
"""

from functools import lru_cache
from typing import NamedTuple

import httptools

from calibrant import limits
from calibrant.api.auth import SESSION_COOKIE
from calibrant.api.middleware.fast_path import EndpointCall, FastPathMiddleware

_HEAD_TERMINATOR = b"\r\n\r\n"
_MAX_HEAD_BYTES = 4_096
_MAX_CACHED_HEADS = 2_048

_FRAMING_HEADERS = frozenset({b"expect", b"transfer-encoding", b"upgrade"})
_SESSION_COOKIE = SESSION_COOKIE.encode()


class DirectRequest(NamedTuple):
    call: EndpointCall
    byte_count: int  # of the head and the body
    body_start: int
    keep_alive: bool


def match_request(
    app: FastPathMiddleware, data: bytes, client_host: str | None, root_path: str
) -> DirectRequest | None:
    """Return the request whose whole head starts `data`, or None to leave it to uvicorn.

    `app` must accept the request, and Content-Length alone must frame its body.
    """
    head_end = data.find(_HEAD_TERMINATOR, 0, _MAX_HEAD_BYTES) if data.startswith(b"POST /") else -1
    if head_end < 0:
        return None
    return _match_head(app, data[: head_end + len(_HEAD_TERMINATOR)], client_host, root_path)


@lru_cache(maxsize=_MAX_CACHED_HEADS)
def _match_head(
    app: FastPathMiddleware, head: bytes, client_host: str | None, root_path: str
) -> DirectRequest | None:
    parsed = _ParsedHead()
    parser = httptools.HttpRequestParser(parsed)
    try:
        parser.feed_data(head)
        url = httptools.parse_url(parsed.url)
    except httptools.HttpParserError, httptools.HttpParserUpgrade:
        return None
    headers = dict(parsed.headers)
    body_bytes = int(headers.get(b"content-length", 0))
    if (
        not 0 < body_bytes <= limits.MAX_SMALL_BODY_BYTES
        or len(headers) < len(parsed.headers)
        or b"host" not in headers
        or not _FRAMING_HEADERS.isdisjoint(headers)
        or _SESSION_COOKIE in headers.get(b"cookie", b"")  # A session's access expires.
    ):
        return None
    call = app.prepare_call(
        {
            "type": "http",
            "method": "POST",
            "root_path": root_path,
            "path": root_path + url.path.decode("latin-1"),  # No valid dataset name has a `%`.
            "query_string": url.query or b"",
            "headers": parsed.headers,
            "client": client_host and (client_host, 0),
        }
    )
    if call is None:
        return None
    keep_alive = parser.get_http_version() == "1.1" and parser.should_keep_alive()
    return DirectRequest(call, len(head) + body_bytes, len(head), keep_alive)


class _ParsedHead:
    """The callbacks of `httptools`, which normalize headers as uvicorn does."""

    def __init__(self) -> None:
        self.url = b""
        self.headers: list[tuple[bytes, bytes]] = []

    def on_url(self, url: bytes) -> None:
        self.url += url

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers.append((name.lower(), value.rstrip(b" \t")))
