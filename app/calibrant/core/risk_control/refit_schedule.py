"""The sample sizes at which automatic refits take their looks."""

import math

from calibrant.core.risk_control.fixed_sequence import compute_min_trials
from calibrant.core.risk_control.target import RiskTarget

MIN_FIRST_SIZE = 100
MIN_GROWTH_FACTOR = 1.05
MAX_GROWTH_FACTOR = 2  # Each look spends part of delta, and has most power after a doubling.


def compute_first_size(target: RiskTarget) -> int:
    """Return about the smallest sample that can pass. A small first look gets half of delta."""
    return max(compute_min_trials(target.accuracy, target.delta / 2), MIN_FIRST_SIZE)


def compute_next_size(size: int, answers_needed: int | None, target: RiskTarget) -> int:
    """Return the size of the look after one at `size`: `answers_needed`, or else a doubling."""
    next_size = min(answers_needed or math.inf, MAX_GROWTH_FACTOR * size)
    return math.ceil(max(next_size, MIN_GROWTH_FACTOR * size, compute_first_size(target)))
