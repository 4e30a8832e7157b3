"""SQLite, configured for durable transactions from several processes.

Automatic checkpoints are disabled. Before 3.51.3, a checkpoint that races with a write can corrupt
the database (https://sqlite.org/wal.html#walresetbug), so ours hold the write lock.
"""

import fcntl
import resource
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, override

from sqlalchemy import URL, Connection, Engine, create_engine, event

from calibrant.logs import log_warning

_LOCK_TIMEOUT_SECONDS = 30
_LOCK_RETRY_INTERVAL_SECONDS = 0.001
_MAX_YIELD_SECONDS = 0.02  # per bulk transaction, so that constant recording cannot starve it
_MAX_RESERVE_BYTES = 16 * 2**20  # disk space kept for the WAL, without which deletions would fail
_MAX_PAGE_COUNT = 2**32 - 2


def open_engine(url: URL, **options: Any) -> Engine:
    # The driver would defer BEGIN until the first write, so `Database` issues it explicitly.
    connect_args = {
        "isolation_level": None,
        "timeout": _LOCK_TIMEOUT_SECONDS,
        "factory": WalConnection,
    }
    engine = create_engine(url, connect_args=connect_args, **options)
    event.listen(engine, "connect", lambda connection, _record: connection.apply_pragmas())
    return engine


class WalConnection(sqlite3.Connection):
    path: Path
    _page_size: int
    _wal_file: BinaryIO | None = None
    # The WAL's size when a long read blocked a checkpoint. The next waits for the WAL to grow.
    _blocked_wal_bytes = 0
    _is_durable = _is_bulk = False
    _has_yielded = False  # to a durable write, at any time in this connection's life

    def apply_pragmas(self) -> None:
        self.path = Path(self.execute("PRAGMA database_list").fetchone()[2])
        if not self.execute("PRAGMA page_count").fetchone()[0]:
            # Returns the space of deleted rows to the disk. It can only be set on a new file.
            self._retry_while_busy("PRAGMA auto_vacuum = FULL")
        # Switching a new file to WAL from several processes can fail without the busy handler.
        self._retry_while_busy("PRAGMA journal_mode = WAL")
        self.executescript("PRAGMA foreign_keys = ON; PRAGMA wal_autocheckpoint = 0")
        self._page_size = self.execute("PRAGMA page_size").fetchone()[0]
        self.execute("PRAGMA schema_version").fetchall()  # The first read creates the WAL file.
        with _translate_os_errors():
            self._wal_file = Path(f"{self.path}-wal").open("rb", buffering=0)  # noqa: SIM115

    @override
    def close(self) -> None:
        if self._wal_file:
            self._wal_file.close()
        super().close()

    def begin_write(self, *, durable: bool, use_reserve: bool, is_bulk: bool = False) -> None:
        """Take the write lock, and limit the database to a size that a checkpoint can write.

        A WAL that no longer fits into the database file could never be reset, and every later
        write, including a deletion, would fail.
        """
        with _translate_os_errors():  # A write to a deleted file would be lost.
            free_bytes = shutil.disk_usage(self.path).free
            capacity = self.path.stat().st_size + free_bytes
            wal_bytes = Path(f"{self.path}-wal").stat().st_size
        if (file_size_limit := resource.getrlimit(resource.RLIMIT_FSIZE)[0]) >= 0:
            capacity = min(capacity, file_size_limit)
        reserve = min(_MAX_RESERVE_BYTES, capacity // 4)
        # Small checkpoints take longer in total, but each blocks recording for less time.
        max_wal_bytes = reserve // (32 if is_bulk and self._has_yielded else 4)
        max_page_count = (capacity - (0 if use_reserve else reserve)) // self._page_size
        # `journal_size_limit` truncates the WAL at each reset, so that its size shows its growth.
        self.executescript(f"""
            PRAGMA synchronous = {"FULL" if durable else "NORMAL"};
            PRAGMA journal_size_limit = {max_wal_bytes};
            PRAGMA max_page_count = {min(max_page_count, _MAX_PAGE_COUNT)};
        """)
        self._is_durable, self._is_bulk = durable, is_bulk
        self._acquire_write_lock()
        if wal_bytes < self._blocked_wal_bytes:  # It has been reset since.
            self._blocked_wal_bytes = 0
        if free_bytes < max_wal_bytes or wal_bytes - self._blocked_wal_bytes > max_wal_bytes:
            self._blocked_wal_bytes = 0 if self.checkpoint_wal() else wal_bytes

    def checkpoint_wal(self) -> bool:
        """Copy the WAL into the database file. Call it in a write transaction with no changes.

        A connection cannot checkpoint inside its own transaction, so a second one does. The FULL
        mode would not suffice: when the write lock is busy, it proceeds without it.
        Return False if an open read transaction prevented copying part of the WAL.
        """
        frame_count = copied_count = 0
        try:
            with closing(sqlite3.connect(self.path)) as other:
                cursor = other.execute("PRAGMA wal_checkpoint(PASSIVE)")
                [(_, frame_count, copied_count)] = cursor.fetchall()
        except sqlite3.OperationalError as error:  # The write may still fit into the WAL.
            log_warning("checkpoint failed", cause=str(error))
        self.rollback()  # Only a transaction that begins after the checkpoint resets the WAL.
        self._acquire_write_lock()
        return copied_count == frame_count

    def _acquire_write_lock(self) -> None:
        """SQLite does not queue writers, so a series of bulk writes would starve recording.

        Durable writers wait with a shared `flock` on the WAL, a file that SQLite never locks.
        """
        assert self._wal_file
        # SQLite's busy handler backs off to 100 ms, so a frequent writer would starve this one.
        self.execute("PRAGMA busy_timeout = 0")
        try:
            if self._is_bulk:
                self._has_yielded |= _wait_until_unlocked(self._wal_file)
            elif self._is_durable:
                fcntl.flock(self._wal_file, fcntl.LOCK_SH)
            self._retry_while_busy("BEGIN IMMEDIATE")
        finally:
            fcntl.flock(self._wal_file, fcntl.LOCK_UN)
            self.execute(f"PRAGMA busy_timeout = {1000 * _LOCK_TIMEOUT_SECONDS}")

    def _retry_while_busy(self, statement: str) -> None:
        deadline = time.monotonic() + _LOCK_TIMEOUT_SECONDS
        while True:
            try:
                self.execute(statement)
                return
            except sqlite3.OperationalError as error:
                is_busy = error.sqlite_errorname.startswith("SQLITE_BUSY")
                if not is_busy or time.monotonic() > deadline:
                    raise
                time.sleep(_LOCK_RETRY_INTERVAL_SECONDS)


@contextmanager
def _translate_os_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise sqlite3.OperationalError(str(error)) from error


def _wait_until_unlocked(file: BinaryIO) -> bool:
    """Return whether `file` was locked."""
    deadline, was_locked = time.monotonic() + _MAX_YIELD_SECONDS, False
    while time.monotonic() < deadline:
        with suppress(BlockingIOError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            fcntl.flock(file, fcntl.LOCK_UN)
            break
        was_locked = True
        time.sleep(_LOCK_RETRY_INTERVAL_SECONDS)
    return was_locked


def get_wal_connection(connection: Connection) -> WalConnection | None:
    """Return the driver's connection, or None if the database is not SQLite."""
    driver_connection = connection.connection.driver_connection
    return driver_connection if isinstance(driver_connection, WalConnection) else None
