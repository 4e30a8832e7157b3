"""Storing decisions. A retry counts once; a known id with new numbers replaces its record."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from sqlalchemy import Connection

from calibrant.services.auditing.breaches import detect_breaches
from calibrant.services.decisions.counters import TrafficCounter, store_counters
from calibrant.services.decisions.record_builder import RevisionKey, WriteResult
from calibrant.services.labels.grading import transfer_label
from calibrant.services.labels.pending import apply_pending_labels
from calibrant.services.revision_limits import can_create_empty_revision
from calibrant.storage.queries import datasets, decisions, revisions
from calibrant.storage.rows import DatasetRow, DecisionRow, NewDecisionRow, RevisionTrafficRow


def store_decisions(
    connection: Connection, key: RevisionKey, records: Sequence[NewDecisionRow]
) -> WriteResult:
    """Return the retried ids that were already audits, or None if the revision is unavailable."""
    datasets_by_id = datasets.lock_datasets(connection, [key.dataset_id])
    return store_in_locked_datasets(connection, datasets_by_id, {key: records}, {}).get(key)


def store_in_locked_datasets(
    connection: Connection,
    datasets_by_id: Mapping[int, DatasetRow],
    records_by_key: Mapping[RevisionKey, Sequence[NewDecisionRow]],
    anonymous_counters: Mapping[RevisionKey, TrafficCounter],
) -> dict[RevisionKey, WriteResult]:
    """Return the result of each key whose revision is available. The arguments are not changed."""
    keys = [
        key for key in {*records_by_key, *anonymous_counters} if key.dataset_id in datasets_by_id
    ]
    revisions_by_key = _find_or_create_revisions(connection, keys)
    counters_by_id: dict[int, TrafficCounter] = defaultdict(TrafficCounter)
    results: dict[RevisionKey, WriteResult] = {}
    labelled_audits = []
    for key, revision in revisions_by_key.items():
        counter = counters_by_id[revision.id]
        if key in anonymous_counters:
            counter.add_counter(anonymous_counters[key])
        if records := records_by_key.get(key):
            dataset = datasets_by_id[key.dataset_id]
            results[key], labelled = _store_records(connection, dataset, revision, records, counter)
            labelled_audits.append((dataset, labelled))
    revisions_by_id = {revision.id: revision for revision in revisions_by_key.values()}
    store_counters(connection, ((row, counters_by_id[row.id]) for row in revisions_by_id.values()))
    for dataset, labelled in labelled_audits:
        detect_breaches(connection, dataset, labelled)
    return results


def _store_records(
    connection: Connection,
    dataset: DatasetRow,
    revision: RevisionTrafficRow,
    records: Sequence[NewDecisionRow],
    counter: TrafficCounter,
) -> tuple[WriteResult, list[DecisionRow]]:
    """Update `counter`. Return the result, and the new audits that already have a label."""
    records_by_id = {record.answer_id: record for record in records}
    retries, replaced_seqs = [], []
    for stored in decisions.find_in_revision(connection, revision.id, list(records_by_id)):
        record = transfer_label(stored, records_by_id.pop(stored.answer_id))
        if record.digest == stored.digest:
            retries.append((stored, record))
            continue
        if record.audit and not stored.audit:  # That label was self-selected, so request it again.
            record = record._replace(correct=None)
        records_by_id[stored.answer_id] = record
        replaced_seqs.append(stored.seq)
        counter.remove_decision(stored.decided_at, acted=stored.acted)

    retry_updates = {
        stored.seq: _build_retry_update(stored, record)
        for stored, record in retries
        if record.reply != stored.reply
    }
    decisions.update_decisions(connection, retry_updates)
    decisions.delete_decisions(connection, replaced_seqs)
    if new_records := list(records_by_id.values()):
        if dataset.has_pending_labels:
            new_records = apply_pending_labels(connection, dataset, revision.name, new_records)
        decisions.insert_decisions(connection, revision.id, new_records)
        counter.add_decisions(
            new_records[0].decided_at,
            np.array([record.raw_confidence for record in new_records]),
            sum(record.acted for record in new_records),
        )
        counter.add_audits(new_records)
    labelled_ids = [r.answer_id for r in new_records if r.audit and r.correct is not None]
    labelled = decisions.find_in_revision(connection, revision.id, labelled_ids)
    return {stored.answer_id for stored, _ in retries if stored.audit}, labelled


def _build_retry_update(stored: DecisionRow, retry: NewDecisionRow) -> dict[str, object]:
    """A retry updates the response and may become an audit, but keeps its `seq` and time."""
    return {
        "reply": retry.reply,
        "correct": None if stored.correct is None else retry.correct,
        "audit": stored.audit or retry.audit,
        "all_deferred": stored.all_deferred if stored.audit else retry.all_deferred,
    }


def _find_or_create_revisions(
    connection: Connection, keys: Sequence[RevisionKey]
) -> dict[RevisionKey, RevisionTrafficRow]:
    """Omit a revision that has been deleted, or whose creation would exceed a limit."""
    names = [(key.dataset_id, key.revision_name) for key in keys]
    found = revisions.find_traffic_states(connection, names)
    for key, name in zip(keys, names, strict=True):
        if name in found or key.revision_id is not None:
            continue
        existing = revisions.list_revisions(connection, key.dataset_id)
        if can_create_empty_revision([bool(r.answers or r.active_version) for r in existing]):
            datasets.invalidate_snapshots(connection, key.dataset_id)
            found[name] = RevisionTrafficRow(revisions.create_revision(connection, *name).id, *name)
    return {key: found[name] for key, name in zip(keys, names, strict=True) if name in found}
