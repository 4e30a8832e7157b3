"""Fitting on the labels of a revision's queue, instead of on a random sample."""

from dataclasses import replace
from functools import partial

import numpy as np
from sqlalchemy import Connection

from calibrant.core.evaluation.selective_metrics import OptionOutcomes
from calibrant.core.monitoring.drift import measure_drift
from calibrant.core.policies.metrics import is_policy_contradicted
from calibrant.core.policies.policy import Policy
from calibrant.core.risk_control.sequential.stream import UNLABELLED
from calibrant.core.sampling.fingerprints import compute_row_fingerprints
from calibrant.errors import ConflictError, build_input_error
from calibrant.runtime.engine import Scorer
from calibrant.runtime.fit_request import FitRequest
from calibrant.runtime.labelling.fitting import QueueFit, find_sampled_labels, fit_queue
from calibrant.runtime.named_fields import check_queue_features
from calibrant.runtime.settings import Settings
from calibrant.services.calibrators.calibration_set import CalibrationSet, SampleScope
from calibrant.services.labels.pool_state import PoolLabels, StoredPool, find_pool, get_pool
from calibrant.services.snapshots.loading import load_calibrator
from calibrant.storage import lookup
from calibrant.storage.queries import uploads
from calibrant.storage.rows import CalibratorSampleRow, DatasetRow, RevisionRow


def select_pool(
    connection: Connection, dataset: DatasetRow, revision: RevisionRow, request: FitRequest
) -> StoredPool | None:
    """Return the pool whose labels `request` fits, or None to fit the uploads and audits."""
    if request.source == "queue":
        stored = get_pool(connection, dataset, revision.name)
        if precedes_breach(stored, revision):
            raise ConflictError(
                "nothing_to_fit",
                "The pool precedes a breach. Send a new pool, or take the decisions since then.",
            )
        return stored
    if request.source or request.upload or request.since:
        return None
    found = find_pool(connection, dataset.id, revision.name)
    if found is None or precedes_breach(found, revision):
        return None
    labels = PoolLabels.from_storage(connection, found)
    upload = uploads.find_upload(connection, revision.id, id=revision.active_upload_id)
    requested_at = max((row.labelled_at or 0 for row in labels.requests), default=0)
    if requested_at > (upload.activated_at or 0 if upload else 0):
        return found
    audits = SampleScope.from_revision(connection, revision).read_audits(connection, revision)
    return None if upload or audits.labelled else found


def precedes_breach(stored: StoredPool, revision: RevisionRow) -> bool:
    return stored.row.started_at < (revision.changed_at or 0)


def fit_pool(
    connection: Connection, stored: StoredPool, request: FitRequest, settings: Settings
) -> tuple[QueueFit, CalibrationSet]:
    pool, outcomes = stored.pool, PoolLabels.from_storage(connection, stored).outcomes
    read_answers = partial(stored.read_answers, connection, settings.answer_type)
    if not len(positions := np.flatnonzero(outcomes != UNLABELLED)):
        raise ConflictError("nothing_to_fit", "The pool has no labels. Label the queue's items.")
    fit = fit_queue(pool, pool.plan_queue(outcomes, settings), read_answers)
    fit = fit._replace(result=check_queue_features(fit.result, settings))
    if request.method not in ("auto", "smooth", fit.method):
        raise build_input_error(
            f"The queue certified the ranking of the method {fit.method!r}; got "
            f"{request.method!r}. Omit `method`, or set `source` to 'answers'.",
            field="method",
        )
    answers, ids = read_answers(positions, True), [pool.ids[i] for i in positions.tolist()]
    fingerprints = compute_row_fingerprints(ids, answers.confidence, answers.correct)
    return fit, CalibrationSet(answers, list(ids), 0, fingerprints, [], None)


def measure_competing_coverage(
    connection: Connection,
    dataset: DatasetRow,
    version: int,
    stored: StoredPool,
    settings: Settings,
) -> float | None:
    """Return the coverage that a fit on the queue must reach to replace calibrator `version`.

    Return None if that calibrator is from this pool, or the pool or its labels count against it.
    """
    row = lookup.get_calibrator(connection, CalibratorSampleRow, dataset, version)
    calibrator, pool = load_calibrator(connection, dataset, version, settings), stored.pool
    if (
        row.breached_at
        or row.sample_from == stored.row.started_at
        or calibrator.shape != pool.shape
        or measure_drift(calibrator.confidence_histogram, pool.confidence_histogram).drifted
    ):
        return None
    threshold = calibrator.evidence.find_threshold(settings.risk_target)
    inclusion = find_sampled_labels(pool, PoolLabels.from_storage(connection, stored).outcomes)
    if not len(inclusion.positions):
        return threshold.coverage
    answer_type = settings.build_parsing_settings(calibrator.feature_names).answer_type
    answers = stored.read_answers(connection, answer_type, inclusion.positions, labelled=True)
    scored = Scorer(calibrator, settings.options).score_answers(answers)
    verdicts = scored.apply_policy(Policy(threshold))
    answers = replace(calibrator.name_options(answers), weight=inclusion.weights)
    outcomes = OptionOutcomes.from_answers(answers, scored.calibrated)
    if is_policy_contradicted(threshold, outcomes, verdicts, np.ones(len(answers), bool)):
        return None
    return threshold.coverage
