"""ASGI types that Starlette does not define."""

from starlette.types import Scope

type RawHeaders = dict[bytes, bytes]  # `dict(scope["headers"])`, with lowercase names


def get_route_path(scope: Scope) -> str:
    """Return the request's path without the `--root-path` prefix, as routes declare it."""
    path: str = scope["path"]
    return path.removeprefix(scope.get("root_path", ""))
