"""Hourly counts of decisions and audits. They spare the monitor a scan of the decisions."""

from collections import Counter
from collections.abc import Mapping

from sqlalchemy import Connection, func, select

from calibrant.storage.bulk import insert_rows
from calibrant.storage.rows import AuditStateRow, HourlyTrafficRow, NewDecisionRow, fetch_rows
from calibrant.storage.tables import traffic

SECONDS_PER_HOUR = 3600
SECONDS_PER_DAY = 86_400

_COUNT_NAMES = HourlyTrafficRow._fields[1:]
_INCREMENTS = (f"{name} = coalesce(traffic.{name}, 0) + excluded.{name}" for name in _COUNT_NAMES)
_ADD_ON_CONFLICT = f"ON CONFLICT (revision_id, hour) DO UPDATE SET {', '.join(_INCREMENTS)}"


def compute_hour(seconds: float) -> int:
    return int(seconds // SECONDS_PER_HOUR)


def count_audit(counts: Counter[str], audit: AuditStateRow | NewDecisionRow, step: int = 1) -> None:
    """Add `step` to each of the `counts` that includes `audit`."""
    counts["audits"] += step
    counts["labelled"] += step * (audit.correct is not None)
    if audit.acted:
        counts["audited_actions"] += step
        counts["labelled_actions"] += step * (audit.correct is not None)
        counts["correct_actions"] += step * (audit.correct is True)


def add_traffic(
    connection: Connection, changes: Mapping[tuple[int, int], Mapping[str, int]]
) -> None:
    """Add the counts of each (revision id, hour)."""
    rows = [
        (revision_id, *HourlyTrafficRow(hour, **counts))
        for (revision_id, hour), counts in changes.items()
        if any(counts.values())
    ]
    column_names = ("revision_id", *HourlyTrafficRow._fields)
    insert_rows(connection, traffic, column_names, rows, _ADD_ON_CONFLICT)


def list_hourly_traffic(connection: Connection, revision_id: int) -> list[HourlyTrafficRow]:
    """Return the counts in time order."""
    query = select(traffic.c.hour, *(func.coalesce(traffic.c[name], 0) for name in _COUNT_NAMES))
    query = query.where(traffic.c.revision_id == revision_id).order_by(traffic.c.hour)
    return fetch_rows(connection, HourlyTrafficRow, query)
