"""Coverage at other risk targets, and forecasts of coverage with more labels."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import ceil

import numpy as np

from calibrant.core.risk_control.sample_growth import DRAW_COUNT, SampleGrowth
from calibrant.core.risk_control.sequential.forecast import forecast_coverage
from calibrant.core.risk_control.sequential.progress import Progress
from calibrant.core.risk_control.target import RiskTarget
from calibrant.core.risk_control.threshold import find_threshold, find_threshold_index
from calibrant.core.risk_control.threshold_statistics import ThresholdStatistics

TARGET_ACCURACIES = (0.8, 0.9, 0.95, 0.98, 0.99)
ASSURANCES = (0.0, 0.8, 0.9, 0.95, 0.99)
LABEL_MULTIPLES = (2, 4)

RANGE_QUANTILES = (0.1, 0.9)

# The search for the number of labels that gives a threshold.
MAX_LABEL_MULTIPLE = 100
SEARCHED_SIZE_COUNT = 15  # Bisection takes four tests.
SEARCH_BIN_COUNT = 100


@dataclass(frozen=True, slots=True)
class Choice:
    """An operating point: the threshold at one target and assurance. With none, coverage is 0."""

    target_accuracy: float
    assurance: float
    threshold: float | None
    coverage: float


@dataclass(frozen=True, slots=True)
class Forecast:
    """The expected coverage with a calibration set of `answers` labelled answers in total."""

    answers: int
    coverage: float
    coverage_range: tuple[float, float] | None = None  # the middle 80% of simulated samples


@dataclass(frozen=True, slots=True)
class LabelRange:
    """The total number of labels at which 10%, 50% and 90% of simulated samples have a threshold.

    Null means more than `limit`.
    """

    low: int | None
    median: int | None
    high: int | None
    limit: int


@dataclass(frozen=True, slots=True)
class Plan:
    """A sample-size plan: coverage now, at other operating points, and with more labels."""

    target_accuracy: float
    assurance: float
    answers: int
    coverage: float
    choices: tuple[Choice, ...]
    forecasts: tuple[Forecast, ...]
    labels_needed: LabelRange | None = None  # if one threshold has too few answers


def build_plan(statistics: ThresholdStatistics, target: RiskTarget) -> Plan:
    plan = assemble_plan(
        target,
        statistics.labels,
        partial(_find_operating_point, statistics),
        partial(forecast_sample_coverage, statistics, target),
    )
    return replace(plan, labels_needed=forecast_labels_needed(statistics, target))


def assemble_plan(
    target: RiskTarget,
    label_count: int,
    find_choice: Callable[[RiskTarget], Choice],
    forecast_multiple: Callable[[int], Forecast],
) -> Plan:
    return Plan(
        *target,
        answers=label_count,
        coverage=find_choice(target).coverage,
        choices=tuple(
            find_choice(RiskTarget(accuracy, assurance))
            for accuracy in sorted({*TARGET_ACCURACIES, target.accuracy})
            for assurance in sorted({*ASSURANCES, target.assurance})
        ),
        forecasts=tuple(map(forecast_multiple, LABEL_MULTIPLES)),
    )


def _find_operating_point(statistics: ThresholdStatistics, target: RiskTarget) -> Choice:
    index = find_threshold_index(statistics, target)
    if index is None:
        return Choice(*target, None, 0.0)
    return Choice(*target, float(statistics.cuts[index]), float(statistics.coverage[index]))


def forecast_sample_coverage(
    statistics: ThresholdStatistics, target: RiskTarget, multiple: int
) -> Forecast:
    """Return the coverage of simulated samples that are `multiple` times as large.

    They are tested at the level of a further look. A refit never replaces a threshold with a worse
    one, so none covers less than the present threshold.
    """
    sample_size = multiple * statistics.labels
    present_coverage = _find_operating_point(statistics, target).coverage
    if statistics.stream:
        progress = Progress.from_stream(statistics.stream, target)
        return Forecast(sample_size, forecast_coverage(progress, sample_size - statistics.labels))
    if statistics.trials[-1] == 0:
        return Forecast(sample_size, present_coverage)
    growth = SampleGrowth.from_statistics(statistics, target, [sample_size])
    coverages = [max(growth.compute_coverage(0, i), present_coverage) for i in range(DRAW_COUNT)]
    low, high = np.quantile(coverages, RANGE_QUANTILES).tolist()
    return Forecast(sample_size, float(np.mean(coverages)), (low, high))


def forecast_labels_needed(
    statistics: ThresholdStatistics, target: RiskTarget
) -> LabelRange | None:
    """Return None unless `statistics` are of a random sample that is too small for a threshold."""
    if statistics.stream or statistics.trials[-1] == 0:
        return None
    if find_threshold(statistics, target).status != "too_few_answers":
        return None
    max_size = MAX_LABEL_MULTIPLE * max(statistics.labels, round(1 / (1 - target.accuracy)))
    sizes = np.geomspace(statistics.labels, max_size, SEARCHED_SIZE_COUNT + 1)[1:]
    sample_sizes = [ceil(size) for size in sizes.tolist()]
    growth = SampleGrowth.from_statistics(statistics, target, sample_sizes, SEARCH_BIN_COUNT)

    def find_first_size_index(draw_index: int) -> int:
        indices = range(len(sample_sizes))
        return bisect_left(indices, True, key=lambda i: growth.compute_coverage(i, draw_index) > 0)

    size_indices = [find_first_size_index(index) for index in range(DRAW_COUNT)]
    probabilities = RANGE_QUANTILES[0], 0.5, RANGE_QUANTILES[1]
    quantiles = np.quantile(size_indices, probabilities, method="nearest")
    low, median, high = ([*sample_sizes, None][int(index)] for index in quantiles)
    return LabelRange(low, median, high, sample_sizes[-1])
