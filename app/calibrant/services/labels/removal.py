"""Removing a label, which leaves its answer as if it had never been labelled.

A breach or a calibrator that rests on the label would outlast it, so such a label can only be
corrected.
"""

import time

from pydantic import Field
from sqlalchemy import Connection

from calibrant import limits
from calibrant.errors import ConflictError, NotFoundError
from calibrant.runtime.settings import RevisionQuery, Settings
from calibrant.services.auditing.incidents import get_last_stale_seq
from calibrant.services.auditing.promises import decode_promise
from calibrant.services.snapshots.cache import SnapshotCache
from calibrant.services.transactions import begin_dataset_write
from calibrant.storage import lookup
from calibrant.storage.database import Database
from calibrant.storage.queries import (
    calibrators,
    decisions,
    pending_labels,
    pool_labels,
    pools,
    revisions,
)
from calibrant.storage.queries.traffic import SECONDS_PER_DAY
from calibrant.storage.rows import CalibratorFitRow, DatasetRow, PoolLabelRow, RevisionRow


class LabelQuery(RevisionQuery):
    id: str = Field(pattern=r"^[^\x00]+$", max_length=limits.MAX_TEXT_LENGTH)


def delete_label(
    database: Database, snapshots: SnapshotCache, name: str, query: LabelQuery
) -> None:
    """Remove the label in one revision, or in all if `query` names none."""
    with begin_dataset_write(database, snapshots, name) as (connection, dataset):
        is_found = pending_labels.delete_label(connection, dataset.id, query.revision, query.id)
        for revision in lookup.get_revisions(connection, dataset, query.revision):
            had_decision_label = _delete_decision_label(connection, dataset, revision, query.id)
            if _delete_pool_label(connection, dataset, revision, query.id) or had_decision_label:
                revisions.update_revision(connection, revision.id)
                is_found = True
        if not is_found:
            raise NotFoundError("label_not_found", f"The id {query.id!r} has no label.")


def _delete_decision_label(
    connection: Connection, dataset: DatasetRow, revision: RevisionRow, answer_id: str
) -> bool:
    matches = decisions.find_in_revision(connection, revision.id, [answer_id])
    if not matches or (decision := matches[0]).label is None:
        return False
    is_action = decode_promise(decision.promised, decision.promise).is_action
    is_audited_error = decision.audit and is_action and decision.correct is False
    if is_audited_error and decision.seq <= get_last_stale_seq(revision):
        raise _build_conflict(answer_id, "counted towards a breach", ", then clear the breach")
    retention_days = Settings.from_stored(dataset.settings).retention_days
    if decision.decided_at < time.time() - retention_days * SECONDS_PER_DAY:
        raise _build_conflict(answer_id, "keeps a decision beyond `retention_days` from expiring")
    decisions.update_decisions(connection, {decision.seq: {"label": None, "correct": None}})
    return True


def _delete_pool_label(
    connection: Connection, dataset: DatasetRow, revision: RevisionRow, answer_id: str
) -> bool:
    row = pool_labels.find_labels(connection, revision.id, [answer_id]).get(answer_id)
    if row is None or row.label is None:
        return False
    version = _find_queue_calibrator(connection, dataset, revision)
    if version and row.labelled_at and row.position is not None:
        calibrator = lookup.get_calibrator(connection, CalibratorFitRow, dataset, version)
        if row.labelled_at < calibrator.created_at:
            raise _build_conflict(answer_id, f"supports calibrator {version}", ", then refit")
    if row.request_number is None:
        pool_labels.delete_labels(connection, revision.id, [answer_id])
    else:  # The request remains, so the test waits for this item instead of omitting it.
        request = PoolLabelRow(answer_id, row.position, row.request_number)
        pool_labels.upsert_labels(connection, revision.id, [request])
    return True


def _find_queue_calibrator(
    connection: Connection, dataset: DatasetRow, revision: RevisionRow
) -> int | None:
    """Return the version of the latest calibrator that was fitted on the revision's pool."""
    start_times = [
        row.started_at for row in pools.list_pools(connection, dataset.id, revision.name)
    ]
    states = calibrators.list_detector_states(connection, revision.id)
    return max((s.version for s in states if s.sample_from in start_times), default=None)


def _build_conflict(answer_id: str, reason: str, next_step: str = "") -> ConflictError:
    return ConflictError(
        "label_in_use",
        f"The label of {answer_id!r} {reason}, so it cannot be removed. If it is wrong, send the "
        f"correct label{next_step}.",
    )
