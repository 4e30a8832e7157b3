"""Encoding of pandas, Polars and Arrow tables as Parquet."""

import io
from collections.abc import Container
from typing import Any

lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

from calibrant.inputs.encoding import infer_format
from calibrant.inputs.rows import ExtraColumns, build_conflict_error, build_length_error
from calibrant.parsing.json_encoding import encode_json
from calibrant.parsing.schema import NESTED_FIELDS

_ROW_GROUP_ROWS = 100_000
_INVALID_UTF8 = b"\xff"  # replaces a container, whose text must not be read as a name


def is_frame(value: object) -> bool:
    return hasattr(type(value), "columns") and hasattr(type(value), "__arrow_c_stream__")


def encode_frame(frame: Any, extra_columns: ExtraColumns) -> tuple[bytes, int]:
    """Return the Parquet file and its row count."""
    if hasattr(type(frame), "iloc"):
        columns = _convert_pandas_frame(frame)
    elif hasattr(type(frame), "get_columns"):
        columns = _convert_polars_frame(frame)
    else:
        table = pa.table(frame)
        columns = list(zip(table.column_names, table.columns, strict=True))
    for field, values in extra_columns.items():
        if len(values) != len(frame):
            raise build_length_error(field, len(values))
        if field in dict(columns):
            raise build_conflict_error(field)
        columns.append((field, _convert_objects(field, values)))
    table = pa.table([column for _, column in columns], names=[name for name, _ in columns])
    file = io.BytesIO()
    pq.write_table(table, file, row_group_size=_ROW_GROUP_ROWS, use_dictionary=False)
    return file.getvalue(), len(frame)


def _convert_pandas_frame(frame: Any) -> list[tuple[str, Any]]:
    """Return (name, Arrow array) pairs. A named index is a column, and NaN becomes null."""
    named_series = [(str(name), series) for name, series in frame.items()]
    named_series += [
        (str(name), frame.index.get_level_values(level).to_series())
        for level, name in enumerate(frame.index.names)
        if name is not None and name not in frame.columns
    ]
    columns = []
    for name, series in named_series:
        # Parquet cannot store every categorical, such as the intervals from `pandas.cut`.
        if series.dtype.name not in ("object", "category"):
            try:
                columns.append((name, pa.array(series, from_pandas=True)))
                continue
            except pa.ArrowException, TypeError:  # such as a sparse or complex column
                pass
        values = series.astype(object).where(series.notna(), None).tolist()
        columns += _convert_object_column(name, values, frame.columns)
    return columns


def _convert_polars_frame(frame: Any) -> list[tuple[str, Any]]:
    columns = []
    for series in frame.get_columns():
        if str(series.dtype) in ("Object", "Int128", "UInt128"):  # Arrow has no such types.
            columns += _convert_object_column(series.name, series.to_list(), frame.columns)
        else:
            columns.append((series.name, series.to_arrow()))
    return columns


def _convert_object_column(
    name: str, values: list[Any], headers: Container[object]
) -> list[tuple[str, Any]]:
    """Return the column, and for a column of SDK responses the `format` that they imply."""
    columns = [(name, _convert_objects(name, values))]
    if name == "response" and "format" not in headers:
        formats = list(map(infer_format, values))
        if any(formats):
            columns.append(("format", pa.array(formats)))
    return columns


def _convert_objects(name: str, values: list[Any]) -> Any:
    """Return an Arrow array for Python objects, whose types may differ between rows."""
    if name in NESTED_FIELDS and not all(v is None or isinstance(v, str | float) for v in values):
        # An Arrow struct would reorder the keys, and their order breaks ties between options.
        cells = [
            None if value is None else encode_json({name: value}, row=row)[len(name) + 4 : -1]
            for row, value in enumerate(values)
        ]
        return pa.array(cells, pa.string()).cast(pa.json_())
    if len({type(value) for value in values if value is not None}) == 1:
        try:
            if not pa.types.is_nested((array := pa.array(values)).type):
                return array
        except pa.ArrowException, OverflowError, UnicodeEncodeError:
            pass
    return pa.array([None if value is None else _format_object(value) for value in values])


def _format_object(value: Any) -> bytes:
    """Widen a float32. The reader rejects invalid UTF-8, unless its column is ignored."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict | list | tuple | set):
        return _INVALID_UTF8
    return value if isinstance(value, bytes) else str(value).encode(errors="surrogatepass")
