"""Convert exceptions to application/problem+json responses (RFC 9457)."""

from dataclasses import dataclass
from http import HTTPStatus

import msgspec
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import iter_route_contexts
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from calibrant import limits
from calibrant.errors import CalibrantError, Fault
from calibrant.runtime.validation import convert_validation_errors

PROBLEM_MEDIA_TYPE = "application/problem+json"
TIMED_OUT_SCOPE_KEY = "calibrant.timed_out"  # The server has sent a 408 and closed the connection.
_HEADERS_BY_STATUS = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    429: {"Retry-After": "5"},
    503: {"Retry-After": "1"},
}


@dataclass(frozen=True)
class Problem:
    """An error response (RFC 9457). `code` is a stable identifier, `detail` explains how to fix
    the request, and `errors` locates the invalid input. `parameters` lists the query parameters
    that `detail` tells the caller to set.
    """

    type: str
    title: str
    status: int
    code: str
    detail: str
    errors: tuple[Fault, ...]
    parameters: tuple[str, ...]


def register_error_handlers(api: FastAPI) -> None:
    @api.exception_handler(CalibrantError)
    async def handle_calibrant_error(_: Request, error: CalibrantError) -> Response:
        return _build_response(
            error.status, error.code, error.detail, error.faults, error.parameters
        )

    @api.exception_handler(RequestValidationError)
    async def handle_validation_error(request: Request, error: RequestValidationError) -> Response:
        return await handle_calibrant_error(request, convert_validation_errors(error.errors()))

    @api.exception_handler(HTTPException)
    async def handle_routing_error(request: Request, error: HTTPException) -> Response:
        status = HTTPStatus(error.status_code)
        detail = f"{error.detail}. {request.scope.get('root_path', '')}/docs lists the routes."
        response = _build_response(status.value, status.name.lower(), detail)
        response.headers.update(error.headers or {})
        if status is HTTPStatus.METHOD_NOT_ALLOWED and (methods := _list_allowed_methods(request)):
            response.headers["Allow"] = ", ".join(methods)
        return response

    @api.exception_handler(ClientDisconnect)
    async def handle_disconnect(request: Request, _: ClientDisconnect) -> Response:
        if TIMED_OUT_SCOPE_KEY in request.scope:
            return build_timeout_response()
        detail = "The connection closed before the end of the request body. Nothing was stored."
        return _build_response(400, "incomplete_body", detail)

    @api.exception_handler(Exception)
    async def handle_unexpected_error(_: Request, __: Exception) -> Response:
        detail = "Internal error. Search the server log for this response's X-Request-Id."
        return _build_response(500, "internal_error", detail)


def build_timeout_response() -> Response:
    detail = (
        f"The request stalled, or arrived at under {limits.MIN_BYTES_PER_SECOND:,} bytes per "
        "second. Nothing was stored."
    )
    return _build_response(408, "request_timeout", detail)


def _build_response(
    status: int,
    code: str,
    detail: str,
    faults: tuple[Fault, ...] = (),
    parameters: tuple[str, ...] = (),
) -> Response:
    title = HTTPStatus(status).phrase
    body = msgspec.json.encode(
        Problem("about:blank", title, status, code, detail, faults, parameters)
    )
    return Response(body, status, _HEADERS_BY_STATUS.get(status), PROBLEM_MEDIA_TYPE)


def _list_allowed_methods(request: Request) -> list[str]:
    """Return the methods of all routes on the matched path. FastAPI reports only the first's."""
    path = getattr(request.scope.get("route"), "path", None)
    routes = (route for route in iter_route_contexts(request.app.routes) if route.path == path)
    methods = {method for route in routes for method in route.methods or ()}
    return sorted(methods | {"HEAD"} if "GET" in methods else methods)
