"""Making an arranged pool the revision's, with every label that applies to it."""

import time

from sqlalchemy import Connection

from calibrant.errors import UnavailableError
from calibrant.runtime.settings import Settings
from calibrant.services.labels.pool_grading import transfer_pool_label
from calibrant.services.queue.arrangement import Arrangement
from calibrant.services.queue.staging import StagedPool
from calibrant.services.uploads.ingestion import UploadRequest, lock_or_create_revision
from calibrant.storage.queries import (
    answers,
    datasets,
    decisions,
    pending_labels,
    pool_labels,
    pools,
    revisions,
)
from calibrant.storage.rows import DatasetRow, PoolLabelRow, RevisionRow
from calibrant.views.queue import PoolStored


def publish_pool(
    connection: Connection, request: UploadRequest, staged: StagedPool, arrangement: Arrangement
) -> PoolStored | None:
    """Return None if `arrangement` is out of date."""
    dataset, revision = lock_or_create_revision(connection, request)
    stamps = [row.stamp for row in pools.list_pools(connection, dataset.id, revision.name)]
    if (revision.id, next(iter(stamps), None)) != arrangement[:2]:
        return None
    if request.replace:
        pools.detach_uploads(connection, revision.id)
    if not answers.publish_upload(
        connection, staged.upload_id, revision_id=revision.id, is_pool=True
    ):
        raise UnavailableError("upload_expired", "The upload took over an hour. Send it again.")
    pools.store_pool(connection, revision.id, arrangement.started_at, arrangement.pool.to_bytes())
    _attach_labels(connection, dataset, revision, arrangement)
    revisions.update_revision(connection, revision.id, pool_size=arrangement.size)
    datasets.invalidate_snapshots(connection, dataset.id)
    label_count = pool_labels.count_labels(connection, revision.id)
    return PoolStored(
        len(staged.ids), arrangement.size, label_count, arrangement.is_restart, staged.columns
    )


def _attach_labels(
    connection: Connection, dataset: DatasetRow, revision: RevisionRow, arrangement: Arrangement
) -> None:
    """A label that does not apply to this pool is kept, with no position."""
    position_by_id = {answer_id: i for i, answer_id in enumerate(arrangement.pool.ids)}
    earlier = {row.answer_id: row for row in pool_labels.list_labels(connection, revision.id)}
    rows = _find_other_labels(connection, dataset, revision, arrangement.pool.ids)
    rows |= {i: row for i, row in earlier.items() if row.label or i not in rows}
    answers_by_id = pools.find_answers(connection, arrangement.upload_ids, list(rows))
    keeps_requests = not arrangement.is_restart and any(row.label for row in earlier.values())

    updated, parsing = [], Settings.from_stored(dataset.settings).build_parsing_settings()
    for answer_id, row in rows.items():
        position, answer = position_by_id.get(answer_id), answers_by_id.get(answer_id)
        if row.label is None:
            if keeps_requests and position is not None:
                updated.append(row._replace(position=position))
        elif answer and (graded := transfer_pool_label(row, answer, parsing)):
            updated.append(graded._replace(position=position))
        elif row.answer:
            updated.append(row._replace(position=None, request_number=None))
    pool_labels.delete_labels(connection, revision.id, list(earlier))
    pool_labels.upsert_labels(connection, revision.id, updated)


def _find_other_labels(
    connection: Connection, dataset: DatasetRow, revision: RevisionRow, answer_ids: list[str]
) -> dict[str, PoolLabelRow]:
    """Return the labels that these ids have as decisions, or that were sent ahead of them."""
    rows, now = {}, time.time()
    if dataset.has_pending_labels:
        pending = pending_labels.find_labels(connection, dataset.id, revision.name, answer_ids)
        rows = {i: PoolLabelRow(i, None, None, None, now, row.label) for i, row in pending.items()}
    labelled = decisions.list_labelled_decisions(connection, revision.id)
    pool_ids = set(answer_ids)
    labelled = [decision for decision in labelled if decision.answer_id in pool_ids]
    stored = decisions.iter_answers(connection, [decision.seq for decision in labelled])
    for decision, (answer, label) in zip(labelled, stored, strict=True):
        answer_id = decision.answer_id or ""
        rows[answer_id] = PoolLabelRow(answer_id, None, None, None, now, label, answer)
    return rows
