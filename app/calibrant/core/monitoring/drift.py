"""Drift in the distribution of raw confidence. It uses no labels, so it cannot measure accuracy."""

from dataclasses import dataclass
from math import exp, log, sqrt

import numpy as np
from numpy.typing import ArrayLike

from calibrant.core.arrays import FloatArray, IntArray

# Stored histograms use these bins, so changing an edge requires a migration. Log-odds spacing
# separates 0.9999 from 0.999999, the range of most of a language model's confidences.
_LOG_ODDS = (-4, -3, -2, *np.arange(-1.5, 6, 0.5), 6, 7, 8, 9, 10, 12, 14, 16, 18, 21, 25, 30)
BIN_EDGES = np.array([*(1 / (1 + exp(-log_odds)) for log_odds in _LOG_ODDS), 1.0])
BIN_COUNT = len(BIN_EDGES) + 1

MIN_EFFECT_SIZE = 0.1  # in large samples, even a negligible distance is significant
SIGNIFICANCE_LEVEL = 0.0005  # per test; small, because the test is repeated many times
MIN_SAMPLE_SIZE = 30  # a few test requests do not represent the traffic


@dataclass(frozen=True, slots=True)
class Drift:
    """A two-sample Kolmogorov-Smirnov test of live against calibration raw confidence."""

    drifted: bool
    distance: float | None  # the test statistic; None if either sample is too small
    limit: float | None  # the critical value of `distance` at these sample sizes
    direction: str | None  # "higher" or "lower" confidence than the reference, if drifted
    reference_answers: int
    live_answers: int


def compute_bin_indices(raw_confidence: FloatArray) -> IntArray:
    return BIN_EDGES.searchsorted(raw_confidence, side="right")


def compute_histogram(raw_confidence: FloatArray) -> IntArray:
    return np.bincount(compute_bin_indices(raw_confidence), minlength=BIN_COUNT)


def measure_drift(reference_counts: ArrayLike, live_counts: ArrayLike) -> Drift:
    """Test two histograms, each of shape (BIN_COUNT,), for a distance of over MIN_EFFECT_SIZE."""
    reference_cumulative, live_cumulative = np.cumsum(reference_counts), np.cumsum(live_counts)
    reference_size, live_size = int(reference_cumulative[-1]), int(live_cumulative[-1])
    if min(reference_size, live_size) < MIN_SAMPLE_SIZE:
        return Drift(False, None, None, None, reference_size, live_size)
    cdf_differences = reference_cumulative / reference_size - live_cumulative / live_size
    signed_distance = float(cdf_differences[np.abs(cdf_differences).argmax()])
    distance = abs(signed_distance)
    critical_value = sqrt(log(2 / SIGNIFICANCE_LEVEL) / 2 * (1 / reference_size + 1 / live_size))
    limit = max(MIN_EFFECT_SIZE, critical_value)
    if distance <= limit:
        return Drift(False, distance, limit, None, reference_size, live_size)
    direction = "higher" if signed_distance > 0 else "lower"
    return Drift(True, distance, limit, direction, reference_size, live_size)
