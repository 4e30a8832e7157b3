"""Schema migration."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, exc, func, select

from calibrant import __version__
from calibrant.logs import log_info
from calibrant.storage.database import Database
from calibrant.storage.sqlite import get_wal_connection
from calibrant.storage.tables import compatibility
from calibrant.storage.urls import UnusableDatabaseError

_MIGRATION_LOCK_KEY = 0xCA11B7A47
_MISSING_PRIVILEGE_CODES = ("42501", "3F000")
_PACKAGE_DIRECTORY = Path(__file__).parents[1]


def migrate_database(database: Database, *, must_exist: bool = False) -> None:
    """Upgrade the schema under a lock. A newer schema is accepted if it supports this release."""
    with translate_rejected_statements("migrate"), database.begin_write() as connection:
        if connection.dialect.name == "postgresql":
            connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK_KEY)))
        scripts = ScriptDirectory.from_config(_build_alembic_config(connection))
        current = get_schema_revision(connection, must_exist=must_exist)
        if current not in (None, *(script.revision for script in scripts.walk_revisions())):
            _require_compatible_schema(connection)
        elif current != scripts.get_current_head():
            upgrade_schema(connection)
            if current is None:
                log_info("created a new, empty database", database=_get_location(connection))
            log_info("database migrated", schema=scripts.get_current_head())


def upgrade_schema(connection: Connection) -> None:
    command.upgrade(_build_alembic_config(connection), "head")


def get_schema_revision(connection: Connection, *, must_exist: bool = True) -> str | None:
    revision = MigrationContext.configure(connection).get_current_revision()
    if revision is None and must_exist:
        raise UnusableDatabaseError("The database has no Calibrant schema. Check its URL.")
    return revision


@contextmanager
def translate_rejected_statements(action: str) -> Iterator[None]:
    """Reduce a database's error, such as a missing privilege, to one line without the SQL."""
    try:
        yield
    except exc.DBAPIError as error:
        cause = str(error.orig).partition("\n")[0]
        message = f"Cannot {action} the database: {cause}."
        if getattr(error.orig, "sqlstate", None) in _MISSING_PRIVILEGE_CODES:
            message += " The role needs CREATE and USAGE on the schema, and must own the tables."
        raise UnusableDatabaseError(message) from None


def _get_location(connection: Connection) -> str:
    """Return the path of a SQLite file, or the name of a PostgreSQL database."""
    if wal_connection := get_wal_connection(connection):
        return str(wal_connection.path)
    return str(connection.scalar(select(func.current_database())))


def _build_alembic_config(connection: Connection) -> Config:
    directory = _PACKAGE_DIRECTORY / "_migrations"  # in a wheel
    if not directory.is_dir():
        directory = _PACKAGE_DIRECTORY.parents[1] / "migrations"  # in a checkout
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(directory).replace("%", "%%"))
    return config


def _require_compatible_schema(connection: Connection) -> None:
    oldest_release = connection.execute(select(compatibility.c.oldest_release)).scalar_one()
    if _parse_version(oldest_release) > _parse_version(__version__):
        raise UnusableDatabaseError(
            f"A newer Calibrant has migrated this database. It needs release {oldest_release} or "
            f"later, and this is {__version__}."
        )


def _parse_version(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]
