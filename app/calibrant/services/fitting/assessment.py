"""Assessing a finished fit against the present state of its revision."""

from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Connection

from calibrant.core.calibration.fitting import FitResult
from calibrant.core.calibration.methods import Method
from calibrant.errors import ConflictError
from calibrant.runtime.calibrator import build_fit_evidence
from calibrant.runtime.fit_request import FitRequest
from calibrant.runtime.policy_validation import check_policy_against_calibrators
from calibrant.services.calibrators.calibration_set import (
    CalibrationSet,
    SampleScope,
)
from calibrant.services.calibrators.lineage import Lineage, trace_lineage
from calibrant.services.fitting.activation import Activation, decide_activation
from calibrant.services.fitting.incumbent import measure_incumbent_coverage, needs_removed_feature
from calibrant.services.fitting.queue_source import measure_competing_coverage
from calibrant.services.labels.pool_state import StoredPool
from calibrant.storage.queries import calibrators, revisions
from calibrant.storage.rows import DatasetRow, RevisionRow


@dataclass(frozen=True)
class PendingFit:
    """A result that has not been stored yet, with its inputs."""

    request: FitRequest
    requested_revision: RevisionRow  # when the request arrived
    revision: RevisionRow  # when the sample was read
    scope: SampleScope
    sample: CalibrationSet
    method: Method
    result: FitResult
    pool: StoredPool | None = None  # if `sample` has the labels of its queue


class Assessment(NamedTuple):
    """Valid while the dataset's `stamp`, and the revision's `activation_count`, are unchanged."""

    dataset: DatasetRow
    revision: RevisionRow
    lineage: Lineage
    activation: Activation


def assess_fit(connection: Connection, dataset: DatasetRow, fit: PendingFit) -> Assessment:
    revision = revisions.find_revision(connection, dataset.id, fit.revision.name)
    if not revision or (revision.id, revision.incidents) != (
        fit.revision.id,
        fit.revision.incidents,
    ):
        raise build_changed_error(fit, "was deleted, breached or cleared")
    settings = fit.request.merge_settings(dataset.settings)
    lineage = _trace_sample(connection, dataset, fit)
    evidence = build_fit_evidence(fit.sample.answers, fit.result, settings, lineage.looks)
    # Stored option names were checked against a calibrator, and may belong to another revision.
    check_names = fit.request.settings.names_options or not dataset.last_version
    options_by_step = [step.vocabulary for step in fit.sample.answers.steps]
    check_policy_against_calibrators([evidence], [options_by_step], check_names=check_names)
    threshold = evidence.find_threshold(settings.risk_target)
    incumbent_coverage = None
    version = revision.active_version
    if (
        fit.request.activate
        and version
        and not needs_removed_feature(connection, dataset, version, settings)
    ):
        incumbent_coverage = (
            measure_competing_coverage(connection, dataset, version, fit.pool, settings)
            if fit.pool
            else measure_incumbent_coverage(connection, dataset, version, fit.sample, settings)
        )
    activation = decide_activation(
        fit.request,
        coverage=threshold.coverage or 0,
        incumbent_coverage=incumbent_coverage,
        is_breached=lineage.breached_at is not None,
        requested=fit.requested_revision,
        current=revision,
    )
    return Assessment(dataset, revision, lineage, activation)


def _trace_sample(connection: Connection, dataset: DatasetRow, fit: PendingFit) -> Lineage:
    if fit.pool is None:
        return trace_lineage(connection, dataset, fit.revision.id, fit.sample)
    # A queue's test is anytime-valid, so it has no looks. Its calibrators share a detector.
    earlier = calibrators.list_sample_sketches(connection, fit.revision.id, 0)
    return Lineage((), next((r for r in earlier if r.sample_from == fit.pool.row.started_at), None))


def build_changed_error(fit: PendingFit, change: str) -> ConflictError:
    return ConflictError(
        "changed_during_fit",
        f"Revision {fit.revision.name!r} {change} during the fit. Repeat the command or request.",
    )
