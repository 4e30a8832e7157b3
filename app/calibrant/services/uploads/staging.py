"""Writing answers under an upload that belongs to no revision yet."""

from collections.abc import Sequence
from math import ceil

import msgspec

from calibrant.parsing.schema import Answer
from calibrant.storage.database import Database
from calibrant.storage.queries import answers

# On SQLite, recording decisions waits for each transaction: about 2 ms at this size.
_BYTES_PER_TRANSACTION = 128 * 1024
_ROW_OVERHEAD_BYTES = 32

_encode_lines = msgspec.json.Encoder().encode_lines


def stage_rows(
    database: Database, upload_id: int, first_position: int, rows: Sequence[Answer]
) -> bytes:
    """Store one or more `rows`, and return them as JSON Lines.

    These commits need no sync: the durable commit that publishes the upload includes them.
    """
    encoded = _encode_lines(rows)
    answer_ids, lines = [row.id for row in rows], encoded.decode().split("\n")[:-1]
    batch_size = ceil(_BYTES_PER_TRANSACTION / (len(encoded) / len(rows) + _ROW_OVERHEAD_BYTES))
    for start in range(0, len(rows), batch_size):
        batch = slice(start, start + batch_size)
        with database.begin_bulk_write() as connection:
            answers.stage_answers(
                connection, upload_id, first_position + start, answer_ids[batch], lines[batch]
            )
    return encoded
