"""A pool's answers in random order, split into a design set and a test stream.

The design set chooses the candidate thresholds and trains rankings. Only the stream tests them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Self

import numpy as np

from calibrant.core.answers import Answers
from calibrant.core.arrays import BoolArray, FloatArray, IntArray
from calibrant.core.risk_control.sequential.stream import CORRECT, INCORRECT, NO_TRIAL
from calibrant.core.sampling.clusters import MAX_SCALAR_COPIES, find_clusters

MAX_ORDERED_ANSWERS = 30_000  # A larger pool is represented by a random sample of this size.
DESIGN_FRACTION = 1 / 6
MAX_DESIGN_ANSWERS = 2_000

UNDECIDABLE = 2  # an outcome that is incorrect for every prediction

_GOLDEN_RATIO = (5**0.5 - 1) / 2


@dataclass(frozen=True, slots=True, eq=False)
class PoolOrder:
    """Arrays have shape (n,), in labelling order. The field names are stored keys."""

    is_design: BoolArray
    originals: IntArray  # the first position that has the same observation

    @classmethod
    def from_answers(cls, answers: Answers, earlier_roles: IntArray | None = None) -> Self:
        """`answers` are in random order. `earlier_roles` keeps an earlier order's split: it is 1
        for the design set, 0 for the stream, and -1 for a new answer.
        """
        originals = _find_originals(answers)
        # The golden ratio spreads the design set evenly over the order.
        is_selected = np.arange(len(answers)) * _GOLDEN_RATIO % 1 < DESIGN_FRACTION
        roles = np.full(len(answers), -1) if earlier_roles is None else earlier_roles
        is_selected &= roles < 0
        is_selected &= is_selected.cumsum() + (roles == 1).sum() <= MAX_DESIGN_ANSWERS
        is_design = np.where(roles < 0, (is_selected | (roles == 1))[originals], roles == 1)
        return cls(is_design, originals)

    def resolve_copies(self, outcomes: IntArray) -> IntArray:
        """Return the trial outcomes. A copy repeats its original's error, but not its success.

        This is conservative whether copies were logged twice or are frequent in the traffic.
        """
        is_copy = self.originals != np.arange(len(outcomes))
        copy_outcomes = np.where(outcomes[self.originals] == INCORRECT, INCORRECT, NO_TRIAL)
        return np.where(is_copy, copy_outcomes, outcomes).astype(np.int8)

    def find_design_positions(self) -> IntArray:
        """Return the positions of the design set's distinct observations, in order."""
        return np.flatnonzero(self.is_design & (self.originals == np.arange(len(self.originals))))


def compute_order_keys(answer_ids: Sequence[str], salt: bytes) -> FloatArray:
    """Return a uniform variate for each id, so that sending a pool again cannot reorder it."""
    digests = (
        blake2b(answer_id.encode(), digest_size=8, key=salt, person=b"pool").digest()
        for answer_id in answer_ids
    )
    return (np.frombuffer(b"".join(digests), "<u8") >> np.uint64(11)) / 2.0**53


def grade_outcomes(raw_outcomes: IntArray, is_flipped: BoolArray | bool = False) -> IntArray:
    """Return the outcomes of a model's predictions, given those of the classifier's."""
    outcomes = np.where(is_flipped & (raw_outcomes >= 0), CORRECT - raw_outcomes, raw_outcomes)
    return np.where(raw_outcomes == UNDECIDABLE, INCORRECT, outcomes)


def _find_originals(answers: Answers) -> IntArray:
    originals = find_clusters(answers).representatives
    sizes = np.bincount(originals)
    # An input that is much more common than the rest is part of the traffic, not a logging fault.
    max_copies = max(MAX_SCALAR_COPIES, 3 * np.median(sizes[sizes > 0]))
    return np.where(sizes[originals] > max_copies, np.arange(len(answers)), originals)
