"""Maximum-likelihood estimation of one temperature per step, from observed and censored labels.

For inverse temperature b and logits z, an answer's log-likelihood has the derivative

    d/db = E[z | observation] - E[z],    with expectations under softmax(b * z).

For an observed label, the first term is the label's logit. A censored label is known only to lie
in a set, as when an answer is marked incorrect; the first term is then a mean over that set.

The code works with the logit gap, max(z) - z, which is non-negative. At the maximum, the sum of
the observed gaps equals the sum of the expected gaps.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from calibrant.core.answers import UNKNOWN_LABEL, UNLISTED_LABEL, Answers, Step
from calibrant.core.arrays import BoolArray, FloatArray, IntArray, compute_offsets

MIN_TEMPERATURE, MAX_TEMPERATURE = 0.05, 20.0
LABEL_LOG_FLOOR = math.log(1e-6)  # so that one label with probability 0 cannot determine T

_CHUNK_ENTRIES = 1 << 15  # ragged entries per pass, to fit in the CPU cache
# A warm start from a subsample saves passes over a large sample.
_WARM_START_ANSWER_THRESHOLD, _WARM_START_STRIDE = 20_000, 32
_MAX_COORDINATE_SWEEPS, _COORDINATE_TOLERANCE = 100, 1e-6  # tolerance in log T
_MAX_NEWTON_ITERATIONS = 60  # enough for bisection alone to reach machine precision
_NEWTON_TOLERANCE = 3e-4  # in log T; the next step would be about the square of this


def estimate_temperatures(answers: Answers, log_floor: float) -> list[tuple[float, int]]:
    """Return each step's temperature, and the number of answers in that step's likelihood."""
    is_observed, is_censored = _classify_labels(answers)
    likelihoods = [
        _StepLikelihood(step, answers.weight, is_observed[i], is_censored[i], log_floor)
        for i, step in enumerate(answers.steps)
    ]
    temperatures = np.ones(len(likelihoods))
    if len(answers) > _WARM_START_ANSWER_THRESHOLD:
        subsample = answers.take(np.arange(0, len(answers), _WARM_START_STRIDE))
        temperatures[:] = [estimate for estimate, _ in estimate_temperatures(subsample, log_floor)]
    # An answer that is censored in several steps couples them, which requires coordinate ascent.
    is_coupled = (is_censored.sum(axis=0) > 1).any()
    log_match = np.zeros(is_censored.shape)
    for _ in range(_MAX_COORDINATE_SWEEPS):
        previous = temperatures.copy()
        for i, likelihood in enumerate(likelihoods):
            log_others_match = np.delete(log_match, i, axis=0).sum(axis=0)[is_censored[i]]
            temperatures[i] = likelihood.estimate_temperature(temperatures[i], log_others_match)
            if is_coupled:
                log_match[i, is_censored[i]] = likelihood.compute_log_match(temperatures[i])
        if not is_coupled or np.abs(np.log(temperatures / previous)).max() < _COORDINATE_TOLERANCE:
            break
    answer_counts = (is_observed | is_censored).sum(axis=1)
    return list(zip(temperatures.tolist(), answer_counts.tolist(), strict=True))


def count_zero_probability_labels(answers: Answers) -> int:
    """Return the number of answers in which an observed label has probability 0."""
    has_zero = np.zeros(len(answers), dtype=bool)
    for step, is_observed in zip(answers.steps, _classify_labels(answers)[0], strict=True):
        listed = step.log_probs[step.offsets[:-1] + np.maximum(step.label, 0)]
        has_zero |= is_observed & (np.where(step.label >= 0, listed, step.log_remainder) == -np.inf)
    return int(has_zero.sum())


def _classify_labels(answers: Answers) -> tuple[BoolArray, BoolArray]:
    """Return masks of the observed and of the censored labels, each of shape (steps, n).

    At least one of an answer's censored steps is incorrect. Steps after a known error are in
    neither mask. If a step lists its label, the earlier steps were correct, so an UNKNOWN_LABEL
    that is marked as observed stands for the prediction.
    """
    label = np.array([step.label for step in answers.steps])
    is_unknown = label == UNKNOWN_LABEL
    is_incorrect = ~is_unknown & (label != np.array([step.predicted for step in answers.steps]))
    is_reached = is_incorrect.cumsum(axis=0) == is_incorrect  # no earlier step is incorrect
    has_listed_error = (is_incorrect & is_reached & (label >= 0)).any(axis=0)
    has_censoring = (is_unknown & is_reached).any(axis=0) & ~has_listed_error
    is_censored = is_reached & has_censoring & (is_unknown | is_incorrect)
    return is_reached & ~is_censored, is_censored


@dataclass(frozen=True, slots=True)
class _RaggedLogits:
    """Weighted rows of logits. Each row's maximum is 0, and its remainder, if any, comes last."""

    logits: FloatArray  # ragged
    offsets: IntArray  # (n + 1,)
    weight: FloatArray  # (n,)

    def compute_gap_moments(
        self, inverse_temperature: float, log_tilt: FloatArray | None = None
    ) -> FloatArray:
        """Return the weighted sums over rows of the logit gap's mean and variance; shape (2,).

        Each row's distribution is softmax(inverse_temperature * logits + log_tilt).
        """
        moments = np.zeros(2)
        chunk_starts = self.offsets.searchsorted(np.arange(0, len(self.logits), _CHUNK_ENTRIES))
        for start, end in pairwise(dict.fromkeys([*chunk_starts.tolist(), len(self.weight)])):
            entries = slice(self.offsets[start], self.offsets[end])
            logits, offsets = self.logits[entries], self.offsets[start : end + 1] - entries.start
            row_starts, terms = offsets[:-1], inverse_temperature * logits
            if log_tilt is not None:
                terms += log_tilt[entries]
                terms -= np.maximum.reduceat(terms, row_starts).repeat(np.diff(offsets))
            row_sum = np.add.reduceat(np.exp(terms, out=terms), row_starts)
            mean = np.add.reduceat(np.multiply(terms, logits, out=terms), row_starts) / row_sum
            square_sum = np.add.reduceat(np.multiply(terms, logits, out=terms), row_starts)
            weight = self.weight[start:end]
            moments += -(weight @ mean), weight @ (square_sum / row_sum - mean * mean)
        return moments


def _build_ragged_logits(
    step: Step, weight: FloatArray, log_floor: float
) -> tuple[_RaggedLogits, IntArray]:
    """Return the step's logits, and each label's index in them: the prediction's, if unknown."""
    is_unlisted, widths = step.label == UNLISTED_LABEL, step.widths
    has_remainder = is_unlisted | (widths == 1) | (step.log_remainder > -np.inf)
    logits = step.log_probs
    if has_remainder.any():
        row_ends = step.offsets[1:][has_remainder]
        logits = np.insert(logits, row_ends, step.log_remainder[has_remainder])
    columns = np.where(is_unlisted, widths, np.where(step.label >= 0, step.label, step.predicted))
    widths = widths + has_remainder
    offsets = compute_offsets(widths)
    label_indices = offsets[:-1] + columns
    if logits.min() == -np.inf:
        is_possible_label = (step.label == UNKNOWN_LABEL).repeat(widths)
        is_possible_label[label_indices] = True
        floors = np.where(is_possible_label, LABEL_LOG_FLOOR, log_floor)
        logits = np.where(logits > -np.inf, logits, floors)
    row_max = np.maximum.reduceat(logits, offsets[:-1]).repeat(widths)
    return _RaggedLogits(np.subtract(logits, row_max, out=row_max), offsets, weight), label_indices


class _StepLikelihood:
    """The likelihood as a function of one step's temperature, with the other steps' held fixed.

    A censored answer has likelihood 1 - prod P(match), with the product over its censored steps.
    A step "matches" if its true option is the prediction or, where the answer's label is unlisted
    in that step, any listed option.
    """

    def __init__(
        self,
        step: Step,
        weight: FloatArray,
        is_observed: BoolArray,
        is_censored: BoolArray,
        log_floor: float,
    ) -> None:
        self.subsets: list[_RaggedLogits] = []
        self.label_gap_sum = 0.0
        if is_observed.any():
            rows = step if is_observed.all() else step.take(is_observed.nonzero()[0])
            observed, label_indices = _build_ragged_logits(rows, weight[is_observed], log_floor)
            self.subsets.append(observed)
            self.label_gap_sum = -float(observed.weight @ observed.logits[label_indices])
        self.censored: _RaggedLogits | None = None
        if is_censored.any():
            rows = step.take(is_censored.nonzero()[0])
            censored, label_indices = _build_ragged_logits(rows, weight[is_censored], log_floor)
            self.subsets.append(censored)
            self.censored = censored
            self.is_match = (rows.label == UNLISTED_LABEL).repeat(np.diff(censored.offsets))
            self.is_match[label_indices] ^= True

    def compute_log_match(self, temperature: float) -> FloatArray:
        """Return log P(match) in this step for each censored answer."""
        if self.censored is None:
            return np.zeros(0)
        logits, starts = self.censored.logits / temperature, self.censored.offsets[:-1]
        match_logit = np.logaddexp.reduceat(np.where(self.is_match, logits, -np.inf), starts)
        mismatch_logit = np.logaddexp.reduceat(np.where(self.is_match, -np.inf, logits), starts)
        log_match: FloatArray = -np.logaddexp(0, mismatch_logit - match_logit)
        return log_match

    def estimate_temperature(
        self, initial_temperature: float, log_others_match: FloatArray
    ) -> float:
        """Maximise the likelihood, given each censored answer's log P(all other steps match)."""
        log_tilt = None
        if self.censored is not None:
            # Given the observation, this step can match only if another step does not.
            with np.errstate(divide="ignore"):
                log_other_mismatch = np.log(-np.expm1(log_others_match))
            widths = np.diff(self.censored.offsets)
            log_tilt = np.where(self.is_match, log_other_mismatch.repeat(widths), 0)

        def compute_moments(inverse_temperature: float) -> tuple[FloatArray, FloatArray]:
            observed = np.array([self.label_gap_sum, 0.0])
            if self.censored is not None:
                observed += self.censored.compute_gap_moments(inverse_temperature, log_tilt)
            expected = (subset.compute_gap_moments(inverse_temperature) for subset in self.subsets)
            return sum(expected, np.zeros(2)), observed

        return _solve_likelihood_equation(compute_moments, initial_temperature)


def _solve_likelihood_equation(
    compute_moments: Callable[[float], tuple[FloatArray, FloatArray]], temperature: float
) -> float:
    """Return the T, within bounds, at which the expected logit gap equals the observed one.

    `compute_moments(1 / T)` returns the expected and the observed (mean, variance) of the gap.
    Newton's method starts at `temperature` and works on log gap against log T, which is nearly
    linear. A step that leaves the bracket is replaced by bisection.
    """
    lower, upper = 0.0, math.inf
    for _ in range(_MAX_NEWTON_ITERATIONS):
        (expected, expected_variance), (observed, observed_variance) = (
            moments.tolist() for moments in compute_moments(1 / temperature)
        )
        if expected == observed:
            break
        lower, upper = (temperature, upper) if expected < observed else (lower, temperature)
        log_step = math.copysign(math.inf, observed - expected)
        if min(expected, observed) > 0:
            slope = expected_variance / expected - observed_variance / observed
            if slope > 0:
                log_step = (math.log(observed) - math.log(expected)) * temperature / slope
        proposal = temperature * math.exp(min(log_step, 10))
        proposal = min(max(proposal, MIN_TEMPERATURE), MAX_TEMPERATURE)
        if abs(log_step) < _NEWTON_TOLERANCE or proposal == temperature:
            return proposal
        temperature = proposal if lower < proposal < upper else math.sqrt(lower * upper)
    return temperature
