"""Recognise a calibration set that repeats an earlier one, whatever the order of its rows.

Fingerprints are stored with each calibrator, so their definition cannot change. One is 64 bits: a
hash of the row, then whether that hash identifies the row, then whether the answer is correct.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self
from zlib import crc32

import numpy as np

from calibrant.core.arrays import BoolArray, FloatArray
from calibrant.core.sampling.hashing import (
    HashArray,
    combine_hashes,
    count_earlier_occurrences,
    mix_bits,
)
from calibrant.core.sampling.resolution import find_quantized_scores

# The smallest fingerprints are a uniform sample of the rows: a bottom-k MinHash sketch.
SKETCH_BYTES = 8 * 2_048
# Independent samples of quantized scores share most values, but almost never this fraction.
MIN_ANONYMOUS_CONTAINMENT = 0.99
# With this many identified rows, their shared fraction estimates that of the anonymous rows.
MIN_IDENTIFIED_ROWS = 30

_CORRECT_BIT, _ANONYMOUS_BIT, _FLAG_BITS = np.uint64(1), np.uint64(2), np.uint64(3)


class Overlap(NamedTuple):
    shared_count: float  # estimated, if the earlier set is only a sketch
    is_subset: bool  # whether the later set has every earlier row, with the same outcome


@dataclass(frozen=True, slots=True)
class Fingerprints:
    values: HashArray  # sorted; a sketch has only the smallest
    row_count: int

    @classmethod
    def from_rows(cls, row_fingerprints: HashArray) -> Self:
        return cls(np.sort(row_fingerprints), len(row_fingerprints))

    @classmethod
    def from_bytes(cls, data: bytes, row_count: int) -> Self:
        """`data` may be a prefix of `to_bytes`, such as its first SKETCH_BYTES."""
        return cls(np.frombuffer(data, "<u8"), row_count)

    def to_bytes(self) -> bytes:
        return self.values.astype("<u8").tobytes()

    def find_members(self, row_fingerprints: HashArray) -> BoolArray:
        """Return a mask of the rows that this set contains, with either outcome."""
        if not len(self.values):
            return np.zeros(len(row_fingerprints), dtype=bool)
        keys = row_fingerprints & ~_FLAG_BITS
        indices = self.values.searchsorted(keys).clip(max=len(self.values) - 1)
        is_member: BoolArray = self.values[indices] & ~_FLAG_BITS == keys
        return is_member

    def measure_overlap(self, earlier: Fingerprints) -> Overlap:
        """Compare this complete set with an `earlier` set or sketch."""
        is_shared = self.find_members(earlier.values)
        scale = earlier.row_count / max(len(earlier.values), 1)
        shared_count = scale * is_shared.sum()
        if shared_count < MIN_ANONYMOUS_CONTAINMENT * min(self.row_count, earlier.row_count):
            is_identified_shared = is_shared[earlier.values & _ANONYMOUS_BIT == 0]
            if len(is_identified_shared) >= MIN_IDENTIFIED_ROWS:
                shared_count = min(shared_count, earlier.row_count * is_identified_shared.mean())
            else:
                shared_count = scale * is_identified_shared.sum()
        is_subset = is_shared.all() and np.array_equal(
            self.values[self.values.searchsorted(earlier.values & ~_FLAG_BITS)] & _CORRECT_BIT,
            earlier.values & _CORRECT_BIT,
        )
        return Overlap(min(float(shared_count), self.row_count), bool(is_subset))


def compute_row_fingerprints(
    answer_ids: Sequence[object], raw_confidence: FloatArray, correct: BoolArray
) -> HashArray:
    """Return each row's fingerprint; shape (n,).

    A confidence with many digits identifies its row, even under a new id. A confidence with few
    needs the id. If it has none, rows with equal confidence and outcome are interchangeable.
    """
    # float32 discards the last bits, which depend on the order of the options.
    error_probability = (1 - raw_confidence).astype(np.float32)
    hashes = mix_bits(error_probability.view(np.uint32).astype(np.uint64) + np.uint64(1))
    has_id = np.array([answer_id is not None for answer_id in answer_ids], dtype=bool)
    is_round = np.abs(raw_confidence - raw_confidence.round(3)) < 1e-12
    uses_id = np.flatnonzero(is_round & has_id)
    id_checksums = [crc32(str(answer_ids[index]).encode()) for index in uses_id.tolist()]
    hashes[uses_id] = combine_hashes(hashes[uses_id], np.array(id_checksums, np.int64))
    uses_outcome = is_round & ~has_id
    hashes[uses_outcome] = combine_hashes(hashes[uses_outcome], correct[uses_outcome].astype(int))

    # Sorting by outcome makes the numbering of equal rows independent of their order.
    order = correct.argsort(kind="stable")
    occurrences = np.empty(len(hashes), np.int64)
    occurrences[order] = count_earlier_occurrences(hashes[order])
    is_anonymous = find_quantized_scores(raw_confidence)
    is_anonymous[uses_id] = False
    flags = _ANONYMOUS_BIT * is_anonymous + _CORRECT_BIT * correct
    return combine_hashes(hashes, occurrences) & ~_FLAG_BITS | flags
