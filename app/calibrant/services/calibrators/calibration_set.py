"""The labelled answers that a fit uses: an upload, and the revision's representative audits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import msgspec
import numpy as np
from sqlalchemy import Connection

from calibrant.core.answers import Answers, AnswerShape, concatenate_answers
from calibrant.core.fit_warnings import Notice
from calibrant.core.sampling.fingerprints import compute_row_fingerprints
from calibrant.core.sampling.hashing import HashArray
from calibrant.parsing.answers import get_answer_shape, parse_answers
from calibrant.parsing.ground_truth import decode_answer, decode_labelled_answer, group_by_shape
from calibrant.parsing.schema import Answer
from calibrant.services.auditing.sampling import AuditSample, read_audit_sample
from calibrant.services.uploads.history import extends_answers
from calibrant.services.uploads.outcomes import Outcomes, read_outcomes
from calibrant.storage.bulk import split_into_batches
from calibrant.storage.queries import decisions, uploads
from calibrant.storage.rows import AuditRow, RevisionRow, UploadRow, decode_shape

_PARSE_BATCH_SIZE = 2_000


class SampleScope(NamedTuple):
    """The bounds on a calibration set."""

    upload: UploadRow | None
    uploaded_since: float
    audits_after: int
    decided_since: float
    excludes_stale_uploads: bool

    @classmethod
    def from_revision(
        cls,
        connection: Connection,
        revision: RevisionRow,
        upload: UploadRow | None = None,
        since: float | None = None,
    ) -> Self:
        """Use the active upload unless `upload` is given. `since` overrides its audit boundary."""
        # Answers that were uploaded or restored after a breach are judged by fingerprint instead.
        is_replacement = upload is not None and not extends_answers(upload, revision)
        changed_at = revision.changed_at or 0
        stale_before = (
            0 if is_replacement or (revision.replaced_at or 0) > changed_at else changed_at
        )
        upload = upload or uploads.find_upload(
            connection, revision.id, id=revision.active_upload_id
        )
        audits_after = upload.audits_after if upload else revision.audits_after
        return cls(
            upload,
            uploaded_since=max(since or 0, stale_before),
            audits_after=audits_after if since is None else 0,
            decided_since=since or 0,
            excludes_stale_uploads=stale_before > (since or 0),
        )

    def read_audits(self, connection: Connection, revision: RevisionRow) -> AuditSample:
        return read_audit_sample(connection, revision, self.audits_after, self.decided_since)

    def read_outcomes(self, connection: Connection, audits: Sequence[AuditRow]) -> Outcomes:
        upload_id = self.upload.id if self.upload else None
        return read_outcomes(connection, upload_id, audits, self.uploaded_since)


@dataclass(frozen=True)
class CalibrationSet:
    answers: Answers  # uploads, then audits; arrays below have shape (n,)
    ids: list[object]
    audit_count: int
    row_fingerprints: HashArray
    unlabelled_audits: list[AuditRow]
    unlabelled_answers: Answers | None  # of those that have not expired

    @property
    def uploaded_count(self) -> int:
        return len(self.ids) - self.audit_count


def read_calibration_set(
    connection: Connection, revision: RevisionRow, scope: SampleScope, answer_type: type[Answer]
) -> tuple[CalibrationSet | None, list[Notice]]:
    """Return the calibration set, or None if it is empty, and warnings about excluded answers."""
    sample = scope.read_audits(connection, revision)
    encoded = decisions.iter_answers(connection, [audit.seq for audit in sample.labelled])
    audit_rows = [decode_labelled_answer(answer, label, answer_type) for answer, label in encoded]
    indices_by_shape = group_by_shape(audit_rows)
    shape = decode_shape(scope.upload.shape) if scope.upload else ()
    if not scope.upload or scope.upload.created_at < scope.uploaded_since:
        shape = max(indices_by_shape, key=lambda s: len(indices_by_shape[s]), default=())
    audit_indices = indices_by_shape.get(shape, [])
    outcomes = scope.read_outcomes(connection, [sample.labelled[i] for i in audit_indices])

    parts, ids = [], list[object]()
    for rows in _iter_row_batches(
        connection, outcomes, [audit_rows[i] for i in audit_indices], answer_type
    ):
        parts.append(parse_answers(rows, labelled=True))
        ids += [row.id for row in rows]
    audit_count = int(outcomes.is_audit.sum())
    stale_count = 0
    if scope.upload and scope.excludes_stale_uploads:
        stale_count = max(
            scope.upload.total - len(ids) + len(audit_indices) - outcomes.superseded_audit_count, 0
        )
    warnings = _iter_exclusion_warnings(
        stale_count=stale_count,
        unrepresentative_count=sample.unrepresentative_count,
        other_shape_count=len(audit_rows) - len(audit_indices),
        duplicate_id_count=outcomes.superseded_audit_count,
    )
    if not parts:
        return None, list(warnings)
    answers = concatenate_answers(parts)
    weight = np.append(answers.weight[: len(ids) - audit_count], outcomes.weight[outcomes.is_audit])
    uploaded_ids = set(ids) if sample.unlabelled else set()
    unlabelled = [
        a for a in sample.unlabelled if a.answer_id is None or a.answer_id not in uploaded_ids
    ]
    calibration_set = CalibrationSet(
        replace(answers, weight=weight),
        ids,
        audit_count,
        compute_row_fingerprints(ids, answers.confidence, answers.correct),
        unlabelled,
        _read_unlabelled_answers(connection, unlabelled, answers.shape, answer_type),
    )
    return calibration_set, list(warnings)


def _iter_row_batches(
    connection: Connection, outcomes: Outcomes, audit_rows: list[Answer], answer_type: type[Answer]
) -> Iterator[Sequence[Answer]]:
    decode_lines = msgspec.json.Decoder(answer_type).decode_lines
    for lines in filter(None, outcomes.iter_uploaded_lines(connection)):
        yield decode_lines("\n".join(lines))
    current_audits = [audit_rows[index] for index in outcomes.positions[outcomes.is_audit].tolist()]
    yield from split_into_batches(current_audits, _PARSE_BATCH_SIZE)


def _read_unlabelled_answers(
    connection: Connection, audits: list[AuditRow], shape: AnswerShape, answer_type: type[Answer]
) -> Answers | None:
    seqs = [audit.seq for audit in audits if audit.answer_id is not None]
    rows = (
        decode_answer(answer, answer_type) for answer, _ in decisions.iter_answers(connection, seqs)
    )
    batches = split_into_batches(
        [row for row in rows if get_answer_shape(row) == shape], _PARSE_BATCH_SIZE
    )
    parts = [parse_answers(batch, labelled=False) for batch in batches]
    return concatenate_answers(parts) if parts else None


def _iter_exclusion_warnings(
    *,
    stale_count: int,
    unrepresentative_count: int,
    other_shape_count: int,
    duplicate_id_count: int,
) -> Iterator[Notice]:
    if stale_count:
        yield build_stale_upload_warning(stale_count)
    if unrepresentative_count:
        yield Notice(
            "audits_left_out",
            f"{unrepresentative_count:,} labelled audits were excluded, because similar audits are "
            "unlabelled and the sample would not be random. Label all audits, act and defer.",
        )
    if other_shape_count:
        yield Notice(
            "audits_of_another_shape",
            f"{other_shape_count:,} audits have different steps or a different kind of output from "
            "the rest, and were excluded. Give each prompt its own revision.",
        )
    if duplicate_id_count:
        yield Notice(
            "ids_counted_once",
            f"{duplicate_id_count:,} ids were both uploaded and audited, and only the later of "
            "each was used. If they are different cases, give each a unique id.",
        )


def build_stale_upload_warning(answer_count: int) -> Notice:
    return Notice(
        "answers_before_breach",
        f"{answer_count:,} uploaded answers precede a breach and were excluded. If they describe "
        "the traffic again, activate their calibrator and clear its breach.",
    )
