"""Delivering one URL's events in order, signed as Standard Webhooks."""

import asyncio
import time
from collections.abc import Callable
from datetime import UTC, datetime
from hashlib import sha256

import httpx2
from standardwebhooks import Webhook

from calibrant import __version__
from calibrant.logs import log_warning
from calibrant.storage.database import Database
from calibrant.storage.queries import webhooks
from calibrant.storage.queries.webhooks import DeliveryRow

POLL_INTERVAL_SECONDS = 0.5
REQUEST_TIMEOUT_SECONDS = 10  # in total, from connecting to the end of the response's headers
MAX_ATTEMPTS = 20
MAX_RETRY_DELAY_SECONDS = 600


class WebhookSender:
    def __init__(self, database: Database, url: str, url_number: int, secret: str) -> None:
        self.url_digest = sha256(url.encode()).hexdigest()
        self._database = database
        self._url = url
        self._url_number = url_number  # Logs identify the URL by this, since it can be a secret.
        self._signer = Webhook(secret)
        self._ssl_context = httpx2.create_ssl_context()

    def send_due_events(self, should_continue: Callable[[], bool]) -> None:
        """Send events until the outbox is empty or its oldest event is waiting for a retry."""
        while should_continue():
            with self._database.begin_read() as connection:
                delivery = webhooks.find_oldest_delivery(connection, self.url_digest)
            if delivery is None or delivery.next_attempt_at > time.time():
                return
            self._record_attempt(delivery, asyncio.run(self._post_event(delivery)))

    async def _post_event(self, delivery: DeliveryRow) -> str | None:
        """Return the cause of failure, or None on success. The response's body is never read."""
        now = datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "user-agent": f"calibrant/{__version__}",
            "webhook-id": delivery.event_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(delivery.event_id, now, delivery.payload),
        }
        try:
            async with (
                asyncio.timeout(REQUEST_TIMEOUT_SECONDS),
                httpx2.AsyncClient(verify=self._ssl_context, timeout=None) as client,
                client.stream(
                    "POST",
                    self._url,
                    content=delivery.payload,
                    headers=headers,
                    follow_redirects=False,
                ) as response,
            ):
                return None if response.is_success else f"HTTP {response.status_code}"
        except Exception as error:  # Its message can contain the URL, so it must not propagate.
            return type(error).__name__

    def _record_attempt(self, delivery: DeliveryRow, failure: str | None) -> None:
        attempt_count = delivery.attempt_count + 1
        is_last_attempt = attempt_count >= MAX_ATTEMPTS
        with self._database.begin_write() as connection:
            if failure is None or is_last_attempt:
                webhooks.delete_delivery(connection, delivery.id)
            else:
                delay_seconds = min(2**delivery.attempt_count, MAX_RETRY_DELAY_SECONDS)
                webhooks.update_delivery(
                    connection,
                    delivery.id,
                    attempt_count=attempt_count,
                    next_attempt_at=time.time() + delay_seconds,
                )
        if failure:
            log_warning(
                "webhook abandoned" if is_last_attempt else "webhook failed",
                url_number=self._url_number,
                webhook_id=delivery.event_id,
                attempt=attempt_count,
                cause=failure,
            )
