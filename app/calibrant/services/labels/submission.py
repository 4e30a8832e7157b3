"""Storing labels for recorded decisions and pool answers."""

from collections import Counter

from sqlalchemy import Connection

from calibrant.errors import build_input_error
from calibrant.parsing.ground_truth import Label
from calibrant.parsing.identifiers import normalize_identifier
from calibrant.parsing.label_spelling import check_label_spelling
from calibrant.runtime.labelling.grading import LabelledAnswer
from calibrant.runtime.settings import Settings
from calibrant.services.auditing.breaches import detect_breaches
from calibrant.services.labels.grading import LabelledDecision, grade_decisions
from calibrant.services.labels.pending import store_pending_labels, supersede_pending_labels
from calibrant.services.labels.pool_grading import store_pool_labels
from calibrant.services.labels.pool_state import load_pool
from calibrant.services.snapshots.cache import SnapshotCache
from calibrant.services.transactions import begin_dataset_write
from calibrant.storage import lookup
from calibrant.storage.database import Database
from calibrant.storage.queries import decisions, pools, revisions
from calibrant.storage.rows import DatasetRow
from calibrant.views.labels import LabelsMatched


def add_labels(
    database: Database,
    snapshots: SnapshotCache,
    name: str,
    revision_name: str | None,
    labels: list[Label],
) -> LabelsMatched:
    with begin_dataset_write(database, snapshots, name) as (connection, dataset):
        return store_labels(connection, dataset, revision_name, labels)


def store_labels(
    connection: Connection, dataset: DatasetRow, revision_name: str | None, labels: list[Label]
) -> LabelsMatched:
    """Label the answers of one revision, or of all if `revision_name` is None."""
    indices_by_id = _index_labels(labels)
    if revision_name is None:
        matches = decisions.find_in_dataset(connection, dataset.id, list(indices_by_id))
    else:
        revision = lookup.get_revision(connection, dataset, revision_name)
        matches = decisions.find_in_revision(connection, revision.id, list(indices_by_id))
    pool_matches = {
        row: pools.find_answers(
            connection, pools.list_upload_ids(connection, row.revision_id), list(indices_by_id)
        )
        for row in pools.list_pools(connection, dataset.id, revision_name)
    }
    labelled_pairs = {(decision.answer_id, decision.revision_id) for decision in matches}
    labelled_pairs |= {(i, row.revision_id) for row, ids in pool_matches.items() for i in ids}
    match_counts = Counter(answer_id for answer_id, _ in labelled_pairs)
    for answer_id, count in match_counts.items():
        if count > 1 and labels[indices_by_id[answer_id]].correct is not None:
            raise build_input_error(
                f"`correct` is ambiguous: {count} revisions have this id. Set the `revision` "
                "parameter, or send only the `label`.",
                row=indices_by_id[answer_id],
                field="correct",
                parameters=("revision",),
            )

    indices = [indices_by_id[decision.answer_id] for decision in matches]
    parsing = Settings.from_stored(dataset.settings).build_parsing_settings()
    grades = grade_decisions(
        [LabelledDecision(d, labels[i], i) for d, i in zip(matches, indices, strict=True)],
        parsing.binary_options,
    )
    changes = [
        (decision, grade)
        for decision, grade in zip(matches, grades, strict=True)
        if grade != (decision.label, decision.correct)
    ]
    incorrect = sorted(decision for decision, grade in changes if not grade.correct)  # by `seq`
    options = parsing.options or ()
    stored = decisions.iter_answers(connection, [decision.seq for decision in incorrect])
    for decision, (encoded_answer, _) in zip(incorrect, stored, strict=True):
        index = indices_by_id[decision.answer_id]
        check_label_spelling(labels[index], encoded_answer, options, index)

    decisions.update_decisions(connection, {d.seq: grade._asdict() for d, grade in changes})
    for revision_id in {decision.revision_id for decision, _ in changes}:
        revisions.update_revision(connection, revision_id)
    detect_breaches(connection, dataset, [d._replace(correct=g.correct) for d, g in changes])
    for row, answers_by_id in pool_matches.items():
        items_by_id = {
            answer_id: LabelledAnswer(answers_by_id[answer_id], labels[index].truth, index)
            for answer_id, index in indices_by_id.items()
            if answer_id in answers_by_id
        }
        if items_by_id:
            store_pool_labels(connection, load_pool(connection, row), items_by_id, parsing)
            revisions.update_revision(connection, row.revision_id)
    matched_truths, unknown_truths = {}, {}
    for answer_id, index in indices_by_id.items():
        if answer_id in match_counts:
            matched_truths[answer_id] = labels[index].truth
        else:
            check_label_spelling(labels[index], None, options, index)
            unknown_truths[answer_id] = labels[index].truth
    supersede_pending_labels(connection, dataset, revision_name, matched_truths)
    store_pending_labels(connection, dataset, revision_name, unknown_truths)
    return LabelsMatched(len(match_counts), list(unknown_truths))


def _index_labels(labels: list[Label]) -> dict[str, int]:
    """Return the index of each id's last label, which wins as it would in a later request."""
    indices_by_id = {}
    for index, label in enumerate(labels):
        label.validate_fields(index)
        indices_by_id[normalize_identifier(label.id, row=index, field="id")] = index
    return indices_by_id
