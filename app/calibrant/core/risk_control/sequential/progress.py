"""A fixed-sequence test of a stream's candidates, each by the sequential binomial test.

Testing starts at a candidate that no label of the stream chooses, and moves to the next lower
threshold when one passes. docs/guarantee.md has the proof.
"""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
lazy from scipy.special import betaincinv

from calibrant.core.arrays import IntArray
from calibrant.core.risk_control.sequential.boundary import (
    MARGINAL_SCALE_TRIALS,
    SPENDING_SCALE_TRIALS,
    compute_boundary,
    compute_round_level,
    find_passing_trials,
)
from calibrant.core.risk_control.sequential.stream import (
    INCORRECT,
    UNLABELLED,
    LabelStream,
    MarginalStream,
    count_leading,
)
from calibrant.core.risk_control.target import RiskTarget

# The constants in this module affect the number of labels needed, but not validity.
DEFAULT_START_COVERAGE = 0.28
MIN_START_COVERAGE, MAX_START_COVERAGE = 0.1, 0.6
START_ALLOWED_ERRORS = 7  # The target must allow this many among the first candidate's answers.
EASY_ERROR_RATIO, FEASIBLE_ERROR_RATIO = 0.3, 0.6  # expected error rates, as fractions of alpha

FUTILITY_QUANTILE = 0.02
FUTILITY_MIN_ERRORS = 3
# The horizon is the largest of this multiple of the trials so far, and two minimums.
FUTILITY_GROWTH, FUTILITY_MIN_TRIALS, FUTILITY_MIN_ALLOWED_ERRORS = 3, 1_000, 30
STALL_MIN_ALLOWED_ERRORS = 6

LOOK_AHEAD_COVERAGE = 0.1
MARGINAL_LOOK_AHEAD_COVERAGE = 0.3  # A step takes fewer labels, so a batch covers more of them.

type StopReason = Literal["complete", "futile", "exhausted"]


@dataclass(frozen=True, slots=True)
class Progress:
    stream: LabelStream
    target: RiskTarget
    boundary: IntArray
    start: int
    pass_positions: list[int]  # for each candidate that passed, from `start`: of its last trial

    @classmethod
    def from_stream(cls, stream: LabelStream, target: RiskTarget) -> Self:
        is_marginal = isinstance(stream, MarginalStream)
        boundary = compute_boundary(
            target.accuracy,
            compute_round_level(target, stream.round_index, is_marginal=is_marginal),
            MARGINAL_SCALE_TRIALS if is_marginal else SPENDING_SCALE_TRIALS,
        )
        # A marginal test has as many trials at a high threshold as at a low one.
        start, pass_positions = 0 if is_marginal else _select_start(stream, 1 - target.accuracy), []
        head = stream.truncate(stream.find_read_limit(int(boundary[-2])))
        for candidate in range(start, stream.candidate_count):
            positions = head.find_labelled_trials(candidate)
            is_error = head.read_outcomes(candidate, positions) == INCORRECT
            passes = find_passing_trials(is_error, boundary)
            if not passes.any():
                break
            pass_positions.append(int(positions[passes.argmax()]))
        return cls(stream, target, boundary, start, pass_positions)

    @property
    def next_candidate(self) -> int:
        return self.start + len(self.pass_positions)

    @property
    def certified_candidate(self) -> int | None:
        return self.next_candidate - 1 if self.pass_positions else None

    @property
    def coverage(self) -> float:
        index = self.certified_candidate
        return 0.0 if index is None else float(self.stream.coverage[index])

    @property
    def is_stalled(self) -> bool:
        """Whether the first candidate misses the target on a sample large enough to suggest it.

        This is weaker evidence than futility, which takes long near the target.
        """
        positions = self.stream.find_labelled_trials(self.start)
        outcomes = self.stream.read_outcomes(self.start, positions)
        allowed_errors = (1 - self.target.accuracy) * len(outcomes)
        error_count = int((outcomes == INCORRECT).sum())
        return not self.pass_positions and error_count >= allowed_errors >= STALL_MIN_ALLOWED_ERRORS

    def find_stop_reason(self) -> StopReason | None:
        """Return why more labels would not pass the next candidate, or None if they may."""
        if self.next_candidate >= self.stream.candidate_count:
            return "complete"
        outcomes = self._read_next_trials()
        trial_count = count_leading(outcomes != UNLABELLED)
        error_count = int((outcomes[:trial_count] == INCORRECT).sum())
        if self._is_futile(trial_count, error_count):
            return "futile"
        can_pass = find_passing_trials(outcomes == INCORRECT, self.boundary).any()
        return None if can_pass else "exhausted"

    def count_labels_needed(self) -> int:
        """Return the fewest further labels that could pass the next candidate."""
        outcomes = self._read_next_trials()
        error_count = int((outcomes[: count_leading(outcomes != UNLABELLED)] == INCORRECT).sum())
        required = int(self.boundary[min(error_count, len(self.boundary) - 2)])
        return max(required - int((outcomes[:required] != UNLABELLED).sum()), 1)

    def estimate_label_count(self, candidate: int) -> float:
        """Return the further labels that would pass `candidate` if errors continued at their
        present rate, or infinity if none would.
        """
        stream, alpha = self.stream, 1 - self.target.accuracy
        positions = stream.find_labelled_trials(self.next_candidate)
        error_count = int((stream.read_outcomes(self.next_candidate, positions) == INCORRECT).sum())
        error_rate = (error_count + EASY_ERROR_RATIO) / (len(positions) + 1 / alpha)
        required = self.boundary[error_count:-1]
        is_reachable = error_rate * (required - len(positions)) < np.arange(len(required)) + 1
        if not is_reachable.any():
            return np.inf
        trial_count = required[is_reachable.argmax()]
        outcomes = stream.read_outcomes(candidate, stream.find_trials(candidate)[:trial_count])
        return max(int((outcomes == UNLABELLED).sum()), 1)

    def find_look_ahead_candidate(self) -> int:
        """Return the last candidate for which labels are requested now."""
        stream, look_ahead = self.stream, LOOK_AHEAD_COVERAGE
        if isinstance(stream, MarginalStream):
            look_ahead = MARGINAL_LOOK_AHEAD_COVERAGE
        max_coverage = stream.design_coverage[self.next_candidate] + look_ahead
        return int(stream.design_coverage.searchsorted(max_coverage, "right")) - 1

    def select_positions(self, limit: int) -> IntArray:
        """Return up to `limit` unlabelled positions, in the order that the tests would read them.

        It assumes that they are correct. That is optimistic, so it looks only a little ahead.
        """
        stream, last_candidate = self.stream, self.find_look_ahead_candidate()
        is_selected, selected = np.zeros(len(stream.bins), bool), list[int]()
        for candidate in range(self.next_candidate, last_candidate + 1):
            positions = stream.find_trials(candidate)
            outcomes = stream.read_outcomes(candidate, positions)
            is_needed = (outcomes == UNLABELLED) & ~is_selected[positions]
            passes = find_passing_trials(outcomes == INCORRECT, self.boundary)
            if passes.any() and candidate < last_candidate:
                is_needed[passes.argmax() + 1 :] = False
            is_selected[positions[is_needed]] = True
            selected += positions[is_needed][: limit - len(selected)].tolist()
            if len(selected) == limit:
                break
        return np.array(selected, np.int64)

    def _read_next_trials(self) -> IntArray:
        candidate = self.next_candidate
        return self.stream.read_outcomes(candidate, self.stream.find_trials(candidate))

    def _is_futile(self, trial_count: int, error_count: int) -> bool:
        """Return whether even an optimistic error rate would not pass within the horizon."""
        if error_count < FUTILITY_MIN_ERRORS:
            return False
        alpha = 1 - self.target.accuracy
        # The prior, Beta(1, 2 / alpha), keeps a few early errors from ending the test.
        correct_count = trial_count - error_count
        error_rate = betaincinv(error_count + 1, correct_count + 2 / alpha, FUTILITY_QUANTILE)
        horizon = max(
            FUTILITY_GROWTH * trial_count, FUTILITY_MIN_TRIALS, FUTILITY_MIN_ALLOWED_ERRORS / alpha
        )
        required = self.boundary[error_count:-1]
        allowed_errors = np.arange(len(required))
        is_reachable = error_rate * (required - trial_count) <= allowed_errors
        return not (is_reachable & (required <= horizon)).any()


def predict_coverage(stream: LabelStream, max_error_rate: float) -> float:
    """Return the largest coverage whose expected error rate is at most `max_error_rate`."""
    is_expected = 1 - stream.expected_accuracy <= max_error_rate
    return float(stream.design_coverage[is_expected].max(initial=0)) if len(is_expected) else 0.0


def _select_start(stream: LabelStream, alpha: float) -> int:
    """Return the first candidate to test. A lower coverage passes sooner, but wastes labels."""
    coverage = DEFAULT_START_COVERAGE
    if len(stream.expected_accuracy):
        feasible_coverage = predict_coverage(stream, FEASIBLE_ERROR_RATIO * alpha)
        # A later round's model has few training labels, so its estimates are too noisy to rely on.
        max_coverage = MIN_START_COVERAGE if stream.round_index else DEFAULT_START_COVERAGE
        coverage = max(
            predict_coverage(stream, EASY_ERROR_RATIO * alpha),
            np.clip(feasible_coverage, MIN_START_COVERAGE, max_coverage),
        )
    sufficient_coverage = START_ALLOWED_ERRORS / alpha / max(stream.initial_size, 1)
    coverage = max(coverage, min(sufficient_coverage, MAX_START_COVERAGE))
    index = int(stream.design_coverage.searchsorted(coverage))
    # Ties make candidates sparse. Before a large step, the candidate on its near side is safer.
    if index and stream.design_coverage[index - 1] >= 0.6 * coverage:
        index -= index == stream.candidate_count or stream.design_coverage[index] > coverage + 0.05
    return min(index, stream.candidate_count - 1)
