"""Queries on labels whose decisions have not been recorded yet."""

import time
from collections.abc import Mapping, Sequence

from sqlalchemy import Connection, delete, func, select

from calibrant.storage.bulk import insert_rows, split_into_batches
from calibrant.storage.rows import PendingLabelRow, fetch_rows, select_fields
from calibrant.storage.tables import pending_labels

ANY_REVISION = ""


def upsert_labels(
    connection: Connection, dataset_id: int, revision_name: str, labels_by_id: Mapping[str, str]
) -> None:
    delete_labels(connection, dataset_id, revision_name, list(labels_by_id))
    now = time.time()
    rows = [(dataset_id, id_, revision_name, label, now) for id_, label in labels_by_id.items()]
    insert_rows(connection, pending_labels, tuple(pending_labels.c.keys()), rows)


def find_labels(
    connection: Connection, dataset_id: int, revision_name: str | None, answer_ids: Sequence[str]
) -> dict[str, PendingLabelRow]:
    """Return each id's latest label that applies to the revision, or to any if it is None."""
    query = select_fields(pending_labels, PendingLabelRow).where(
        pending_labels.c.dataset_id == dataset_id
    )
    if revision_name is not None:
        query = query.where(pending_labels.c.revision_name.in_([revision_name, ANY_REVISION]))
    rows = []
    for batch in split_into_batches(answer_ids):
        batch_query = query.where(pending_labels.c.answer_id.in_(batch)).order_by("created_at")
        rows += fetch_rows(connection, PendingLabelRow, batch_query)
    return {row.answer_id: row for row in rows}


def delete_labels(
    connection: Connection, dataset_id: int, revision_name: str, answer_ids: Sequence[str]
) -> None:
    statement = delete(pending_labels).where(
        pending_labels.c.dataset_id == dataset_id,
        pending_labels.c.revision_name == revision_name,
    )
    for batch in split_into_batches(answer_ids):
        connection.execute(statement.where(pending_labels.c.answer_id.in_(batch)))


def delete_label(
    connection: Connection, dataset_id: int, revision_name: str | None, answer_id: str
) -> bool:
    """Delete the id's label for one revision, or all of its labels. Return whether it had one."""
    statement = delete(pending_labels).where(
        pending_labels.c.dataset_id == dataset_id, pending_labels.c.answer_id == answer_id
    )
    if revision_name is not None:
        statement = statement.where(pending_labels.c.revision_name == revision_name)
    return connection.execute(statement).rowcount > 0


def count_labels(connection: Connection, dataset_id: int) -> int:
    query = select(func.count()).where(pending_labels.c.dataset_id == dataset_id)
    return connection.scalar(query) or 0


def expire_labels(connection: Connection, dataset_id: int, cutoff: float) -> None:
    connection.execute(
        delete(pending_labels).where(
            pending_labels.c.dataset_id == dataset_id, pending_labels.c.created_at < cutoff
        )
    )
