"""A fixed-sequence test of an error rate whose denominator does not depend on the threshold.

Overall accuracy is such a rate over all answers, and recall over the true positives. Lowering the
threshold can only add errors, so the test needs no assumption about the ranking.
"""

from dataclasses import dataclass, replace
from math import ceil
from zlib import crc32

import numpy as np
lazy from scipy.special import betaincinv

from calibrant.core.arrays import BoolArray, FloatArray, IntArray
from calibrant.core.risk_control.alpha_spending import compute_look_level
from calibrant.core.risk_control.fixed_sequence import compute_binomial_cdf
from calibrant.core.risk_control.sequential.stream import count_leading
from calibrant.core.risk_control.target import RiskTarget
from calibrant.core.risk_control.threshold import compute_next_look_level
from calibrant.core.risk_control.threshold_statistics import ThresholdStatistics

DEFERRAL_LEVEL_SHARE = 0.05  # of the level, to bound the deferred fraction if it causes errors
SIZE_GROWTH_FACTOR, MAX_SAMPLE_SIZE = 1.1, 10**8  # of the search for a sufficient sample size


@dataclass(frozen=True, slots=True, eq=False)
class MarginalTest:
    """Tests P(acted on and incorrect) + `deferral_error_rate` * P(deferred) <= alpha."""

    statistics: ThresholdStatistics  # Its `labels` and `looks` count the population's rows.
    population_trials: IntArray  # (2,) acted on or not: with copies counted once, and in full
    deferral_error_rate: float = 0.0

    def find_lowest_candidate(
        self, target: RiskTarget, multiple: int = 1, blocked_fraction: float = 0
    ) -> int | None:
        """A `multiple` forecasts the result if the same rates held in that many times the rows.

        Another rule may defer a further `blocked_fraction` of the population.
        """
        statistics = self.statistics
        level = (
            compute_look_level(statistics.looks, target)
            if multiple == 1
            else compute_next_look_level(statistics, target, multiple * statistics.labels)
        )
        pass_count = count_leading(self._test_candidates(target, level, multiple, blocked_fraction))
        return pass_count - 1 if pass_count else None

    def estimate_required_size(self, target: RiskTarget) -> int | None:
        """Return the row count at which the first candidate would pass, or None if none would."""
        test = self if self.population_trials[0] else self._build_error_free_test()
        statistics, size = test.statistics, test.statistics.labels
        if not test._test_candidates(target._replace(assurance=0), 0, 1)[0]:
            return None
        while size < MAX_SAMPLE_SIZE:
            size = ceil(size * SIZE_GROWTH_FACTOR)
            level = compute_next_look_level(statistics, target, size)
            if test._test_candidates(target, level, size / statistics.labels, count=1)[0]:
                return size
        return None

    def _build_error_free_test(self) -> MarginalTest:
        zero = np.zeros(1, int)
        statistics = replace(
            self.statistics, trials=zero, errors=zero, labels=1, counts_with_copies=None, looks=()
        )
        return replace(self, statistics=statistics, population_trials=np.ones(2, int))

    def _test_candidates(
        self,
        target: RiskTarget,
        level: float,
        multiple: float,
        blocked_fraction: float = 0,
        count: int | None = None,
    ) -> BoolArray:
        """Return which of the first `count` candidates pass, with counts scaled by `multiple`."""
        statistics = self.statistics
        counts = [np.array([statistics.trials, statistics.errors])]
        if statistics.counts_with_copies is not None:
            counts.append(statistics.counts_with_copies)
        deferral_level = DEFERRAL_LEVEL_SHARE * level if self.deferral_error_rate else 0
        level -= deferral_level
        variate = self._draw_variate() if multiple == 1 else 1
        passes = []
        for values, size in zip(counts, multiple * self.population_trials, strict=False):
            actions, errors = multiple * values[:, :count]
            alpha = np.full(len(errors), 1 - target.accuracy)
            if self.deferral_error_rate:
                deferrals = size * (1 + blocked_fraction) - (actions - errors)
                deferral_bound = _bound_rate(deferrals, size, deferral_level, target)
                alpha -= self.deferral_error_rate * deferral_bound
            if not target.assurance:
                passes.append((errors <= alpha * size + 1e-9) & (size > 0))
                continue
            accuracy = np.minimum(1 - alpha, 1)
            lower_cdf, cdf = (compute_binomial_cdf(e, size, accuracy) for e in (errors - 1, errors))
            p_values = lower_cdf + variate * (cdf - lower_cdf)
            passes.append((p_values <= level) & (accuracy**size <= level))
        return np.logical_and.reduce(passes)

    def _draw_variate(self) -> float:
        """Return the uniform variate of a randomised test, from a hash of the sample.

        With few allowed errors, the plain test uses about half of its level. A later look gets no
        variate, because each refit would draw a new one.
        """
        if len(self.statistics.looks) > 1:
            return 1
        return crc32(self.statistics.cuts.tobytes()) / 2**32


def _bound_rate(counts: FloatArray, size: float, level: float, target: RiskTarget) -> FloatArray:
    """Return Clopper-Pearson upper bounds, or the observed rates at an assurance of 0."""
    bounds = np.ones(len(counts))
    if not target.assurance:
        return np.minimum(counts / size, 1) if size else bounds
    is_below = counts < size
    bounds[is_below] = betaincinv(counts[is_below] + 1, size - counts[is_below], 1 - level)
    return bounds
