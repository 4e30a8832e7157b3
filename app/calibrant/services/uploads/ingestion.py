"""Validating and storing an uploaded file of labelled answers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

from sqlalchemy import Connection

from calibrant.core.answers import AnswerShape
from calibrant.errors import ConflictError
from calibrant.runtime.labelled_chunks import (
    build_empty_file_error,
    iter_labelled_chunks,
    reject_duplicate_ids,
)
from calibrant.runtime.settings import Settings
from calibrant.services.background.process_runner import ProcessRunner
from calibrant.services.background.retention import discard_upload_on_error
from calibrant.services.revision_limits import check_revision_limit
from calibrant.services.snapshots.cache import SnapshotCache
from calibrant.services.spooling import SpooledBody
from calibrant.services.uploads.outcomes import encode_outcomes
from calibrant.services.uploads.publication import StagedAnswers, publish_answers
from calibrant.services.uploads.staging import stage_rows
from calibrant.storage.database import Database
from calibrant.storage.queries import answers, datasets, revisions
from calibrant.storage.rows import DatasetRow, RevisionRow, decode_shape
from calibrant.views.uploads import Stored


@dataclass(frozen=True)
class UploadRequest:
    dataset_name: str
    revision_name: str
    replace: bool  # False appends.
    activate: bool = True
    settings: Settings = field(default_factory=Settings)  # overrides for parsing; not stored
    simulated: bool = False


def upload_answers(
    runner: ProcessRunner, snapshots: SnapshotCache, request: UploadRequest, body: SpooledBody
) -> Stored:
    runner.database.require_available()
    result = body.run_job(runner, store_answers, request, body)
    snapshots.refresh_if_available()
    return result


def store_answers(database: Database, request: UploadRequest, body: SpooledBody) -> Stored:
    """Validate and stage `body` in chunks, then publish it atomically."""
    upload_id, stored_settings, shape = begin_upload(database, request, _find_revision_shape)
    settings = Settings.from_stored(request.settings.merge_into(stored_settings))
    with discard_upload_on_error(database, upload_id):
        staged = _stage_file(database, upload_id, body, settings, shape)
        return _publish_upload(database, request, staged)


def begin_upload(
    database: Database,
    request: UploadRequest,
    find_shape: Callable[[Connection, int, str], AnswerShape | None],
) -> tuple[int, dict[str, Any], AnswerShape | None]:
    """Return a new upload's id, the stored settings, and the shape that an addition must have.

    `find_shape` takes the dataset's id and the revision's name.
    """
    stored_settings, shape = {}, None
    with database.begin_write() as connection:
        if dataset := datasets.find_dataset(connection, request.dataset_name):
            require_same_origin(dataset, request)
            stored_settings = dataset.settings
            if not request.replace:
                shape = find_shape(connection, dataset.id, request.revision_name)
        return answers.create_upload(connection), stored_settings, shape


def _find_revision_shape(connection: Connection, dataset_id: int, name: str) -> AnswerShape | None:
    revision = revisions.find_revision(connection, dataset_id, name)
    return decode_shape(revision.shape) if revision and revision.shape else None


def _stage_file(
    database: Database,
    upload_id: int,
    body: SpooledBody,
    settings: Settings,
    shape: AnswerShape | None,
) -> StagedAnswers:
    parsing = settings.build_parsing_settings()
    file = body.open_labelled_file(parsing)
    row_count, seen_ids, digest = 0, set[object](), sha256()
    with file.locate_errors():
        for chunk in iter_labelled_chunks(file, parsing, shape):
            reject_duplicate_ids(chunk, seen_ids)
            outcomes = encode_outcomes([row.id for row in chunk.rows], chunk.answers)
            with database.begin_bulk_write() as connection:
                answers.stage_outcomes(connection, upload_id, row_count, outcomes)
            digest.update(stage_rows(database, upload_id, row_count, chunk.rows))
            row_count += len(chunk.rows)
            shape = chunk.answers.shape
    if not row_count or shape is None:
        raise build_empty_file_error()
    has_anonymous_rows = len(seen_ids) < row_count
    return StagedAnswers(
        upload_id, row_count, shape, digest.hexdigest(), has_anonymous_rows, file.columns
    )


def lock_or_create_revision(
    connection: Connection, request: UploadRequest
) -> tuple[DatasetRow, RevisionRow]:
    defaults = Settings().model_dump(mode="json")
    dataset = datasets.lock_or_create_dataset(
        connection, request.dataset_name, defaults, simulated=request.simulated
    )
    require_same_origin(dataset, request)
    if not (revision := revisions.find_revision(connection, dataset.id, request.revision_name)):
        check_revision_limit(len(revisions.list_revisions(connection, dataset.id)))
        revision = revisions.create_revision(connection, dataset.id, request.revision_name)
        datasets.invalidate_snapshots(connection, dataset.id)
    return dataset, revision


def _publish_upload(database: Database, request: UploadRequest, staged: StagedAnswers) -> Stored:
    with database.begin_write() as connection:
        dataset, revision = lock_or_create_revision(connection, request)
        return publish_answers(
            connection,
            dataset.id,
            revision,
            staged,
            replace=request.replace,
            activate=request.activate,
        )


def require_same_origin(dataset: DatasetRow, request: UploadRequest) -> None:
    if dataset.simulated != request.simulated:
        raise ConflictError(
            "simulated_dataset",
            f"Simulated and real answers cannot share a dataset. Use a name other than "
            f"{dataset.name!r}, or delete that dataset first.",
        )
