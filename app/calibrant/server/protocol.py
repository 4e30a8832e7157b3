"""uvicorn's HTTP protocol, with timeouts for a stalled request and an idle connection.

Each connection checks its progress once a second, so a request needs no timer of its own.
"""

import asyncio
import resource
import threading
from collections.abc import Awaitable
from typing import Any, cast, override

from calibrant import limits, logs
from calibrant.api.error_handlers import TIMED_OUT_SCOPE_KEY, build_timeout_response
from calibrant.api.middleware.request_context import build_common_headers, resolve_request_id
from calibrant.server.direct_protocol import DirectProtocol, encode_head
from calibrant.server.transport import CoalescingTransport, count_unsent_bytes
from calibrant.services.background.job_queue import client_disconnected

_CHECK_INTERVAL_SECONDS = 1
# The timeout during shutdown, and while file descriptors are scarce.
_SHORT_TIMEOUT_SECONDS = 2
# During shutdown, for a client that does not read its response.
_UNREAD_TIMEOUT_SECONDS = 5
# An upload takes two descriptors, and the database and jobs need some too.
_CONNECTION_THRESHOLD = resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 4


class TimeoutProtocol(DirectProtocol):
    """Closes a connection whose request arrives too slowly, and reports disconnects to jobs.

    The timeout is a token bucket. It holds at most `MAX_STALL_SECONDS`, drains while the server
    waits for the client, and gains one second per `MIN_BYTES_PER_SECOND` bytes received.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._disconnected = threading.Event()
        self._application, self.app = self.app, self._call_application
        self.request_context.run(client_disconnected.set, self._disconnected)
        self._received_bytes = 0  # since the last check
        self._stall_seconds = 0.0
        self._idle_seconds: int | None = None  # since a response, until more bytes arrive
        self._checked_scope: object = None
        self._unsent_bytes = self._unread_seconds = 0

    @override
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._coalescing_transport = CoalescingTransport(transport)
        self.transport = cast(asyncio.Transport, self._coalescing_transport)
        self._schedule_check()

    @override
    def connection_lost(self, exc: Exception | None) -> None:
        self._check_timer.cancel()
        self._disconnected.set()
        super().connection_lost(exc)

    @override
    def data_received(self, data: bytes) -> None:  # type: ignore[override]
        self._received_bytes += len(data)
        self._idle_seconds = None
        super().data_received(data)

    @override
    def on_message_begin(self) -> None:
        self._idle_seconds = None  # A pipelined request is parsed after the previous response.
        super().on_message_begin()

    @override
    def on_response_complete(self) -> None:
        self._coalescing_transport.flush()  # The response to a HEAD request has no body.
        self._idle_seconds = None if self.pipeline else 0
        if self.pipeline:
            super().on_response_complete()
        elif not self.transport.is_closing():  # uvicorn would also start a timer for each request.
            self.flow.resume_reading()

    def _call_application(self, *args: Any) -> Awaitable[None]:
        client_disconnected.set(self._disconnected)  # in the context of the request's task
        return self._application(*args)  # type: ignore[no-any-return]

    def _schedule_check(self) -> None:
        self._check_timer = self.loop.call_later(_CHECK_INTERVAL_SECONDS, self._check_progress)

    def _check_progress(self) -> None:
        self._schedule_check()  # until `connection_lost`, which waits for the buffer to be sent
        if self.is_shutting_down and self._measure_unread_seconds() >= _UNREAD_TIMEOUT_SECONDS:
            self.transport.abort()
            return
        if self.transport.is_closing() or self.is_responding:
            return
        self.hand_over_buffer()  # an incomplete request, so that the stall timeout applies to it
        if self._idle_seconds is not None:
            self._idle_seconds += _CHECK_INTERVAL_SECONDS
            self._stall_seconds = 0
            if self._idle_seconds > self.timeout_keep_alive:
                self.transport.close()
            return
        if self.cycle and not self.cycle.more_body and not self.pipeline:
            self.flow.resume_reading()  # A large last chunk leaves it paused, hiding a disconnect.
        if self.scope is self._checked_scope and self._is_waiting_for_client():
            credit_seconds = self._received_bytes / limits.MIN_BYTES_PER_SECOND
            elapsed_seconds = self._stall_seconds + _CHECK_INTERVAL_SECONDS
            self._stall_seconds = max(0, elapsed_seconds - credit_seconds)
        else:
            self._stall_seconds = 0
        self._checked_scope, self._received_bytes = self.scope, 0

        is_urgent = self.is_shutting_down or len(self.connections) > _CONNECTION_THRESHOLD
        if self._stall_seconds < (
            _SHORT_TIMEOUT_SECONDS if is_urgent else limits.MAX_STALL_SECONDS
        ):
            return
        if self._is_response_due():
            self._send_timeout_response()
        self.transport.close()

    def _measure_unread_seconds(self) -> int:
        """Return for how long the client has taken none of a buffered response."""
        previous_bytes, self._unsent_bytes = self._unsent_bytes, count_unsent_bytes(self.transport)
        is_unread = self._unsent_bytes == previous_bytes > 0
        self._unread_seconds = self._unread_seconds + _CHECK_INTERVAL_SECONDS if is_unread else 0
        return self._unread_seconds

    def _is_waiting_for_client(self) -> bool:
        cycle = self.cycle
        if cycle is None or cycle.response_complete:
            return True
        is_deferred = self.flow.read_paused or cycle.waiting_for_100_continue or self.pipeline
        return cycle.more_body and not is_deferred

    def _is_response_due(self) -> bool:
        """Return whether a request has begun, and its response has not."""
        if self.cycle is not None and self.cycle.scope is self.scope:
            return not self.cycle.response_started
        return self.scope is not None

    def _send_timeout_response(self) -> None:
        self.scope[TIMED_OUT_SCOPE_KEY] = True  # type: ignore[literal-required]
        request_id, response = resolve_request_id(dict(self.headers)), build_timeout_response()
        with logs.request_id.set(request_id.decode()):
            logs.log_warning("request timed out", path=self.scope.get("path"))
        headers = [
            *self.server_state.default_headers,
            *response.raw_headers,
            *build_common_headers(request_id),
        ]
        self.transport.write(encode_head(408, headers) + response.body)
