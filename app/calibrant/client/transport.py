"""The client's configuration, and the request that every operation sends."""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from functools import lru_cache
from itertools import count
from typing import Any, NamedTuple
from urllib.parse import quote

import httpx2

from calibrant import limits
from calibrant.client import environment
from calibrant.client.effects import Effects, Send, Sleep
from calibrant.client.errors import ConnectionFailedError, build_argument_error
from calibrant.client.progress import ProgressCallback, is_interactive, show_progress
from calibrant.client.responses import build_response_error, format_origin
from calibrant.client.retries import Retry, compute_retry_delay

type Query = Mapping[str, object]

DATASETS_PATH = "/v1/datasets"

_MAX_CONNECT_TIMEOUT_SECONDS = 10
_MAX_CONNECTIONS = 100
_JSON_HEADERS = {"Content-Type": "application/json"}


class Payload(NamedTuple):
    """`content` is the bytes, or a function that streams them from the start at each call."""

    content: bytes | Callable[[], Iterator[bytes]]
    headers: Mapping[str, str] = _JSON_HEADERS


class Transport(ABC):
    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        timeout: float = 10,
        job_timeout: float = 1800,
        max_retries: int = 2,
        progress: bool | None = None,
        defer_on_outage: bool = False,
    ) -> None:
        """`url` defaults to CALIBRANT_URL or http://127.0.0.1:8000, and `key` to CALIBRANT_KEY.

        `timeout` is the seconds to wait for a decision or another quick response, and `job_timeout`
        for uploads, fits and large batches. `progress` defaults to showing bars in a terminal or a
        notebook. With `defer_on_outage`, `decide` and `decide_batch` return `defer` with reason
        `service_unavailable` if the service is unreachable, overloaded or failing.
        """
        if url is None:
            url = os.environ.get(environment.URL_VARIABLE) or environment.DEFAULT_URL
        if key is None:
            key = os.environ.get(environment.KEY_VARIABLE, "").strip()
        parsed_url = _parse_url(url)
        if not (key.isascii() and key.isprintable() and key == key.strip()):
            raise build_argument_error(
                "key", "expected printable ASCII characters, with no space at either end."
            )
        if max_retries < 0:
            raise build_argument_error("max_retries", f"expected at least 0; got {max_retries}.")
        # httpx2 logs each request's URL, so the credentials are moved out of it.
        self._base_url = str(parsed_url.copy_with(userinfo=b"")).rstrip("/")
        self._timeout, self._job_timeout = _build_timeout(timeout), _build_timeout(job_timeout)
        self._max_retries, self._progress = max_retries, progress
        self._defer_on_outage = defer_on_outage
        self._create_pool(
            headers={"Authorization": f"Bearer {key}"} if key else {},
            auth=(parsed_url.username, parsed_url.password) if parsed_url.userinfo else None,
            limits=httpx2.Limits(
                max_connections=_MAX_CONNECTIONS, max_keepalive_connections=_MAX_CONNECTIONS
            ),
            trust_env=parsed_url.host not in environment.LOOPBACK_HOSTS,  # Loopback has no proxy.
        )

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._base_url!r})"

    @abstractmethod
    def _create_pool(self, **options: Any) -> None:
        """Create the httpx2 client, with these keyword arguments."""

    def _send(
        self,
        method: str,
        path: str,
        query: Query | None = None,
        body: Payload | None = None,
        *,
        retry: Retry | None = None,
        is_job: bool = False,
        write_block: Callable[[bytes], object] | None = None,
    ) -> Effects[httpx2.Response]:
        """Return a 2xx response, or raise a `CalibrantError`.

        Query parameters that are None are omitted. By default, only a GET counts as idempotent.
        """
        url = _build_url(self._base_url + path, query)
        retry = retry or (Retry.IDEMPOTENT if method == "GET" else Retry.IF_REJECTED)
        content, headers = body or (None, {})
        timeout = self._job_timeout if is_job else self._timeout
        outcome: httpx2.Response | httpx2.RequestError
        for retry_count in count():
            blocks = content() if callable(content) else content
            try:
                response: httpx2.Response = yield Send(
                    method, url, headers, blocks, timeout, write_block
                )
            except httpx2.RequestError as error:
                outcome = error
            else:
                if response.is_success:
                    return response
                outcome = response
            delay = compute_retry_delay(outcome, retry, retry_count)
            if delay is None or retry_count >= self._max_retries:
                break
            yield Sleep(delay)
        if isinstance(outcome, httpx2.Response):
            raise build_response_error(outcome)
        cause = str(outcome) or type(outcome).__name__
        raise ConnectionFailedError(
            "connection_failed", f"No response from {format_origin(url)} ({cause})."
        ) from outcome

    def _show_progress(
        self,
        description: str,
        unit: str | None = None,
        total: int | None = None,
        *,
        is_quick: bool = False,
    ) -> AbstractContextManager[ProgressCallback]:
        enabled = is_interactive() if self._progress is None else self._progress
        return show_progress(description, enabled=enabled and not is_quick, unit=unit, total=total)


def build_dataset_path(dataset: str, subpath: str = "") -> str:
    if dataset in ("", ".", ".."):  # URL normalization would turn these into other routes.
        raise build_argument_error(
            "dataset", f"expected a name of letters, digits and hyphens; got {dataset!r}."
        )
    return f"{DATASETS_PATH}/{quote(dataset, safe='', errors='replace')}{subpath}"


def _build_url(address: str, query: Query | None) -> httpx2.URL:
    parameters = tuple(
        (name, str(value).lower() if isinstance(value, bool) else str(value))
        for name, value in (query or {}).items()
        if value is not None
    )
    try:
        return _parse_request_url(address, parameters)
    except UnicodeEncodeError:
        raise build_argument_error("query", "a value cannot be encoded as UTF-8.") from None
    except httpx2.InvalidURL:
        raise build_argument_error("query", "the values exceed a URL's length limit.") from None


@lru_cache(maxsize=limits.MAX_CACHED_QUERIES)
def _parse_request_url(address: str, parameters: tuple[tuple[str, str], ...]) -> httpx2.URL:
    return httpx2.URL(address, params=parameters)


def _build_timeout(seconds: float) -> httpx2.Timeout:
    if not 0 < seconds < math.inf:
        raise build_argument_error("timeout", f"expected a finite number above 0; got {seconds}.")
    return httpx2.Timeout(seconds, connect=min(seconds, _MAX_CONNECT_TIMEOUT_SECONDS))


def _parse_url(url: str) -> httpx2.URL:
    try:
        parsed_url = httpx2.URL(url)
    except httpx2.InvalidURL:
        parsed_url = httpx2.URL()
    is_http = parsed_url.scheme in ("http", "https") and parsed_url.host
    # With a query or a fragment, even an empty one, each request's path would be ignored.
    if not is_http or "?" in url or "#" in url:
        # The value is not echoed, since it may contain a password.
        raise build_argument_error("url", "expected http://HOST:PORT or https://HOST:PORT.")
    return parsed_url
