"""A Parquet file of scalar columns as text cells, so that it is interpreted exactly like CSV."""

import math
from collections.abc import Iterator, MutableSequence, Sequence
from decimal import Decimal
from functools import cache, partial
from typing import Any
from uuid import UUID

import pyarrow as pa

from calibrant.parsing.files.parquet.batches import BatchReader, translate_parquet_errors
from calibrant.parsing.tables.cells import (
    DATE_PLACEHOLDER,
    UNSUPPORTED_PLACEHOLDER,
    FloatColumn,
    ValueColumn,
)
from calibrant.parsing.tables.grid import ColumnChunk, LazyChunk, Record


class ParquetGrid:
    header_line = 1
    implied_decimal_separators = "."
    sheet = encoding = None

    def __init__(self, reader: BatchReader, decimal_separator: str | None) -> None:
        self._reader, self._decimal_separator = reader, decimal_separator or "."

    def read_header(self) -> tuple[list[Record], list[str]]:
        return [], self._reader.headers

    def iter_chunks(self, width: int, line_numbers: MutableSequence[int]) -> Iterator[ColumnChunk]:
        """Parquet has no lines, so `line_numbers` stays empty."""
        for batch in self._reader.iter_batches():
            yield LazyChunk(batch.num_columns, cache(partial(self._convert_column, batch)))

    def _convert_column(self, batch: Any, column: int) -> Sequence[str]:
        with translate_parquet_errors():
            return _convert_array(batch.column(column), self._decimal_separator)


def _convert_array(array: Any, decimal_separator: str) -> Sequence[str]:
    """Return the cells, with "" for null."""
    array_type, types = array.type, pa.types
    if types.is_floating(array_type):
        return FloatColumn(array.to_pylist(), decimal_separator)
    if types.is_nested(array_type):
        return ValueColumn(array.to_pylist(maps_as_pydicts="strict"))
    is_extension = isinstance(array_type, pa.BaseExtensionType) and array_type != pa.uuid()
    if types.is_temporal(array_type) or is_extension:
        placeholder = DATE_PLACEHOLDER if types.is_temporal(array_type) else UNSUPPORTED_PLACEHOLDER
        return [placeholder if is_valid else "" for is_valid in array.is_valid().to_pylist()]
    return [
        value if type(value) is str else _format_value(value, decimal_separator)
        for value in array.to_pylist()
    ]


def _format_value(value: int | Decimal | UUID | bytes | None, decimal_separator: str) -> str:
    if value is None:
        return ""
    if isinstance(value, bytes):  # Some writers do not annotate their strings as UTF-8.
        try:
            return value.decode()
        except UnicodeDecodeError:
            return UNSUPPORTED_PLACEHOLDER
    if isinstance(value, Decimal):
        integer = math.trunc(value)
        return str(integer) if integer == value else f"{value:f}".replace(".", decimal_separator)
    return str(value)
