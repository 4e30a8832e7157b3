"""Stored calibrators: reading and activating them, and their thresholds and plans."""

import time
from dataclasses import replace

import msgspec
from sqlalchemy import Connection

from calibrant.core.calibration.fitting import CurvePart
from calibrant.core.evaluation.report import Report
from calibrant.core.evaluation.selective_metrics import OptionOutcomes
from calibrant.core.fit_warnings import Notice
from calibrant.core.policies.evidence import PolicyEvidence
from calibrant.core.risk_control.target import RiskTarget
from calibrant.dataclass_fields import get_field_values
from calibrant.runtime.settings import Settings, TargetQuery
from calibrant.services.events.outbox import publish_event
from calibrant.services.snapshots.cache import SnapshotCache
from calibrant.services.snapshots.loading import load_calibrator, load_evidence
from calibrant.services.transactions import begin_dataset_write
from calibrant.services.uploads.history import activate_upload, is_awaiting_activation
from calibrant.storage import lookup
from calibrant.storage.database import Database
from calibrant.storage.queries import calibrators, datasets, revisions, uploads
from calibrant.storage.rows import (
    CalibratorDetailRow,
    CalibratorSummaryRow,
    DatasetRow,
    decode_timestamp,
)
from calibrant.views.calibrator_export import CalibratorExport
from calibrant.views.calibrators import (
    CalibratorSummary,
    CalibratorView,
    PlanView,
    ThresholdView,
)


def list_calibrators(
    database: Database, name: str, revision_name: str | None
) -> list[CalibratorSummary]:
    """Return calibrators oldest first, over all revisions if `revision_name` is None."""
    with database.begin_read() as connection:
        dataset = lookup.get_dataset(connection, name)
        revision_ids = {row.id for row in lookup.get_revisions(connection, dataset, revision_name)}
        settings = Settings.from_stored(dataset.settings)
        return [
            _build_summary(
                row, load_evidence(connection, dataset, row, settings), settings.risk_target
            )
            for row in calibrators.list_calibrators(connection, dataset.id)
            if row.revision_id in revision_ids
        ]


def get_calibrator(
    database: Database, name: str, version: int, query: TargetQuery
) -> CalibratorView:
    with database.begin_read() as connection:
        dataset = lookup.get_dataset(connection, name)
        return read_calibrator_view(connection, dataset, version, query)


def export_calibrator(
    database: Database, name: str, version: int, query: TargetQuery
) -> CalibratorExport:
    with database.begin_read() as connection:
        dataset = lookup.get_dataset(connection, name)
        settings = Settings.from_stored(dataset.settings)
        view = read_calibrator_view(connection, dataset, version, query)
        calibrator = load_calibrator(connection, dataset, version, settings)
    return CalibratorExport.from_calibrator(calibrator, view, settings)


def activate_calibrator(
    database: Database, snapshots: SnapshotCache, name: str, version: int, revision_name: str | None
) -> CalibratorView:
    with begin_dataset_write(database, snapshots, name) as (connection, dataset):
        row = lookup.get_calibrator(connection, CalibratorSummaryRow, dataset, version)
        lookup.require_calibrator_revision(revision_name, row.revision, version)
        revision = lookup.get_revision(connection, dataset, row.revision)
        activation_count = (revision.activation_count or 0) + 1
        revisions.update_revision(connection, revision.id, activation_count=activation_count)
        if row.active_version != version:
            set_active_version(connection, dataset.id, row.revision_id, version)
            # Promoting a trial fit also adopts the answers that were uploaded for it.
            upload = uploads.find_upload(connection, revision.id, id=row.upload_id)
            if upload and upload.number and is_awaiting_activation(upload, revision):
                activate_upload(connection, dataset.id, revision, upload)
        return read_calibrator_view(connection, dataset, version, TargetQuery())


def get_threshold(snapshots: SnapshotCache, name: str, query: TargetQuery) -> ThresholdView:
    dataset = snapshots.get_snapshot(name)
    if query.revision_name not in dataset.active_calibrators:
        dataset = snapshots.get_fresh_snapshot(name)  # Another worker may just have fitted it.
    active = dataset.get_active_calibrator(query.revision_name)
    threshold = active.get_threshold(query.resolve_target(dataset.settings))
    return ThresholdView.from_threshold(threshold, active.calibrator.version)


def get_plan(snapshots: SnapshotCache, name: str, query: TargetQuery) -> PlanView:
    dataset = snapshots.get_fresh_snapshot(name)
    calibrator = dataset.get_active_calibrator(query.revision_name).calibrator
    plan = calibrator.evidence.build_plan(query.resolve_target(dataset.settings))
    return PlanView(**get_field_values(plan), calibrator=calibrator.version)


def set_active_version(
    connection: Connection, dataset_id: int, revision_id: int, version: int
) -> None:
    dataset_name, revision = revisions.get_revision_by_id(connection, revision_id)
    is_rollback = version < (revision.active_version or 0)
    # Drift is measured on traffic after activation, against the new calibrator's answers.
    revisions.update_revision(
        connection,
        revision_id,
        active_version=version,
        recent_confidence=None,
        counted_since=time.time(),
        active_decisions=0,
        active_actions=0,
        rolled_back_at=time.time() if is_rollback else None,
    )
    publish_event(
        connection,
        "calibrator_activated",
        dataset_name=dataset_name,
        revision_name=revision.name,
        calibrator=version,
        message=f"Calibrator {version} is now active.",
    )
    datasets.invalidate_snapshots(connection, dataset_id)


def read_calibrator_view(
    connection: Connection, dataset: DatasetRow, version: int, query: TargetQuery
) -> CalibratorView:
    settings = Settings.from_stored(dataset.settings)
    row = lookup.get_calibrator(connection, CalibratorSummaryRow, dataset, version)
    lookup.require_calibrator_revision(query.revision, row.revision, version)
    evidence = load_evidence(connection, dataset, row, settings)
    summary = _build_summary(row, evidence, query.resolve_target(settings))
    detail = lookup.get_calibrator(connection, CalibratorDetailRow, dataset, version)
    outcomes = evidence.outcomes or OptionOutcomes.from_bytes(detail.option_evidence)
    acting, warnings = evidence.measure_threshold(summary.threshold, outcomes)
    return CalibratorView(
        **get_field_values(replace(summary, warnings=[*summary.warnings, *warnings])),
        parameters=detail.parameters,
        report=msgspec.convert(detail.report, Report),
        curve=msgspec.convert(detail.curve, list[CurvePart]),
        acting=acting,
    )


def _build_summary(
    row: CalibratorSummaryRow, evidence: PolicyEvidence, target: RiskTarget
) -> CalibratorSummary:
    threshold = evidence.find_threshold(target)
    return CalibratorSummary(
        version=row.version,
        revision=row.revision,
        method=row.method,
        active=row.active_version == row.version,
        breached=row.breached_at is not None,
        answers=row.answers,
        audits=row.audits,
        look=max(len(evidence.statistics.looks), 1),
        created_at=decode_timestamp(row.created_at),
        threshold=ThresholdView.from_threshold(threshold, row.version),
        warnings=msgspec.convert(row.warnings, list[Notice]),
        source="queue" if evidence.statistics.stream else "answers",
    )
