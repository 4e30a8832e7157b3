"""What a calibration set inherits from earlier fits on mostly the same answers.

It inherits their looks, so that repeated tests share one delta. It also inherits their change
detector and its breach, so that refitting cannot discard evidence against those answers.
"""

from functools import cache, partial
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from calibrant.core.risk_control.alpha_spending import Look, Looks, append_look
from calibrant.core.sampling.fingerprints import (
    SKETCH_BYTES,
    Fingerprints,
    compute_row_fingerprints,
)
from calibrant.services.calibrators.calibration_set import CalibrationSet
from calibrant.services.uploads.outcomes import read_outcomes
from calibrant.storage import lookup
from calibrant.storage.queries import calibrators, uploads
from calibrant.storage.rows import CalibratorSampleRow, DatasetRow

_MIN_SHARED_FRACTION = 0.5  # of the smaller of two samples, for them to be related
_MIN_INHERITED_FRACTION = 0.1  # of the new uploaded answers, for them to inherit a detector


class Lineage(NamedTuple):
    looks: Looks  # ending with this fit's
    predecessor: CalibratorSampleRow | None  # whose change detector this fit shares

    @property
    def breached_at(self) -> float | None:
        return self.predecessor.breached_at if self.predecessor else None


def trace_lineage(
    connection: Connection, dataset: DatasetRow, revision_id: int, sample: CalibrationSet
) -> Lineage:
    whole = Fingerprints.from_rows(sample.row_fingerprints)
    uploaded = Fingerprints.from_rows(sample.row_fingerprints[: sample.uploaded_count])
    is_renumbered_upload = cache(partial(_has_same_outcomes, connection, revision_id, sample))
    identical_version, latest_related, predecessors = None, None, []
    for row in calibrators.list_sample_sketches(connection, revision_id, SKETCH_BYTES):
        earlier = load_fingerprints(connection, row)
        shared_count = whole.measure_overlap(earlier).shared_count
        shared_upload_count = uploaded.measure_overlap(earlier).shared_count
        if shared_upload_count < uploaded.row_count / 2 and is_renumbered_upload(row.upload_id):
            shared_upload_count = min(uploaded.row_count, row.answers)
            shared_count = max(shared_count, shared_upload_count)
        if round(shared_count) == row.answers == whole.row_count:
            identical_version = row.version
        if shared_count >= _MIN_SHARED_FRACTION * min(row.answers, whole.row_count):
            latest_related = latest_related or (row, shared_count)
        min_inherited_count = max(
            _MIN_SHARED_FRACTION * min(row.answers, uploaded.row_count),
            _MIN_INHERITED_FRACTION * uploaded.row_count,
        )
        if shared_upload_count >= min_inherited_count > 0:
            predecessors.append(row)

    # Without this, a moving `since` would restart the detector of a sample of audits at each fit.
    if not predecessors and latest_related and not latest_related[0].breached_at:
        predecessors.append(latest_related[0])

    if identical_version:
        looks = _read_looks(connection, dataset, identical_version)
    elif latest_related:
        row, shared_count = latest_related
        looks = append_look(
            _read_looks(connection, dataset, row.version), whole.row_count, shared_count
        )
    else:
        looks = append_look((), whole.row_count, 0)
    # A breached predecessor takes precedence; otherwise the newest does.
    return Lineage(looks, max(predecessors, key=lambda row: bool(row.breached_at), default=None))


def load_fingerprints(connection: Connection, row: CalibratorSampleRow) -> Fingerprints:
    if row.fingerprints is not None:
        return Fingerprints.from_bytes(row.fingerprints, row.answers)
    outcomes = read_outcomes(connection, row.upload_id)  # Format 0001 has only the upload.
    values = compute_row_fingerprints(outcomes.ids, outcomes.raw_confidence, outcomes.correct)
    return Fingerprints(Fingerprints.from_rows(values).values, row.answers)


def _has_same_outcomes(
    connection: Connection, revision_id: int, sample: CalibrationSet, upload_id: int | None
) -> bool:
    """Return whether the sample's uploaded rows equal an earlier upload's, but for their ids.

    Fingerprints rely on the ids where the confidence is coarse, so new ids would hide a repeat.
    """
    upload, count = (
        uploads.find_upload(connection, revision_id, id=upload_id),
        sample.uploaded_count,
    )
    if upload is None or upload.total != count:
        return False
    earlier, answers = read_outcomes(connection, upload.id), sample.answers
    columns = (earlier.raw_confidence, earlier.correct), (answers.confidence, answers.correct)
    earlier_keys, keys = [
        np.sort(np.where(correct, confidence, -1 - confidence)[:count])
        for confidence, correct in columns
    ]
    return np.array_equal(earlier_keys, keys)


def _read_looks(connection: Connection, dataset: DatasetRow, version: int) -> Looks:
    row = lookup.get_calibrator(connection, CalibratorSampleRow, dataset, version)
    return tuple(map(Look._make, row.looks or ())) or append_look((), row.answers, 0)
