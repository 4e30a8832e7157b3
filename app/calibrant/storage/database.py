"""Transactions, and the translation of database failures into service errors."""

import errno
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from sqlalchemy import Connection, exc

from calibrant.errors import StorageFullError, UnavailableError
from calibrant.logs import log_warning
from calibrant.storage import sqlite
from calibrant.storage.urls import parse_database_url
lazy from calibrant.storage import postgres  # Its driver takes 0.1 s to import.

TRANSIENT_ERROR_CODES = ("database_unreachable", "database_read_only")

_DISK_FULL_CODES = ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE", "53100")
_READ_ONLY_CODES = ("SQLITE_READONLY", "25006")
_OPERATIONAL_ERRORS = (
    exc.OperationalError,
    exc.InterfaceError,
    exc.TimeoutError,
    sqlite3.OperationalError,
)
_ENGINE_OPTIONS = {"pool_size": 5, "max_overflow": 15, "pool_timeout": 10, "hide_parameters": True}


class Database:
    def __init__(self, url: str) -> None:
        self.url = url
        self.is_down = False  # Set by the snapshot poller, so that other callers fail immediately.
        parsed_url = parse_database_url(url)
        if parsed_url.get_backend_name() == "sqlite":
            self.engine = sqlite.open_engine(parsed_url, **_ENGINE_OPTIONS)
        else:
            self.engine = postgres.open_engine(parsed_url, **_ENGINE_OPTIONS)

    def begin_read(self, *, ignore_outage: bool = False) -> AbstractContextManager[Connection]:
        """Begin a read-only transaction with snapshot isolation."""
        return self._begin_transaction(is_write=False, ignore_outage=ignore_outage)

    def begin_write(
        self, *, durable: bool = True, use_reserve: bool = False
    ) -> AbstractContextManager[Connection]:
        """Begin a write transaction. Lock a dataset's row before changing its data.

        A commit that is not `durable` reaches the disk no later than the next durable one.
        Deletions set `use_reserve`, to use the disk space that SQLite keeps from other writes.
        """
        return self._begin_transaction(is_write=True, durable=durable, use_reserve=use_reserve)

    def begin_bulk_write(self, *, use_reserve: bool = False) -> AbstractContextManager[Connection]:
        """Begin one of a series of non-durable transactions, which yield to durable ones."""
        return self._begin_transaction(
            is_write=True, durable=False, use_reserve=use_reserve, is_bulk=True
        )

    def release_free_space(self) -> None:
        """Shrink a SQLite file after a deletion. PostgreSQL's autovacuum needs no request."""
        with self.begin_bulk_write(use_reserve=True) as connection:
            if wal_connection := sqlite.get_wal_connection(connection):
                wal_connection.checkpoint_wal()

    def require_available(self) -> None:
        if self.is_down:
            raise _build_unreachable_error()

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def _begin_transaction(
        self, *, is_write: bool, ignore_outage: bool = False, **write_options: bool
    ) -> Iterator[Connection]:
        if not ignore_outage:
            self.require_available()
        try:
            with self.engine.begin() as connection:
                wal_connection = sqlite.get_wal_connection(connection)
                if wal_connection and is_write:
                    wal_connection.begin_write(**write_options)
                elif wal_connection:
                    connection.exec_driver_sql("BEGIN")
                elif not is_write:
                    connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
                yield connection
        except (*_OPERATIONAL_ERRORS, exc.InternalError) as error:
            cause = getattr(error, "orig", error)
            code = getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None)
            if isinstance(error, exc.InternalError) and code not in _READ_ONLY_CODES:
                raise
            if not self.is_down:
                log_warning("database error", cause=str(cause))
            if code in _DISK_FULL_CODES:
                raise _build_disk_full_error() from None
            if code in _READ_ONLY_CODES:
                raise _build_read_only_error() from None
            raise _build_unreachable_error() from None


@contextmanager
def translate_disk_full_errors() -> Iterator[None]:
    """Raise `StorageFullError` if writing a temporary file fails for lack of space."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise _build_disk_full_error() from None
        raise


def _build_disk_full_error() -> StorageFullError:
    return StorageFullError(
        "disk_full", "The disk is full, so nothing was stored. Free some space and retry."
    )


def _build_read_only_error() -> UnavailableError:
    return UnavailableError(
        "database_read_only", "The database is read-only, so nothing was stored. Retry shortly."
    )


def _build_unreachable_error() -> UnavailableError:
    return UnavailableError("database_unreachable", "The database is unreachable. Retry shortly.")
