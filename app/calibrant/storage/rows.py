"""Typed query results. Field names are column names; tables.py documents the columns."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, Executable, Select, Table, select

from calibrant.core.answers import AnswerShape, OutputKind, StepShape
from calibrant.core.calibration.methods import Interpolation, Method

type Query = Select[*tuple[Any, ...]]
type StoredLooks = list[tuple[int, int, float]]
type StoredShape = list[list[str]]  # each step's name and kind


class DatasetRow(NamedTuple):
    id: int
    name: str
    settings: dict[str, Any]
    simulated: bool
    salt: str
    stamp: str
    last_version: int
    created_at: float
    has_pending_labels: bool | None


class RevisionRow(NamedTuple):
    id: int
    name: str
    shape: StoredShape | None
    answers: int
    active_version: int | None
    audits_after: int
    replaced_at: float | None
    changed_at: float | None
    recent_confidence: list[float] | None
    created_at: float
    active_upload_id: int | None
    last_upload_number: int | None
    activation_count: int | None
    incidents: list[dict[str, Any]] | None
    rolled_back_at: float | None
    change_count: int | None
    pool_size: int | None
    breaches: list[dict[str, Any]] | None
    counted_since: float | None
    active_decisions: int | None
    active_actions: int | None


class RevisionTrafficRow(NamedTuple):
    id: int
    dataset_id: int
    name: str
    recent_confidence: list[float] | None = None
    counted_since: float | None = None


class UploadRow(NamedTuple):
    id: int
    number: int | None
    parent_id: int | None
    total: int
    shape: StoredShape
    digest: str | None
    audits_after: int
    created_at: float
    activated_at: float | None
    retired_at: float | None


class AnswerRow(NamedTuple):
    upload_id: int
    position: int
    answer: str


class OutcomeChunkRow(NamedTuple):
    upload_id: int
    position: int
    outcomes: str


# A calibrator can take megabytes, so each use has its own projection of the columns.


class CalibratorSummaryRow(NamedTuple):
    version: int
    revision_id: int
    revision: str
    active_version: int | None  # of its revision
    method: Method
    answers: int
    audits: int
    created_at: float
    breached_at: float | None
    warnings: list[dict[str, str]]
    upload_id: int | None
    shape: StoredShape
    options: list[list[str] | None]
    looks: StoredLooks | None
    evidence: bytes


class CalibratorModelRow(NamedTuple):
    version: int
    revision: str
    method: Method
    parameters: dict[str, Any]
    shape: StoredShape
    options: list[list[str] | None]
    histogram: list[int]
    looks: StoredLooks | None
    evidence: bytes


class CalibratorFitRow(NamedTuple):
    version: int
    method: Method
    interpolation: Interpolation | None
    since: float | None
    answers: int
    created_at: float
    breached_at: float | None


class CalibratorOutcomesRow(NamedTuple):
    option_evidence: bytes


class CalibratorSampleRow(NamedTuple):
    version: int
    answers: int
    upload_id: int | None
    sample_from: float
    breached_at: float | None
    looks: StoredLooks | None
    fingerprints: bytes | None


class CalibratorDetailRow(NamedTuple):
    parameters: dict[str, Any]
    report: dict[str, Any]
    curve: list[dict[str, Any]]
    option_evidence: bytes


class CalibratorReportRow(NamedTuple):
    breached_at: float | None
    report: dict[str, Any]


class DetectorStateRow(NamedTuple):
    version: int
    sample_from: float
    served_after: int
    watched_after: int
    breached_at: float | None


class NewDecisionRow(NamedTuple):
    answer_id: str
    answer: str
    digest: int
    is_binary: bool
    chain: str | None
    reply: str
    calibrator: int
    raw_confidence: float
    promised: float | None
    promise: str | None
    rule_group: str | None
    rule_option: str | None
    acted: bool
    decided_at: float
    all_deferred: bool
    audit: bool
    label: str | None = None
    correct: bool | None = None


class DecisionRow(NamedTuple):
    """A decision that has not expired, without its `answer`, which can take megabytes."""

    seq: int
    revision_id: int
    answer_id: str
    digest: int
    is_binary: bool
    chain: str | None
    reply: str
    calibrator: int
    promised: float | None
    promise: str | None
    acted: bool
    decided_at: float
    all_deferred: bool
    audit: bool
    label: str | None
    correct: bool | None


class AuditRow(NamedTuple):
    seq: int
    answer_id: str | None
    calibrator: int
    all_deferred: bool
    decided_at: float
    acted: bool
    raw_confidence: float
    correct: bool | None


class MonitoredAuditRow(NamedTuple):
    seq: int
    calibrator: int
    promised: float | None
    promise: str | None
    acted: bool
    all_deferred: bool
    decided_at: float
    raw_confidence: float
    correct: bool | None


class LabelledDecisionRow(NamedTuple):
    answer: str
    label: str
    correct: bool | None
    audit: bool
    decided_at: float


class PendingLabelRow(NamedTuple):
    answer_id: str
    revision_name: str
    label: str


class PoolRow(NamedTuple):
    revision_id: int
    stamp: str
    started_at: float


class PoolOutcomeRow(NamedTuple):
    position: int
    request_number: int | None
    outcome: int | None
    labelled_at: float | None


class PoolLabelRow(NamedTuple):
    answer_id: str
    position: int | None
    request_number: int | None
    outcome: int | None = None
    labelled_at: float | None = None
    label: str | None = None
    answer: str | None = None


class AuditStateRow(NamedTuple):
    revision_id: int
    decided_at: float
    acted: bool
    audit: bool
    correct: bool | None


class HourlyTrafficRow(NamedTuple):
    hour: int
    decisions: int = 0
    acted: int = 0
    audits: int = 0
    labelled: int = 0
    audited_actions: int = 0
    labelled_actions: int = 0
    correct_actions: int = 0


def select_fields(table: Table, row_type: type[NamedTuple]) -> Query:
    return select(*(table.c[name] for name in row_type._fields))


def fetch_rows[R: NamedTuple](
    connection: Connection,
    row_type: type[R],
    query: Executable,
    parameters: Mapping[str, object] | None = None,
) -> list[R]:
    return list(map(row_type._make, connection.execute(query, parameters).all()))


def fetch_first_row[R: NamedTuple](
    connection: Connection, row_type: type[R], query: Executable
) -> R | None:
    row = connection.execute(query).first()
    return None if row is None else row_type._make(row)


def decode_shape(steps: StoredShape) -> AnswerShape:
    return tuple(StepShape(name, OutputKind(kind)) for name, kind in steps)


def decode_timestamp(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
