"""Authentication and authorization. A route that is not listed here requires an admin key."""

import hmac
import re
import secrets
import time
from hashlib import sha256
from ipaddress import ip_address

from starlette.types import Scope

from calibrant.api.asgi_types import RawHeaders, get_route_path
from calibrant.config import Config, split_keys
from calibrant.errors import ForbiddenError, UnauthorizedError

SESSION_COOKIE = "calibrant_session"
SESSION_TTL_SECONDS = 12 * 3600

_PROBE_PATHS = ("/healthz", "/readyz")
_SIGN_IN_ROUTES = re.compile(r"POST /sign-in|GET /static/(style\.css|icon\.svg)")
_CLIENT_ROUTES = re.compile(
    r"POST /v1/datasets/[^/]+/(decisions|decisions/batch|labels)"
    r"|GET /v1/datasets/[^/]+/(decisions|threshold|options|pool|queue)"
    r"|DELETE /v1/datasets/[^/]+/labels"
    r"|GET /metrics"
)
# All that a client key's session can reach.
_LABELLING_ROUTES = re.compile(
    r"GET /datasets/[^/]+/label|POST /datasets/[^/]+/label/claims"
    r"|(POST|DELETE) /v1/datasets/[^/]+/labels"
    r"|GET /static/.+|POST /sign-out"
)
# A revoked session can use these: they expose no data.
_UNCHECKED_SESSION_ROUTES = re.compile(r"POST /sign-(in|out)|GET /static/.+")
_SESSION_COOKIE_PATTERN = re.compile(
    rf"(?:^|; ?){SESSION_COOKIE}="
    r"(?P<token>(?P<session_id>(?P<expiry>[0-9]{1,12})-[0-9a-f]{32})\.[0-9a-f]{64})"
)
_LOOPBACK_HOST = re.compile(rb"(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?", re.IGNORECASE)
_PROXY_HEADERS = frozenset(
    {
        b"forwarded",
        b"via",
        b"x-forwarded-for",
        b"x-forwarded-host",
        b"x-forwarded-port",
        b"x-forwarded-proto",
        b"x-real-ip",
        b"x-client-ip",
        b"cf-connecting-ip",
        b"true-client-ip",
    }
)


class AccessControl:
    def __init__(self, config: Config) -> None:
        # Keys are looked up by digest, so that lookup time reveals nothing about a key.
        self._admin_digests = {_hash_key(key.encode()) for key in split_keys(config.admin_keys)}
        self._client_digests = {_hash_key(key.encode()) for key in split_keys(config.client_keys)}
        self.requires_key = bool(self._admin_digests or self._client_digests)

    def authorize_request(self, scope: Scope, headers: RawHeaders) -> str | None:
        """Raise `UnauthorizedError` or `ForbiddenError` unless the request is permitted.

        Return a session's id if the caller must still check that it has not been revoked.
        """
        if (path := get_route_path(scope)) in _PROBE_PATHS:
            return None
        if not self.requires_key:
            _require_local_request(scope, headers)
            return None

        scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
        digest = _hash_key(key.strip()) if scheme.lower() == b"bearer" else b""
        if digest in self._admin_digests:
            return None
        route = f"{scope['method']} {path}"
        if digest in self._client_digests:
            _require_client_route(_CLIENT_ROUTES, route)
            return None
        is_admin_session = not scheme and _find_session_id(headers, self._admin_digests)
        if not is_admin_session and not _SIGN_IN_ROUTES.fullmatch(route):
            if scheme or not self.is_client_session(headers):
                raise UnauthorizedError(
                    "key_required", "Send a valid key as `Authorization: Bearer KEY`."
                )
            _require_client_route(_LABELLING_ROUTES, route)
        # CSRF protection: browsers attach cookies automatically, so writes must be same-origin.
        if scope["method"] not in ("GET", "HEAD") and not _is_same_origin(headers):
            raise _build_cross_site_error()
        return None if _UNCHECKED_SESSION_ROUTES.fullmatch(route) else self.find_session_id(headers)

    def create_session(self, key: str) -> str | None:
        """Return a signed session token, or None if `key` is neither an admin nor a client key.

        Every replica accepts the token until it expires, or it or the key is revoked.
        """
        digest = _hash_key(key.strip().encode())
        session_id = f"{int(time.time()) + SESSION_TTL_SECONDS}-{secrets.token_hex(16)}"
        is_known = digest in self._admin_digests or digest in self._client_digests
        return _sign_session(digest, session_id) if is_known else None

    def find_session_id(self, headers: RawHeaders) -> str | None:
        return _find_session_id(headers, self._admin_digests | self._client_digests)

    def is_client_session(self, headers: RawHeaders) -> bool:
        """Return whether the session cookie is valid, and permits only labelling."""
        return bool(_find_session_id(headers, self._client_digests - self._admin_digests))


def _find_session_id(headers: RawHeaders, key_digests: set[bytes]) -> str | None:
    cookie = _SESSION_COOKIE_PATTERN.search(headers.get(b"cookie", b"").decode("latin-1"))
    if cookie is None or int(cookie["expiry"]) < time.time():
        return None
    is_authentic = any(
        hmac.compare_digest(cookie["token"], _sign_session(digest, cookie["session_id"]))
        for digest in key_digests
    )
    return cookie["session_id"] if is_authentic else None


def _require_client_route(permitted_routes: re.Pattern[str], route: str) -> None:
    if not permitted_routes.fullmatch(route):
        raise ForbiddenError(
            "admin_key_required", "This route requires an admin key; got a client key."
        )


def _hash_key(key: bytes) -> bytes:
    return sha256(key).digest()


def _sign_session(key_digest: bytes, session_id: str) -> str:
    return f"{session_id}.{hmac.new(key_digest, session_id.encode(), sha256).hexdigest()}"


def _require_local_request(scope: Scope, headers: RawHeaders) -> None:
    peer = scope.get("client")
    if not (
        peer
        and _is_loopback(peer[0])
        and _LOOPBACK_HOST.fullmatch(headers.get(b"host", b""))
        and _PROXY_HEADERS.isdisjoint(headers)
    ):
        raise ForbiddenError(
            "local_only",
            "No key is configured, so only direct requests from localhost are accepted. "
            "Set CALIBRANT_ADMIN_KEYS.",
        )
    if b"origin" in headers and not _is_origin_equal_to_host(headers):
        raise _build_cross_site_error()
    if headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site") and scope["method"] != "GET":
        raise _build_cross_site_error()


def _is_loopback(address: str) -> bool:
    if address == "127.0.0.1":
        return True
    try:
        return ip_address(address.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return False


def _is_same_origin(headers: RawHeaders) -> bool:
    # Sec-Fetch-Site takes precedence, because a proxy may have rewritten Host.
    fetch_site = headers.get(b"sec-fetch-site")
    return fetch_site == b"same-origin" if fetch_site else _is_origin_equal_to_host(headers)


def _is_origin_equal_to_host(headers: RawHeaders) -> bool:
    return headers.get(b"origin", b"").partition(b"://")[2] == headers.get(b"host")


def _build_cross_site_error() -> ForbiddenError:
    return ForbiddenError("cross_site", "Cross-origin requests to this route are not allowed.")
