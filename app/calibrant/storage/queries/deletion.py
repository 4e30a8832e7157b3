"""Deleting datasets and revisions without holding a lock for long.

One update hides them in a tombstone: a dataset whose name no user can choose. Its rows are purged
afterwards, in short transactions.
"""

import secrets

from sqlalchemy import Connection, delete, select, tuple_, update

from calibrant.storage.bulk import MAX_ROWS_PER_STATEMENT
from calibrant.storage.queries.datasets import (
    IS_TOMBSTONE,
    TOMBSTONE_PREFIX,
    lock_or_create_dataset,
    update_dataset,
)
from calibrant.storage.tables import (
    calibrators,
    datasets,
    decisions,
    pending_labels,
    pool_labels,
    revisions,
)


def delete_dataset(connection: Connection, dataset_id: int) -> None:
    update_dataset(connection, dataset_id, name=_generate_tombstone_name())


def delete_revision(connection: Connection, revision_id: int) -> None:
    tombstone = lock_or_create_dataset(connection, _generate_tombstone_name(), {})
    connection.execute(delete(calibrators).where(calibrators.c.revision_id == revision_id))
    statement = update(revisions).where(revisions.c.id == revision_id)
    connection.execute(statement.values(dataset_id=tombstone.id))


def find_tombstone(connection: Connection) -> int | None:
    dataset_id: int | None = connection.scalar(select(datasets.c.id).where(IS_TOMBSTONE).limit(1))
    return dataset_id


def purge_tombstone_batch(connection: Connection, dataset_id: int) -> bool:
    """Delete one batch of a tombstone's rows. Return True if more remain."""
    first_revision = select(revisions.c.id).where(revisions.c.dataset_id == dataset_id).limit(1)
    revision_id = connection.scalar(first_revision)
    for column, value in (
        (decisions.c.revision_id, revision_id),
        (pool_labels.c.revision_id, revision_id),
        (revisions.c.id, revision_id),
        (pending_labels.c.dataset_id, dataset_id),
    ):
        key = column.table.primary_key.columns
        batch = select(*key).where(column == value).limit(MAX_ROWS_PER_STATEMENT).correlate(None)
        if connection.execute(delete(column.table).where(tuple_(*key).in_(batch))).rowcount:
            return True
    connection.execute(delete(datasets).where(datasets.c.id == dataset_id))
    return False


def _generate_tombstone_name() -> str:
    return TOMBSTONE_PREFIX + secrets.token_hex(16)
