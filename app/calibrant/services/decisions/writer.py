"""Group commit: one thread stores decisions, and requests queued during a commit share the next.

That thread never waits for a dataset's lock. A locked dataset gets a thread of its own, so that it
delays no other.
"""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress

from calibrant.errors import UnavailableError
from calibrant.logs import log_exception
from calibrant.services.decisions.counters import (
    AnonymousTraffic,
    TrafficCounter,
    concatenate_traffic,
)
from calibrant.services.decisions.persistence import store_in_locked_datasets
from calibrant.services.decisions.record_builder import RevisionKey, WriteResult
from calibrant.services.decisions.write_queue import DatasetWrites, WriteQueue, WriteRequest
from calibrant.storage.database import Database
from calibrant.storage.queries import datasets
from calibrant.storage.rows import NewDecisionRow

WRITE_TIMEOUT_SECONDS = 1.0  # the maximum time that a decision waits to be recorded
MAX_LOCK_WAITERS = 8  # Each uses a connection. Further locked datasets are polled.

_COUNTER_FLUSH_INTERVAL_SECONDS = 0.5
_LOCK_POLL_INTERVAL_SECONDS = 0.02
_STOP_TIMEOUT_SECONDS = 10


class DecisionWriter:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._queue = WriteQueue()
        self._anonymous_traffic: deque[tuple[RevisionKey, AnonymousTraffic]] = deque()
        # Queued again at the next flush, so that the counts survive an outage.
        self._failed_counters: deque[Mapping[RevisionKey, TrafficCounter]] = deque()
        self._flush_requests: deque[tuple[int | None, Future[WriteResult]]] = deque()
        self._flushed_at = 0.0
        self._awaited_ids: set[int] = set()  # of the datasets whose lock a thread waits for
        self._has_work = threading.Event()
        self._is_stopping = False
        self._thread = threading.Thread(target=self._process_requests, name="writer", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._request_flush(None)
        self._is_stopping = True
        self._has_work.set()
        self._thread.join(_STOP_TIMEOUT_SECONDS)
        self._queue.log_dropped_records()

    def add_anonymous_traffic(self, key: RevisionKey, traffic: AnonymousTraffic) -> None:
        """Queue `traffic` for the next flush of the counters, without waiting for it."""
        if len(traffic.raw_confidence):
            self._anonymous_traffic.append((key, traffic))

    def submit_records(
        self, key: RevisionKey, records: Sequence[NewDecisionRow]
    ) -> Future[WriteResult]:
        """Return a future that resolves after the commit. Cancelling it withdraws the records."""
        future: Future[WriteResult] = Future()
        if self._database.is_down:
            self._queue.count_dropped_records(key, len(records), "database_unreachable")
            future.set_result(None)
        else:
            self._queue.add_request(key.dataset_id, WriteRequest(key, records, future))
            self._has_work.set()
        return future

    def flush_counters(self, dataset_id: int | None = None) -> None:
        """Store the counts of all unlocked datasets, and wait for the lock of `dataset_id`."""
        with suppress(TimeoutError):
            self._request_flush(dataset_id).result(WRITE_TIMEOUT_SECONDS)

    def _request_flush(self, dataset_id: int | None) -> Future[WriteResult]:
        future: Future[WriteResult] = Future()
        self._flush_requests.append((dataset_id, future))
        self._has_work.set()
        return future

    def _process_requests(self) -> None:
        while not self._is_stopping or self._is_busy():
            is_polling = len(self._awaited_ids) >= MAX_LOCK_WAITERS
            self._has_work.wait(
                _LOCK_POLL_INTERVAL_SECONDS if is_polling else _COUNTER_FLUSH_INTERVAL_SECONDS
            )
            self._has_work.clear()
            flush_requests = _drain_deque(self._flush_requests)
            flush_age_seconds = time.monotonic() - self._flushed_at
            if flush_requests or flush_age_seconds >= _COUNTER_FLUSH_INTERVAL_SECONDS:
                self._queue_counters()
                self._queue.log_dropped_records()
            self._commit_unlocked_datasets()
            for dataset_id, future in flush_requests:
                if dataset_id and self._has_unstored_writes(dataset_id):
                    self._queue.add_request(dataset_id, WriteRequest(None, (), future))
                    self._has_work.set()
                else:
                    future.set_result(None)

    def _is_busy(self) -> bool:
        return bool(self._flush_requests or self._awaited_ids or self._queue.list_dataset_ids())

    def _has_unstored_writes(self, dataset_id: int) -> bool:
        return dataset_id in self._awaited_ids or dataset_id in self._queue.list_dataset_ids()

    def _commit_unlocked_datasets(self) -> None:
        dataset_ids = [i for i in self._queue.list_dataset_ids() if i not in self._awaited_ids]
        if not dataset_ids:
            return
        locked_ids = self._commit_datasets(dataset_ids, skip_locked=True)
        for dataset_id in locked_ids[: MAX_LOCK_WAITERS - len(self._awaited_ids)]:
            self._awaited_ids.add(dataset_id)
            threading.Thread(target=self._commit_after_lock, args=[dataset_id], daemon=True).start()

    def _commit_after_lock(self, dataset_id: int) -> None:
        try:
            self._commit_datasets([dataset_id], skip_locked=False)
        finally:
            self._awaited_ids.remove(dataset_id)
            self._has_work.set()

    def _commit_datasets(self, dataset_ids: list[int], *, skip_locked: bool) -> list[int]:
        """Store the queued writes. Return the ids that were skipped: locked, or deleted."""
        taken: dict[int, DatasetWrites] = {}
        try:
            with self._database.begin_write() as connection:
                rows = datasets.lock_datasets(connection, dataset_ids, skip_locked=skip_locked)
                taken = self._queue.take_writes(rows if skip_locked else dataset_ids)
                results = store_in_locked_datasets(connection, rows, *_merge_writes(taken))
        except UnavailableError as error:  # `Database` has logged it.
            taken = taken or self._queue.take_writes(dataset_ids)
            self._failed_counters.extend(writes.counters for writes in taken.values())
            self._resolve_requests(taken, {}, error.code)
        except Exception:
            if len(dataset_ids) > 1:  # Bisect, so that only the dataset that caused it fails.
                self._queue.restore_writes(taken)
                halves = dataset_ids[::2], dataset_ids[1::2]
                return [i for half in halves for i in self._commit_datasets(half, skip_locked=True)]
            log_exception("storing decisions failed")
            taken = taken or self._queue.take_writes(dataset_ids)
            self._resolve_requests(taken, {}, "internal_error")
        else:
            self._resolve_requests(taken, results, "revision_unavailable")
        return [dataset_id for dataset_id in dataset_ids if dataset_id not in taken]

    def _resolve_requests(
        self,
        taken: Mapping[int, DatasetWrites],
        results: Mapping[RevisionKey, WriteResult],
        drop_cause: str,
    ) -> None:
        for writes in taken.values():
            for key, records, future in writes.requests:
                result = results.get(key) if key else None
                if key and result is None:
                    self._queue.count_dropped_records(key, len(records), drop_cause)
                future.set_result(result)

    def _queue_counters(self) -> None:
        self._flushed_at = time.monotonic()
        parts_by_key: dict[RevisionKey, list[AnonymousTraffic]] = defaultdict(list)
        for key, traffic in _drain_deque(self._anonymous_traffic):
            # Callers choose new revisions' names, so in an outage they could grow without bound.
            if key.revision_id is not None or not self._database.is_down:
                parts_by_key[key].append(traffic)
        counters: dict[RevisionKey, TrafficCounter] = defaultdict(TrafficCounter)
        for key, parts in parts_by_key.items():
            counters[key].add_decisions(time.time(), *concatenate_traffic(parts))
        for new_counters in (counters, *_drain_deque(self._failed_counters)):
            self._queue.add_counters(new_counters)


def _merge_writes(
    taken: Mapping[int, DatasetWrites],
) -> tuple[dict[RevisionKey, list[NewDecisionRow]], dict[RevisionKey, TrafficCounter]]:
    records: dict[RevisionKey, list[NewDecisionRow]] = defaultdict(list)
    counters: dict[RevisionKey, TrafficCounter] = {}
    for writes in taken.values():
        counters |= writes.counters
        for request in writes.requests:
            if request.key:
                records[request.key] += request.records
    return records, counters


def _drain_deque[T](items: deque[T]) -> list[T]:
    return [items.popleft() for _ in range(len(items))]
