"""The monitor: a revision's status on live traffic."""

import numpy as np
from sqlalchemy import Connection

from calibrant.core.monitoring.change_detection import WINDOW_SIZE
from calibrant.core.monitoring.drift import BIN_COUNT, measure_drift
from calibrant.core.monitoring.guarantees import list_guarantees
from calibrant.services.auditing import breaches
from calibrant.services.auditing.incidents import exclude_cleared_incidents
from calibrant.services.decisions.writer import DecisionWriter
from calibrant.services.events.status_changes import STATUS_MESSAGES
from calibrant.services.monitoring.guarantees import AuditWindow
from calibrant.services.monitoring.history import compute_rate, read_history
from calibrant.services.monitoring.messages import NO_CALIBRATOR_MESSAGE, describe_status
from calibrant.services.snapshots.cache import SnapshotCache
from calibrant.services.snapshots.models import DatasetSnapshot
from calibrant.storage import lookup
from calibrant.storage.breaches import find_breach_record
from calibrant.storage.database import Database
from calibrant.storage.queries import audits, calibrators, revisions
from calibrant.storage.rows import (
    DetectorStateRow,
    MonitoredAuditRow,
    RevisionRow,
    decode_timestamp,
)
from calibrant.views.monitoring import (
    ActiveTraffic,
    Breach,
    CalibratorHealth,
    Monitor,
    MonitorStatus,
    MonitorWindow,
)


def get_monitor(
    database: Database,
    snapshots: SnapshotCache,
    writer: DecisionWriter,
    name: str,
    revision_name: str,
) -> Monitor:
    writer.flush_counters(snapshots.get_snapshot(name).id)
    dataset = snapshots.get_fresh_snapshot(name)
    with database.begin_read() as connection:
        revision = revisions.find_revision(connection, dataset.id, revision_name)
        if revision is None and dataset.revisions:
            raise lookup.build_unknown_revision_error(name, revision_name)
        health = assess_health(connection, dataset, revision)
        history = read_history(connection, revision.id if revision else 0)
    totals = history.totals
    return Monitor(
        **vars(health),
        revision=revision_name,
        target_accuracy=dataset.settings.target_accuracy,
        decisions=totals["decisions"],
        acted=totals["acted"],
        coverage=compute_rate(totals["acted"], totals["decisions"]),
        audits=totals["audits"],
        labelled=totals["labelled"],
        response_rate=compute_rate(totals["labelled"], totals["audits"]),
        response_rate_acted=compute_rate(totals["labelled_actions"], totals["audited_actions"]),
        response_rate_deferred=compute_rate(
            totals["labelled"] - totals["labelled_actions"],
            totals["audits"] - totals["audited_actions"],
        ),
        period=history.period_unit,
        history=history.periods,
        since=history.since,
        active=_build_active_traffic(revision) if revision else None,
    )


def get_statuses(
    database: Database, snapshots: SnapshotCache, writer: DecisionWriter, names: list[str]
) -> dict[tuple[str, str], MonitorStatus]:
    """Return the status by (dataset, revision), without the cost of full monitors."""
    writer.flush_counters()
    snapshots.refresh_if_available()
    with database.begin_read() as connection:
        return {
            (dataset.name, revision.name): assess_health(connection, dataset, revision).status
            for dataset in filter(None, map(snapshots.by_name.get, names))
            for revision in revisions.list_revisions(connection, dataset.id)
        }


def assess_health(
    connection: Connection, dataset: DatasetSnapshot, revision: RevisionRow | None
) -> CalibratorHealth:
    active = dataset.active_calibrators.get(revision.name) if revision else None
    states = calibrators.list_detector_states(connection, revision.id) if revision else []
    related = breaches.find_related_calibrators(active.calibrator.version, states) if active else []
    if not revision or not active or not related:
        return CalibratorHealth("no_data", NO_CALIBRATOR_MESSAGE)

    (breached_at,) = (s.breached_at for s in related if s.version == active.calibrator.version)
    record = find_breach_record(revision, breached_at)
    # A suspension makes every decision an audit, and those would displace the breach's evidence.
    is_suspended = dataset.settings.on_breach == "defer"
    max_seq = record.last_seq if record and is_suspended else audits.MAX_SEQ
    recent = _list_recent_audits(connection, revision.id, related, max_seq)
    audited = exclude_cleared_incidents(recent, revision)
    window = AuditWindow(audited, breaches.get_reset_seq(related))
    certified_by_guarantee = list_guarantees(active.threshold)
    breached_key = record.guarantee.key if record else ("accuracy", None, None)
    guarantees = tuple(
        window.assess_guarantee(
            guarantee,
            is_certified=is_certified,
            is_breached=breached_at is not None and guarantee.key == breached_key,
        )
        for guarantee, is_certified in certified_by_guarantee.items()
    )
    actions = window.summarize_actions(list(certified_by_guarantee))
    live_histogram = np.round(revision.recent_confidence or np.zeros(BIN_COUNT))
    drift = measure_drift(active.calibrator.confidence_histogram, live_histogram)

    is_monitored = actions.is_monitored and all(guarantee.monitored for guarantee in guarantees)
    has_traffic = drift.live_answers or any(audit.promised or audit.promise for audit in recent)
    status: MonitorStatus = "ok" if has_traffic else "no_data"
    if breached_at is not None:
        status = "breached"
    elif active.threshold.threshold is None:
        status = "not_acting"
    elif any(guarantee.status == "at_risk" for guarantee in guarantees):
        status = "at_risk"
    elif drift.drifted and (is_monitored or not actions.labelled_count):
        status = "drift"  # It is the only status that needs no labels.
    elif not is_monitored:
        status = "unmonitored"
    breach, labels_needed = record and Breach.from_guarantee(record.guarantee), None
    if status == "not_acting":
        message = f"{STATUS_MESSAGES[status]} {active.threshold.message}"
        if answers_needed := active.threshold.answers_needed:
            labels_needed = answers_needed - active.calibrator.evidence.statistics.labels
    else:
        message = describe_status(status, guarantees, actions, breach)
    return CalibratorHealth(
        status=status,
        message=message,
        calibrator=active.calibrator.version,
        threshold=active.threshold.threshold,
        breached_at=None if breached_at is None else decode_timestamp(breached_at),
        audited_actions=actions.audit_count,
        labelled_actions=actions.accuracy.sample_size,
        accuracy=actions.accuracy.value,
        accuracy_interval=actions.accuracy.interval,
        drift=drift,
        labels_needed=labels_needed,
        monitored=is_monitored,
        breach=breach,
        guarantees=guarantees,
        window=_describe_window(audited) if audited else None,
    )


def _list_recent_audits(
    connection: Connection, revision_id: int, related: list[DetectorStateRow], max_seq: int
) -> list[MonitoredAuditRow]:
    """The query has no further condition, so that it reads at most WINDOW_SIZE rows."""
    audit_filter = audits.AuditFilter(revision_id, min(s.served_after for s in related), max_seq)
    versions = {state.version for state in related}
    latest = audits.list_latest_audits(connection, audit_filter, WINDOW_SIZE)
    return [audit for audit in latest if audit.calibrator in versions]


def _describe_window(audited: list[MonitoredAuditRow]) -> MonitorWindow:
    return MonitorWindow(
        start=decode_timestamp(audited[0].decided_at),
        end=decode_timestamp(audited[-1].decided_at),
        audits=len(audited),
        labelled=sum(audit.correct is not None for audit in audited),
    )


def _build_active_traffic(revision: RevisionRow) -> ActiveTraffic | None:
    if revision.active_version is None or revision.counted_since is None:
        return None
    decision_count, action_count = revision.active_decisions or 0, revision.active_actions or 0
    return ActiveTraffic(
        decode_timestamp(revision.counted_since),
        decision_count,
        action_count,
        compute_rate(action_count, decision_count),
    )
