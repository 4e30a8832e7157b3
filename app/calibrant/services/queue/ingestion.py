"""Replacing or extending a revision's pool, atomically."""

from dataclasses import replace

from sqlalchemy import Connection

from calibrant.core.answers import AnswerShape
from calibrant.parsing.files import FileSpec
from calibrant.runtime.settings import Settings
from calibrant.services.background.process_runner import ProcessRunner
from calibrant.services.background.retention import discard_upload_on_error
from calibrant.services.labels.pool_state import find_pool
from calibrant.services.queue.arrangement import arrange_pool
from calibrant.services.queue.publication import publish_pool
from calibrant.services.queue.staging import stage_pool, write_recorded_answers
from calibrant.services.snapshots.cache import SnapshotCache
from calibrant.services.spooling import SpooledBody, create_temporary_file
from calibrant.services.uploads.ingestion import (
    UploadRequest,
    begin_upload,
    lock_or_create_revision,
)
from calibrant.storage.database import Database
from calibrant.views.queue import PoolStored


def upload_pool(
    runner: ProcessRunner,
    snapshots: SnapshotCache,
    request: UploadRequest,
    body: SpooledBody | None,
) -> PoolStored:
    """Without a `body`, take the revision's recorded decisions."""
    runner.database.require_available()
    if body is None:
        simulated = snapshots.get_fresh_snapshot(request.dataset_name).simulated
        result = runner.run(_store_recorded_answers, replace(request, simulated=simulated))
    else:
        result = runner.run(store_pool, request, body)
    snapshots.refresh_if_available()
    return result


def store_pool(database: Database, request: UploadRequest, body: SpooledBody) -> PoolStored:
    upload_id, stored_settings, shape = begin_upload(database, request, _find_pool_shape)
    with discard_upload_on_error(database, upload_id):
        staged = stage_pool(database, upload_id, body, Settings.from_stored(stored_settings), shape)
        with database.begin_write() as connection:  # The order of a pool needs the dataset's salt.
            lock_or_create_revision(connection, request)
        # Arranging is too slow to hold the lock, so it is repeated if the pool changes meanwhile.
        while True:
            with database.begin_read() as connection:
                arrangement = arrange_pool(connection, request, staged)
            with database.begin_write() as connection:
                if result := publish_pool(connection, request, staged, arrangement):
                    return result


def _find_pool_shape(connection: Connection, dataset_id: int, name: str) -> AnswerShape | None:
    stored = find_pool(connection, dataset_id, name)
    return stored.pool.shape if stored else None


def _store_recorded_answers(database: Database, request: UploadRequest) -> PoolStored:
    with create_temporary_file() as path:
        with database.begin_read() as connection:
            write_recorded_answers(connection, request.dataset_name, request.revision_name, path)
        return store_pool(database, request, SpooledBody(path, FileSpec("application/x-ndjson")))
