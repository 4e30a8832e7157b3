"""Queries on webhook subscriptions and the outbox."""

import time
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, select, text, update

from calibrant.storage.rows import fetch_first_row, fetch_rows, select_fields
from calibrant.storage.tables import webhook_deliveries as deliveries
from calibrant.storage.tables import webhook_subscriptions as subscriptions

_UPSERT_SUBSCRIPTION = text("""
    INSERT INTO webhook_subscriptions (url_digest, worker_id, expires_at)
    VALUES (:url_digest, :worker_id, :expires_at)
    ON CONFLICT (url_digest, worker_id) DO UPDATE SET expires_at = excluded.expires_at
""")


class DeliveryRow(NamedTuple):
    id: int
    event_id: str
    payload: str
    attempt_count: int
    next_attempt_at: float


def renew_subscription(
    connection: Connection, url_digest: str, worker_id: str, expires_at: float
) -> None:
    values = {"url_digest": url_digest, "worker_id": worker_id, "expires_at": expires_at}
    connection.execute(_UPSERT_SUBSCRIPTION, values)


def delete_subscriptions(connection: Connection, worker_id: str) -> None:
    connection.execute(delete(subscriptions).where(subscriptions.c.worker_id == worker_id))


def delete_expired_subscriptions(connection: Connection) -> None:
    connection.execute(delete(subscriptions).where(subscriptions.c.expires_at < time.time()))


def insert_deliveries(connection: Connection, event_id: str, payload: str) -> None:
    """Add one delivery for each subscribed URL."""
    values = {"event_id": event_id, "payload": payload, "attempt_count": 0, "next_attempt_at": 0}
    for url_digest in connection.scalars(select(subscriptions.c.url_digest).distinct()).all():
        statement = insert(deliveries).values(url_digest=url_digest, created_at=time.time())
        connection.execute(statement.values(values))


def find_oldest_delivery(connection: Connection, url_digest: str) -> DeliveryRow | None:
    query = select_fields(deliveries, DeliveryRow).where(deliveries.c.url_digest == url_digest)
    return fetch_first_row(connection, DeliveryRow, query.order_by(deliveries.c.id).limit(1))


def update_delivery(connection: Connection, delivery_id: int, **values: object) -> None:
    connection.execute(update(deliveries).where(deliveries.c.id == delivery_id).values(values))


def delete_delivery(connection: Connection, delivery_id: int) -> None:
    connection.execute(delete(deliveries).where(deliveries.c.id == delivery_id))


def delete_old_deliveries(connection: Connection, cutoff: float) -> list[DeliveryRow]:
    """Delete and return the deliveries that were created before `cutoff`."""
    columns = select_fields(deliveries, DeliveryRow).selected_columns
    statement = delete(deliveries).where(deliveries.c.created_at < cutoff).returning(*columns)
    return fetch_rows(connection, DeliveryRow, statement)
