"""Keeping the stored statuses current, for events and metrics. Idle revisions cost nothing."""

from collections.abc import Callable

from calibrant.services.background.throttling import iter_throttled
from calibrant.services.events.status_changes import store_status
from calibrant.services.monitoring.status import assess_health
from calibrant.services.snapshots.cache import SnapshotCache
from calibrant.services.snapshots.models import DatasetSnapshot
from calibrant.storage.database import Database
from calibrant.storage.queries import datasets, revisions, statuses
from calibrant.storage.queries.statuses import RevisionStatusRow

POLL_INTERVAL_SECONDS = 1


def refresh_statuses(
    database: Database, snapshots: SnapshotCache, should_continue: Callable[[], bool]
) -> None:
    with database.begin_read() as connection:
        outdated = statuses.list_outdated_statuses(connection)
    for row in iter_throttled(outdated, should_continue):
        if dataset := snapshots.by_name.get(row.dataset):
            _refresh_status(database, dataset, row.revision)


def list_stored_statuses(database: Database) -> list[RevisionStatusRow]:
    with database.begin_read() as connection:
        return statuses.list_statuses(connection)


def _refresh_status(database: Database, dataset: DatasetSnapshot, revision_name: str) -> None:
    with database.begin_read() as connection:  # Too slow to hold the dataset's lock.
        if not (revision := revisions.find_revision(connection, dataset.id, revision_name)):
            return
        status = assess_health(connection, dataset, revision).status
    with database.begin_write(durable=False) as connection:
        current = datasets.lock_dataset(connection, dataset.id)
        if not current or current.stamp != dataset.stamp:
            return  # A breach, activation or deletion may have superseded `status`.
        active = dataset.active_calibrators.get(revision.name)
        breach = active.breach if active else None
        store_status(connection, dataset.name, revision, status, breach=breach)
        statuses.update_status(
            connection,
            revision.id,
            status_stamp=dataset.stamp,
            status_change_count=revision.change_count,
        )
