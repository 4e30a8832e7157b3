"""The transaction for changing an existing dataset."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection

from calibrant.services.snapshots.cache import SnapshotCache
from calibrant.storage import lookup
from calibrant.storage.database import Database
from calibrant.storage.rows import DatasetRow


@contextmanager
def begin_dataset_write(
    database: Database, snapshots: SnapshotCache, name: str, *, use_reserve: bool = False
) -> Iterator[tuple[Connection, DatasetRow]]:
    """Lock the dataset's row. On success, commit and refresh this worker's snapshots."""
    with database.begin_write(use_reserve=use_reserve) as connection:
        yield connection, lookup.get_dataset(connection, name, lock=True)
    snapshots.refresh_if_available()
