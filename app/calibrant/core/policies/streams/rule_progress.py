"""The sequential tests that certify one rule's threshold."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil, sqrt
from typing import Self

import numpy as np

from calibrant.core.arrays import BoolArray, IntArray
from calibrant.core.policies.recall import RARE_OPTION_SHARE
from calibrant.core.policies.rules import Rule
from calibrant.core.policies.streams.subsets import Subset
from calibrant.core.risk_control.sequential.progress import Progress, StopReason
from calibrant.core.risk_control.sequential.stream import (
    CORRECT,
    UNLABELLED,
    MarginalStream,
    count_leading,
)
from calibrant.core.risk_control.target import RiskTarget


@dataclass(frozen=True, eq=False)
class SubsetTest:
    """The test of one guarantee, each of whose trials takes at most one label."""

    progress: Progress
    positions: IntArray  # of its stream's answers, in the whole stream
    design_share: float

    @classmethod
    def from_subset(cls, subset: Subset, target: RiskTarget) -> Self:
        return cls(Progress.from_stream(subset.stream, target), *subset[1:])

    @property
    def labels_per_trial(self) -> float:
        return 1.0

    @cached_property
    def stop_reason(self) -> StopReason | None:
        return self._find_stop_reason()

    def count_labels_needed(self) -> int:
        return ceil(self.progress.count_labels_needed() * self.labels_per_trial)

    def compute_pass_times(self, label_counts: IntArray) -> IntArray:
        """Return the number of labels at which each passed candidate passed.

        `label_counts` has the number of labels once each position's had arrived; shape (n,).
        """
        progress, label_counts = self.progress, label_counts[self.positions]
        times = [
            label_counts[: last + 1][self._find_read_labels(candidate, last + 1)].max(initial=0)
            for candidate, last in enumerate(progress.pass_positions, progress.start)
        ]
        return np.maximum.accumulate(np.array(times, np.int64))

    def _find_stop_reason(self) -> StopReason | None:
        return self.progress.find_stop_reason()

    def _find_read_labels(self, candidate: int, end: int) -> BoolArray:
        stream = self.progress.stream
        return (stream.bins[:end] <= candidate) & (stream.outcomes[:end] >= 0)


class RecallTest(SubsetTest):
    """Its trials are the positives in the stream's labelled prefix."""

    @cached_property
    def prefix_counts(self) -> tuple[int, int]:
        """The number of answers in the labelled prefix, and of positives among them."""
        stream = self.progress.stream
        assert isinstance(stream, MarginalStream)
        outcomes = stream.deferred_outcomes[stream.is_independent]
        length = count_leading(outcomes != UNLABELLED)
        return length, int((outcomes[:length] == CORRECT).sum())

    @property
    def labels_per_trial(self) -> float:
        label_count, positive_count = self.prefix_counts
        return (label_count + 1 / RARE_OPTION_SHARE) / (positive_count + 1)  # with a weak prior

    def count_positives_needed(self) -> int:
        """Return the fewest positives in all that could pass the next candidate."""
        progress = self.progress
        stream, candidate = progress.stream, progress.next_candidate
        outcomes = stream.read_outcomes(candidate, stream.find_labelled_trials(candidate))
        return int(progress.boundary[:-1].take((outcomes != CORRECT).sum(), mode="clip"))

    def count_labels_needed(self) -> int:
        further_count = max(self.count_positives_needed() - self.prefix_counts[1], 1)
        return ceil(further_count * self.labels_per_trial)

    def _find_stop_reason(self) -> StopReason | None:
        if reason := self.progress.find_stop_reason():
            return reason
        label_count, positive_count = self.prefix_counts
        optimistic_rate = (positive_count + 3 * sqrt(positive_count) + 5) / max(label_count, 1)
        remaining_count = self.progress.stream.is_independent.sum() - label_count
        reachable_count = positive_count + optimistic_rate * remaining_count
        return "exhausted" if reachable_count < self.count_positives_needed() else None

    def _find_read_labels(self, candidate: int, end: int) -> BoolArray:
        return self.progress.stream.is_independent[:end]


@dataclass(frozen=True, eq=False)
class RuleProgress:
    rule: Rule
    is_member: BoolArray  # (n,)
    action_counts: IntArray  # (c,) the members that each candidate acts on
    test: SubsetTest  # For overall accuracy, the rules of a group share one.
    recall: RecallTest | None = None  # if it limits this rule's threshold

    @property
    def passed_candidates(self) -> range:
        """Those that every test has passed. A threshold above the start is not certified."""
        tests = filter(None, [self.test, self.recall])
        return range(self.test.progress.start, min(t.progress.next_candidate for t in tests))

    @property
    def certified_candidate(self) -> int | None:
        return self.passed_candidates[-1] if self.passed_candidates else None

    @property
    def action_count(self) -> int:
        candidate = self.certified_candidate
        return 0 if candidate is None else int(self.action_counts[candidate])

    @property
    def limiting_test(self) -> SubsetTest:
        """The test that must progress for this rule to act on more."""
        test, recall = self.test, self.recall
        if recall is None:
            return test
        lead = test.progress.next_candidate - recall.progress.next_candidate
        is_ahead = lead >= 0 if test.stop_reason is None else lead > 0 and test.progress.coverage
        return recall if is_ahead else test
