"""Validating a pool's answers, and writing them under an upload that belongs to no revision yet."""

import time
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection

from calibrant import limits
from calibrant.core.answers import AnswerShape
from calibrant.errors import ConflictError, build_input_error
from calibrant.parsing.answers import get_answer_shape
from calibrant.parsing.files import AnswerFile, ColumnReport
from calibrant.parsing.ground_truth import decode_answer
from calibrant.runtime.labelling.chunks import iter_pool_chunks
from calibrant.runtime.settings import Settings
from calibrant.services.auditing.incidents import decode_incidents, get_last_stale_seq
from calibrant.services.spooling import SpooledBody
from calibrant.services.uploads.staging import stage_rows
from calibrant.storage import lookup
from calibrant.storage.database import Database
from calibrant.storage.queries import decisions
from calibrant.storage.queries.traffic import SECONDS_PER_DAY

_MAX_DECISIONS = 100_000


class StagedPool(NamedTuple):
    upload_id: int
    ids: list[str]
    columns: ColumnReport | None


def stage_pool(
    database: Database,
    upload_id: int,
    body: SpooledBody,
    settings: Settings,
    shape: AnswerShape | None,
) -> StagedPool:
    file = AnswerFile(
        body.path,
        body.spec,
        settings.build_parsing_settings(),
        labelled=False,
        max_answers=limits.MAX_ANSWERS_PER_REVISION,
    )
    ids: list[str] = []
    with file.locate_errors():
        for chunk in iter_pool_chunks(file, settings, shape):
            stage_rows(database, upload_id, len(ids), chunk.rows)
            ids += [str(row.id) for row in chunk.rows]
    if not ids:
        raise build_input_error("A pool needs at least one answer; got 0.", field="answers")
    return StagedPool(upload_id, ids, file.columns)


def write_recorded_answers(
    connection: Connection, name: str, revision_name: str, path: Path
) -> None:
    """Write the answers of the latest recorded decisions to `path`, as JSON Lines.

    Beyond the retention period only labelled decisions remain, which are no random sample.
    """
    dataset = lookup.get_dataset(connection, name)
    revision = lookup.get_revision(connection, dataset, revision_name)
    cleared_seqs = [incident.cleared_seq or 0 for incident in decode_incidents(revision)]
    after_seq = max([get_last_stale_seq(revision), *cleared_seqs])
    since = time.time() - Settings.from_stored(dataset.settings).retention_days * SECONDS_PER_DAY
    latest_shape = None
    with path.open("w", encoding="utf-8") as file:
        for answer in decisions.iter_latest_answers(
            connection, revision.id, after_seq, since, _MAX_DECISIONS
        ):
            shape = get_answer_shape(decode_answer(answer))
            if shape == (latest_shape := latest_shape or shape):
                file.write(f"{answer}\n")
    if latest_shape is None:
        raise ConflictError(
            "no_decisions",
            f"Revision {revision_name!r} has no recorded decisions since its last breach and "
            "within `retention_days`. Send answers with an `id` to be decided, or send a pool.",
        )
