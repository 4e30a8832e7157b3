"""The state of a labelling queue. It is a function of the pool, its labels and the settings."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import Self

import numpy as np

from calibrant.core.arrays import IntArray
from calibrant.core.labelling.pool import PoolOrder
from calibrant.core.labelling.rounds import Round
from calibrant.core.policies.streams import allocation
from calibrant.core.policies.streams.policy_progress import PolicyProgress
from calibrant.core.risk_control.sequential.boundary import ROUND_COUNT
from calibrant.core.risk_control.sequential.progress import (
    FEASIBLE_ERROR_RATIO,
    MIN_START_COVERAGE,
    StopReason,
)
from calibrant.core.risk_control.sequential.stream import CORRECT, UNLABELLED, count_leading

# The constants in this module affect the number of labels needed, but not validity.
# A later round's ranking is learned from the design set up to this many labels, or errors.
TRAINING_LIMITS = ((200, 80), (600, 240))
MIN_TRAINING_SIZE = 30
MIN_EXPECTED_GAIN = 0.05  # of coverage, for a learned ranking to be tested
HOPEFUL_ERROR_RATIO = 1.5  # With a higher expected error rate, more training is not tried.

# The tests need no label below the threshold, but its calibration does. These are requested once
# the tests have had several times their minimum.
CALIBRATION_LABEL_COUNT = 20
CALIBRATION_DELAY = 2.5
CALIBRATION_PERIOD = 10  # one label in this many

# Shortlists are calibrated on as many deferred answers as leave this many labels unlisted.
SHORTLIST_EXPECTED_MISSES = 3
SHORTLIST_PERIOD = 5


@dataclass(frozen=True, slots=True)
class QueuePlan:
    order: PoolOrder
    rounds: Sequence[Round]
    outcomes: IntArray  # (n,) of the classifier's own predictions
    progress: list[PolicyProgress]  # by round
    best_index: int  # the round that certifies the most coverage
    active_index: int | None  # the round that needs labels
    training_size: int | None  # the design answers that a further round needs, if one is due

    @classmethod
    def from_progress(
        cls,
        order: PoolOrder,
        rounds: Sequence[Round],
        outcomes: IntArray,
        progress: list[PolicyProgress],
    ) -> Self:
        coverages = [item.coverage for item in progress]
        best_index = int(np.argmax(coverages))
        best_coverage, training_size = coverages[best_index], None
        open_indices = [
            index
            for index, item in enumerate(progress)
            if (index in (0, best_index) or _is_promising(item, best_coverage))
            and item.find_stop_reason() is None
        ]
        # A stalled first round resumes only if the later rounds certify no more.
        is_postponed = 0 in open_indices and progress[0].is_stalled
        active_index = next((i for i in open_indices if i or not is_postponed), None)
        if active_index is None and _needs_round(progress, best_coverage):
            training_size = _count_training_labels(order, rounds, outcomes)
        if is_postponed and active_index is None and not (training_size or best_index):
            active_index = 0
        return cls(order, rounds, outcomes, progress, best_index, active_index, training_size)

    @property
    def best(self) -> PolicyProgress:
        return self.progress[self.best_index]

    @property
    def stop_reason(self) -> StopReason | None:
        """Why more labels would certify no more coverage, or None if they may."""
        if self.active_index is not None or self.training_size or self._list_shortlist_positions():
            return None
        return self.best.find_stop_reason()

    @property
    def training_positions(self) -> IntArray:
        return self.order.find_design_positions()[: self.training_size or 0]

    @property
    def is_round_due(self) -> bool:
        """Whether a ranking must be learned before `select_positions` has more to ask."""
        is_labelled = self.outcomes[self.training_positions] != UNLABELLED
        return bool(self.training_size and is_labelled.all())

    def select_positions(self, limit: int) -> list[int]:
        """Return up to `limit` unlabelled positions, most urgent first."""
        if self.active_index is None:
            positions = self.training_positions
            training = positions[self.outcomes[positions] == UNLABELLED].tolist()
            return list(dict.fromkeys([*training, *self._list_shortlist_positions()]))[:limit]
        selected = allocation.select_positions(self.progress[self.active_index], limit)
        for index, position in self._schedule_design_labels():
            if index < len(selected) and position not in selected:
                selected.insert(index, position)
        return selected[:limit]

    def forecast_coverage(self, label_count: int) -> float:
        if self.active_index is None:
            return self.best.coverage
        label_count -= sum(index < label_count for index, _ in self._schedule_design_labels())
        forecast = allocation.forecast_coverage(self.progress[self.active_index], label_count)
        return max(forecast, self.best.coverage)

    def list_milestones(self, label_counts: IntArray) -> list[tuple[int, float]]:
        """Return each increase of the certified coverage, as (labels so far, coverage).

        `label_counts` has the number of labels once each position's had arrived; shape (n,).
        """
        steps = (allocation.list_coverage_steps(item, label_counts) for item in self.progress)
        coverage_by_count, best_coverage = {}, 0.0
        for label_count, certified_coverage in sorted(chain.from_iterable(steps)):
            if certified_coverage > best_coverage:
                coverage_by_count[label_count] = best_coverage = certified_coverage
        return list(coverage_by_count.items())

    def _list_shortlist_positions(self) -> list[int]:
        """Return the unlabelled ones among the first design answers that the policy defers."""
        if not (coverage := self.best.settings.shortlist_coverage):
            return []
        design = self.order.find_design_positions()
        deferred = design[~self.best.find_actions()[design]]
        deferred = deferred[: round(SHORTLIST_EXPECTED_MISSES / (1 - coverage))]
        return list(deferred[self.outcomes[deferred] == UNLABELLED].tolist())

    def _schedule_design_labels(self) -> list[tuple[int, int]]:
        """Return (index in the queue, position) for design answers that the policy defers."""
        label_count = int((self.outcomes != UNLABELLED).sum())
        if self.best.coverage and (positions := self._list_shortlist_positions()):
            indices = count(-label_count % SHORTLIST_PERIOD, SHORTLIST_PERIOD)
            return list(zip(indices, positions, strict=False))
        policy = self.progress[0]
        if self.active_index or len(policy.stream.expected_accuracy) or not policy.coverage:
            return []
        is_deferred = np.ones(len(self.outcomes), bool)
        for rule in policy.rules:
            is_deferred &= ~rule.is_member | (policy.stream.bins > rule.passed_candidates.stop)
        design = self.order.find_design_positions()
        design = design[is_deferred[design]][:CALIBRATION_LABEL_COUNT]
        min_trials = min(rule.test.progress.boundary[0] for rule in policy.rules)
        first_count = round(CALIBRATION_DELAY * min_trials)
        return [
            (max(first_count + CALIBRATION_PERIOD * number - label_count, 0), position)
            for number, position in enumerate(design.tolist())
            if self.outcomes[position] == UNLABELLED
        ]


def _is_promising(policy: PolicyProgress, best_coverage: float) -> bool:
    expected_coverage = allocation.predict_coverage(policy, FEASIBLE_ERROR_RATIO)
    return not best_coverage or expected_coverage >= best_coverage + MIN_EXPECTED_GAIN


def _needs_round(progress: list[PolicyProgress], best_coverage: float) -> bool:
    latest = progress[-1]
    if len(progress) == 1:
        has_failed = latest.is_stalled or latest.find_stop_reason() == "futile"
        return has_failed and best_coverage + MIN_EXPECTED_GAIN <= 1
    return (
        len(progress) < ROUND_COUNT
        and not best_coverage
        and allocation.predict_coverage(latest, HOPEFUL_ERROR_RATIO) >= MIN_START_COVERAGE / 2
    )


def _count_training_labels(
    order: PoolOrder, rounds: Sequence[Round], outcomes: IntArray
) -> int | None:
    """Return the size of the next training set, or None if the design set is too small."""
    max_labels, max_errors = TRAINING_LIMITS[len(rounds) - 1]
    design_outcomes = outcomes[order.find_design_positions()][:max_labels]
    labelled = design_outcomes[: count_leading(design_outcomes != UNLABELLED)]
    error_indices = np.flatnonzero(labelled != CORRECT)
    size = len(design_outcomes)
    if len(error_indices) >= max_errors:
        size = int(error_indices[max_errors - 1]) + 1
    return size if size >= max(MIN_TRAINING_SIZE, 1.5 * rounds[-1].training_size) else None
