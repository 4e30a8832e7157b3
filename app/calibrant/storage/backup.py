"""Consistent copies of a running database, as SQLite files."""

import os
from contextlib import closing
from pathlib import Path

from sqlalchemy import URL

from calibrant.atomic_files import open_destination
from calibrant.storage.database import Database
from calibrant.storage.schema import (
    get_schema_revision,
    translate_rejected_statements,
    upgrade_schema,
)
from calibrant.storage.transfer import copy_database
from calibrant.storage.urls import UnusableDatabaseError


def write_backup(database: Database, path: Path) -> None:
    """Replace `path` atomically with a snapshot of `database`, which is not migrated."""
    path, url = path.resolve(), database.engine.url
    is_sqlite = url.get_backend_name() == "sqlite"
    if is_sqlite:
        _check_sqlite_paths(Path(url.database or "").resolve(), path)
    if Path(f"{path}-wal").exists():  # SQLite would apply that WAL to the new file.
        raise UnusableDatabaseError(
            f"{path} is an open database: {path.name}-wal exists. Choose another destination."
        )
    with translate_rejected_statements("back up"), open_destination(path) as file:
        if not path.exists():  # The umask could expose a database that only its owner can read.
            os.fchmod(file.fileno(), 0o600)
        with database.begin_read() as connection:
            schema_revision = get_schema_revision(connection)
        if is_sqlite:
            _copy_sqlite(database, file.name)
        else:
            _copy_postgres(database, schema_revision, file.name)
        os.fsync(file.fileno())  # Otherwise a power failure could lose this and the previous copy.


def _check_sqlite_paths(source: Path, destination: Path) -> None:
    if not source.is_file():  # Connecting would create it.
        raise UnusableDatabaseError(f"There is no database at {source}. Check its URL.")
    if str(destination) in (f"{source}{suffix}" for suffix in ("", "-wal", "-shm")):
        raise UnusableDatabaseError(f"{destination} belongs to the database that is backed up.")


def _copy_sqlite(database: Database, file_name: str) -> None:
    with database.engine.connect() as connection:  # VACUUM cannot run in a transaction.
        connection.exec_driver_sql("VACUUM INTO ?", (file_name,))


def _copy_postgres(database: Database, schema_revision: str | None, file_name: str) -> None:
    url = URL.create("sqlite", database=file_name).render_as_string()
    with closing(Database(url)) as target:
        with target.begin_write() as connection:
            upgrade_schema(connection)
            if get_schema_revision(connection) != schema_revision:
                raise UnusableDatabaseError(
                    "The database has another release's schema. Back it up with pg_dump."
                )
        copy_database(database, target)
    if Path(f"{file_name}-wal").exists():  # Closing removes it, unless its checkpoint fails.
        for suffix in ("-wal", "-shm"):
            Path(f"{file_name}{suffix}").unlink(missing_ok=True)
        raise UnusableDatabaseError("The backup could not be completed. Check the disk's space.")
