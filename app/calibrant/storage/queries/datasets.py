"""Queries on datasets."""

import secrets
import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, bindparam, select, update
from sqlalchemy.dialects import postgresql, sqlite

from calibrant.storage.bulk import split_into_batches
from calibrant.storage.rows import DatasetRow, fetch_first_row, fetch_rows, select_fields
from calibrant.storage.tables import datasets

TOMBSTONE_PREFIX = "/deleted/"  # See deletion.py.
IS_TOMBSTONE = datasets.c.name.startswith(TOMBSTONE_PREFIX)

_SELECT_DATASETS = select_fields(datasets, DatasetRow)
_SELECT_BY_IDS = _SELECT_DATASETS.where(
    datasets.c.id.in_(bindparam("ids", expanding=True)), ~IS_TOMBSTONE
)
_LOCK_DATASETS = _SELECT_BY_IDS.with_for_update()
_LOCK_UNLOCKED_DATASETS = _SELECT_BY_IDS.with_for_update(skip_locked=True)


def find_dataset(connection: Connection, name: str, *, lock: bool = False) -> DatasetRow | None:
    query = _SELECT_DATASETS.where(datasets.c.name == name)
    return fetch_first_row(connection, DatasetRow, query.with_for_update() if lock else query)


def find_datasets(connection: Connection, names: Sequence[str]) -> list[DatasetRow]:
    queries = (
        _SELECT_DATASETS.where(datasets.c.name.in_(batch)) for batch in split_into_batches(names)
    )
    return [row for query in queries for row in fetch_rows(connection, DatasetRow, query)]


def lock_dataset(connection: Connection, dataset_id: int) -> DatasetRow | None:
    """Lock the row that serializes writes to a dataset. Return None if it has been deleted."""
    return lock_datasets(connection, [dataset_id]).get(dataset_id)


def lock_datasets(
    connection: Connection, dataset_ids: Sequence[int], *, skip_locked: bool = False
) -> dict[int, DatasetRow]:
    """Return the rows by id, without deleted datasets, or locked ones if `skip_locked`."""
    query = _LOCK_UNLOCKED_DATASETS if skip_locked else _LOCK_DATASETS
    return {
        row.id: row
        for batch in split_into_batches(dataset_ids)
        for row in fetch_rows(connection, DatasetRow, query, {"ids": batch})
    }


def lock_or_create_dataset(
    connection: Connection, name: str, settings: dict[str, Any], *, simulated: bool = False
) -> DatasetRow:
    insert = sqlite.insert if connection.dialect.name == "sqlite" else postgresql.insert
    while (dataset := find_dataset(connection, name, lock=True)) is None:
        statement = insert(datasets).values(
            name=name,
            settings=settings,
            simulated=simulated,
            salt=secrets.token_hex(16),
            stamp=secrets.token_hex(8),
            last_version=0,
            created_at=time.time(),
        )
        connection.execute(statement.on_conflict_do_nothing())
    return dataset


def update_dataset(connection: Connection, dataset_id: int, **values: object) -> None:
    """Set `values` and a new `stamp`, which makes every worker reload the dataset."""
    statement = update(datasets).where(datasets.c.id == dataset_id)
    connection.execute(statement.values(stamp=secrets.token_hex(8), **values))


def invalidate_snapshots(connection: Connection, dataset_id: int) -> None:
    update_dataset(connection, dataset_id)


def get_stamps_by_name(connection: Connection) -> dict[str, str]:
    rows = connection.execute(select(datasets.c.name, datasets.c.stamp).where(~IS_TOMBSTONE)).all()
    return {row[0]: row[1] for row in rows}
