"""Copying a whole database, such as from SQLite to PostgreSQL."""

from sqlalchemy import Connection, Table, func, insert, select

from calibrant.storage.database import Database
from calibrant.storage.tables import (
    calibrators,
    compatibility,
    datasets,
    decisions,
    metadata,
    revisions,
    uploads,
)
from calibrant.storage.urls import UnusableDatabaseError

_ROWS_PER_BATCH = 200


def copy_database(source: Database, target: Database) -> None:
    """Copy all rows in one transaction. `target` must be empty and have the same schema."""
    with source.begin_read() as reader, target.begin_write() as writer:
        if writer.scalar(select(func.count()).select_from(datasets)):
            raise UnusableDatabaseError(
                "The target database already holds datasets. Use an empty one."
            )
        for table in metadata.sorted_tables:
            if table is compatibility:
                continue
            rows = reader.execute(select(table), execution_options={"yield_per": _ROWS_PER_BATCH})
            for batch in rows.mappings().partitions():
                writer.execute(insert(table), [dict(row) for row in batch])
            _advance_sequence(writer, table)


def _advance_sequence(connection: Connection, table: Table) -> None:
    """Move the table's autoincrement sequence past every value in use."""
    if (key := table.autoincrement_column) is None:
        return
    columns = [key]
    if table is decisions:  # These can refer to a decision that has been deleted.
        columns += revisions.c.audits_after, uploads.c.audits_after
        columns += calibrators.c.served_after, calibrators.c.watched_after
    if table is uploads:
        columns.append(calibrators.c.upload_id)
    max_value = max(connection.scalar(select(func.max(column))) or 0 for column in columns)
    if connection.dialect.name == "postgresql":
        sequence = func.pg_get_serial_sequence(table.name, key.name)
        connection.execute(select(func.setval(sequence, max_value + 1, False)))
    else:
        connection.exec_driver_sql("DELETE FROM sqlite_sequence WHERE name = ?", (table.name,))
        connection.exec_driver_sql(
            "INSERT INTO sqlite_sequence VALUES (?, ?)", (table.name, max_value)
        )
