"""Statements on many rows."""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import batched, chain

import msgspec
from sqlalchemy import Connection, Dialect, Table

MAX_ROWS_PER_STATEMENT = 500


def split_into_batches[T](
    items: Sequence[T], size: int = MAX_ROWS_PER_STATEMENT
) -> Iterator[tuple[T, ...]]:
    return batched(items, size, strict=False)


def insert_rows(
    connection: Connection,
    table: Table,
    column_names: tuple[str, ...],
    rows: Sequence[Sequence[object]],
    on_conflict: str = "",
) -> None:
    """Insert `rows` in order through the driver. SQLAlchemy's per-row overhead would dominate."""
    template = f"INSERT INTO {table.name} ({','.join(column_names)}) {{rows}} {on_conflict}"
    execute_with_rows(connection, template, table, column_names, rows)


def execute_with_rows(
    connection: Connection,
    template: str,
    table: Table,
    column_names: tuple[str, ...],
    rows: Sequence[Sequence[object]],
) -> None:
    """Run `template` on batches of `rows`, with a query that yields them in place of `{rows}`.

    The values have the types of `table`'s columns. Those of a JSON column are encoded already.
    """
    for batch in split_into_batches(rows):
        if connection.dialect.name == "sqlite":
            query = _build_values(len(column_names), len(batch))
            parameters = tuple(chain.from_iterable(batch))
        else:  # One parameter: psycopg would take longer to bind them all than the server to write.
            query = _build_json_select(table, column_names, connection.dialect)
            parameters = (msgspec.json.encode(batch).decode(),)
        connection.exec_driver_sql(template.format(rows=query), parameters)


@cache
def _build_values(column_count: int, row_count: int) -> str:
    return "VALUES " + ",".join([f"({','.join('?' * column_count)})"] * row_count)


@lru_cache
def _build_json_select(table: Table, column_names: tuple[str, ...], dialect: Dialect) -> str:
    values = (
        f"CAST(item ->> {index} AS {table.c[name].type.compile(dialect)})"
        for index, name in enumerate(column_names)
    )
    return f"SELECT {','.join(values)} FROM jsonb_array_elements(CAST(%s AS jsonb)) AS item"
