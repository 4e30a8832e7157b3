"""Each labelled answer's id and outcome, stored beside its upload so that no parsing is needed.

They decide which rows are current: of several with one id, the latest upload or audit wins.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, compress
from typing import Any

import msgspec
import numpy as np
from sqlalchemy import Connection

from calibrant.core.answers import Answers
from calibrant.core.arrays import BoolArray, FloatArray, IntArray
from calibrant.core.weights import compute_audit_weight
from calibrant.storage.queries import answers, uploads
from calibrant.storage.rows import AuditRow

_NO_UPLOAD_ID = 0


class _OutcomeChunk(msgspec.Struct):
    ids: list[Any]
    confidence: list[float]
    correct: list[bool]
    weight: list[float]


_decode_chunk = msgspec.json.Decoder(_OutcomeChunk).decode


@dataclass(frozen=True)
class Outcomes:
    """The current rows: uploads, then audits. Arrays have shape (n,)."""

    ids: list[Any]
    raw_confidence: FloatArray
    correct: BoolArray
    weight: FloatArray
    upload_ids: IntArray
    positions: IntArray  # in the upload, or for an audit in the audits that were passed
    superseded_audit_count: int  # ids that were both uploaded and audited

    @property
    def is_audit(self) -> BoolArray:
        return np.equal(self.upload_ids, _NO_UPLOAD_ID)

    def iter_uploaded_lines(self, connection: Connection) -> Iterator[list[str]]:
        """Yield the JSON of the current uploaded answers, in batches."""
        current_positions = defaultdict(set)
        for upload_id, position in zip(
            self.upload_ids.tolist(), self.positions.tolist(), strict=True
        ):
            current_positions[upload_id].add(position)
        for batch in answers.iter_answer_batches(connection, list(current_positions)):
            yield [row.answer for row in batch if row.position in current_positions[row.upload_id]]


def encode_outcomes(answer_ids: list[object], parsed: Answers) -> str:
    columns = parsed.confidence.tolist(), parsed.correct.tolist(), parsed.weight.tolist()
    return msgspec.json.encode(_OutcomeChunk(answer_ids, *columns)).decode()


def read_outcomes(
    connection: Connection,
    upload_id: int | None,
    audits: Sequence[AuditRow] = (),
    uploaded_since: float = 0,
) -> Outcomes:
    """Return the current rows of an upload, from `uploaded_since` on, and of labelled `audits`."""
    ancestry = uploads.list_ancestry(connection, upload_id) if upload_id else []
    # Repeating an upload renews its time, which must not put it after its own additions.
    monotonic_times = accumulate((upload.created_at for upload in ancestry), max)
    times_by_id = dict(zip((upload.id for upload in ancestry), monotonic_times, strict=True))
    ids, confidence, correct, weight = [], [], [], []
    upload_ids, positions, times = [], list[int](), []
    for row in answers.list_outcome_chunks(connection, upload_id) if upload_id else ():
        if times_by_id[row.upload_id] >= uploaded_since:
            chunk = _decode_chunk(row.outcomes)
            ids += chunk.ids
            confidence += chunk.confidence
            correct += chunk.correct
            weight += chunk.weight
            upload_ids += [row.upload_id] * len(chunk.ids)
            positions += range(row.position, row.position + len(chunk.ids))
            times += [times_by_id[row.upload_id]] * len(chunk.ids)
    audit_ids = {audit.answer_id for audit in audits}
    superseded_audit_count = len(audit_ids.intersection(ids)) if audits else 0
    ids += [audit.answer_id for audit in audits]
    confidence += [audit.raw_confidence for audit in audits]
    correct += [bool(audit.correct) for audit in audits]
    weight += [compute_audit_weight(np.array(weight))] * len(audits)
    upload_ids += [_NO_UPLOAD_ID] * len(audits)
    positions += range(len(audits))
    times += [audit.decided_at for audit in audits]

    is_current = np.ones(len(ids), dtype=bool)
    if len(ancestry) > 1 or superseded_audit_count:
        is_current = _find_latest_rows(ids, np.array(times))
    return Outcomes(
        list(compress(ids, is_current.tolist())),
        np.array(confidence, float)[is_current],
        np.array(correct, bool)[is_current],
        np.array(weight, float)[is_current],
        np.array(upload_ids, np.int64)[is_current],
        np.array(positions, np.int64)[is_current],
        superseded_audit_count,
    )


def _find_latest_rows(ids: list[Any], times: FloatArray) -> BoolArray:
    """Return a mask of the rows that have no id, or are the latest with theirs."""
    latest_index_by_id = {ids[index]: index for index in times.argsort(kind="stable").tolist()}
    is_latest = np.array([answer_id is None for answer_id in ids], dtype=bool)
    is_latest[list(latest_index_by_id.values())] = True
    return is_latest
