"""Decision counts by hour, and the histogram of raw confidence that drift detection reads."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
from sqlalchemy import Connection

from calibrant.core.arrays import FloatArray
from calibrant.core.monitoring import drift
from calibrant.storage.queries import revisions, traffic
from calibrant.storage.rows import NewDecisionRow, RevisionTrafficRow

RECENT_DECISION_COUNT = 2_000  # Older decisions decay, so a long history cannot mask a change.


class AnonymousTraffic(NamedTuple):
    """Decisions without an id. They are counted, not recorded."""

    raw_confidence: FloatArray  # (n,)
    action_count: int


def concatenate_traffic(parts: Sequence[AnonymousTraffic]) -> AnonymousTraffic:
    return AnonymousTraffic(
        np.concatenate([[], *(part.raw_confidence for part in parts)]),
        sum(part.action_count for part in parts),
    )


class TrafficCounter:
    """Changes to one revision's counts that have not been stored yet."""

    def __init__(self) -> None:
        self.counts_by_hour: dict[int, Counter[str]] = defaultdict(Counter)
        self._removals: list[tuple[float, bool]] = []
        self._histogram = np.zeros(drift.BIN_COUNT)

    def add_decisions(
        self, decided_at: float, raw_confidence: FloatArray, action_count: int
    ) -> None:
        self._add_counts(decided_at, len(raw_confidence), action_count)
        self._histogram += drift.compute_histogram(raw_confidence)

    def add_audits(self, records: Sequence[NewDecisionRow]) -> None:
        for record in records:
            if record.audit:
                traffic.count_audit(self._get_counts(record.decided_at), record)

    def remove_decision(self, decided_at: float, *, acted: bool) -> None:
        self._add_counts(decided_at, -1, -acted)
        self._removals.append((decided_at, acted))

    def add_counter(self, other: Self) -> None:
        for hour, counts in other.counts_by_hour.items():
            self.counts_by_hour[hour].update(counts)
        self._removals += other._removals
        self._histogram += other._histogram

    def merge_histogram(self, stored_counts: list[float] | None) -> list[float] | None:
        """Return the decayed `stored_counts` plus the new ones, or None if there are none."""
        if not (new_count := self._histogram.sum()):
            return None
        stored = np.array(stored_counts or np.zeros(drift.BIN_COUNT))
        decay = min(1.0, max(RECENT_DECISION_COUNT - new_count, 0) / max(stored.sum(), 1))
        histogram: list[float] = (decay * stored + self._histogram).round(4).tolist()
        return histogram

    def count_since_activation(self, activated_at: float) -> tuple[int, int]:
        """Return the changes to the active calibrator's numbers of decisions and actions.

        A removed decision that preceded the activation was not in the calibrator's counts.
        """
        changes = self.counts_by_hour.values()
        earlier = [acted for decided_at, acted in self._removals if decided_at < activated_at]
        decision_count = sum(counts["decisions"] for counts in changes) + len(earlier)
        return decision_count, sum(counts["acted"] for counts in changes) + sum(earlier)

    def _add_counts(self, decided_at: float, decision_count: int, action_count: int) -> None:
        counts = self._get_counts(decided_at)
        counts["decisions"] += decision_count
        counts["acted"] += action_count

    def _get_counts(self, decided_at: float) -> Counter[str]:
        return self.counts_by_hour[traffic.compute_hour(decided_at)]


def store_counters(
    connection: Connection, counters: Iterable[tuple[RevisionTrafficRow, TrafficCounter]]
) -> None:
    """Store one counter for each revision, in two statements for each 500 revisions."""
    hourly_changes, revision_changes = {}, []
    for revision, counter in counters:
        for hour, counts in counter.counts_by_hour.items():
            hourly_changes[revision.id, hour] = counts
        if histogram := counter.merge_histogram(revision.recent_confidence):
            active_counts = counter.count_since_activation(revision.counted_since or 0)
            revision_changes.append((revision.id, histogram, *active_counts))
    traffic.add_traffic(connection, hourly_changes)
    revisions.update_traffic_states(connection, revision_changes)
