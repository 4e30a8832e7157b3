"""The forecast of the labels that give a threshold, checked by refitting at each of its sizes."""

from copy import copy

import numpy as np

from benchmarks.support.datasets import ASSURANCE, build_argument_parser, iter_populations
from benchmarks.support.refits import RefitSequence
from benchmarks.support.tables import format_percentage_points, print_header, print_row
from calibrant.core.risk_control.forecast import forecast_labels_needed
from calibrant.core.risk_control.target import RiskTarget

FIRST_LABEL_COUNT = 150
MAX_LABEL_COUNT = 5_000  # Refits with more labels are omitted.


def iter_refit_results(population, target, rng):
    """Yield (column index, whether a refit at that column's size has a threshold)."""
    indices = rng.integers(len(population), size=MAX_LABEL_COUNT)
    sequence = RefitSequence(population, target)
    statistics, threshold, *_ = sequence.fit_sample(population.take(indices[:FIRST_LABEL_COUNT]))
    if not (needed := forecast_labels_needed(statistics, target)):
        return
    sizes = needed.low, needed.median, needed.high, threshold.answers_needed
    for column, size in enumerate(sizes):
        if size and size <= MAX_LABEL_COUNT:
            _, refit, *_ = copy(sequence).fit_sample(population.take(indices[:size]))
            yield column, refit.status == "ok"


def main():
    arguments = build_argument_parser(__doc__, default_draw_count=30).parse_args()
    results_by_column = [[], [], [], []]
    for seed, (_, accuracy, population) in enumerate(iter_populations(arguments.answers_directory)):
        rng, target = np.random.default_rng(seed), RiskTarget(accuracy, ASSURANCE)
        for _ in range(arguments.draws):
            for column, has_threshold in iter_refit_results(population, target, rng):
                results_by_column[column].append(has_threshold)
    print(f"Refits at the size that was forecast from {FIRST_LABEL_COUNT} labels\n")
    print_header("Size", "`low`", "`median`", "`high`", "`answers_needed`")
    print_row("Refits", *(str(len(results)) for results in results_by_column))
    print_row("With a threshold, %", *format_percentage_points(map(np.mean, results_by_column)))


if __name__ == "__main__":
    main()
