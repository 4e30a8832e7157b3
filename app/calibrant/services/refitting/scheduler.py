"""Runs the automatic refits that are due, one at a time, in the worker that holds the lease."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from calibrant.errors import CalibrantError, QueueFullError
from calibrant.logs import log_info, log_warning
from calibrant.services.background.process_runner import ProcessRunner
from calibrant.services.background.throttling import iter_throttled
from calibrant.services.calibrators.calibration_set import SampleScope
from calibrant.services.fitting.pipeline import fit_calibrator
from calibrant.services.refitting.label_counts import bound_label_count, count_labels
from calibrant.services.refitting.queue_trigger import QueueProgress, read_queue_progress
from calibrant.services.refitting.schedule import QUEUE_REQUEST, RefitPlan, plan_refit
from calibrant.services.snapshots.cache import SnapshotCache
from calibrant.services.snapshots.models import DatasetSnapshot
from calibrant.storage.database import TRANSIENT_ERROR_CODES
from calibrant.storage.queries import datasets, revisions
from calibrant.storage.rows import RevisionRow

POLL_INTERVAL_SECONDS = 1
RETRY_GROWTH_FACTOR = 1.25  # of the label count, after a failed fit


class _Candidate(NamedTuple):
    dataset: DatasetSnapshot
    revision: RevisionRow
    plan: RefitPlan
    scope: SampleScope
    max_label_count: int
    queue: QueueProgress | None


@dataclass
class _RevisionState:
    """What this worker remembers of a revision. Losing it repeats at most one fit."""

    checked_version: object = None  # the `stamp` and `change_count` that were last checked
    counted_inputs: object = None  # those of `label_count`
    label_count: int = 0
    excluded_count: int = 0  # labels that were counted, but that the last fit did not use
    excluded_scope: object = None  # the breach and replacement that `excluded_count` applies to
    failed_stamp: str | None = None
    failed_label_count: int = 0
    queue_attempt: QueueProgress | None = None  # at the last fit of the queue's labels


class RefitScheduler:
    def __init__(self, runner: ProcessRunner, snapshots: SnapshotCache) -> None:
        self._runner = runner
        self._snapshots = snapshots
        self._states: dict[int, _RevisionState] = {}  # by revision id

    def run_due_refits(self, should_continue: Callable[[], bool]) -> None:
        enabled = {
            revision.id: (dataset, revision.name)
            for dataset in self._snapshots.by_name.values()
            if dataset.settings.auto_refit
            for revision in dataset.revisions.values()
        }
        self._states = {key: self._states.get(key) or _RevisionState() for key in enabled}
        if not enabled:
            return
        with self._runner.database.begin_read() as connection:
            change_counts = revisions.get_change_counts(connection)
        versions = {key: (enabled[key][0].stamp, change_counts.get(key)) for key in enabled}
        changed_ids = [key for key in enabled if versions[key] != self._states[key].checked_version]
        for revision_id in iter_throttled(changed_ids, should_continue):
            state = self._states[revision_id]
            candidate = self._read_candidate(*enabled[revision_id])
            if not candidate or self._refit_if_due(candidate, state, should_continue):
                state.checked_version = versions[revision_id]

    def _has_enough_labels(self, candidate: _Candidate, state: _RevisionState) -> bool:
        dataset, revision, plan, scope, max_label_count, _ = candidate
        if max_label_count < plan.required_label_count or (
            state.failed_stamp == dataset.stamp
            and max_label_count < RETRY_GROWTH_FACTOR * state.failed_label_count
        ):
            return False
        if (inputs := (dataset.stamp, scope, max_label_count)) != state.counted_inputs:
            state.label_count = self._runner.run(count_labels, revision, scope)
            state.counted_inputs = inputs
        is_same_sample = state.excluded_scope == (revision.changed_at, revision.replaced_at)
        excluded_count = state.excluded_count if is_same_sample else 0
        return state.label_count - excluded_count >= plan.required_label_count

    def _read_candidate(self, dataset: DatasetSnapshot, revision_name: str) -> _Candidate | None:
        """Return None if `dataset` is out of date. Its next snapshot will be checked instead."""
        with self._runner.database.begin_read() as connection:
            row = datasets.find_dataset(connection, dataset.name)
            revision = revisions.find_revision(connection, dataset.id, revision_name)
            if not row or not revision or row.stamp != dataset.stamp:
                return None
            plan = plan_refit(connection, row, revision, dataset.revisions[revision_name].active)
            since = plan.request.since.timestamp() if plan.request.since else None
            scope = SampleScope.from_revision(connection, revision, since=since)
            max_label_count = bound_label_count(connection, revision, scope)
            queue = read_queue_progress(connection, dataset, revision)
        return _Candidate(dataset, revision, plan, scope, max_label_count, queue)

    def _refit_if_due(
        self, candidate: _Candidate, state: _RevisionState, should_continue: Callable[[], bool]
    ) -> bool:
        """Return False if the check was interrupted, and must be repeated."""
        dataset, revision, plan, _, max_label_count, queue = candidate
        if plan.is_paused:
            return True
        is_queue_due = queue is not None and queue.is_refit_due(state.queue_attempt)
        request = QUEUE_REQUEST if is_queue_due else plan.request
        names = {"dataset": dataset.name, "revision": revision.name}
        try:
            if not (is_queue_due or self._has_enough_labels(candidate, state)):
                return True
            # Counting takes time, in which a user may have fitted or rolled back.
            if not should_continue() or not self._read_candidate(dataset, revision.name):
                return False
            calibrator = fit_calibrator(
                self._runner, self._snapshots, dataset.name, revision.name, request
            )
        except (CalibrantError, RuntimeError) as error:
            code = getattr(error, "code", "internal_error")
            if isinstance(error, QueueFullError) or code in TRANSIENT_ERROR_CODES:
                raise  # The revision stays unchecked, so the next poll retries.
            if is_queue_due:
                state.queue_attempt = queue
            else:
                state.failed_stamp, state.failed_label_count = dataset.stamp, max_label_count
            log_warning("automatic refit failed", **names, code=code, cause=str(error))
            return True
        if is_queue_due:
            state.queue_attempt = queue
        else:
            state.excluded_count = max(state.label_count - calibrator.answers, 0)
            state.excluded_scope = revision.changed_at, revision.replaced_at
        log_info(
            "automatic refit", **names, calibrator=calibrator.version, active=calibrator.active
        )
        return True
