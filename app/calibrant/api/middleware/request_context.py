"""Processing common to all requests: request id, access check, response headers, timing, logs."""

import re
import secrets
from itertools import count
from time import perf_counter

from fastapi import FastAPI, Request
from fastapi.concurrency import run_in_threadpool
from starlette.types import Message, Receive, Scope, Send

from calibrant import logs
from calibrant.api.asgi_types import RawHeaders
from calibrant.api.auth import AccessControl
from calibrant.api.metrics import Metrics
from calibrant.services.sessions import require_unrevoked_session

_REQUEST_ID_PATTERN = re.compile(rb"[\w.:=-]{1,128}")
_REQUEST_ID_FORMAT = secrets.token_hex(5).encode() + b"-%x"  # random prefix for each process
_METRIC_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "DELETE"})
_UNLOGGED_ROUTES = frozenset({"/healthz", "/readyz", "/metrics"})

_request_counter = count()


def resolve_request_id(headers: RawHeaders) -> bytes:
    """Return the caller's X-Request-Id if it is well-formed, and otherwise a new id."""
    request_id = headers.get(b"x-request-id")
    if request_id is not None and _REQUEST_ID_PATTERN.fullmatch(request_id):
        return request_id
    return _REQUEST_ID_FORMAT % next(_request_counter)


def build_common_headers(request_id: bytes) -> tuple[tuple[bytes, bytes], ...]:
    """Return the headers that every response carries."""
    return (b"x-request-id", request_id), (b"x-content-type-options", b"nosniff")


class RequestContextMiddleware:
    def __init__(self, api: FastAPI) -> None:
        self._api = api
        self._access: AccessControl = api.state.access_control
        self._metrics: Metrics = api.state.metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._api(scope, receive, send)
        start_time, access_error = perf_counter(), None
        try:
            if session_id := self._access.authorize_request(scope, dict(scope["headers"])):
                database = self._api.state.context.database
                await run_in_threadpool(require_unrevoked_session, database, session_id)
        except Exception as error:
            access_error = error
        return await self.send_response(scope, receive, send, start_time, access_error)

    async def send_response(
        self, scope: Scope, receive: Receive, send: Send, start_time: float, error: Exception | None
    ) -> None:
        """Send the response for `error` or, if it is None, run the already authorized request.

        `start_time` is the value of `perf_counter()` when the request arrived.
        """
        request_id, status = resolve_request_id(dict(scope["headers"])), 500

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                headers = message.get("headers", ())
                message["headers"] = [*headers, *build_common_headers(request_id)]
            await send(message)

        with logs.request_id.set(request_id.decode()):
            try:
                if error is None:
                    await self._api(scope, receive, send_with_headers)
                else:
                    await self._send_error(scope, receive, send_with_headers, error)
            except Exception:
                logs.log_exception("request failed")  # FastAPI has already sent the 500 response.
            finally:
                self._record_request(scope, status, perf_counter() - start_time)

    async def _send_error(
        self, scope: Scope, receive: Receive, send: Send, error: Exception
    ) -> None:
        """Apply the application's exception handlers to an error raised outside FastAPI."""
        handlers = self._api.exception_handlers
        error_class = next(base for base in type(error).__mro__ if base in handlers)
        if error_class is Exception:
            logs.log_exception("request failed", error)
        scope["app"] = self._api
        response = await handlers[error_class](Request(scope), error)  # type: ignore[misc]
        await response(scope, receive, send)

    def _record_request(self, scope: Scope, status: int, duration_seconds: float) -> None:
        method = scope["method"] if scope["method"] in _METRIC_METHODS else "other"
        route = getattr(scope.get("route"), "path", "none")
        self._metrics.get_duration_histogram(method, route, status).observe(duration_seconds)
        if status != 200 or route not in _UNLOGGED_ROUTES:
            duration_ms = round(1000 * duration_seconds, 1)
            logs.log_info(
                "request", method=method, path=scope["path"], status=status, ms=duration_ms
            )
