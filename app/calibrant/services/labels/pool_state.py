"""A revision's pool as stored: its order and rounds, its answers and its labels."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from sqlalchemy import Connection

from calibrant.core.answers import Answers, concatenate_answers
from calibrant.core.arrays import FloatArray, IntArray
from calibrant.core.risk_control.sequential.stream import UNLABELLED
from calibrant.errors import ConflictError
from calibrant.parsing.answers import parse_answers
from calibrant.parsing.ground_truth import decode_answer, decode_labelled_answer
from calibrant.parsing.schema import Answer
from calibrant.runtime.labelling.pool import Pool
from calibrant.storage.bulk import split_into_batches
from calibrant.storage.queries import pool_labels, pools
from calibrant.storage.rows import DatasetRow, PoolOutcomeRow, PoolRow

_MAX_CACHED_POOLS = 16
_PARSE_BATCH_SIZE = 2_000


@dataclass(frozen=True)
class StoredPool:
    row: PoolRow
    pool: Pool

    @cached_property
    def position_by_id(self) -> dict[str, int]:
        return {answer_id: position for position, answer_id in enumerate(self.pool.ids)}

    def read_answers(
        self, connection: Connection, answer_type: type[Answer], positions: IntArray, labelled: bool
    ) -> Answers:
        answer_ids = [self.pool.ids[position] for position in positions.tolist()]
        if not labelled:
            upload_ids = pools.list_upload_ids(connection, self.row.revision_id)
            return read_unlabelled_answers(connection, upload_ids, answer_ids, answer_type)
        labels = pool_labels.find_labels(connection, self.row.revision_id, answer_ids)
        rows = [
            decode_labelled_answer(label.answer or "", label.label or "", answer_type)
            for label in map(labels.__getitem__, answer_ids)
        ]
        return parse_answers(rows, labelled=True)


@dataclass(frozen=True)
class PoolLabels:
    """Arrays have shape (n,), in the pool's order."""

    outcomes: IntArray
    labelled_at: FloatArray  # 0 if unlabelled
    requests: list[PoolOutcomeRow]  # in the order that the queue made them

    @classmethod
    def from_storage(cls, connection: Connection, stored: StoredPool) -> Self:
        rows = pool_labels.list_outcomes(connection, stored.row.revision_id)
        labelled = [row for row in rows if row.outcome is not None]
        positions, size = [row.position for row in labelled], len(stored.pool.ids)
        outcomes, labelled_at = np.full(size, UNLABELLED, np.int8), np.zeros(size)
        outcomes[positions] = np.array([row.outcome for row in labelled])
        labelled_at[positions] = [row.labelled_at for row in labelled]
        requests = [row for row in rows if row.request_number is not None]
        return cls(outcomes, labelled_at, sorted(requests, key=lambda r: r.request_number or 0))

    @property
    def pending_positions(self) -> list[int]:
        return [row.position for row in self.requests if row.outcome is None]

    def count_skipped(self) -> int:
        is_pending = np.array([row.outcome is None for row in self.requests], bool)
        return int(is_pending[: np.flatnonzero(~is_pending).max(initial=0)].sum())


# Stamps are random, so an entry is valid for any database and never becomes stale.
_pools_by_stamp: dict[str, StoredPool] = {}
_cache_lock = threading.Lock()


def load_pool(connection: Connection, row: PoolRow) -> StoredPool:
    with _cache_lock:
        stored = _pools_by_stamp.pop(row.stamp, None)
    stored = stored or StoredPool(
        row, Pool.from_bytes(pools.read_state(connection, row.revision_id))
    )
    with _cache_lock:
        _pools_by_stamp[row.stamp] = stored
        if len(_pools_by_stamp) > _MAX_CACHED_POOLS:
            del _pools_by_stamp[next(iter(_pools_by_stamp))]
    return stored


def find_pool(connection: Connection, dataset_id: int, revision_name: str) -> StoredPool | None:
    rows = pools.list_pools(connection, dataset_id, revision_name)
    return load_pool(connection, rows[0]) if rows else None


def get_pool(connection: Connection, dataset: DatasetRow, revision_name: str) -> StoredPool:
    if (stored := find_pool(connection, dataset.id, revision_name)) is None:
        raise ConflictError(
            "no_pool",
            f"Revision {revision_name!r} has no pool. Send its unlabelled answers, or check the "
            "`revision` parameter.",
            parameters=("revision",),
        )
    return stored


def read_unlabelled_answers(
    connection: Connection,
    upload_ids: Sequence[int],
    answer_ids: Sequence[str],
    answer_type: type[Answer],
) -> Answers:
    parts = []
    for batch in split_into_batches(answer_ids, _PARSE_BATCH_SIZE):
        encoded = pools.find_answers(connection, upload_ids, batch)
        parts.append(
            parse_answers([decode_answer(encoded[i], answer_type) for i in batch], labelled=False)
        )
    return concatenate_answers(parts)
