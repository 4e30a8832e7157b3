"""Queries on revisions."""

import time
from collections.abc import Sequence

import msgspec
from sqlalchemy import Connection, and_, bindparam, func, insert, select, update

from calibrant.storage.bulk import execute_with_rows, split_into_batches
from calibrant.storage.rows import (
    Query,
    RevisionRow,
    RevisionTrafficRow,
    fetch_first_row,
    fetch_rows,
    select_fields,
)
from calibrant.storage.tables import calibrators, datasets, revisions

_SELECT_REVISIONS = select_fields(revisions, RevisionRow)
_COUNT_CHANGE = update(revisions).values(
    change_count=func.coalesce(revisions.c.change_count, 0) + 1
)
_SELECT_TRAFFIC_STATES = select_fields(revisions, RevisionTrafficRow).where(
    revisions.c.dataset_id.in_(bindparam("dataset_ids", expanding=True)),
    revisions.c.name.in_(bindparam("names", expanding=True)),
)
_UPDATE_TRAFFIC_STATES = """
    WITH updates (id, histogram, decision_count, action_count) AS ({rows})
    UPDATE revisions SET
        recent_confidence = updates.histogram,
        active_decisions = coalesce(active_decisions, 0) + updates.decision_count,
        active_actions = coalesce(active_actions, 0) + updates.action_count,
        change_count = coalesce(change_count, 0) + 1
    FROM updates WHERE revisions.id = updates.id
"""


def find_revision(connection: Connection, dataset_id: int, name: str) -> RevisionRow | None:
    query = _SELECT_REVISIONS.where(revisions.c.dataset_id == dataset_id, revisions.c.name == name)
    return fetch_first_row(connection, RevisionRow, query)


def find_traffic_states(
    connection: Connection, keys: Sequence[tuple[int, str]]
) -> dict[tuple[int, str], RevisionTrafficRow]:
    """Return the revisions with these (dataset id, name) keys, and possibly others."""
    rows = []
    for batch in split_into_batches(keys):
        dataset_ids, names = (list(set(values)) for values in zip(*batch, strict=True))
        parameters = {"dataset_ids": dataset_ids, "names": names}
        rows += fetch_rows(connection, RevisionTrafficRow, _SELECT_TRAFFIC_STATES, parameters)
    return {(row.dataset_id, row.name): row for row in rows}


def get_revision_by_id(connection: Connection, revision_id: int) -> tuple[str, RevisionRow]:
    """Return the name of the revision's dataset, and the revision."""
    query = _SELECT_REVISIONS.add_columns(datasets.c.name).join_from(revisions, datasets)
    *fields, dataset_name = connection.execute(query.where(revisions.c.id == revision_id)).one()
    return dataset_name, RevisionRow._make(fields)


def get_change_counts(connection: Connection) -> dict[int, int | None]:
    """Return every revision's `change_count`, by id."""
    rows = connection.execute(select(revisions.c.id, revisions.c.change_count))
    return {row[0]: row[1] for row in rows}


def list_revisions(connection: Connection, dataset_id: int) -> list[RevisionRow]:
    """Return the dataset's revisions, oldest first."""
    return fetch_rows(connection, RevisionRow, _select_by_dataset(dataset_id))


def list_revisions_with_breach_state(
    connection: Connection, dataset_id: int
) -> list[tuple[RevisionRow, float | None]]:
    """Return each revision, oldest first, and when its active calibrator was breached."""
    is_active = and_(
        calibrators.c.dataset_id == revisions.c.dataset_id,
        calibrators.c.version == revisions.c.active_version,
    )
    query = _select_by_dataset(dataset_id).add_columns(calibrators.c.breached_at)
    rows = connection.execute(query.outerjoin_from(revisions, calibrators, is_active))
    return [(RevisionRow._make(fields), breached_at) for *fields, breached_at in rows]


def create_revision(connection: Connection, dataset_id: int, name: str) -> RevisionRow:
    statement = insert(revisions).values(
        dataset_id=dataset_id, name=name, answers=0, audits_after=0, created_at=time.time()
    )
    returning = statement.returning(*_SELECT_REVISIONS.selected_columns)
    return RevisionRow._make(connection.execute(returning).one())


def update_revision(connection: Connection, revision_id: int, **values: object) -> None:
    """Set `values`, if any, and increment `change_count`, so that periodic work reevaluates it."""
    connection.execute(_COUNT_CHANGE.where(revisions.c.id == revision_id), values)


def update_traffic_states(
    connection: Connection, changes: Sequence[tuple[int, list[float], int, int]]
) -> None:
    """Apply each (id, new histogram, added decisions, added actions), and count it as a change."""
    rows = [(key, msgspec.json.encode(bins).decode(), *counts) for key, bins, *counts in changes]
    column_names = "id", "recent_confidence", "active_decisions", "active_actions"
    execute_with_rows(connection, _UPDATE_TRAFFIC_STATES, revisions, column_names, rows)


def _select_by_dataset(dataset_id: int) -> Query:
    return _SELECT_REVISIONS.where(revisions.c.dataset_id == dataset_id).order_by(revisions.c.id)
