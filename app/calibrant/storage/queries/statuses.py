"""Queries on the stored monitor status of revisions."""

import time
from typing import NamedTuple

from sqlalchemy import Connection, or_, select, update

from calibrant.storage.queries.datasets import IS_TOMBSTONE
from calibrant.storage.rows import fetch_rows, select_fields
from calibrant.storage.tables import datasets, revisions


class RevisionStatusRow(NamedTuple):
    dataset: str
    revision: str
    status: str | None


class NotificationStateRow(NamedTuple):
    notified_status: str | None
    notifications: list[tuple[str, float]] | None


_SELECT_STATUSES = (
    select(datasets.c.name, revisions.c.name, revisions.c.status)
    .join_from(revisions, datasets)
    .where(~IS_TOMBSTONE)
)


def list_statuses(connection: Connection) -> list[RevisionStatusRow]:
    query = _SELECT_STATUSES.where(revisions.c.status.is_not(None))
    return fetch_rows(connection, RevisionStatusRow, query)


def list_outdated_statuses(connection: Connection) -> list[RevisionStatusRow]:
    """Return the revisions that have changed since their status was evaluated."""
    is_outdated = or_(
        revisions.c.status_stamp.is_distinct_from(datasets.c.stamp),
        revisions.c.status_change_count.is_distinct_from(revisions.c.change_count),
        revisions.c.status_expires_at <= time.time(),
    )
    return fetch_rows(connection, RevisionStatusRow, _SELECT_STATUSES.where(is_outdated))


def get_notification_state(connection: Connection, revision_id: int) -> NotificationStateRow:
    query = select_fields(revisions, NotificationStateRow).where(revisions.c.id == revision_id)
    return NotificationStateRow._make(connection.execute(query).one())


def update_status(connection: Connection, revision_id: int, **values: object) -> None:
    """Set status columns. Unlike `update_revision`, this does not count as a change."""
    connection.execute(update(revisions).where(revisions.c.id == revision_id).values(values))
