"""Ordering a new or extended pool, so that it continues the earlier one's tests where it can."""

import time
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection

from calibrant import limits
from calibrant.core.answers import Answers
from calibrant.core.calibration.fitting import CurvePart
from calibrant.core.evaluation.report import Report
from calibrant.core.fit_warnings import Notice
from calibrant.core.monitoring.drift import compute_histogram, measure_drift
from calibrant.errors import build_input_error, build_limit_error
from calibrant.parsing.answers import describe_shape, get_answer_shape
from calibrant.parsing.ground_truth import decode_answer
from calibrant.runtime.labelling.pool import Pool, Ranking, order_ids
from calibrant.runtime.settings import Settings
from calibrant.services.calibrators.lineage import load_fingerprints
from calibrant.services.labels.pool_state import (
    PoolLabels,
    StoredPool,
    find_pool,
    read_unlabelled_answers,
)
from calibrant.services.queue.staging import StagedPool
from calibrant.services.snapshots.loading import load_calibrator
from calibrant.services.uploads.ingestion import UploadRequest
from calibrant.storage import lookup
from calibrant.storage.queries import pool_labels, pools
from calibrant.storage.rows import (
    CalibratorDetailRow,
    CalibratorSampleRow,
    CalibratorSummaryRow,
    DatasetRow,
    RevisionRow,
)

_MIN_RETAINED_FRACTION = 0.5  # of the labelled answers, for a pool to continue the earlier one


class Arrangement(NamedTuple):
    revision_id: int
    earlier_stamp: str | None
    upload_ids: list[int]
    size: int
    pool: Pool
    started_at: float
    is_restart: bool  # whether labels had been given for tests that no longer apply


def arrange_pool(connection: Connection, request: UploadRequest, staged: StagedPool) -> Arrangement:
    dataset = lookup.get_dataset(connection, request.dataset_name)
    revision = lookup.get_revision(connection, dataset, request.revision_name)
    earlier = find_pool(connection, dataset.id, revision.name)
    ids, upload_ids, size = staged.ids, [staged.upload_id], len(staged.ids)
    if earlier and not request.replace:
        _require_shape(connection, staged, earlier)
        earlier_upload_ids = pools.list_upload_ids(connection, revision.id)
        size += (revision.pool_size or 0) - pools.count_answers(connection, earlier_upload_ids, ids)
        ids, upload_ids = [*{*earlier.pool.ids, *ids}], [*earlier_upload_ids, staged.upload_id]
    if size > limits.MAX_ANSWERS_PER_REVISION:
        raise build_limit_error(
            f"A pool is limited to {limits.MAX_ANSWERS_PER_REVISION:,} answers; got {size:,}."
        )

    salt, started_at, pool = dataset.salt.encode(), time.time(), None
    answer_type = Settings.from_stored(request.settings.merge_into(dataset.settings)).answer_type
    has_labels = earlier is not None and pool_labels.count_labels(connection, revision.id) > 0
    if earlier and has_labels and _retains_labels(connection, earlier, upload_ids):
        started_at = earlier.row.started_at  # A breach stays with these labels.
        remaining_ids = set(ids)
        leading_ids = _list_reached_ids(connection, dataset, earlier)
        ordered_ids = order_ids(ids, salt, [i for i in leading_ids if i in remaining_ids])
        answers = read_unlabelled_answers(connection, upload_ids, ordered_ids, answer_type)
        if earlier.pool.is_same_traffic(answers):
            pool = earlier.pool.replace_answers(ordered_ids, answers)
    is_restart = has_labels and pool is None
    if pool is None:
        ordered_ids = order_ids(ids, salt)
        answers = read_unlabelled_answers(connection, upload_ids, ordered_ids, answer_type)
        ranking = _find_ranking(connection, dataset, revision, answers)
        pool = Pool.from_answers(ordered_ids, answers, ranking)
    earlier_stamp = earlier.row.stamp if earlier else None
    return Arrangement(revision.id, earlier_stamp, upload_ids, size, pool, started_at, is_restart)


def _require_shape(connection: Connection, staged: StagedPool, earlier: StoredPool) -> None:
    (answer,) = pools.find_answers(connection, [staged.upload_id], staged.ids[:1]).values()
    if get_answer_shape(decode_answer(answer)) != earlier.pool.shape:
        message = f"A concurrent upload changed this pool to {describe_shape(earlier.pool.shape)}."
        raise build_input_error(message, row=0)


def _retains_labels(connection: Connection, earlier: StoredPool, upload_ids: list[int]) -> bool:
    rows = pool_labels.list_labels(connection, earlier.row.revision_id)
    used = [row for row in rows if row.answer and row.position is not None]
    answers_by_id = pools.find_answers(connection, upload_ids, [row.answer_id for row in used])
    retained_count = sum(
        decode_answer(row.answer or "") == decode_answer(answers_by_id[row.answer_id])
        for row in used
        if row.answer_id in answers_by_id
    )
    return retained_count >= _MIN_RETAINED_FRACTION * len(used)


def _list_reached_ids(
    connection: Connection, dataset: DatasetRow, earlier: StoredPool
) -> list[str]:
    """Return the part of the order that the tests have read or requested. It must not change."""
    labels = PoolLabels.from_storage(connection, earlier)
    plan = earlier.pool.plan_queue(labels.outcomes, Settings.from_stored(dataset.settings))
    positions = [row.position for row in labels.requests]
    positions += [position for item in plan.progress for position in item.list_read_positions()]
    return earlier.pool.ids[: max(positions, default=-1) + 1]


def _find_ranking(
    connection: Connection, dataset: DatasetRow, revision: RevisionRow, answers: Answers
) -> Ranking | None:
    """Return the active calibrator, if it was fitted on a random sample of the same traffic."""
    if (version := revision.active_version) is None:
        return None
    calibrator = load_calibrator(connection, dataset, version, Settings())
    summary = lookup.get_calibrator(connection, CalibratorSummaryRow, dataset, version)
    drift = measure_drift(calibrator.confidence_histogram, compute_histogram(answers.confidence))
    if (
        summary.breached_at
        or drift.drifted
        or calibrator.shape != answers.shape
        or calibrator.evidence.statistics.stream
        or summary.method.startswith("isotonic")  # Its ties would leave few candidates.
    ):
        return None
    detail = lookup.get_calibrator(connection, CalibratorDetailRow, dataset, version)
    sample = lookup.get_calibrator(connection, CalibratorSampleRow, dataset, version)
    return Ranking(
        summary.method,
        detail.parameters,
        msgspec.convert(detail.report, Report),
        msgspec.convert(detail.curve, list[CurvePart]),
        msgspec.convert(summary.warnings, list[Notice]),
        detail.option_evidence,
        load_fingerprints(connection, sample).to_bytes(),
    )
