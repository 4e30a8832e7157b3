"""Decoding of a Parquet file into Arrow batches, within the limits on a file of answers."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from calibrant import limits
from calibrant.errors import build_input_error, build_limit_error
from calibrant.parsing.files.parquet import sizes
from calibrant.parsing.files.streams import check_answer_count
from calibrant.parsing.tables.chunk_limits import MAX_CHUNK_CHARACTERS, MAX_CHUNK_ROWS
from calibrant.parsing.tables.table import check_column_count

_MAX_FOOTER_BYTES = 16 * limits.MIB  # Its parsed form is about ten times larger.


class BatchReader:
    """`fields` describes the columns of each batch."""

    def __init__(self, stream: BinaryIO, max_answers: int) -> None:
        with translate_parquet_errors():
            _check_footer_size(stream)
            self._file = pq.ParquetFile(
                stream,
                buffer_size=sizes.READ_BUFFER_BYTES,
                pre_buffer=False,
                page_checksum_verification=True,
            )
            metadata, schema = self._file.metadata, self._file.schema_arrow
            check_answer_count(metadata.num_rows, max_answers)
            check_column_count(metadata.num_columns)
            if not schema.names:  # pyarrow would divide by the batch size of 0 below.
                raise build_input_error("The table has no columns.")
            _validate_column_chunks(self._file)
            self._batch_sizes = sizes.compute_batch_sizes(stream, metadata)
            self._range_index = _find_range_index(schema, metadata.num_rows)
            if self._range_index:
                schema = schema.append(pa.field(self._range_index[0], pa.int64()))
            self.fields, self.headers = list(schema), schema.names

    def iter_batches(self) -> Iterator[Any]:
        """Yield batches within `MAX_CHUNK_ROWS` and `MAX_ANSWER_BYTES`."""
        first_row = 0
        with translate_parquet_errors():
            for batch in self._iter_merged_batches():
                for part in _split_batch(batch, first_row):
                    yield self._append_range_index(part, first_row)
                    first_row += part.num_rows
        if first_row != self._file.metadata.num_rows:
            raise _build_unreadable_error()

    def _iter_merged_batches(self) -> Iterator[Any]:
        """Merge small batches, so that column inference does not depend on the row groups."""
        pending: list[Any] = []
        row_count = pending_bytes = total_bytes = 0
        for row_group, batch_size in enumerate(self._batch_sizes):
            for encoded in self._file.iter_batches(batch_size, [row_group], use_threads=False):
                batch = _decode_dictionaries(encoded)
                batch_bytes = batch.nbytes
                sizes.check_decoded_size(total_bytes := total_bytes + batch_bytes)
                pending.append(batch)
                row_count, pending_bytes = row_count + batch.num_rows, pending_bytes + batch_bytes
                if row_count >= MAX_CHUNK_ROWS or pending_bytes > MAX_CHUNK_CHARACTERS:
                    yield pa.concat_batches(pending)
                    pending, row_count, pending_bytes = [], 0, 0
        if row_count:
            yield pa.concat_batches(pending)

    def _append_range_index(self, batch: Any, first_row: int) -> Any:
        if self._range_index is None:
            return batch
        name, index = self._range_index
        values = np.array(index[first_row : first_row + batch.num_rows], np.int64)
        return batch.append_column(name, pa.array(values))


@contextmanager
def translate_parquet_errors() -> Iterator[None]:
    try:
        yield
    except pa.ArrowException, OSError, ValueError, OverflowError, KeyError:
        raise _build_unreadable_error() from None


def _build_unreadable_error() -> Exception:
    return build_input_error(
        "The file is not readable as Parquet: it is corrupt, truncated or encrypted. Write it "
        "again without encryption."
    )


def _check_footer_size(stream: BinaryIO) -> None:
    """A file ends with its footer, the footer's length in four bytes, and `PAR1`."""
    stream.seek(-8, io.SEEK_END)
    footer_bytes, signature = int.from_bytes(stream.read(4), "little"), stream.read(4)
    if signature == b"PAR1" and footer_bytes > _MAX_FOOTER_BYTES:
        raise build_limit_error(
            f"The Parquet metadata exceeds the limit of {_MAX_FOOTER_BYTES // limits.MIB} MiB. "
            "Write the file with larger row groups."
        )


def _validate_column_chunks(file: Any) -> None:
    """Open every column chunk without decoding a row, which raises OSError if one is invalid.

    `RowGroupMetaData.column` aborts the process on a corrupt or encrypted chunk.
    """
    for row_group in range(file.num_row_groups):
        next(file.reader.iter_batches(0, [row_group], use_threads=False), None)


def _find_range_index(schema: Any, row_count: int) -> tuple[str, range] | None:
    """Return a named pandas RangeIndex, such as consecutive ids, which is stored as metadata."""
    match schema.pandas_metadata:
        case {"index_columns": [{"name": str(name), "start": int(start), "step": int(step)}]}:
            if name not in schema.names:
                return name, range(start, start + step * row_count, step)
    return None


def _decode_dictionaries(batch: Any) -> Any:
    columns = [
        column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
        for column in batch.columns
    ]
    return pa.RecordBatch.from_arrays(columns, batch.schema.names)


def _split_batch(batch: Any, first_row: int) -> Iterator[Any]:
    if batch.num_rows <= MAX_CHUNK_ROWS and batch.nbytes <= limits.MAX_ANSWER_BYTES:
        yield batch
        return
    if batch.num_rows == 1:
        message = f"The row exceeds the limit of {limits.MAX_ANSWER_BYTES // limits.MIB} MiB."
        raise build_limit_error(message, row=first_row)
    boundary = MAX_CHUNK_ROWS if batch.num_rows > MAX_CHUNK_ROWS else batch.num_rows // 2
    yield from _split_batch(batch.slice(0, boundary), first_row)
    yield from _split_batch(batch.slice(boundary), first_row + boundary)
