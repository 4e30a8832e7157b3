"""The URLs in pages, which all start with the base path. Scripts use static/urls.js."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from urllib.parse import urlencode

from fastapi import Request

# A context variable, because imported Jinja macros cannot read the template's `request`.
_base_path = ContextVar[str]("base_path")


def get_base_path(request: Request) -> str:
    """Return the prefix under which a proxy serves the application, with no trailing slash."""
    return str(request.scope.get("root_path", "")).rstrip("/")


@contextmanager
def bind_base_path(request: Request) -> Iterator[None]:
    with _base_path.set(get_base_path(request)):
        yield


def build_url(path: str, **query: object) -> str:
    """Omit the `query` values that are None. Call this within `bind_base_path`."""
    parameters = {name: value for name, value in query.items() if value is not None}
    url = _base_path.get() + path
    return f"{url}?{urlencode(parameters)}" if parameters else url
