"""Storing a fit atomically with its upload, settings and activation."""

import time
from dataclasses import replace

from msgspec import to_builtins
from sqlalchemy import Connection

from calibrant.core.monitoring.drift import compute_histogram
from calibrant.core.sampling.fingerprints import Fingerprints
from calibrant.runtime.settings import TargetQuery
from calibrant.services.calibrators.lineage import Lineage
from calibrant.services.calibrators.registry import read_calibrator_view, set_active_version
from calibrant.services.fitting.assessment import (
    Assessment,
    PendingFit,
    assess_fit,
    build_changed_error,
)
from calibrant.services.uploads.history import activate_upload, extends_answers
from calibrant.storage import lookup
from calibrant.storage.database import Database
from calibrant.storage.queries import calibrators, datasets, decisions
from calibrant.storage.rows import DatasetRow, RevisionRow
from calibrant.views.calibrators import CalibratorView


def store_fit(database: Database, name: str, fit: PendingFit) -> CalibratorView:
    # The assessment is too slow to hold the lock, so it is repeated if another writer intervenes.
    columns, version = _encode_result(fit), None
    while version is None:
        with database.begin_read() as connection:
            assessment = assess_fit(connection, lookup.get_dataset(connection, name), fit)
        with database.begin_write() as connection:
            version = _commit_fit(connection, fit, assessment, columns)
    with database.begin_read() as connection:
        dataset = assessment.dataset
        dataset = dataset._replace(settings=fit.request.settings.merge_into(dataset.settings))
        view = read_calibrator_view(connection, dataset, version, TargetQuery())
    return replace(view, not_activated=assessment.activation.reason)


def _commit_fit(
    connection: Connection, fit: PendingFit, assessment: Assessment, columns: dict[str, object]
) -> int | None:
    """Return the new version, or None if `assessment` is out of date."""
    dataset = lookup.get_dataset(connection, assessment.dataset.name, lock=True)
    if dataset.stamp != assessment.dataset.stamp:
        return None
    revision = lookup.get_revision(connection, dataset, fit.revision.name)
    if revision.activation_count != assessment.revision.activation_count:
        return None
    version = dataset.last_version + 1
    lineage, activation = assessment.lineage, assessment.activation
    calibrators.insert_calibrator(
        connection,
        dataset_id=dataset.id,
        version=version,
        revision_id=revision.id,
        sample_from=_get_sample_start(fit, lineage),
        served_after=decisions.get_last_seq(connection, revision.id),
        breached_at=lineage.breached_at,
        looks=lineage.looks,
        **columns,
    )
    settings = dataset.settings
    if activation.adopts_inputs:
        settings = fit.request.settings.merge_into(settings)
        if fit.request.upload:
            _adopt_upload(connection, dataset, revision, fit, fit.request.upload)
    if activation.activates_calibrator:
        set_active_version(connection, dataset.id, revision.id, version)
    datasets.update_dataset(connection, dataset.id, last_version=version, settings=settings)
    return version


def _adopt_upload(
    connection: Connection, dataset: DatasetRow, revision: RevisionRow, fit: PendingFit, number: int
) -> None:
    upload = lookup.get_upload(connection, revision, number)
    if upload.id == revision.active_upload_id:
        return
    is_new_addition = upload.parent_id is not None and upload.activated_at is None
    if is_new_addition and not extends_answers(upload, revision):
        raise build_changed_error(fit, "received other answers")
    activate_upload(connection, dataset.id, revision, upload)


def _get_sample_start(fit: PendingFit, lineage: Lineage) -> float:
    """Return when the calibration set begins, which identifies its change detector."""
    if fit.pool:
        return fit.pool.row.started_at
    if lineage.predecessor:
        return lineage.predecessor.sample_from
    upload, revision = fit.scope.upload, fit.revision
    if upload and upload.id != revision.active_upload_id and not extends_answers(upload, revision):
        return time.time()
    return max(fit.scope.decided_since, revision.replaced_at or 0, revision.changed_at or 0)


def _encode_result(fit: PendingFit) -> dict[str, object]:
    """Return the columns of `calibrators` that do not depend on the assessment."""
    answers, result = fit.sample.answers, fit.result
    options_by_step = [step.find_shared_options() for step in answers.steps]
    histogram = compute_histogram(answers.confidence).tolist()
    if fit.pool:  # Its labelled answers do not represent the traffic.
        pool = fit.pool.pool
        options_by_step, histogram = pool.options_by_step, pool.confidence_histogram
    return {
        "since": fit.scope.decided_since or None,
        "method": fit.method,
        "answers": len(answers),
        "audits": fit.sample.audit_count,
        "upload_id": fit.scope.upload.id if fit.scope.upload else None,
        "shape": answers.shape,
        "options": options_by_step,
        "histogram": histogram,
        "warnings": to_builtins(result.warnings),
        "parameters": result.parameters,
        "report": to_builtins(result.report),
        "curve": to_builtins(result.curve),
        "evidence": result.threshold_statistics.to_bytes(),
        "option_evidence": result.option_outcomes.to_bytes(),
        "fingerprints": Fingerprints.from_rows(fit.sample.row_fingerprints).to_bytes(),
    }
