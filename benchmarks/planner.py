"""Coverage forecast for 2x and 4x the labels, compared with the coverage that they achieve."""

from copy import copy

import numpy as np

from benchmarks.support.datasets import (
    ASSURANCE,
    LABEL_COUNT,
    build_argument_parser,
    iter_populations,
)
from benchmarks.support.refits import RefitSequence, measure_served_coverage
from benchmarks.support.tables import format_percentage_points, print_header, print_row
from calibrant.core.risk_control.forecast import LABEL_MULTIPLES, build_plan
from calibrant.core.risk_control.target import RiskTarget

RANGE_TOLERANCE = 0.005  # The dashboard rounds a range to whole percentages.


def evaluate_forecasts(population, target, draw_count, rng):
    """Return the mean forecast, actual coverage, absolute error and in-range rate of each multiple.

    The result is flat, with four values for each of `LABEL_MULTIPLES`.
    """
    predicted, actual, ranges = [], [], []
    max_size = max(LABEL_MULTIPLES) * LABEL_COUNT
    for indices in rng.integers(len(population), size=(draw_count, max_size)):
        sequence = RefitSequence(population, target)
        first = sequence.fit_sample(population.take(indices[:LABEL_COUNT]))
        forecasts = build_plan(first[0], target).forecasts
        refits = [
            copy(sequence).fit_sample(population.take(indices[: f.answers])) for f in forecasts
        ]
        predicted.append([forecast.coverage for forecast in forecasts])
        ranges.append([forecast.coverage_range for forecast in forecasts])
        actual.append([measure_served_coverage([first, refit]) for refit in refits])
    errors = np.abs(np.subtract(predicted, actual))
    low, high = np.moveaxis(ranges, -1, 0)
    is_in_range = (low - RANGE_TOLERANCE <= actual) & (actual <= high + RANGE_TOLERANCE)
    return np.mean([predicted, actual, errors, is_in_range], axis=1).T.ravel()


def main():
    arguments = build_argument_parser(__doc__, default_draw_count=30).parse_args()
    print(f"Coverage %, forecast from {LABEL_COUNT} labels, {arguments.draws} draws\n")
    titles = ("forecast", "actual", "MAE", "in range")
    print_header(
        "Data set", *(f"{factor}x {title}" for factor in LABEL_MULTIPLES for title in titles)
    )
    rows = []
    populations = iter_populations(arguments.answers_directory)
    for seed, (name, target_accuracy, population) in enumerate(populations):
        rng, target = np.random.default_rng(seed), RiskTarget(target_accuracy, ASSURANCE)
        rows.append(evaluate_forecasts(population, target, arguments.draws, rng))
        print_row(name, *format_percentage_points(rows[-1]))
    print_row("**Mean**", *format_percentage_points(np.mean(rows, axis=0)))


if __name__ == "__main__":
    main()
