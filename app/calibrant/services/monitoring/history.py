"""A revision's traffic and audits over time."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from sqlalchemy import Connection

from calibrant.core.evaluation.intervals import compute_anytime_interval
from calibrant.storage.queries import traffic
from calibrant.storage.rows import decode_timestamp
from calibrant.views.monitoring import Period

_MAX_HOURLY_SPAN_HOURS = 72  # A longer history is grouped by day.
_MAX_PERIODS = 90


@dataclass(frozen=True)
class History:
    totals: Counter[str]
    since: datetime | None  # the start of the first hour with decisions
    period_unit: Literal["hour", "day"]
    periods: list[Period]  # the latest that had decisions, oldest first


def read_history(connection: Connection, revision_id: int) -> History:
    rows = traffic.list_hourly_traffic(connection, revision_id)
    span_hours = rows[-1].hour - rows[0].hour if rows else 0
    period_hours = 1 if span_hours < _MAX_HOURLY_SPAN_HOURS else 24
    counts_by_period: dict[int, Counter[str]] = defaultdict(Counter)
    for row in rows:
        counts = row._asdict()
        hour = counts.pop("hour")
        counts_by_period[hour - hour % period_hours].update(counts)
    latest_periods = list(counts_by_period.items())[-_MAX_PERIODS:]
    return History(
        totals=sum(counts_by_period.values(), Counter()),
        since=decode_timestamp(rows[0].hour * traffic.SECONDS_PER_HOUR) if rows else None,
        period_unit="hour" if period_hours == 1 else "day",
        periods=[_build_period(start_hour, counts) for start_hour, counts in latest_periods],
    )


def compute_rate(count: int, total: int) -> float | None:
    return count / total if total else None


def _build_period(start_hour: int, counts: Counter[str]) -> Period:
    correct, labelled = counts["correct_actions"], counts["labelled_actions"]
    # At a response rate under 50%, the labels may be mostly complaints.
    is_estimable = labelled > 0 and 2 * labelled >= counts["audited_actions"]
    # A replica of an earlier release updates no audit counts, which can leave them inconsistent.
    is_estimable &= 0 <= correct <= labelled
    return Period(
        start=decode_timestamp(start_hour * traffic.SECONDS_PER_HOUR),
        decisions=counts["decisions"],
        acted=counts["acted"],
        coverage=compute_rate(counts["acted"], counts["decisions"]),
        audits=counts["audits"],
        labelled=counts["labelled"],
        accuracy=correct / labelled if is_estimable else None,
        accuracy_interval=compute_anytime_interval(correct, labelled) if is_estimable else None,
    )
