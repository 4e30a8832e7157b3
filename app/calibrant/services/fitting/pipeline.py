"""The fit job: reading the calibration set, and fitting a calibrator to it."""

from dataclasses import replace

from sqlalchemy import Connection

from calibrant.core.calibration.fitting import fit_calibration
from calibrant.core.calibration.methods import UnsupportedMethodError
from calibrant.core.fit_warnings import Notice
from calibrant.errors import ConflictError, build_input_error
from calibrant.parsing.schema import Answer
from calibrant.runtime.fit_request import FitRequest
from calibrant.runtime.named_fields import check_named_fields
from calibrant.services.background.process_runner import ProcessRunner
from calibrant.services.calibrators.calibration_set import (
    CalibrationSet,
    SampleScope,
    build_stale_upload_warning,
    read_calibration_set,
)
from calibrant.services.calibrators.lineage import trace_lineage
from calibrant.services.fitting.assessment import PendingFit
from calibrant.services.fitting.persistence import store_fit
from calibrant.services.fitting.queue_source import fit_pool, select_pool
from calibrant.services.fitting.sampling_design import build_sampling_design
from calibrant.services.snapshots.cache import SnapshotCache
from calibrant.storage import lookup
from calibrant.storage.database import Database
from calibrant.storage.queries import revisions
from calibrant.storage.rows import DatasetRow, RevisionRow
from calibrant.views.calibrators import CalibratorView


def fit_calibrator(
    runner: ProcessRunner,
    snapshots: SnapshotCache,
    name: str,
    revision_name: str,
    request: FitRequest,
) -> CalibratorView:
    with runner.database.begin_read() as connection:  # before the job waits in the queue
        dataset = lookup.get_dataset(connection, name)
        requested_revision = revisions.find_revision(connection, dataset.id, revision_name)
    calibrator = runner.run(fit_and_store, name, revision_name, request, requested_revision)
    snapshots.refresh_if_available()
    return calibrator


def fit_and_store(
    database: Database,
    name: str,
    revision_name: str,
    request: FitRequest,
    requested_revision: RevisionRow | None = None,
) -> CalibratorView:
    with database.begin_read() as connection:
        dataset = lookup.get_dataset(connection, name)
        if not (revision := revisions.find_revision(connection, dataset.id, revision_name)):
            raise _build_nothing_to_fit_error(revision_name, [], after_breach=False)
        settings = request.merge_settings(dataset.settings)
        revisions_seen = requested_revision or revision, revision
        if pool := select_pool(connection, dataset, revision, request):
            queue_fit, sample = fit_pool(connection, pool, request, settings)
            scope = SampleScope.from_revision(connection, revision)._replace(upload=None)
        else:
            scope, sample, warnings = _read_sample(
                connection, dataset, revision, request, settings.answer_type
            )
    if pool:
        fit = PendingFit(request, *revisions_seen, scope, sample, *queue_fit, pool)
        return store_fit(database, name, fit)
    warnings += check_named_fields(sample.answers, settings)
    design, design_warnings = build_sampling_design(sample, settings)
    try:
        result = fit_calibration(sample.answers, request.method, request.interpolation, design)
    except UnsupportedMethodError as error:
        raise build_input_error(str(error), field="method") from None
    result = replace(result, warnings=[*warnings, *design_warnings, *result.warnings])
    fit = PendingFit(request, *revisions_seen, scope, sample, request.method, result)
    return store_fit(database, name, fit)


def _read_sample(
    connection: Connection,
    dataset: DatasetRow,
    revision: RevisionRow,
    request: FitRequest,
    answer_type: type[Answer],
) -> tuple[SampleScope, CalibrationSet, list[Notice]]:
    upload = lookup.get_upload(connection, revision, request.upload) if request.upload else None
    since = request.since.timestamp() if request.since else None
    scope = SampleScope.from_revision(connection, revision, upload, since)
    sample, warnings = read_calibration_set(connection, revision, scope, answer_type)
    # If breached answers were uploaded again, the audits since the breach can still be fitted.
    if (
        sample
        and sample.audit_count
        and upload is None
        and revision.changed_at
        and trace_lineage(connection, dataset, revision.id, sample).breached_at
    ):
        stale_warning = build_stale_upload_warning(sample.uploaded_count)
        scope = scope._replace(upload=None, audits_after=0)
        sample, warnings = read_calibration_set(connection, revision, scope, answer_type)
        warnings.append(stale_warning)
    if sample is None:
        after_breach = bool(revision.changed_at)
        raise _build_nothing_to_fit_error(revision.name, warnings, after_breach=after_breach)
    return scope, sample, warnings


def _build_nothing_to_fit_error(
    revision_name: str, warnings: list[Notice], *, after_breach: bool
) -> ConflictError:
    period = " since its breach" if after_breach else ""
    exclusions = "".join(f" {warning.message}" for warning in warnings)
    return ConflictError(
        "nothing_to_fit",
        f"Revision {revision_name!r} has no labelled answers to fit{period}. Upload some, label "
        f"its audits, or check the `revision` parameter and `since`.{exclusions}",
        parameters=("revision",),
    )
