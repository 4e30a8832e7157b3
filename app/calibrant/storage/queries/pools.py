"""Queries on pools. A pool's answers are in uploads; of several with one id, the latest counts."""

import secrets
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, delete, insert, select, update

from calibrant.storage.bulk import split_into_batches
from calibrant.storage.rows import PoolRow, fetch_rows, select_fields
from calibrant.storage.tables import answers, pools, revisions, uploads


def list_pools(connection: Connection, dataset_id: int, revision_name: str | None) -> list[PoolRow]:
    """Return the pool of one revision, or of each if `revision_name` is None."""
    query = select_fields(pools, PoolRow).join_from(pools, revisions)
    query = query.where(revisions.c.dataset_id == dataset_id)
    if revision_name is not None:
        query = query.where(revisions.c.name == revision_name)
    return fetch_rows(connection, PoolRow, query)


def read_state(connection: Connection, revision_id: int) -> bytes:
    query = select(pools.c.state).where(pools.c.revision_id == revision_id)
    state: bytes = connection.execute(query).scalar_one()
    return state


def store_pool(connection: Connection, revision_id: int, started_at: float, state: bytes) -> None:
    delete_pool(connection, revision_id)
    values = {"stamp": secrets.token_hex(8), "started_at": started_at, "state": state}
    connection.execute(insert(pools).values(revision_id=revision_id, **values))


def delete_pool(connection: Connection, revision_id: int) -> None:
    connection.execute(delete(pools).where(pools.c.revision_id == revision_id))


def list_upload_ids(connection: Connection, revision_id: int) -> list[int]:
    query = select(uploads.c.id).where(uploads.c.revision_id == revision_id, uploads.c.is_pool)
    return list(connection.scalars(query))


def detach_uploads(connection: Connection, revision_id: int) -> None:
    """Leave the pool's answers to be purged."""
    is_part = (uploads.c.revision_id == revision_id) & uploads.c.is_pool
    connection.execute(update(uploads).where(is_part).values(revision_id=None))


def find_answers(
    connection: Connection, upload_ids: Sequence[int], answer_ids: Sequence[str]
) -> dict[str, str]:
    """Return the JSON of each of `answer_ids` that these uploads have."""
    query = select(answers.c.upload_id, answers.c.answer_id, answers.c.answer)
    query = query.where((answers.c.upload_id + 0).in_(upload_ids))  # 0 selects the index on ids
    rows = list[Sequence[Any]]()
    for batch in split_into_batches(answer_ids):
        rows += connection.execute(query.where(answers.c.answer_id.in_(batch))).all()
    return {answer_id: answer for _, answer_id, answer in sorted(map(tuple, rows))}


def count_answers(
    connection: Connection, upload_ids: Sequence[int], answer_ids: Sequence[str]
) -> int:
    """Return how many of the distinct `answer_ids` these uploads have."""
    batches = split_into_batches(answer_ids)
    return sum(len(find_answers(connection, upload_ids, batch)) for batch in batches)
