"""When the next automatic refit is due, and with which request."""

import math
from typing import NamedTuple

from sqlalchemy import Connection

from calibrant.core.risk_control.refit_schedule import compute_first_size, compute_next_size
from calibrant.runtime.fit_request import FitRequest
from calibrant.runtime.settings import Settings
from calibrant.services.snapshots.loading import load_evidence
from calibrant.services.snapshots.models import ActiveCalibrator
from calibrant.storage import lookup
from calibrant.storage.queries import calibrators
from calibrant.storage.rows import (
    CalibratorFitRow,
    CalibratorSummaryRow,
    DatasetRow,
    RevisionRow,
    decode_timestamp,
)

_ANY_COVERAGE = math.ulp(0)  # As `min_coverage`, it rejects only a fit that has no threshold.

QUEUE_REQUEST = FitRequest(source="queue", min_coverage=_ANY_COVERAGE)


class RefitPlan(NamedTuple):
    request: FitRequest
    required_label_count: int
    is_paused: bool  # by a rollback


def plan_refit(
    connection: Connection,
    dataset: DatasetRow,
    revision: RevisionRow,
    active: ActiveCalibrator | None,
) -> RefitPlan:
    settings = Settings.from_stored(dataset.settings)
    versions = [s.version for s in calibrators.list_detector_states(connection, revision.id)]
    if not versions:
        return RefitPlan(
            FitRequest(source="answers"), compute_first_size(settings.risk_target), False
        )
    latest, current = (
        lookup.get_calibrator(connection, CalibratorFitRow, dataset, version)
        for version in (max(versions), revision.active_version or max(versions))
    )
    has_threshold = active is not None and active.threshold.threshold is not None
    request = _build_request(current, revision, has_threshold=has_threshold)
    if active and active.calibrator.evidence.statistics.stream:
        # The queue chose this method, and a random sample must match its coverage to replace it.
        min_coverage = request.min_coverage if active.is_breached else active.threshold.coverage
        request = FitRequest(source="answers", min_coverage=min_coverage or None)
    is_paused = (revision.rolled_back_at or 0) > max(latest.created_at, current.breached_at or 0)

    # Every fit is a look, activated or not. A breach starts a new sample.
    if current.breached_at is None:
        previous = max(latest, current, key=lambda row: row.answers)
    elif latest.created_at > current.breached_at:
        previous = latest
    else:
        return RefitPlan(request, compute_first_size(settings.risk_target), is_paused)
    answers_needed = None
    if not has_threshold or current.breached_at is not None:
        row = lookup.get_calibrator(connection, CalibratorSummaryRow, dataset, previous.version)
        evidence = load_evidence(connection, dataset, row, settings)
        answers_needed = evidence.find_threshold(settings.risk_target).answers_needed
    required_count = compute_next_size(previous.answers, answers_needed, settings.risk_target)
    return RefitPlan(request, required_count, is_paused)


def _build_request(
    current: CalibratorFitRow, revision: RevisionRow, *, has_threshold: bool
) -> FitRequest:
    """Repeat the choices behind `current`. Its `since` ends when the answers are replaced."""
    since = current.since if current.created_at > (revision.replaced_at or 0) else None
    return FitRequest(
        source="answers",
        method=current.method,
        interpolation=current.interpolation or "linear",
        since=decode_timestamp(since) if since else None,
        min_coverage=_ANY_COVERAGE if has_threshold else None,
    )
