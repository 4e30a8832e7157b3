"""Queries on the labels of pool answers, and on the queue's requests for them."""

from collections.abc import Sequence

from sqlalchemy import Connection, delete, func, select

from calibrant.storage.bulk import insert_rows, split_into_batches
from calibrant.storage.rows import PoolLabelRow, PoolOutcomeRow, fetch_rows, select_fields
from calibrant.storage.tables import pool_labels


def list_outcomes(connection: Connection, revision_id: int) -> list[PoolOutcomeRow]:
    """Return the rows that the queue uses, without their JSON."""
    query = select_fields(pool_labels, PoolOutcomeRow).where(
        pool_labels.c.revision_id == revision_id, pool_labels.c.position.is_not(None)
    )
    return fetch_rows(connection, PoolOutcomeRow, query)


def list_labels(connection: Connection, revision_id: int) -> list[PoolLabelRow]:
    """Return every row, in order of labelling."""
    query = select_fields(pool_labels, PoolLabelRow).where(pool_labels.c.revision_id == revision_id)
    return fetch_rows(connection, PoolLabelRow, query.order_by("labelled_at", "answer_id"))


def find_labels(
    connection: Connection, revision_id: int, answer_ids: Sequence[str]
) -> dict[str, PoolLabelRow]:
    query = select_fields(pool_labels, PoolLabelRow).where(pool_labels.c.revision_id == revision_id)
    rows = []
    for batch in split_into_batches(answer_ids):
        batch_query = query.where(pool_labels.c.answer_id.in_(batch))
        rows += fetch_rows(connection, PoolLabelRow, batch_query)
    return {row.answer_id: row for row in rows}


def count_labels(connection: Connection, revision_id: int) -> int:
    """Return the number of labels that the queue uses."""
    query = select(func.count(pool_labels.c.outcome)).where(
        pool_labels.c.revision_id == revision_id, pool_labels.c.position.is_not(None)
    )
    return connection.scalar(query) or 0


def upsert_labels(connection: Connection, revision_id: int, rows: Sequence[PoolLabelRow]) -> None:
    delete_labels(connection, revision_id, [row.answer_id for row in rows])
    columns = "revision_id", *PoolLabelRow._fields
    insert_rows(connection, pool_labels, columns, [(revision_id, *row) for row in rows])


def delete_labels(connection: Connection, revision_id: int, answer_ids: Sequence[str]) -> None:
    statement = delete(pool_labels).where(pool_labels.c.revision_id == revision_id)
    for batch in split_into_batches(answer_ids):
        connection.execute(statement.where(pool_labels.c.answer_id.in_(batch)))
