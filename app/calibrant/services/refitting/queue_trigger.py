"""When the labelling queue has certified enough further coverage for an automatic refit."""

from typing import NamedTuple

from sqlalchemy import Connection

from calibrant.services.fitting.queue_source import precedes_breach
from calibrant.services.labels.pool_state import PoolLabels, find_pool
from calibrant.services.snapshots.models import DatasetSnapshot
from calibrant.storage.rows import RevisionRow

MIN_COVERAGE_GAIN = 0.05  # limits a pool to about 20 fits
_MIN_FINAL_GAIN = 0.001


class QueueProgress(NamedTuple):
    test_key: object  # the pool and the settings that `coverage` applies to
    coverage: float
    active_coverage: float
    is_done: bool

    def is_refit_due(self, last_attempt: QueueProgress | None) -> bool:
        """`last_attempt` keeps a fit that failed or was not activated from being repeated."""
        baseline = self.active_coverage
        if last_attempt and last_attempt.test_key == self.test_key:
            baseline = max(baseline, last_attempt.coverage)
        min_gain = _MIN_FINAL_GAIN if self.is_done or not baseline else MIN_COVERAGE_GAIN
        return self.coverage >= baseline + min_gain


def read_queue_progress(
    connection: Connection, dataset: DatasetSnapshot, revision: RevisionRow
) -> QueueProgress | None:
    """Return None if the revision has no pool that a fit could use."""
    stored = find_pool(connection, dataset.id, revision.name)
    if stored is None or precedes_breach(stored, revision):
        return None
    outcomes = PoolLabels.from_storage(connection, stored).outcomes
    plan = stored.pool.plan_queue(outcomes, dataset.settings)
    active = dataset.revisions[revision.name].active
    return QueueProgress(
        (stored.row.started_at, dataset.settings),
        plan.best.coverage,
        (active.threshold.coverage or 0) if active and not active.is_breached else 0,
        plan.stop_reason is not None,
    )
