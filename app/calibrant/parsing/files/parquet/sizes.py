"""The decoded size of a Parquet file, computed before its values are expanded.

Run-length and dictionary encodings let a small file describe gigabytes of values.
"""

from dataclasses import dataclass
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq
lazy import pyarrow.compute as pc

from calibrant import limits
from calibrant.parsing.files.streams import build_decompression_limit_error
from calibrant.parsing.tables.chunk_limits import MAX_CHUNK_ROWS

READ_BUFFER_BYTES = 64 * 1024  # per column. Without a buffer, a whole row group is read at once.

_VALUE_BYTES = 8  # a number, or the offset and nesting levels of a string
_AVERAGE_BATCH_BYTES = 4 * limits.MIB
_WORST_CASE_BATCH_BYTES = 256 * limits.MIB


@dataclass
class _RowGroupSize:
    total_bytes: int = 0
    max_repeated_bytes: int = 0  # the most that one row can copy from dictionaries and prefixes


def compute_batch_sizes(stream: BinaryIO, metadata: Any) -> list[int]:
    """Return the number of rows to decode at once in each row group, or raise a 413 error."""
    row_groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    value_bytes = [
        max(metadata.schema.column(leaf).length, _VALUE_BYTES)
        for leaf in range(metadata.num_columns)
    ]
    sizes = [_get_declared_size(row_group, value_bytes) for row_group in row_groups]
    check_decoded_size(total_bytes := sum(size.total_bytes for size in sizes))

    file = pq.ParquetFile(
        stream,
        metadata=metadata,
        read_dictionary=range(metadata.num_columns),
        buffer_size=READ_BUFFER_BYTES,
        pre_buffer=False,
        arrow_extensions_enabled=False,
    )
    for index, (row_group, size) in enumerate(zip(row_groups, sizes, strict=True)):
        for leaf in range(metadata.num_columns):
            chunk = row_group.column(leaf)
            if any(encoding.startswith("DELTA") for encoding in chunk.encodings):
                if "DELTA_BYTE_ARRAY" in chunk.encodings:  # Each value repeats a prefix.
                    size.max_repeated_bytes += chunk.total_uncompressed_size
            elif chunk.physical_type == "BYTE_ARRAY" and _uses_dictionary(chunk):
                expanded_bytes, max_entry_bytes = _measure_dictionary(file, index, leaf)
                size.total_bytes += expanded_bytes
                size.max_repeated_bytes += max_entry_bytes
                check_decoded_size(total_bytes := total_bytes + expanded_bytes)
    return [
        _choose_batch_size(row_group.num_rows, size)
        for row_group, size in zip(row_groups, sizes, strict=True)
    ]


def check_decoded_size(size_bytes: int) -> None:
    if size_bytes > limits.MAX_DECOMPRESSED_BYTES:
        raise build_decompression_limit_error(limits.MAX_DECOMPRESSED_BYTES)


def _get_declared_size(row_group: Any, value_bytes: list[int]) -> _RowGroupSize:
    chunks = map(row_group.column, range(len(value_bytes)))
    return _RowGroupSize(
        sum(
            max(chunk.total_uncompressed_size, chunk.num_values * width, 0)
            for chunk, width in zip(chunks, value_bytes, strict=True)
        )
    )


def _uses_dictionary(chunk: Any) -> bool:
    return any(encoding.endswith("DICTIONARY") for encoding in chunk.encodings)


def _measure_dictionary(file: Any, row_group: int, leaf: int) -> tuple[int, int]:
    """Return the bytes that a column's dictionary indices expand to, and its longest entry."""
    expanded_bytes = max_entry_bytes = entry_count = 0
    for batch in file.reader.iter_batches(MAX_CHUNK_ROWS, [row_group], [leaf], use_threads=False):
        array = _get_leaf_array(batch.column(0))
        if not pa.types.is_dictionary(array.type):
            break
        if 0 < entry_count < len(array.dictionary):
            break  # The writer has switched to plain values, which the declared size includes.
        entry_count, lengths = len(array.dictionary), pc.binary_length(array.dictionary)
        expanded_bytes += pc.sum(lengths.take(array.indices)).as_py() or 0
        max_entry_bytes = pc.max(lengths).as_py() or 0
    return expanded_bytes, max_entry_bytes


def _get_leaf_array(array: Any) -> Any:
    while pa.types.is_nested(array.type):
        array = array.field(0) if pa.types.is_struct(array.type) else array.values
    return array


def _choose_batch_size(row_count: int, size: _RowGroupSize) -> int:
    by_average = _AVERAGE_BATCH_BYTES * row_count // max(size.total_bytes, 1)
    by_worst_case = _WORST_CASE_BATCH_BYTES // max(size.max_repeated_bytes, 1)
    return max(1, min(MAX_CHUNK_ROWS, by_average, by_worst_case))
