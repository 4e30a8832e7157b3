import fcntl
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from calibrant.errors import UnavailableError
from calibrant.storage import sqlite
from calibrant.storage.database import Database
from tests.support.server import wait_until
from tests.support.timeouts import TIMEOUT_SECONDS


@pytest.fixture
def database(tmp_path):
    with closing(Database(f"sqlite:///{tmp_path}/test.db")) as new_database:
        with new_database.begin_write() as connection:
            connection.exec_driver_sql("CREATE TABLE blobs (value)")
        yield new_database


def insert_megabyte(database):
    with database.begin_write() as connection:
        connection.exec_driver_sql("INSERT INTO blobs VALUES (zeroblob(1000000))")


def test_checkpoints_hold_the_write_lock_and_bound_the_wal(database, tmp_path, monkeypatch):
    """A write during a checkpoint is the precondition of SQLite's WAL-reset bug."""
    path, connect, write_attempts = tmp_path / "test.db", sqlite3.connect, []

    def attempt_write(statement):
        with closing(connect(path, timeout=0)) as competitor:
            try:
                competitor.execute("BEGIN IMMEDIATE")
                write_attempts.append((statement, "SQLITE_OK"))
            except sqlite3.OperationalError as error:
                write_attempts.append((statement, error.sqlite_errorname))

    def connect_with_trace(database_path, *args, **kwargs):
        connection = connect(database_path, *args, **kwargs)
        if path.samefile(database_path):  # The shared application's threads checkpoint too.
            connection.set_trace_callback(attempt_write)
        return connection

    monkeypatch.setattr(sqlite3, "connect", connect_with_trace)
    for _ in range(12):
        insert_megabyte(database)
    assert write_attempts == [("PRAGMA wal_checkpoint(PASSIVE)", "SQLITE_BUSY")] * 2
    assert (tmp_path / "test.db-wal").stat().st_size < 6_000_000
    with database.begin_read() as connection:
        assert connection.exec_driver_sql("PRAGMA wal_autocheckpoint").scalar() == 0


def test_long_read_does_not_cause_a_checkpoint_for_each_write(database, tmp_path, monkeypatch):
    checkpoint_wal, checkpointed_paths = sqlite.WalConnection.checkpoint_wal, []

    def record_checkpoint(connection):
        checkpointed_paths.append(connection.path)
        return checkpoint_wal(connection)

    monkeypatch.setattr(sqlite.WalConnection, "checkpoint_wal", record_checkpoint)
    with database.begin_read() as reader:
        reader.exec_driver_sql("SELECT count(*) FROM blobs").scalar()
        for _ in range(12):
            insert_megabyte(database)
    assert checkpointed_paths.count(tmp_path / "test.db") == 2
    for _ in range(12):
        insert_megabyte(database)
    assert (tmp_path / "test.db-wal").stat().st_size < 10_000_000


def test_complete_checkpoint_does_not_delay_the_next(database, tmp_path):
    """The WAL file keeps its size if another connection, with a larger limit, resets it."""
    for _ in range(5):
        insert_megabyte(database)
    with database.begin_write() as connection:
        assert sqlite.get_wal_connection(connection)._blocked_wal_bytes == 0


def test_waiting_write_precedes_the_next_bulk_write(database, tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "_MAX_YIELD_SECONDS", TIMEOUT_SECONDS)

    def insert_value(begin_transaction, value):
        with begin_transaction() as connection:
            connection.exec_driver_sql("INSERT INTO blobs VALUES (?)", (value,))

    def is_writer_waiting():
        with (tmp_path / "test.db-wal").open("rb") as wal_file, suppress(BlockingIOError):
            fcntl.flock(wal_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return False
        return True

    with ThreadPoolExecutor() as pool:
        with database.begin_bulk_write():
            pool.submit(insert_value, database.begin_write, "recorded")
            wait_until(is_writer_waiting)
        insert_value(database.begin_bulk_write, "staged")
    with database.begin_read() as connection:
        values = connection.exec_driver_sql("SELECT * FROM blobs ORDER BY rowid").scalars().all()
    assert values == ["recorded", "staged"]


def test_write_to_a_deleted_file_is_refused(database, tmp_path):
    (tmp_path / "test.db").unlink()
    with pytest.raises(UnavailableError):
        insert_megabyte(database)
