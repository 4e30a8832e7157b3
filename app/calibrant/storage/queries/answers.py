"""Uploaded answers: staged in short transactions, published in one, and purged later."""

import time
from collections.abc import Iterator, Sequence

from sqlalchemy import Connection, delete, exists, func, insert, select, update

from calibrant.storage.bulk import insert_rows, split_into_batches
from calibrant.storage.queries.uploads import build_ancestry_query
from calibrant.storage.rows import AnswerRow, OutcomeChunkRow, fetch_rows, select_fields
from calibrant.storage.tables import answers, outcomes, uploads

_STAGING_TIMEOUT_SECONDS = 3600
_PURGE_BATCH_SIZE = 500
_READ_BATCH_SIZE = 2_000


def create_upload(connection: Connection) -> int:
    statement = insert(uploads).values(staging=True, created_at=time.time())
    upload_id: int = connection.execute(statement.returning(uploads.c.id)).scalar_one()
    return upload_id


def stage_answers(
    connection: Connection,
    upload_id: int,
    first_position: int,
    answer_ids: Sequence[object],
    encoded_answers: Sequence[str],
) -> None:
    positions = range(first_position, first_position + len(answer_ids))
    rows = list(
        zip([upload_id] * len(positions), positions, answer_ids, encoded_answers, strict=True)
    )
    insert_rows(connection, answers, ("upload_id", "position", "answer_id", "answer"), rows)


def stage_outcomes(
    connection: Connection, upload_id: int, first_position: int, encoded_outcomes: str
) -> None:
    values = {"upload_id": upload_id, "position": first_position, "outcomes": encoded_outcomes}
    connection.execute(insert(outcomes), values)


def publish_upload(connection: Connection, upload_id: int, **values: object) -> bool:
    """Attach a staged upload to a revision. Return False if its staging has timed out."""
    statement = update(uploads).where(uploads.c.id == upload_id, uploads.c.staging)
    values |= {"staging": False, "created_at": time.time()}
    return connection.execute(statement.values(values)).rowcount == 1


def abort_upload(connection: Connection, upload_id: int) -> None:
    connection.execute(update(uploads).where(uploads.c.id == upload_id).values(staging=False))


def count_superseded_answers(connection: Connection, parent_id: int, upload_id: int) -> int:
    """Return how many ids of the staged upload are among the answers of `parent_id`."""
    earlier, ancestry = answers.alias(), build_ancestry_query(parent_id)
    is_earlier_id = exists().where(
        earlier.c.answer_id == answers.c.answer_id,
        # Adding 0 keeps SQLite from probing the index once for each ancestor.
        (earlier.c.upload_id + 0).in_(select(ancestry.c.id)),
    )
    query = select(func.count()).where(answers.c.upload_id == upload_id, is_earlier_id)
    return connection.scalar(query) or 0


def iter_answer_batches(
    connection: Connection, upload_ids: Sequence[int]
) -> Iterator[list[AnswerRow]]:
    """Yield the rows of these uploads, in order of upload id and position."""
    query = select_fields(answers, AnswerRow).order_by(answers.c.upload_id, answers.c.position)
    for id_batch in split_into_batches(sorted(upload_ids)):
        result = connection.execute(
            query.where(answers.c.upload_id.in_(id_batch)),
            execution_options={"yield_per": _READ_BATCH_SIZE},
        )
        for batch in result.partitions():
            yield list(map(AnswerRow._make, batch))


def list_outcome_chunks(connection: Connection, upload_id: int) -> list[OutcomeChunkRow]:
    """Return the outcomes of the upload and its ancestors, oldest first."""
    ancestry = build_ancestry_query(upload_id)
    query = (
        select_fields(outcomes, OutcomeChunkRow)
        .join(ancestry, ancestry.c.id == outcomes.c.upload_id)
        .order_by(ancestry.c.depth.desc(), outcomes.c.position)
    )
    return fetch_rows(connection, OutcomeChunkRow, query)


def find_orphaned_upload(connection: Connection) -> int | None:
    """Return the id of an upload that was erased, expired, rejected or left by a dead process."""
    timed_out = uploads.c.created_at < time.time() - _STAGING_TIMEOUT_SECONDS
    query = select(uploads.c.id).where(
        uploads.c.revision_id.is_(None), ~uploads.c.staging | timed_out
    )
    upload_id: int | None = connection.scalar(query.limit(1))
    return upload_id


def purge_upload_batch(connection: Connection, upload_id: int) -> bool:
    """Delete one batch of an orphaned upload's answers. Return True if more may remain."""
    is_orphaned = (uploads.c.id == upload_id) & uploads.c.revision_id.is_(None)
    if not connection.execute(update(uploads).where(is_orphaned).values(staging=False)).rowcount:
        return False
    in_upload = answers.c.upload_id == upload_id
    first_position = connection.scalar(select(func.min(answers.c.position)).where(in_upload))
    if first_position is None:
        connection.execute(delete(uploads).where(is_orphaned))
        return False
    in_batch = answers.c.position < first_position + _PURGE_BATCH_SIZE
    connection.execute(delete(answers).where(in_upload, in_batch))
    is_purged = (outcomes.c.upload_id == upload_id) & (outcomes.c.position <= first_position)
    connection.execute(delete(outcomes).where(is_purged))
    return True
