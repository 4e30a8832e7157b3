"""Which failed requests are sent again, and after what delay."""

import random
from enum import IntEnum
from http import HTTPStatus

import httpx2

from calibrant.client.responses import is_problem

_FIRST_DELAY_SECONDS = 0.1
_MAX_BACKOFF_SECONDS = 5
_MAX_RETRY_AFTER_SECONDS = 30
_GATEWAY_STATUSES = (
    HTTPStatus.BAD_GATEWAY,
    HTTPStatus.SERVICE_UNAVAILABLE,
    HTTPStatus.GATEWAY_TIMEOUT,
)


class Retry(IntEnum):
    """The failures after which a request is safe to repeat. Each level includes the lower ones."""

    IF_NOT_STARTED = 1  # no connection, or status 429
    IF_REJECTED = 2  # the service's own 503
    IDEMPOTENT = 3  # a lost response, or a proxy's 502, 503 or 504


def compute_retry_delay(
    outcome: httpx2.Response | httpx2.RequestError, retry: Retry, retry_count: int
) -> float | None:
    """Return the seconds to wait after `retry_count` retries, or None if `outcome` is final."""
    required_level = _get_required_level(outcome)
    if required_level is None or retry < required_level:
        return None
    backoff = min(_FIRST_DELAY_SECONDS * 2.0 ** min(retry_count, 16), _MAX_BACKOFF_SECONDS)
    retry_after = 0.0
    if isinstance(outcome, httpx2.Response):
        header = outcome.headers.get("Retry-After", "")
        retry_after = float(header) if header.isdecimal() else 0
    if retry_after > _MAX_RETRY_AFTER_SECONDS:
        return None
    return retry_after + backoff * random.uniform(0.5, 1)


def _get_required_level(outcome: httpx2.Response | httpx2.RequestError) -> Retry | None:
    """A timeout is never retried, so that the caller's `timeout` bounds the wait."""
    match outcome:
        case httpx2.ConnectError() | httpx2.Response(status_code=HTTPStatus.TOO_MANY_REQUESTS):
            return Retry.IF_NOT_STARTED
        case httpx2.Response(status_code=HTTPStatus.SERVICE_UNAVAILABLE) if is_problem(outcome):
            return Retry.IF_REJECTED
        case httpx2.Response(status_code=status) if status in _GATEWAY_STATUSES:
            return Retry.IDEMPOTENT
        case httpx2.NetworkError() | httpx2.RemoteProtocolError():
            return Retry.IDEMPOTENT
    return None
