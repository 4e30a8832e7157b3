"""The evidence of a labelling queue: answers in a fixed random order, some of them labelled."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self, override
from zlib import crc32

import numpy as np

from calibrant.core.arrays import BoolArray, FloatArray, IntArray, StringArray

# Outcomes. These values are stored.
INCORRECT, CORRECT, UNLABELLED, NO_TRIAL = 0, 1, -1, -2

_build_empty_array: Callable[[], Any] = partial(np.empty, 0)


@dataclass(frozen=True, slots=True, eq=False)
class LabelStream:
    """n answers in random order, and c candidate thresholds in descending order.

    The candidates, and the fields that select the first to test, were fixed before any of these
    answers was labelled. The field names are the keys of stored archives.
    """

    bins: IntArray  # (n,) the index of the first candidate that accepts the answer; c if none does
    outcomes: IntArray  # (n,)
    option_checksums: IntArray  # (n,) of the predictions
    design_coverage: FloatArray  # (c,) on the answers that the candidates were chosen from
    expected_accuracy: FloatArray  # (c,) as a model predicts it there; empty without a model
    initial_size: int  # n when the candidates were fixed
    round_index: int  # selects the share of delta
    # Only policies read the remaining fields.
    segment_checksums: IntArray = field(default_factory=_build_empty_array)  # (n,) 0 for none
    is_independent: BoolArray = field(default_factory=_build_empty_array)  # (n,) may be a success
    # These have shape (m,), and describe the design set when the candidates were fixed.
    design_bins: IntArray = field(default_factory=_build_empty_array)
    design_option_checksums: IntArray = field(default_factory=_build_empty_array)
    design_segment_checksums: IntArray = field(default_factory=_build_empty_array)
    option_pair: StringArray = field(default_factory=_build_empty_array)  # if two are predicted
    # A fit sets these for shortlists: the design set's positions, and the scores of its labels.
    shortlist_positions: IntArray = field(default_factory=_build_empty_array)
    shortlist_scores: FloatArray = field(default_factory=_build_empty_array)

    @property
    def candidate_count(self) -> int:
        return len(self.design_coverage)

    @property
    def coverage(self) -> FloatArray:
        """The fraction of the stream that each candidate accepts; shape (c,)."""
        counts = np.bincount(self.bins, minlength=self.candidate_count + 1)
        return counts[:-1].cumsum() / max(len(self.bins), 1)

    def find_trials(self, candidate: int) -> IntArray:
        """Return the positions of the answers that test `candidate`, in order."""
        return np.flatnonzero((self.bins <= candidate) & (self.outcomes != NO_TRIAL))

    def find_labelled_trials(self, candidate: int) -> IntArray:
        """Return `find_trials` up to the first unlabelled answer. No test reads past it."""
        positions = self.find_trials(candidate)
        return positions[: count_leading(self.read_outcomes(candidate, positions) != UNLABELLED)]

    def read_outcomes(self, candidate: int, positions: IntArray) -> IntArray:
        """Return the outcomes of the trials of `candidate` at `positions`."""
        return self.outcomes[positions]

    def find_read_limit(self, max_trials: int) -> int:
        """Return a position from which no test of at most `max_trials` trials can read yet."""
        return int(np.flatnonzero(self.outcomes >= 0).max(initial=-1)) + 1

    def truncate(self, end: int) -> Self:
        """Return the trials before the position `end`."""
        return replace(self, bins=self.bins[:end], outcomes=self.outcomes[:end])

    def restrict_options(self, allowed_options: Collection[str] | None) -> Self:
        """Return the stream of a rule that defers the predictions outside `allowed_options`."""
        if allowed_options is None:
            return self
        is_allowed = np.isin(self.option_checksums, compute_checksums(allowed_options))
        return replace(self, bins=np.where(is_allowed, self.bins, self.candidate_count))


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class MarginalStream(LabelStream):
    """A stream in which an answer can be a trial of a candidate that defers it.

    The denominator of overall accuracy, and that of recall, includes such answers.
    """

    deferred_outcomes: IntArray  # (n,) the outcome under a candidate that defers the answer

    @override
    def find_trials(self, candidate: int) -> IntArray:
        outcomes = np.where(self.bins <= candidate, self.outcomes, self.deferred_outcomes)
        return np.flatnonzero(outcomes != NO_TRIAL)

    @override
    def read_outcomes(self, candidate: int, positions: IntArray) -> IntArray:
        is_accepted = self.bins[positions] <= candidate
        return np.where(is_accepted, self.outcomes[positions], self.deferred_outcomes[positions])

    @override
    def find_read_limit(self, max_trials: int) -> int:
        outcomes = self.deferred_outcomes
        last_position = int((outcomes == CORRECT).cumsum().searchsorted(max_trials))
        return min(count_leading(outcomes != UNLABELLED), last_position + 1)

    @override
    def truncate(self, end: int) -> Self:
        return replace(super().truncate(end), deferred_outcomes=self.deferred_outcomes[:end])


def compute_checksums(options: Iterable[str]) -> IntArray:
    return np.array([crc32(option.encode()) for option in options], np.uint32)


def count_leading(mask: BoolArray) -> int:
    """Return the number of true values before the first false one."""
    return int(np.append(mask, False).argmin())
