"""A simulation of larger calibration sets, which is the source of every forecast on a sample."""

from dataclasses import dataclass
from typing import Self

import numpy as np
lazy from scipy.optimize import isotonic_regression

from calibrant.core.arrays import FloatArray, IntArray
from calibrant.core.risk_control.target import RiskTarget
from calibrant.core.risk_control.threshold import compute_next_look_level, find_lowest_candidate
from calibrant.core.risk_control.threshold_statistics import (
    ThresholdStatistics,
    select_evenly_spaced_indices,
)

MAX_CONFIDENCE_BINS = 300
DRAW_COUNT = 100


@dataclass(frozen=True, slots=True, eq=False)
class SampleGrowth:
    """Each draw has its own error rates, so the spread includes the uncertainty about those."""

    statistics: ThresholdStatistics
    bin_ends: IntArray  # (bins,) candidate indices
    sample_sizes: list[int]  # ascending
    levels: list[float | None]  # of a further look at each size
    trials: IntArray  # (sizes, draws, bins), cumulative over bins
    errors: IntArray
    accuracy: float  # the target

    @classmethod
    def from_statistics(
        cls,
        statistics: ThresholdStatistics,
        target: RiskTarget,
        sample_sizes: list[int],
        max_bin_count: int = MAX_CONFIDENCE_BINS,
    ) -> Self:
        """`statistics` must have a trial. Within a draw, each sample extends the previous one."""
        bin_ends = select_evenly_spaced_indices(statistics.trials, max_bin_count)
        bin_ends = bin_ends[statistics.trials[bin_ends] > 0]
        bin_trials = np.diff(statistics.trials[bin_ends], prepend=0)
        bin_errors = np.diff(statistics.errors[bin_ends], prepend=0)
        rng, trial_count = np.random.default_rng(0), int(bin_trials.sum())
        error_rates = _draw_error_rates(bin_trials, bin_errors, rng)
        increments = np.diff(np.array(sample_sizes) * trial_count // statistics.labels, prepend=0)
        trials = rng.multinomial(
            increments[:, None], bin_trials / trial_count, (len(sample_sizes), DRAW_COUNT)
        )
        errors = rng.binomial(trials, error_rates)
        levels = [
            compute_next_look_level(statistics, target, size) if target.assurance else None
            for size in sample_sizes
        ]
        trials, errors = (counts.cumsum(axis=0).cumsum(axis=2) for counts in (trials, errors))
        return cls(statistics, bin_ends, sample_sizes, levels, trials, errors, target.accuracy)

    def compute_coverage(self, size_index: int, draw_index: int) -> float:
        """Return the coverage of the threshold that one simulated sample certifies, or 0."""
        trials, errors = self.trials[size_index, draw_index], self.errors[size_index, draw_index]
        cuts, coverage = self.statistics.cuts, self.statistics.coverage
        sample = ThresholdStatistics(
            cuts[self.bin_ends],
            coverage[self.bin_ends],
            (trials - errors) / np.maximum(trials, 1),
            trials,
            errors,
            self.sample_sizes[size_index],
        )
        index = find_lowest_candidate(sample, self.accuracy, self.levels[size_index])
        return 0.0 if index is None else float(sample.coverage[index])


def _draw_error_rates(
    bin_trials: IntArray, bin_errors: IntArray, rng: np.random.Generator
) -> FloatArray:
    """Return (DRAW_COUNT, bins) error rates, non-decreasing as confidence falls.

    Each block of the isotonic regression gets a beta posterior. The first block is biased low and
    often has no errors, so half an error is added to it.
    """
    fit = isotonic_regression(bin_errors / bin_trials, weights=bin_trials)
    block_errors = np.add.reduceat(bin_errors, fit.blocks[:-1]).astype(float)
    block_errors[0] += 0.5
    block_correct = np.maximum(fit.weights - block_errors, 0.5)
    draws = rng.beta(block_errors, block_correct, (DRAW_COUNT, len(block_errors)))
    block_rates = [isotonic_regression(rates, weights=fit.weights).x for rates in draws]
    return np.repeat(block_rates, np.diff(fit.blocks), axis=1).clip(0, 1)
