"""Call the decision endpoints directly from ASGI.

FastAPI's routing, middleware and parameter parsing cost several times as much as one decision.
The fast path handles only authorized requests with valid parameters. FastAPI serves all others
through the same routes, so their errors are identical to those of any other route.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from time import perf_counter
from typing import get_type_hints

from fastapi import APIRouter, FastAPI
from fastapi.routing import APIRoute
from pydantic import BaseModel, TypeAdapter, ValidationError
from starlette.types import Receive, Scope, Send

from calibrant import limits
from calibrant.api.asgi_types import RawHeaders, get_route_path
from calibrant.api.auth import AccessControl
from calibrant.api.metrics import Metrics
from calibrant.api.middleware.request_context import (
    RequestContextMiddleware,
    build_common_headers,
    resolve_request_id,
)
from calibrant.api.query_parsing import parse_query
from calibrant.errors import CalibrantError
from calibrant.runtime.settings import DatasetName

_JSON_CONTENT_TYPE = (b"content-type", b"application/json")

_cache_results = lru_cache(maxsize=limits.MAX_CACHED_QUERIES)
_validate_dataset_name = TypeAdapter[str](DatasetName).validate_python


@dataclass(frozen=True, slots=True)
class EndpointCall:
    """An authorized request with valid parameters. It can serve any body, any number of times."""

    endpoint: Callable[[Receive], Awaitable[bytes]]
    scope: Scope
    headers: RawHeaders
    metrics: Metrics
    fallback: RequestContextMiddleware

    async def send_response(self, receive: Receive, send: Send, start_time: float) -> None:
        """`start_time` is the value of `perf_counter()` when the request's head arrived."""
        try:
            body = await self.endpoint(receive)
        except Exception as error:  # The body may be consumed, so FastAPI cannot rerun the request.
            return await self.fallback.send_response(self.scope, receive, send, start_time, error)
        response_headers = (
            _JSON_CONTENT_TYPE,
            (b"content-length", b"%d" % len(body)),
            *build_common_headers(resolve_request_id(self.headers)),
        )
        await send({"type": "http.response.start", "status": 200, "headers": response_headers})
        await send({"type": "http.response.body", "body": body})
        histogram = self.metrics.get_duration_histogram("POST", self.scope["route"].path, 200)
        return histogram.observe(perf_counter() - start_time)


class FastPathMiddleware:
    """Serve the routes of `router` directly, and all others through `RequestContextMiddleware`.

    `api` must include `router`. Each of its routes is a POST whose endpoint takes
    `(name, query, context, metrics, headers, receive)` and returns encoded JSON.
    """

    def __init__(self, api: FastAPI, router: APIRouter) -> None:
        self.api = api
        self._access: AccessControl = api.state.access_control
        self._metrics: Metrics = api.state.metrics
        self._fallback = RequestContextMiddleware(api)
        self._routes = [route for route in router.routes if isinstance(route, APIRoute)]
        self._query_parsers = {route.path: _create_query_parser(route) for route in self._routes}
        self._match_route = _cache_results(self._find_route)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start_time = perf_counter()
        if scope["type"] == "http" and (call := self.prepare_call(scope)):
            return await call.send_response(receive, send, start_time)
        return await self._fallback(scope, receive, send)

    def prepare_call(self, scope: Scope) -> EndpointCall | None:
        """Return None unless the request is for the fast path, authorized and has valid parameters.

        It sets `scope["route"]`. The keys are fixed at startup, so a server may cache the result
        for a `scope` that has no session cookie.
        """
        if not (match := self._match_route(get_route_path(scope))):
            return None
        route, name = match
        scope["route"] = route  # the metrics label, if FastAPI never routes the request
        if scope["method"] != "POST" or name is None:
            return None
        headers = dict(scope["headers"])
        try:
            session_id = self._access.authorize_request(scope, headers)
            query = self._query_parsers[route.path](scope["query_string"])
        except CalibrantError:
            return None
        if session_id:  # Checking a session takes a query.
            return None
        context, metrics = self.api.state.context, self._metrics
        endpoint = partial(route.endpoint, name, query, context, metrics, headers)
        return EndpointCall(endpoint, scope, headers, metrics, self._fallback)

    def _find_route(self, path: str) -> tuple[APIRoute, str | None] | None:
        """Return the route that matches `path`, and its dataset name if that is valid."""
        for route in self._routes:
            if path_match := route.path_regex.fullmatch(path):
                try:
                    return route, _validate_dataset_name(path_match["name"])
                except ValidationError:
                    return route, None
        return None


def _create_query_parser(route: APIRoute) -> Callable[[bytes], BaseModel]:
    query_model = get_type_hints(route.endpoint)["query"]
    return _cache_results(partial(parse_query, query_model))
