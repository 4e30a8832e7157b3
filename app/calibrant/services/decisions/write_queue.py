"""The records and counts that await a commit, by dataset. It is safe to share between threads."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import NamedTuple

from calibrant.logs import log_warning
from calibrant.services.decisions.counters import TrafficCounter
from calibrant.services.decisions.record_builder import RevisionKey, WriteResult
from calibrant.storage.rows import NewDecisionRow


class WriteRequest(NamedTuple):
    key: RevisionKey | None  # None only waits for the dataset's next commit.
    records: Sequence[NewDecisionRow]
    future: Future[WriteResult]


@dataclass
class DatasetWrites:
    requests: list[WriteRequest] = field(default_factory=list)
    counters: dict[RevisionKey, TrafficCounter] = field(
        default_factory=lambda: defaultdict(TrafficCounter)
    )


class WriteQueue:
    def __init__(self) -> None:
        self._mutex = threading.RLock()
        self._writes_by_dataset_id: dict[int, DatasetWrites] = defaultdict(DatasetWrites)
        self._dropped_counts: Counter[tuple[str, str]] = Counter()  # by cause and dataset name

    def list_dataset_ids(self) -> list[int]:
        """Return the datasets that have queued writes, longest waiting first."""
        with self._mutex:
            return list(self._writes_by_dataset_id)

    def add_request(self, dataset_id: int, request: WriteRequest) -> None:
        with self._mutex:
            self._writes_by_dataset_id[dataset_id].requests.append(request)

    def add_counters(self, counters: Mapping[RevisionKey, TrafficCounter]) -> None:
        with self._mutex:
            for key, counter in counters.items():
                self._writes_by_dataset_id[key.dataset_id].counters[key].add_counter(counter)

    def take_writes(self, dataset_ids: Iterable[int]) -> dict[int, DatasetWrites]:
        """Remove and return the datasets' writes, whose requests can no longer be cancelled."""
        with self._mutex:
            queued = self._writes_by_dataset_id
            taken = {key: queued.pop(key) for key in dataset_ids if key in queued}
        for writes in taken.values():
            for request in writes.requests:
                if not request.future.running():
                    request.future.set_running_or_notify_cancel()
            self._remove_cancelled_requests(writes)
        return taken

    def restore_writes(self, taken: Mapping[int, DatasetWrites]) -> None:
        """Queue the writes of a failed transaction again, ahead of newer ones."""
        with self._mutex:
            for dataset_id, writes in taken.items():
                self._writes_by_dataset_id[dataset_id].requests[:0] = writes.requests
                self.add_counters(writes.counters)

    def count_dropped_records(self, key: RevisionKey, record_count: int, cause: str) -> None:
        with self._mutex:
            self._dropped_counts[cause, key.dataset_name] += record_count

    def log_dropped_records(self) -> None:
        """Log one line for each cause of the drops since the previous call."""
        with self._mutex:
            for writes in self._writes_by_dataset_id.values():
                self._remove_cancelled_requests(writes)
            dropped_counts, self._dropped_counts = self._dropped_counts, Counter()
        counts_by_cause: dict[str, dict[str, int]] = defaultdict(dict)
        for (cause, dataset_name), record_count in dropped_counts.items():
            counts_by_cause[cause][dataset_name] = record_count
        for cause, counts in counts_by_cause.items():
            log_drops(cause, counts)

    def _remove_cancelled_requests(self, writes: DatasetWrites) -> None:
        requests, writes.requests = writes.requests, []
        for request in requests:
            if not request.future.cancelled():
                writes.requests.append(request)
            elif request.key:
                self.count_dropped_records(request.key, len(request.records), "timeout")


def log_drops(cause: str, counts_by_dataset: dict[str, int]) -> None:
    log_warning("decisions were not recorded", cause=cause, datasets=counts_by_dataset)
