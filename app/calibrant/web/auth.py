"""Sign-in and sign-out routes, which exchange a key for a session cookie."""

import re
from typing import Any
from urllib.parse import parse_qsl

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from calibrant.api.auth import SESSION_COOKIE, SESSION_TTL_SECONDS
from calibrant.api.dependencies import ContextDependency, HeadersDependency, read_small_body
from calibrant.services.sessions import revoke_session
from calibrant.web.rendering import render_page
from calibrant.web.urls import get_base_path

router = APIRouter(include_in_schema=False)

# Browsers strip tabs and line breaks from a URL, and treat `//` or `/\` as the start of a host.
_SAME_ORIGIN_URL_PATTERN = re.compile(r"/(?![/\\])[!-~]{0,2000}")
_MAX_FORM_BYTES = 16_384


def render_sign_in_form(
    request: Request, next_url: str, status_code: int = 401, *, is_key_invalid: bool = False
) -> Response:
    response = render_page(
        request,
        "sign_in.html",
        status_code=status_code,
        next_url=_sanitize_redirect_url(request, next_url),
        is_key_invalid=is_key_invalid,
    )
    response.headers["WWW-Authenticate"] = "Bearer"
    return response


@router.post("/sign-in")
async def create_session(request: Request) -> Response:
    if not request.app.state.access_control.requires_key:
        return _redirect_to_root(request)
    # This route is unauthenticated. Truncate the body, so that parsing cannot delay decisions.
    body = (await read_small_body(request))[:_MAX_FORM_BYTES]
    form = dict(parse_qsl(body.decode("latin-1")))
    next_url = form.get("next", "")
    session = request.app.state.access_control.create_session(form.get("key", ""))
    if session is None:
        return render_sign_in_form(request, next_url, is_key_invalid=True)
    response = RedirectResponse(_sanitize_redirect_url(request, next_url), 303)
    response.set_cookie(
        SESSION_COOKIE, session, SESSION_TTL_SECONDS, **_build_cookie_flags(request)
    )
    return response


@router.get("/sign-in")
async def redirect_to_dataset_list(request: Request) -> Response:
    """Only an authorized request gets here. Any other gets the form from the 401 handler."""
    return _redirect_to_root(request)


@router.post("/sign-out")
def delete_session(
    request: Request, context: ContextDependency, headers: HeadersDependency
) -> Response:
    if session_id := request.app.state.access_control.find_session_id(headers):
        revoke_session(context.database, session_id, SESSION_TTL_SECONDS)
    response = _redirect_to_root(request)
    response.delete_cookie(SESSION_COOKIE, **_build_cookie_flags(request))
    return response


def _redirect_to_root(request: Request) -> Response:
    return RedirectResponse(f"{get_base_path(request)}/", 303)


def _sanitize_redirect_url(request: Request, url: str) -> str:
    """Return `url` if it is a path on this origin, and the dashboard's root otherwise."""
    return url if _SAME_ORIGIN_URL_PATTERN.fullmatch(url) else f"{get_base_path(request)}/"


def _build_cookie_flags(request: Request) -> dict[str, Any]:
    # Behind a proxy that terminates TLS, only these headers give the browser's scheme.
    header_values = (request.headers.get(name, "") for name in ("origin", "x-forwarded-proto"))
    is_https = any(value.startswith("https") for value in (request.scope["scheme"], *header_values))
    path = get_base_path(request) or "/"
    return {"httponly": True, "samesite": "lax", "secure": is_https, "path": path}
