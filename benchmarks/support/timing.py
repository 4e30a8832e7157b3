"""Wall-clock timing of a call."""

import time
from collections.abc import Callable
from statistics import median


def measure_seconds(operation: Callable[[], object]) -> float:
    start = time.perf_counter()
    operation()
    return time.perf_counter() - start


def measure_median_seconds(operation: Callable[[], object], repeat_count: int) -> float:
    return median(measure_seconds(operation) for _ in range(repeat_count))
