"""Queries on recorded decisions and their labels."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from sqlalchemy import Connection, bindparam, delete, exists, func, select, text, update

from calibrant.storage.bulk import insert_rows, split_into_batches
from calibrant.storage.queries import traffic
from calibrant.storage.rows import (
    AuditRow,
    AuditStateRow,
    DecisionRow,
    LabelledDecisionRow,
    NewDecisionRow,
    Query,
    fetch_rows,
    select_fields,
)
from calibrant.storage.tables import decisions, revisions

# SQLite uses a partial index only if the query repeats its condition literally.
IS_AUDIT = text("audit = true")

_BATCH_SIZE = 500

_SELECT_DECISIONS = select_fields(decisions, DecisionRow)
_SELECT_BY_IDS = _SELECT_DECISIONS.where(
    decisions.c.answer_id.in_(bindparam("answer_ids", expanding=True))
)
_SELECT_IN_REVISION = _SELECT_BY_IDS.where(decisions.c.revision_id == bindparam("parent_id"))
_SELECT_IN_DATASET = _SELECT_BY_IDS.where(
    exists().where(
        revisions.c.id == decisions.c.revision_id, revisions.c.dataset_id == bindparam("parent_id")
    )
)
_SELECT_AUDIT_STATES = select_fields(decisions, AuditStateRow).where(
    decisions.c.seq.in_(bindparam("seqs", expanding=True))
)


def insert_decisions(
    connection: Connection, revision_id: int, records: Sequence[NewDecisionRow]
) -> None:
    rows = [(revision_id, *record) for record in records]
    insert_rows(connection, decisions, ("revision_id", *NewDecisionRow._fields), rows)


def update_decisions(
    connection: Connection, values_by_seq: Mapping[int, Mapping[str, object]]
) -> None:
    """Every entry of `values_by_seq` must set the same columns."""
    if values_by_seq:
        statement = update(decisions).where(decisions.c.seq == bindparam("target_seq"))
        parameters = [{"target_seq": seq, **values} for seq, values in values_by_seq.items()]
        with _recount_audits(connection, list(values_by_seq)):
            connection.execute(statement, parameters)


def delete_decisions(connection: Connection, seqs: Sequence[int]) -> None:
    for batch in split_into_batches(seqs):
        with _recount_audits(connection, batch):
            connection.execute(delete(decisions).where(decisions.c.seq.in_(batch)))


def find_in_revision(
    connection: Connection, revision_id: int, answer_ids: Sequence[str]
) -> list[DecisionRow]:
    return _find_by_ids(connection, _SELECT_IN_REVISION, revision_id, answer_ids)


def find_in_dataset(
    connection: Connection, dataset_id: int, answer_ids: Sequence[str]
) -> list[DecisionRow]:
    return _find_by_ids(connection, _SELECT_IN_DATASET, dataset_id, answer_ids)


def list_decisions(
    connection: Connection,
    revision_ids: Sequence[int],
    *,
    answer_id: str | None,
    awaiting_label: bool,
    after_seq: int,
    limit: int,
    newest_first: bool = False,
) -> list[DecisionRow]:
    """Return the decisions that follow `after_seq` in this order, or the first if it is 0."""
    seq = decisions.c.seq
    query = _SELECT_DECISIONS.where(decisions.c.revision_id.in_(revision_ids))
    query = query.where(seq < after_seq if newest_first and after_seq else seq > after_seq)
    if answer_id is None:
        query = query.where(decisions.c.reply.is_not(None))
    else:
        query = query.where(decisions.c.answer_id == answer_id)
    if awaiting_label:
        query = query.where(IS_AUDIT, decisions.c.correct.is_(None))
    query = query.order_by(seq.desc() if newest_first else seq)
    return fetch_rows(connection, DecisionRow, query.limit(limit))


def iter_answers(connection: Connection, seqs: Sequence[int]) -> Iterator[tuple[str, str]]:
    """Yield the encoded (answer, label) of each decision in the ascending `seqs`."""
    query = select(decisions.c.answer, decisions.c.label).order_by(decisions.c.seq)
    for batch in split_into_batches(seqs):
        rows = connection.execute(query.where(decisions.c.seq.in_(batch))).all()
        yield from ((answer, label) for answer, label in rows)


def iter_latest_answers(
    connection: Connection, revision_id: int, after_seq: int, since: float, limit: int
) -> Iterator[str]:
    """Yield the encoded answers of the decisions after `after_seq` and `since`, newest first."""
    query = select(decisions.c.answer).where(
        decisions.c.revision_id == revision_id,
        decisions.c.seq > after_seq,
        decisions.c.decided_at >= since,
        decisions.c.answer.is_not(None),
    )
    query = query.order_by(decisions.c.seq.desc()).limit(limit)
    yield from connection.scalars(query, execution_options={"yield_per": _BATCH_SIZE})


def list_labelled_decisions(connection: Connection, revision_id: int) -> list[AuditRow]:
    """Return the decisions that have a label, audited or not, in decision order."""
    query = select_fields(decisions, AuditRow).where(
        decisions.c.revision_id == revision_id, decisions.c.label.is_not(None)
    )
    return fetch_rows(connection, AuditRow, query.order_by(decisions.c.seq))


def iter_labelled_decisions(
    connection: Connection, seqs: Sequence[int]
) -> Iterator[LabelledDecisionRow]:
    """Yield each decision in the ascending `seqs`, with its answer."""
    query = select_fields(decisions, LabelledDecisionRow).order_by(decisions.c.seq)
    for batch in split_into_batches(seqs):
        yield from fetch_rows(
            connection, LabelledDecisionRow, query.where(decisions.c.seq.in_(batch))
        )


def get_last_seq(connection: Connection, revision_id: int) -> int:
    query = select(func.max(decisions.c.seq)).where(decisions.c.revision_id == revision_id)
    return connection.scalar(query) or 0


def find_expired_seqs(connection: Connection, revision_id: int, cutoff: float) -> Sequence[int]:
    """Return one batch of the unlabelled decisions that were made before `cutoff`."""
    query = select(decisions.c.seq).where(
        decisions.c.revision_id == revision_id,
        decisions.c.decided_at < cutoff,
        decisions.c.label.is_(None),
        decisions.c.answer_id.is_not(None),
    )
    return connection.scalars(query.limit(_BATCH_SIZE)).all()


def expire_decisions(connection: Connection, seqs: Sequence[int]) -> None:
    """Delete the unlabelled decisions among `seqs`.

    An audit is anonymized instead if its calibrator has labelled audits. Deleting it would raise
    the response rate towards 100% as the unlabelled audits expire.
    """
    is_expired = decisions.c.seq.in_(seqs) & decisions.c.label.is_(None)
    cohorts = select(decisions.c.revision_id, decisions.c.calibrator).where(is_expired, IS_AUDIT)
    cleared_columns = dict.fromkeys(["answer_id", "answer", "chain", "reply"])
    for revision_id, version in connection.execute(cohorts.distinct()).all():
        in_cohort = (decisions.c.revision_id == revision_id) & (decisions.c.calibrator == version)
        has_labels = exists().where(in_cohort, IS_AUDIT, decisions.c.correct.is_not(None))
        if connection.scalar(select(has_labels)):
            statement = update(decisions).where(is_expired, in_cohort, IS_AUDIT)
            connection.execute(statement.values(cleared_columns))
    connection.execute(delete(decisions).where(is_expired, decisions.c.answer_id.is_not(None)))


@contextmanager
def _recount_audits(connection: Connection, seqs: Sequence[int]) -> Iterator[None]:
    """Apply the block's changes to the decisions `seqs` to the hourly counts of audits."""
    changes: dict[tuple[int, int], Counter[str]] = defaultdict(Counter)

    def count_audits(step: int) -> None:
        for batch in split_into_batches(seqs):
            for row in fetch_rows(connection, AuditStateRow, _SELECT_AUDIT_STATES, {"seqs": batch}):
                if row.audit:
                    key = row.revision_id, traffic.compute_hour(row.decided_at)
                    traffic.count_audit(changes[key], row, step)

    count_audits(-1)
    yield
    count_audits(1)
    traffic.add_traffic(connection, changes)


def _find_by_ids(
    connection: Connection, query: Query, parent_id: int, answer_ids: Sequence[str]
) -> list[DecisionRow]:
    rows = []
    for batch in split_into_batches(answer_ids):
        parameters = {"parent_id": parent_id, "answer_ids": batch}
        rows += fetch_rows(connection, DecisionRow, query, parameters)
    return rows
