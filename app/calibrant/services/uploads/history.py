"""The numbered uploads of a revision. Exactly one is active once the revision has answers."""

import time

from sqlalchemy import Connection

from calibrant.errors import ConflictError
from calibrant.services.snapshots.cache import SnapshotCache
from calibrant.services.transactions import begin_dataset_write
from calibrant.storage import lookup
from calibrant.storage.database import Database
from calibrant.storage.queries import datasets, revisions, uploads
from calibrant.storage.rows import RevisionRow, UploadRow, decode_timestamp
from calibrant.views.uploads import UploadView


def list_uploads(database: Database, name: str, revision_name: str) -> list[UploadView]:
    with database.begin_read() as connection:
        dataset = lookup.get_dataset(connection, name)
        if not revisions.list_revisions(connection, dataset.id):
            return []  # With no revisions, `revision_name` cannot be a misspelling.
        revision = lookup.get_revision(connection, dataset, revision_name)
        rows = uploads.list_uploads(connection, revision.id)
    views = [_build_view(row, row.id == revision.active_upload_id) for row in rows if row.number]
    return sorted(views, key=lambda view: view.number)


def restore_upload(
    database: Database, snapshots: SnapshotCache, name: str, revision_name: str, number: int
) -> UploadView:
    with begin_dataset_write(database, snapshots, name) as (connection, dataset):
        revision = lookup.get_revision(connection, dataset, revision_name)
        upload = lookup.get_upload(connection, revision, number)
        if upload.id != revision.active_upload_id:
            activate_upload(connection, dataset.id, revision, upload)
    return _build_view(upload, is_active=True)


def delete_upload(
    database: Database, snapshots: SnapshotCache, name: str, revision_name: str, number: int
) -> None:
    with begin_dataset_write(database, snapshots, name, use_reserve=True) as (connection, dataset):
        revision = lookup.get_revision(connection, dataset, revision_name)
        upload = lookup.get_upload(connection, revision, number)
        if upload.id == revision.active_upload_id:
            raise ConflictError(
                "upload_active",
                f"Upload {number} holds the revision's answers. Restore or upload another first.",
            )
        uploads.erase_uploads(connection, revision.id, [upload.id])


def activate_upload(
    connection: Connection, dataset_id: int, revision: RevisionRow, upload: UploadRow
) -> None:
    """Make `upload` the revision's answers, with the audits that followed it."""
    now = time.time()
    if revision.active_upload_id is not None:
        uploads.update_uploads(connection, [revision.active_upload_id], retired_at=now)
    uploads.update_uploads(connection, [upload.id], activated_at=now, retired_at=None)
    revisions.update_revision(
        connection,
        revision.id,
        active_upload_id=upload.id,
        answers=upload.total,
        shape=upload.shape,
        audits_after=upload.audits_after,
        replaced_at=revision.replaced_at if extends_answers(upload, revision) else now,
    )
    datasets.invalidate_snapshots(connection, dataset_id)


def extends_answers(upload: UploadRow, revision: RevisionRow) -> bool:
    """Return whether `upload` was added to the revision's present answers, not replacing them."""
    is_adjacent = revision.active_upload_id in (upload.parent_id, upload.id)
    return is_adjacent and upload.parent_id is not None


def is_awaiting_activation(upload: UploadRow, revision: RevisionRow) -> bool:
    """Return whether `upload` has never been active, and activating it would drop no addition."""
    return upload.activated_at is None and upload.parent_id in (None, revision.active_upload_id)


def _build_view(row: UploadRow, is_active: bool) -> UploadView:
    return UploadView(row.number or 0, row.total, is_active, decode_timestamp(row.created_at))
