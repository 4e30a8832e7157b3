"""Simulated classifiers with known error rates: worst cases for the accuracy guarantee.

An answer's `rank` is its normalized position in descending order of confidence, in (0, 1).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from calibrant.core.answers import Answers
from calibrant.core.arrays import BoolArray, FloatArray
from calibrant.core.policies.global_threshold import GlobalThresholdPolicy
from calibrant.core.risk_control.target import RiskTarget
from calibrant.core.risk_control.threshold import find_threshold
from tests.support.answers import build_answers

TARGET_ACCURACY = 0.98
BORDERLINE_ERROR_RATE = 0.0205  # slightly above the 0.02 that the target allows
OPTION_COUNT = 300


@dataclass(frozen=True)
class Scenario:
    error_rate: Callable[[FloatArray], FloatArray]  # as a function of rank
    distinct_value_count: int | None = (
        None  # the count of distinct confidence values; None for no ties
    )
    has_options: bool = False  # whether answers name options, which are independent of correctness
    weighted: bool = False  # whether every fourth answer has weight 3 and 1.5 times the error rate
    prediction: Callable[[int], str] | None = None  # as a function of the answer's index
    frequent_error_count: int = 0  # inputs that are always errors; together, 1% of the traffic
    heavy_stratum: tuple[int, float, float] | None = None  # (period, weight, error rate)


def compute_constant_error(rank):
    return np.full_like(rank, BORDERLINE_ERROR_RATE)


def compute_tail_error(rank):
    """Return 0 up to rank 0.6, and a linearly increasing error rate after it."""
    return 1.5 * np.maximum(rank - 0.6, 0)


def compute_increasing_error(rank):
    return 0.002 + 0.03 * rank + 0.5 * rank**6


def compute_stepwise_error(rank):
    """Return one of five error rates. The mean of the first two is `BORDERLINE_ERROR_RATE`."""
    error_rates = np.array([0.005, 2 * BORDERLINE_ERROR_RATE - 0.005, 0.04, 0.1, 0.4])
    return error_rates[(5 * rank).astype(int)]


# The names describe accuracy as confidence decreases; "just under" is relative to the target.
SCENARIOS = {
    "just under everywhere": Scenario(compute_constant_error),
    "just under, then falling": Scenario(
        lambda rank: compute_constant_error(rank) + compute_tail_error(rank)
    ),
    "errors at the top": Scenario(
        lambda rank: np.where(rank < 0.05, BORDERLINE_ERROR_RATE / 0.05, 0)
    ),
    "errors at the top and bottom": Scenario(
        lambda rank: np.where(rank < 0.2, BORDERLINE_ERROR_RATE, 0.01) + compute_tail_error(rank)
    ),
    "steadily falling": Scenario(compute_increasing_error),
    "five values, just under": Scenario(compute_constant_error, distinct_value_count=5),
    "five values, falling": Scenario(compute_stepwise_error, distinct_value_count=5),
    "300 options, just under": Scenario(compute_constant_error, has_options=True),
    "300 options, falling": Scenario(compute_increasing_error, has_options=True),
    "unequal weights, falling": Scenario(compute_increasing_error, weighted=True),
}


class Simulation:
    """A population of answers. Each sample gets new labels, drawn from the true error rates."""

    def __init__(self, scenario: Scenario, population_size: int, seed: int = 0) -> None:
        self.rng = np.random.default_rng(seed)
        indices = np.arange(population_size)
        rank = (indices + 0.5) / population_size
        is_upweighted = scenario.weighted & (indices % 4 == 0)
        self._error_rate = scenario.error_rate(rank) * np.where(is_upweighted, 1.5, 1)
        if scenario.distinct_value_count:
            rank = np.floor(rank * scenario.distinct_value_count) / scenario.distinct_value_count
        else:  # Real scores do not lie on a regular grid.
            rank = np.sort(self.rng.random(population_size))
        confidences, weights = 0.999 - 0.45 * rank**2, np.where(is_upweighted, 3, 1)
        if scenario.heavy_stratum:
            period, heavy_weight, heavy_error_rate = scenario.heavy_stratum
            weights[::period], self._error_rate[::period] = heavy_weight, heavy_error_rate
        if count := scenario.frequent_error_count:
            self._error_rate[::100] = 1
            confidences[::100] = np.sort(
                np.resize(self.rng.choice(confidences, count), population_size // 100)
            )
        rows = [
            {"weight": weight} | _simulate_output(confidence, scenario.has_options, self.rng)
            for confidence, weight in zip(confidences.tolist(), weights.tolist(), strict=True)
        ]
        if scenario.prediction:
            rows = [row | {"prediction": scenario.prediction(i)} for i, row in enumerate(rows)]
        # The population twice: labelled as correct, then labelled as incorrect.
        self._labelled_variants = build_answers(
            [_add_label(row, is_correct) for is_correct in (True, False) for row in rows]
        )
        self.population = self._labelled_variants.take(indices)

    def draw_sample(self, label_count: int) -> Answers:
        indices = self.rng.integers(len(self.population), size=label_count)
        incorrect = self.rng.random(label_count) < self._error_rate[indices]
        return self._labelled_variants.take(indices + incorrect * len(self.population))

    def estimate_violation_rates(
        self, fit, label_count: int, assurances: tuple[float, ...], draw_count: int
    ) -> FloatArray:
        """Return, for each assurance, the proportion of draws that violate the target."""
        violation_counts = np.zeros(len(assurances))
        for _ in range(draw_count):
            statistics, calibrated = fit(self.draw_sample(label_count), self.population)
            for index, assurance in enumerate(assurances):
                target = RiskTarget(TARGET_ACCURACY, assurance)
                threshold = find_threshold(statistics, target).threshold
                is_action = GlobalThresholdPolicy(threshold).select_actions(calibrated.confidence)
                violation_counts[index] += self.is_violated(is_action)
        return violation_counts / draw_count

    def is_violated(self, is_action: BoolArray, target_accuracy: float = TARGET_ACCURACY) -> bool:
        """Return whether acting on this mask of the population has a true accuracy below target."""
        if not is_action.any():
            return False
        selective_risk = np.average(self._error_rate, weights=self.population.weight * is_action)
        return selective_risk > 1 - target_accuracy


def _simulate_output(confidence, has_options, rng):
    if not has_options:
        return {"confidence": confidence}
    first, second = rng.choice(OPTION_COUNT, 2, replace=False)
    runner_up = (1 - confidence) * rng.uniform(0.3, 0.9)
    return {"probabilities": {f"option {first}": confidence, f"option {second}": runner_up}}


def _add_label(row, is_correct):
    if "confidence" in row:
        return row | {"correct": is_correct}
    return row | {"label": list(row["probabilities"])[0 if is_correct else 1]}
