"""Labels that arrive before their decision."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import msgspec
from sqlalchemy import Connection

from calibrant import limits
from calibrant.errors import CalibrantError, build_limit_error
from calibrant.parsing.ground_truth import Grade, GroundTruth, decode_ground_truth
from calibrant.parsing.label_spelling import check_label_spelling
from calibrant.runtime.settings import Settings
from calibrant.services.labels.grading import LabelledDecision, grade_decisions
from calibrant.storage.queries import datasets, pending_labels, revisions
from calibrant.storage.queries.pending_labels import ANY_REVISION
from calibrant.storage.rows import DatasetRow, NewDecisionRow, PendingLabelRow


def store_pending_labels(
    connection: Connection,
    dataset: DatasetRow,
    revision_name: str | None,
    truths_by_id: Mapping[str, GroundTruth],
) -> None:
    if not truths_by_id:
        return
    encoded = {
        answer_id: msgspec.json.encode(truth).decode() for answer_id, truth in truths_by_id.items()
    }
    pending_labels.upsert_labels(connection, dataset.id, revision_name or ANY_REVISION, encoded)
    if pending_labels.count_labels(connection, dataset.id) > limits.MAX_PENDING_LABELS:
        raise build_limit_error(
            f"A dataset is limited to {limits.MAX_PENDING_LABELS:,} labels whose decisions are not "
            "recorded. Check the ids, or send the decisions first."
        )
    if not dataset.has_pending_labels:
        datasets.update_dataset(connection, dataset.id, has_pending_labels=True)


def supersede_pending_labels(
    connection: Connection,
    dataset: DatasetRow,
    revision_name: str | None,
    truths_by_id: Mapping[str, GroundTruth],
) -> None:
    """Replace the pending labels of recorded ids, so that no revision gets an outdated one."""
    if not dataset.has_pending_labels:
        return
    answer_ids, corrections = list(truths_by_id), {}
    if revision_name is None:
        pending_ids = pending_labels.find_labels(connection, dataset.id, None, answer_ids)
        corrections = {i: truths_by_id[i] for i in pending_ids if truths_by_id[i].correct is None}
    pending_labels.delete_labels(connection, dataset.id, revision_name or ANY_REVISION, answer_ids)
    store_pending_labels(connection, dataset, None, corrections)


def apply_pending_labels(
    connection: Connection,
    dataset: DatasetRow,
    revision_name: str,
    records: Sequence[NewDecisionRow],
) -> list[NewDecisionRow]:
    """Return `records`, with the pending labels of those that have no label.

    A label that is invalid for its decision stays pending, and the decision stays unlabelled.
    """
    answer_ids = [record.answer_id for record in records if record.label is None]
    rows_by_id = pending_labels.find_labels(connection, dataset.id, revision_name, answer_ids)
    if not rows_by_id:
        return list(records)
    options = Settings.from_stored(dataset.settings).options or ()
    items = []
    for record in records:
        if row := rows_by_id.get(record.answer_id):
            with suppress(CalibrantError):
                truth = decode_ground_truth(row.label)
                check_label_spelling(truth, record.answer, options, 0)
                items.append(LabelledDecision(record, truth, 0))
    grades = _grade_valid_labels(items)
    _delete_applied_labels(connection, dataset.id, revision_name, [rows_by_id[i] for i in grades])
    return [
        record._replace(label=grade.label, correct=grade.correct)
        if (grade := grades.get(record.answer_id))
        else record
        for record in records
    ]


def _delete_applied_labels(
    connection: Connection, dataset_id: int, revision_name: str, applied: list[PendingLabelRow]
) -> None:
    """A label for any revision is kept while another revision could decide the same id.

    One that has `correct` is not, because it describes a single prediction.
    """
    pending_labels.delete_labels(
        connection, dataset_id, revision_name, [row.answer_id for row in applied]
    )
    shared = [row for row in applied if row.revision_name == ANY_REVISION]
    if shared and len(revisions.list_revisions(connection, dataset_id)) > 1:
        shared = [row for row in shared if decode_ground_truth(row.label).correct is not None]
    pending_labels.delete_labels(
        connection, dataset_id, ANY_REVISION, [row.answer_id for row in shared]
    )


def _grade_valid_labels(items: Sequence[LabelledDecision]) -> dict[str, Grade]:
    """Return grades by id. An invalid label fails its batch, so bisect to isolate it."""
    try:
        answer_ids = [item.decision.answer_id for item in items]
        return dict(zip(answer_ids, grade_decisions(items), strict=True))
    except CalibrantError:
        if len(items) == 1:
            return {}
        middle = len(items) // 2
        return _grade_valid_labels(items[:middle]) | _grade_valid_labels(items[middle:])
