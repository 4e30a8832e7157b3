"""Repeated fits on overlapping samples, as the service tests them."""

from dataclasses import replace

from benchmarks.support.fitting import fit_default
from calibrant.core.policies.global_threshold import GlobalThresholdPolicy
from calibrant.core.risk_control.alpha_spending import append_look
from calibrant.core.risk_control.threshold import find_threshold
from calibrant.core.sampling.fingerprints import Fingerprints, compute_row_fingerprints


class RefitSequence:
    """Each fit is a further look at the previous fit's sample."""

    def __init__(self, population, target):
        self._population, self._target = population, target
        self._looks, self._fingerprints = (), None

    def fit_sample(self, sample):
        """Return (statistics, threshold, mask of the population's actions, their correctness)."""
        fingerprints = Fingerprints.from_rows(
            compute_row_fingerprints([None] * len(sample), sample.confidence, sample.correct)
        )
        shared_count = 0
        if self._fingerprints:
            shared_count = fingerprints.measure_overlap(self._fingerprints).shared_count
        self._looks = append_look(self._looks, len(sample), shared_count)
        self._fingerprints = fingerprints
        statistics, calibrated = fit_default(sample, self._population)
        statistics = replace(statistics, looks=self._looks)
        threshold = find_threshold(statistics, self._target)
        is_action = GlobalThresholdPolicy(threshold.threshold).select_actions(calibrated.confidence)
        correct = calibrated.compute_correctness(self._population)
        return statistics, threshold, is_action, correct


def measure_served_coverage(results):
    """Return the population coverage of the fit that stays in use, given each fit's result.

    A refit on a grown sample replaces the active calibrator only if it covers at least as much.
    """
    _, _, is_action, _ = max(reversed(results), key=lambda result: result[1].coverage or 0)
    return is_action.mean()
