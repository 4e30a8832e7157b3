"""uvicorn's HTTP protocol, with decision requests passed directly to the fast path.

uvicorn's parsing, scheduling and header validation cost about as much as one decision. Any other
request is handed to uvicorn as the bytes that arrived.
"""

import asyncio
from collections.abc import Iterable
from contextvars import copy_context
from time import perf_counter
from typing import Any, cast, override

from starlette.types import Message
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from calibrant.api.middleware.fast_path import FastPathMiddleware
from calibrant.server.request_heads import DirectRequest, match_request


class DirectProtocol(HttpToolsProtocol):
    """At any time, either this class or uvicorn is serving the connection, never both."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._fast_path = cast(FastPathMiddleware, self.app)  # `run_workers` adds no middleware.
        self.request_context = copy_context()  # Each direct request runs in a copy of it.
        self.is_responding = self.is_shutting_down = False
        self._chunks: list[bytes] = []  # received, and neither answered nor handed over
        self._buffered_bytes = 0
        # The current direct request:
        self._request: DirectRequest | None = None
        self._start_time, self._body, self._keep_alive = 0.0, b"", True
        self._response_start: Message = {}

    @override
    def data_received(self, data: bytes) -> None:  # type: ignore[override]
        if not (self._chunks or self.is_responding):
            self._start_time, self._request = perf_counter(), self._match_request(data)
        self._chunks.append(data)
        self._buffered_bytes += len(data)
        if self.is_responding:  # A pipelined request waits for the response.
            self.flow.pause_reading()
        elif not self._request or self._buffered_bytes > self._request.byte_count:
            self.hand_over_buffer()
        elif self._buffered_bytes == self._request.byte_count:
            self._start_response(self._request)

    @override
    def connection_lost(self, exc: Exception | None) -> None:
        buffer = self._take_buffer()  # Reference cycles would keep it until a full collection.
        if buffer and self._request and not self.is_responding:
            super().data_received(buffer[: self._request.body_start])  # logs the aborted request
        super().connection_lost(exc)

    @override
    def shutdown(self) -> None:
        self.is_shutting_down = True
        if not self.is_responding:
            self.hand_over_buffer()
            super().shutdown()

    def hand_over_buffer(self) -> None:
        """Let uvicorn parse and serve the buffered bytes."""
        if self._chunks:
            super().data_received(self._take_buffer())

    def _take_buffer(self) -> bytes:
        chunks, self._chunks, self._buffered_bytes = self._chunks, [], 0
        return b"".join(chunks)

    def _match_request(self, data: bytes) -> DirectRequest | None:
        cycle = self.cycle
        is_uvicorn_idle = self.scope is None or (
            cycle and cycle.scope is self.scope and cycle.response_complete and not cycle.more_body
        )
        if not is_uvicorn_idle or self.flow.write_paused:
            return None
        return match_request(self._fast_path, data, self.client and self.client[0], self.root_path)

    def _start_response(self, request: DirectRequest) -> None:
        """Run the endpoint at once. Most decisions finish without suspending."""
        context = self.request_context.copy()
        response = self._serve_request(request)
        task = asyncio.Task(response, loop=self.loop, context=context, eager_start=True)
        if not task.done():
            self.tasks.add(task)
            task.add_done_callback(self.tasks.discard)

    async def _serve_request(self, request: DirectRequest) -> None:
        self.is_responding, self._keep_alive = True, request.keep_alive
        self._body = self._take_buffer()[request.body_start :]
        try:
            await request.call.send_response(
                self._receive_body, self._send_message, self._start_time
            )
        finally:
            self._body = b""
            if self.is_responding:  # Even the error handler failed, or the task was cancelled.
                self.transport.close()

    async def _receive_body(self) -> Message:
        return {"type": "http.request", "body": self._body}

    async def _send_message(self, message: Message) -> None:
        """The fast path sends a start message with Content-Length, and then the whole body."""
        if message["type"] == "http.response.start":
            self._response_start = message
            return
        self.is_responding = False
        if self.transport.is_closing():
            return
        headers = [*self.server_state.default_headers, *self._response_start["headers"]]
        if is_last := self.is_shutting_down or not self._keep_alive:
            headers.append((b"connection", b"close"))
        head = encode_head(self._response_start["status"], headers)
        self.transport.writelines((head, message["body"]))
        if is_last:
            self.transport.close()
        else:
            self.on_response_complete()
            self.hand_over_buffer()


def encode_head(status: int, headers: Iterable[tuple[bytes, bytes]]) -> bytes:
    return b"%b%b\r\n\r\n" % (STATUS_LINE[status], b"\r\n".join(map(b": ".join, headers)))
