"""Queries on the decisions that were sampled for audit."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, and_, func, select

from calibrant.core.monitoring.guarantees import Guarantee
from calibrant.storage.queries.decisions import IS_AUDIT
from calibrant.storage.rows import AuditRow, MonitoredAuditRow, Query, fetch_rows, select_fields
from calibrant.storage.tables import decisions

MAX_SEQ = 2**62


class AuditFilter(NamedTuple):
    revision_id: int
    after_seq: int
    max_seq: int = MAX_SEQ
    calibrator_versions: Sequence[int] | None = None  # None selects all


def list_latest_audits(
    connection: Connection,
    audit_filter: AuditFilter,
    limit: int,
    guarantee: Guarantee | None = None,
) -> list[MonitoredAuditRow]:
    """Return the last `limit` audits that may be trials of `guarantee`, oldest first."""
    query = _select_audits(audit_filter, guarantee).order_by(decisions.c.seq.desc())
    return fetch_rows(connection, MonitoredAuditRow, query.limit(limit))[::-1]


def list_first_audits(
    connection: Connection, audit_filter: AuditFilter, limit: int, guarantee: Guarantee
) -> list[MonitoredAuditRow]:
    query = _select_audits(audit_filter, guarantee).order_by(decisions.c.seq)
    return fetch_rows(connection, MonitoredAuditRow, query.limit(limit))


def find_earlier_seq(connection: Connection, revision_id: int, seq: int, distance: int) -> int:
    """Return the `seq` of the audit that is `distance` audits before `seq`, or 0."""
    query = _select_seqs(revision_id).where(decisions.c.seq < seq).order_by(decisions.c.seq.desc())
    return connection.scalar(query.offset(distance - 1).limit(1)) or 0


def find_later_seq(connection: Connection, revision_id: int, seq: int, distance: int) -> int:
    """Return the `seq` of the audit that is `distance` audits after `seq`, or MAX_SEQ."""
    query = _select_seqs(revision_id).where(decisions.c.seq > seq).order_by(decisions.c.seq)
    return connection.scalar(query.offset(distance - 1).limit(1)) or MAX_SEQ


def list_candidate_audits(
    connection: Connection, revision_id: int, after_seq: int, since: float
) -> list[AuditRow]:
    """Return the audits that a fit may draw on, labelled or not, in decision order."""
    query = select_fields(decisions, AuditRow).where(
        IS_AUDIT,
        decisions.c.revision_id == revision_id,
        decisions.c.seq > after_seq,
        decisions.c.decided_at >= since,
    )
    return fetch_rows(connection, AuditRow, query.order_by(decisions.c.seq))


def count_labelled_audits(
    connection: Connection, revision_id: int, after_seq: int, max_seq: int
) -> int:
    query = select(func.count()).where(
        IS_AUDIT,
        decisions.c.revision_id == revision_id,
        decisions.c.seq > after_seq,
        decisions.c.seq <= max_seq,
        decisions.c.correct.is_not(None),
    )
    return connection.scalar(query) or 0


def _select_seqs(revision_id: int) -> Query:
    return select(decisions.c.seq).where(IS_AUDIT, decisions.c.revision_id == revision_id)


def _select_audits(audit_filter: AuditFilter, guarantee: Guarantee | None) -> Query:
    query = select_fields(decisions, MonitoredAuditRow).where(
        IS_AUDIT,
        decisions.c.revision_id == audit_filter.revision_id,
        decisions.c.seq > audit_filter.after_seq,
        decisions.c.seq <= audit_filter.max_seq,
    )
    if audit_filter.calibrator_versions is not None:
        query = query.where(decisions.c.calibrator.in_(audit_filter.calibrator_versions))
    return query.where(_build_trial_condition(guarantee)) if guarantee else query


def _build_trial_condition(guarantee: Guarantee) -> ColumnElement[bool]:
    """Match a superset of the trials of `guarantee`. `AuditOutcomes` makes the exact selection."""
    columns = decisions.c
    if guarantee.kind == "recall":
        is_positive = columns.correct == (columns.rule_option == guarantee.option)
        return columns.rule_option.is_not(None) & (columns.correct.is_(None) | is_positive)
    in_group = columns.rule_group == guarantee.group  # None compiles to IS NULL.
    if guarantee.kind == "overall_accuracy":
        return in_group & columns.promise.is_not(None)
    return and_(
        in_group, columns.rule_option == guarantee.option, columns.promised >= guarantee.target
    )
