"""Deleting expired data in small transactions, so that other writers are not blocked."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from heapq import nlargest

from sqlalchemy import Connection

from calibrant.errors import StorageFullError, UnavailableError
from calibrant.services.snapshots.models import DatasetSnapshot
from calibrant.storage.database import Database
from calibrant.storage.queries import (
    answers,
    datasets,
    decisions,
    deletion,
    pending_labels,
    uploads,
)
from calibrant.storage.queries.traffic import SECONDS_PER_DAY

PURGE_INTERVAL_SECONDS = 2
EXPIRY_INTERVAL_SECONDS = 600
MIN_RETAINED_UPLOADS = 5  # per revision, whatever their age

_PAUSE_BETWEEN_BATCHES_SECONDS = 0.02


def purge_deleted_data(database: Database) -> None:
    """Delete the rows of deleted datasets and revisions, and then of orphaned uploads."""
    for find_next_id, purge_batch in (
        (deletion.find_tombstone, deletion.purge_tombstone_batch),
        (answers.find_orphaned_upload, answers.purge_upload_batch),
    ):
        while True:
            with database.begin_read() as connection:
                row_id = find_next_id(connection)
            if row_id is None:
                break
            _purge_in_batches(database, purge_batch, row_id)


@contextmanager
def discard_upload_on_error(database: Database, upload_id: int) -> Iterator[None]:
    """Abort the staged upload if the block fails. On a full disk, also free its space at once."""
    try:
        yield
    except Exception as error:
        with suppress(UnavailableError):
            with database.begin_write(use_reserve=True) as connection:
                answers.abort_upload(connection, upload_id)
            if isinstance(error, StorageFullError):
                _purge_in_batches(database, answers.purge_upload_batch, upload_id)
        raise


def expire_data(
    database: Database, snapshots: Iterable[DatasetSnapshot], now: float | None = None
) -> None:
    """Apply `retention_days` to unlabelled decisions, inactive uploads and pending labels."""
    for dataset in snapshots:
        cutoff = (now or time.time()) - dataset.settings.retention_days * SECONDS_PER_DAY
        _expire_pending_labels(database, dataset.name, cutoff)
        for revision in dataset.revisions.values():
            _expire_revision_decisions(database, dataset.id, revision.id, cutoff)
            _expire_uploads(database, dataset.id, revision.id, cutoff)


def _expire_pending_labels(database: Database, name: str, cutoff: float) -> None:
    with database.begin_read() as connection:
        dataset = datasets.find_dataset(connection, name)
    if dataset and dataset.has_pending_labels:
        with database.begin_write() as connection:
            datasets.lock_dataset(connection, dataset.id)
            pending_labels.expire_labels(connection, dataset.id, cutoff)
            if not pending_labels.count_labels(connection, dataset.id):
                datasets.update_dataset(connection, dataset.id, has_pending_labels=False)


def _expire_uploads(database: Database, dataset_id: int, revision_id: int, cutoff: float) -> None:
    with database.begin_read() as connection:
        if not _find_expired_upload_ids(connection, revision_id, cutoff):
            return
    with database.begin_write() as connection:
        datasets.lock_dataset(connection, dataset_id)
        expired_ids = _find_expired_upload_ids(connection, revision_id, cutoff)
        uploads.erase_uploads(connection, revision_id, expired_ids)


def _find_expired_upload_ids(connection: Connection, revision_id: int, cutoff: float) -> list[int]:
    """Retain the highest numbers and the most recently used, which differ after a restore."""
    rows = [row for row in uploads.list_uploads(connection, revision_id) if row.number]
    retired_at_by_id = {
        row.id: math.inf if row.retired_at is None else row.retired_at for row in rows
    }
    retained = [
        *nlargest(MIN_RETAINED_UPLOADS, rows, key=lambda row: row.number or 0),
        *nlargest(MIN_RETAINED_UPLOADS, rows, key=lambda row: retired_at_by_id[row.id]),
    ]
    return [row.id for row in rows if retired_at_by_id[row.id] < cutoff and row not in retained]


def _purge_in_batches(
    database: Database, purge_batch: Callable[[Connection, int], bool], row_id: int
) -> None:
    while True:
        with database.begin_bulk_write(use_reserve=True) as connection:
            if not purge_batch(connection, row_id):
                break
        time.sleep(_PAUSE_BETWEEN_BATCHES_SECONDS)
    database.release_free_space()


def _expire_revision_decisions(
    database: Database, dataset_id: int, revision_id: int, cutoff: float
) -> None:
    while True:
        with database.begin_read() as connection:
            seqs = decisions.find_expired_seqs(connection, revision_id, cutoff)
        if not seqs:
            return
        with database.begin_write() as connection:
            datasets.lock_dataset(connection, dataset_id)
            decisions.expire_decisions(connection, seqs)
        time.sleep(_PAUSE_BETWEEN_BATCHES_SECONDS)
