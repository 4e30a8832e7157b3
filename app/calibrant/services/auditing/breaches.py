"""Detecting and clearing breaches.

Calibrators fitted on mostly the same uploaded answers share a detector. Otherwise a nightly refit
would reset it, and keep acting on answers that earlier audits have shown to be stale.
"""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence

from sqlalchemy import Connection

from calibrant.core.monitoring.guarantees import describe_guarantee
from calibrant.logs import log_info, log_warning
from calibrant.runtime.settings import Settings
from calibrant.services.auditing.detection import Alarm, find_adverse_seqs, find_alarm
from calibrant.services.auditing.incidents import (
    Incident,
    add_incident,
    clear_incident,
    store_incidents,
)
from calibrant.services.events.status_changes import store_status
from calibrant.services.snapshots.cache import SnapshotCache
from calibrant.services.transactions import begin_dataset_write
from calibrant.storage import lookup
from calibrant.storage.breaches import BreachRecord, add_breach_record
from calibrant.storage.database import Database
from calibrant.storage.queries import calibrators, datasets, decisions
from calibrant.storage.queries.audits import AuditFilter
from calibrant.storage.rows import (
    CalibratorSummaryRow,
    DatasetRow,
    DecisionRow,
    DetectorStateRow,
)


def detect_breaches(
    connection: Connection, dataset: DatasetRow, labelled: Iterable[DecisionRow]
) -> None:
    """Run the change detectors around the newly `labelled` decisions."""
    audits_by_calibrator = defaultdict(list)
    for decision in labelled:
        if decision.audit:
            audits_by_calibrator[decision.revision_id, decision.calibrator].append(decision)
    for (revision_id, version), labelled_audits in sorted(audits_by_calibrator.items()):
        settings = Settings.from_stored(dataset.settings)
        if not (seqs_by_guarantee := find_adverse_seqs(labelled_audits, settings)):
            continue
        states = calibrators.list_detector_states(connection, revision_id)
        unbreached = [state for state in states if not state.breached_at]
        if not (related := find_related_calibrators(version, unbreached)):
            continue
        versions = [state.version for state in related]
        audit_filter = AuditFilter(
            revision_id, get_reset_seq(related), calibrator_versions=versions
        )
        alarms = [
            alarm
            for guarantee, seqs in seqs_by_guarantee.items()
            if (alarm := find_alarm(connection, audit_filter, guarantee, seqs))
        ]
        if alarms:
            first = min(alarms, key=lambda alarm: (alarm.trigger.seq, alarm.guarantee.kind))
            # Calibrators from earlier uploads stay usable, so that a bad upload can be rolled back.
            stale_versions = versions + [
                state.version
                for state in unbreached
                if related[0].sample_from < state.sample_from < first.trigger.decided_at
            ]
            _record_breach(connection, dataset, version, stale_versions, first)


def clear_breach(
    database: Database, snapshots: SnapshotCache, name: str, revision_name: str
) -> None:
    """End the active calibrator's breach. Only later audits can trigger its detector again."""
    with begin_dataset_write(database, snapshots, name) as (connection, dataset):
        revision = lookup.get_revision(connection, dataset, revision_name)
        if (version := revision.active_version) is None:
            raise lookup.build_no_calibrator_error(revision_name)
        calibrator = lookup.get_calibrator(connection, CalibratorSummaryRow, dataset, version)
        if calibrator.breached_at is None:
            return
        last_seq = decisions.get_last_seq(connection, revision.id)
        states = calibrators.list_detector_states(connection, revision.id)
        versions = [s.version for s in states if s.breached_at == calibrator.breached_at]
        calibrators.update_detector_states(
            connection, dataset.id, versions, breached_at=None, watched_after=last_seq
        )
        store_incidents(connection, clear_incident(revision, calibrator.breached_at, last_seq))
        store_status(connection, name, revision, "ok")  # until the next evaluation
        datasets.invalidate_snapshots(connection, dataset.id)
    log_info("breach cleared", dataset=name, revision=revision_name, calibrator=version)


def find_related_calibrators(
    version: int, states: Sequence[DetectorStateRow]
) -> list[DetectorStateRow]:
    """Return the calibrators with the same `sample_from` as `version`, including itself."""
    sample_starts = [state.sample_from for state in states if state.version == version]
    return [state for state in states if state.sample_from in sample_starts]


def get_reset_seq(related: Sequence[DetectorStateRow]) -> int:
    """Return the `seq` after which the shared detector of `related` reads audits."""
    first_served = min(state.served_after for state in related)
    return max(first_served, *(state.watched_after for state in related))


def _record_breach(
    connection: Connection,
    dataset: DatasetRow,
    version: int,
    stale_versions: list[int],
    alarm: Alarm,
) -> None:
    incident = Incident(time.time(), alarm.trigger.decided_at, alarm.after_seq, alarm.trigger.seq)
    calibrators.update_detector_states(
        connection, dataset.id, stale_versions, breached_at=incident.breached_at
    )
    calibrator = lookup.get_calibrator(connection, CalibratorSummaryRow, dataset, version)
    revision = lookup.get_revision(connection, dataset, calibrator.revision)
    last_seq = decisions.get_last_seq(connection, revision.id)
    record = BreachRecord(incident.breached_at, last_seq, alarm.guarantee)
    store_incidents(connection, add_breach_record(add_incident(revision, incident), record))
    if revision.active_version in stale_versions:
        store_status(
            connection, dataset.name, revision, "breached", breach=record, is_known_change=True
        )
    datasets.invalidate_snapshots(connection, dataset.id)
    log_warning(
        "target breached",
        dataset=dataset.name,
        revision=revision.name,
        calibrators=stale_versions,
        guarantee=describe_guarantee(alarm.guarantee),
    )
