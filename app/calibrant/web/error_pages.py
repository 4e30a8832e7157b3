"""HTML error pages for browsers. Other clients, and all `/v1/` routes, get problem+json."""

from collections.abc import Awaitable, Callable
from urllib.parse import quote

import msgspec
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from calibrant.api.asgi_types import get_route_path
from calibrant.errors import CalibrantError
from calibrant.web.auth import render_sign_in_form
from calibrant.web.rendering import render_page
from calibrant.web.urls import get_base_path

type ErrorHandler = Callable[[Request, Exception], Awaitable[Response]]


def register_error_pages(api: FastAPI) -> None:
    for error_type in (CalibrantError, RequestValidationError, HTTPException, Exception):
        handler = _wrap_problem_handler(api.exception_handlers[error_type])  # type: ignore[arg-type]
        api.add_exception_handler(error_type, handler)


def _wrap_problem_handler(problem_handler: ErrorHandler) -> ErrorHandler:
    async def handle_error(request: Request, error: Exception) -> Response:
        response = await problem_handler(request, error)
        accepts_html = "text/html" in request.headers.get("accept", "")
        if not accepts_html or get_route_path(request.scope).startswith("/v1/"):
            return response
        problem = msgspec.json.decode(response.body)
        if problem["code"] in ("key_required", "admin_key_required"):
            return render_sign_in_form(request, _build_next_url(request), response.status_code)
        return render_page(request, "error.html", status_code=response.status_code, problem=problem)

    return handle_error


def _build_next_url(request: Request) -> str:
    """Return the URL to open after sign-in. A redirect can only repeat a GET request."""
    if request.method != "GET":
        return f"{get_base_path(request)}/"
    path, query = quote(request.scope["path"]), request.scope["query_string"].decode("latin-1")
    return f"{path}?{query}" if query else path
