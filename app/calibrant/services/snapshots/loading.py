"""Building snapshots from stored rows."""

from dataclasses import replace

from sqlalchemy import Connection

from calibrant.core.calibration.methods import load_model
from calibrant.core.evaluation.selective_metrics import OptionOutcomes
from calibrant.core.option_names import normalize_names
from calibrant.core.policies.evidence import PolicyEvidence
from calibrant.core.risk_control.alpha_spending import Look
from calibrant.core.risk_control.threshold_statistics import ThresholdStatistics
from calibrant.runtime.calibrator import Calibrator
from calibrant.runtime.settings import Settings
from calibrant.services.snapshots.models import ActiveCalibrator, DatasetSnapshot, RevisionSnapshot
from calibrant.storage import lookup
from calibrant.storage.breaches import find_breach_record
from calibrant.storage.queries import revisions
from calibrant.storage.rows import (
    CalibratorModelRow,
    CalibratorOutcomesRow,
    CalibratorSummaryRow,
    DatasetRow,
    RevisionRow,
    decode_shape,
)


def load_evidence(
    connection: Connection,
    dataset: DatasetRow,
    row: CalibratorModelRow | CalibratorSummaryRow,
    settings: Settings,
) -> PolicyEvidence:
    def load_outcomes() -> OptionOutcomes:
        stored = lookup.get_calibrator(connection, CalibratorOutcomesRow, dataset, row.version)
        outcomes = OptionOutcomes.from_bytes(stored.option_evidence)
        if outcomes.segments and outcomes.segments.field != settings.segment_field:
            return replace(outcomes, segments=None)  # Another field partitions the traffic.
        return outcomes

    shape, looks = decode_shape(row.shape), tuple(map(Look._make, row.looks or ()))
    return PolicyEvidence.from_calibrator(
        replace(ThresholdStatistics.from_bytes(row.evidence), looks=looks),
        load_outcomes,
        shape,
        _normalize_options(row.options)[-1],
        settings.build_policy_settings(shape),
    )


def _normalize_options(options_by_step: list[list[str] | None]) -> list[list[str] | None]:
    """A stored calibrator may have names that are not in NFC."""
    return [options and sorted(normalize_names(options)) for options in options_by_step]


def load_calibrator(
    connection: Connection, dataset: DatasetRow, version: int, settings: Settings
) -> Calibrator:
    row = lookup.get_calibrator(connection, CalibratorModelRow, dataset, version)
    return Calibrator(
        version=row.version,
        revision=row.revision,
        method=row.method,
        model=load_model(row.method, row.parameters),
        shape=decode_shape(row.shape),
        options_by_step=_normalize_options(row.options),
        confidence_histogram=row.histogram,
        evidence=load_evidence(connection, dataset, row, settings),
    )


def load_snapshot(
    connection: Connection, dataset: DatasetRow, previous: DatasetSnapshot | None = None
) -> DatasetSnapshot:
    """Load `dataset`, reusing the calibrators and thresholds of `previous` that still apply."""
    settings = Settings.from_stored(dataset.settings)
    target = settings.risk_target
    reusable = {}
    if (
        previous
        and (previous.id, previous.salt) == (dataset.id, dataset.salt)
        and previous.settings.options == settings.options
        and previous.settings.segment_field == settings.segment_field
        and previous.settings.build_policy_settings() == settings.build_policy_settings()
    ):
        reusable = previous.active_calibrators

    def load_active(revision: RevisionRow, breached_at: float | None) -> ActiveCalibrator | None:
        if revision.active_version is None:
            return None
        breach_state = breached_at is not None, find_breach_record(revision, breached_at)
        cached = reusable.get(revision.name)
        if cached and cached.calibrator.version == revision.active_version:
            return ActiveCalibrator(cached.calibrator, cached.get_threshold(target), *breach_state)
        calibrator = load_calibrator(connection, dataset, revision.active_version, settings)
        threshold = calibrator.evidence.find_threshold(target)
        return ActiveCalibrator(calibrator, threshold, *breach_state)

    return DatasetSnapshot(
        id=dataset.id,
        name=dataset.name,
        stamp=dataset.stamp,
        salt=dataset.salt,
        simulated=dataset.simulated,
        created_at=dataset.created_at,
        settings=settings,
        revisions={
            row.name: RevisionSnapshot(
                row.id,
                row.name,
                row.answers,
                row.pool_size or 0,
                row.created_at,
                load_active(row, breached_at),
            )
            for row, breached_at in revisions.list_revisions_with_breach_state(
                connection, dataset.id
            )
        },
    )
