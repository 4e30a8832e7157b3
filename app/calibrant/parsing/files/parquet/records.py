"""A Parquet file with a nested output column, such as `probabilities`, as JSON answers."""

import json
import math
from collections.abc import Iterator
from decimal import Decimal
from functools import partial
from typing import Any

import pyarrow as pa

from calibrant.errors import build_input_error
from calibrant.parsing.files.parquet.batches import BatchReader, translate_parquet_errors
from calibrant.parsing.json_decoding import decode_json
from calibrant.parsing.json_encoding import encode_json
from calibrant.parsing.row_errors import ChunkBuilder
from calibrant.parsing.schema import NESTED_FIELDS, Answer, build_array_type
from calibrant.parsing.tables.column_inference import infer_record_mapping
from calibrant.parsing.tables.column_names import ColumnNames
from calibrant.parsing.tables.table import ColumnReport, build_column_report


def has_nested_output(reader: BatchReader, names: ColumnNames) -> bool:
    """Return whether the output is in a nested column, and `names` selects no other output."""
    return not names.selects_output() and any(
        field.name in NESTED_FIELDS
        and field.name not in names.list_ignored_columns()
        and (field.name != "response" or "format" in reader.headers)
        and (pa.types.is_nested(field.type) or isinstance(field.type, pa.JsonType))
        for field in reader.fields
    )


class RecordReader:
    """Has the interface of `TableReader`."""

    def __init__(
        self, reader: BatchReader, names: ColumnNames, answer_type: type[Answer], *, labelled: bool
    ) -> None:
        self._reader, self._answer_type = reader, answer_type
        self._mapping = infer_record_mapping(
            reader.headers, names, answer_type.attribute_by_name, labelled=labelled
        )

    def iter_chunks(self, builder: ChunkBuilder) -> Iterator[list[Answer]]:
        for batch in self._reader.iter_batches():
            yield builder.build_chunk(batch.num_rows, partial(self._build_answers, batch))

    def build_report(self) -> ColumnReport:
        return build_column_report(self._mapping, header_line=1)

    def get_field_header(self, field: str | None) -> str | None:
        return self._mapping.get_field_header(field)

    def _build_answers(self, batch: Any, row_slice: slice) -> list[Answer]:
        batch = batch[row_slice]
        records: list[dict[str, Any]] = [{} for _ in range(batch.num_rows)]
        mapping = self._mapping
        for field, column in (mapping.columns_by_role | mapping.named_columns).items():
            array = batch.column(column)
            is_json = isinstance(array.type, pa.JsonType)
            with translate_parquet_errors():
                values = array.to_pylist(maps_as_pydicts="strict")
            for row, value in enumerate(values):
                if value is None or (field in mapping.named_columns and _is_nan(value)):
                    continue
                try:
                    value = json.loads(value) if is_json else _convert_value(value)
                except ValueError, RecursionError:
                    message = "The cell contains invalid JSON or binary data."
                    raise build_input_error(message, row=row, field=field) from None
                records[row][field] = (
                    bool(value) if field == "correct" and value in (0, 1) else value
                )
        rows = (encode_json(record, row=row) for row, record in enumerate(records))
        return decode_json(b"[%b]" % b",".join(rows), build_array_type(self._answer_type))


def _is_nan(value: object) -> bool:
    return isinstance(value, float) and math.isnan(value)


def _convert_value(value: Any) -> Any:
    """Return JSON types. A struct has every key in every row, so null is an absent key."""
    if isinstance(value, dict):
        return {key: _convert_value(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return list(map(_convert_value, value))
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    return value.decode() if isinstance(value, bytes) else value
