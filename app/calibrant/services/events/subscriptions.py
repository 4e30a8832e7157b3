"""A worker's webhook URLs, registered in the database so that any process can publish to them."""

import time
from collections.abc import Sequence
from contextlib import suppress

from calibrant.errors import UnavailableError
from calibrant.logs import log_warning
from calibrant.storage.database import Database
from calibrant.storage.queries import webhooks
from calibrant.storage.queries.traffic import SECONDS_PER_DAY

RENEWAL_INTERVAL_SECONDS = 60
SUBSCRIPTION_DURATION_SECONDS = 600  # how long that of a crashed worker remains
MAX_EVENT_AGE_SECONDS = SECONDS_PER_DAY


def renew_subscriptions(database: Database, worker_id: str, url_digests: Sequence[str]) -> None:
    """Renew this worker's subscriptions, and delete expired subscriptions and deliveries."""
    now = time.time()
    with database.begin_write() as connection:
        for url_digest in url_digests:
            expires_at = now + SUBSCRIPTION_DURATION_SECONDS
            webhooks.renew_subscription(connection, url_digest, worker_id, expires_at)
    with database.begin_write(durable=False) as connection:
        webhooks.delete_expired_subscriptions(connection)
        expired = webhooks.delete_old_deliveries(connection, now - MAX_EVENT_AGE_SECONDS)
    for delivery in expired:
        log_warning("webhook abandoned", webhook_id=delivery.event_id, cause="expired")


def cancel_subscriptions(database: Database, worker_id: str) -> None:
    """Stop adding events for this worker's URLs. Those in the outbox remain."""
    with suppress(UnavailableError), database.begin_write(durable=False) as connection:
        webhooks.delete_subscriptions(connection, worker_id)
