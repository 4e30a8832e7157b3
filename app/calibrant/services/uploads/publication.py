"""Turning staged answers into a numbered upload, in one transaction."""

import time
from typing import NamedTuple

from sqlalchemy import Connection

from calibrant import limits
from calibrant.core.answers import AnswerShape
from calibrant.errors import UnavailableError, build_input_error, build_limit_error
from calibrant.parsing.answers import describe_shape
from calibrant.parsing.files import ColumnReport
from calibrant.services.uploads.history import activate_upload
from calibrant.storage import lookup
from calibrant.storage.queries import answers, audits, decisions, revisions, uploads
from calibrant.storage.rows import RevisionRow, UploadRow, decode_shape
from calibrant.views.uploads import Stored


class StagedAnswers(NamedTuple):
    upload_id: int
    row_count: int
    shape: AnswerShape
    digest: str
    has_anonymous_rows: bool
    columns: ColumnReport | None


def publish_answers(
    connection: Connection,
    dataset_id: int,
    revision: RevisionRow,
    staged: StagedAnswers,
    *,
    replace: bool,
    activate: bool,
) -> Stored:
    previous = uploads.find_upload(connection, revision.id, id=revision.active_upload_id)
    if replace:
        upload = _publish_replacement(connection, revision, staged, activate=activate)
        replaced_count, added_count = revision.answers, staged.row_count
    else:
        upload = _publish_addition(connection, revision, previous, staged)
        added_count = upload.total - revision.answers
        replaced_count = staged.row_count - added_count
    if activate:
        activate_upload(connection, dataset_id, revision, upload)
        # Only a replacement restarts the sample, whether or not `upload` has a parent.
        replaced_at = time.time() if replace else revision.replaced_at
        revisions.update_revision(connection, revision.id, replaced_at=replaced_at)
    elif upload.id != revision.active_upload_id:  # A repeated upload restarts its retention period.
        uploads.update_uploads(connection, [upload.id], retired_at=time.time())
    return Stored(
        stored=staged.row_count,
        total=upload.total,
        replaced=replaced_count,
        columns=staged.columns,
        added=added_count,
        audits_replaced=audits.count_labelled_audits(
            connection, revision.id, revision.audits_after, upload.audits_after
        ),
        upload=upload.number or 0,
        previous_upload=previous.number if previous else None,
        active=activate or upload.id == revision.active_upload_id,
    )


def _publish_replacement(
    connection: Connection, revision: RevisionRow, staged: StagedAnswers, *, activate: bool
) -> UploadRow:
    last_seq = max(revision.audits_after, decisions.get_last_seq(connection, revision.id))
    identical = _list_identical_uploads(connection, revision, staged.digest)
    numbered = [row for row in identical if row.number]
    if not numbered:
        return _number_upload(connection, revision, staged, None, staged.row_count, last_seq)
    answers.abort_upload(connection, staged.upload_id)
    source = identical[0]
    upload = max(numbered, key=lambda row: (row.id == revision.active_upload_id, row.id))
    if not activate:
        return upload
    uploads.update_uploads(connection, [source.id], created_at=time.time())
    if upload.audits_after == last_seq:
        return upload
    # Moving `audits_after` could not be undone, so number an upload that has no rows of its own.
    alias = staged._replace(upload_id=answers.create_upload(connection))
    return _number_upload(connection, revision, alias, source.id, source.total, last_seq)


def _list_identical_uploads(
    connection: Connection, revision: RevisionRow, digest: str
) -> list[UploadRow]:
    """Return the upload that holds exactly these rows, if any, followed by its aliases."""
    source = uploads.find_upload(connection, revision.id, digest=digest, parent_id=None)
    if source is None:
        return []
    return [
        source,
        *uploads.list_uploads(connection, revision.id, digest=digest, parent_id=source.id),
    ]


def _publish_addition(
    connection: Connection, revision: RevisionRow, parent: UploadRow | None, staged: StagedAnswers
) -> UploadRow:
    if parent is None:
        existing = uploads.find_upload(
            connection, revision.id, digest=staged.digest, parent_id=None
        )
        superseded_count = 0
    else:
        if (stored_shape := decode_shape(parent.shape)) != staged.shape:
            message = (
                f"A concurrent upload changed this revision to {describe_shape(stored_shape)}."
            )
            raise build_input_error(message, row=0)
        existing = uploads.find_upload(
            connection, revision.id, digest=staged.digest, parent_id=parent.id
        )
        if _is_retry(connection, parent, staged):
            existing = parent
        superseded_count = answers.count_superseded_answers(connection, parent.id, staged.upload_id)
    if existing and existing.number:
        answers.abort_upload(connection, staged.upload_id)
        return existing
    total = revision.answers - superseded_count + staged.row_count
    if total > limits.MAX_ANSWERS_PER_REVISION:
        raise build_limit_error(
            f"A revision is limited to {limits.MAX_ANSWERS_PER_REVISION:,} answers; got {total:,}."
        )
    parent_id = parent.id if parent else None
    return _number_upload(connection, revision, staged, parent_id, total, revision.audits_after)


def _is_retry(connection: Connection, parent: UploadRow, staged: StagedAnswers) -> bool:
    """Rows with ids replace themselves. Without ids, only the digest can identify a retry."""
    if not staged.has_anonymous_rows:
        return parent.digest == staged.digest
    return any(row.digest == staged.digest for row in uploads.list_ancestry(connection, parent.id))


def _number_upload(
    connection: Connection,
    revision: RevisionRow,
    staged: StagedAnswers,
    parent_id: int | None,
    total: int,
    audits_after: int,
) -> UploadRow:
    number = (revision.last_upload_number or 0) + 1
    if not answers.publish_upload(
        connection,
        staged.upload_id,
        revision_id=revision.id,
        number=number,
        parent_id=parent_id,
        total=total,
        shape=staged.shape,
        digest=staged.digest,
        audits_after=audits_after,
        retired_at=time.time(),
    ):
        raise UnavailableError("upload_expired", "The upload took over an hour. Send it again.")
    revisions.update_revision(connection, revision.id, last_upload_number=number)
    return lookup.get_upload(connection, revision, number)
