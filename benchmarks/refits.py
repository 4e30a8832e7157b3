"""Coverage and violation rate on real answers when the sample grows or its rows repeat."""

import numpy as np

from benchmarks.support.datasets import (
    ASSURANCE,
    LABEL_COUNT,
    build_argument_parser,
    iter_populations,
)
from benchmarks.support.refits import RefitSequence, measure_served_coverage
from benchmarks.support.tables import format_percentage_points, print_header, print_row
from calibrant.core.risk_control.target import RiskTarget

LOOK_SIZES = (300, 770, 1_540)
STABILITY_DATASET = "imdb-binary"
REPETITION_DATASET = "banking77-flat"


def is_violated(result, target):
    _, _, is_action, correct = result
    return is_action.any() and correct[is_action].mean() < target.accuracy


def evaluate_looks(population, target, indices):
    """Return the coverage served after the last look, and whether any look violated `target`."""
    sequence = RefitSequence(population, target)
    results = [sequence.fit_sample(population.take(indices[:size])) for size in LOOK_SIZES]
    return measure_served_coverage(results), any(is_violated(r, target) for r in results)


def fit_first_look(population, target, indices):
    return RefitSequence(population, target).fit_sample(population.take(indices))


def is_threshold_flipped(population, target, indices):
    """Return whether 1% more rows make a first look gain or lose its threshold."""
    sizes = LABEL_COUNT, round(1.01 * LABEL_COUNT)
    statuses = [fit_first_look(population, target, indices[:size])[1].status for size in sizes]
    return statuses.count("ok") == 1


def is_violated_with_doubled_rows(population, target, indices):
    return is_violated(fit_first_look(population, target, indices[:LABEL_COUNT].repeat(2)), target)


def main():
    arguments = build_argument_parser(__doc__, default_draw_count=150).parse_args()
    print(f"Looks at {LOOK_SIZES} labels, {arguments.draws} draws, in %\n")
    print_header("Data set", "Coverage served", "Any look violates the target")
    means, variances, notes = [], [], []
    checks = {
        STABILITY_DATASET: ("1% more rows flip the threshold", is_threshold_flipped),
        REPETITION_DATASET: ("each row twice violates the target", is_violated_with_doubled_rows),
    }
    populations = iter_populations(arguments.answers_directory)
    for seed, (name, target_accuracy, population) in enumerate(populations):
        rng, target = np.random.default_rng(seed), RiskTarget(target_accuracy, ASSURANCE)
        draws = rng.integers(len(population), size=(arguments.draws, LOOK_SIZES[-1]))
        results = np.array([evaluate_looks(population, target, indices) for indices in draws])
        means.append(results.mean(axis=0))
        variances.append(results[:, 0].var() / arguments.draws)
        print_row(name, *format_percentage_points(means[-1]))
        if name in checks:
            description, check = checks[name]
            rate = np.mean([check(population, target, indices) for indices in draws])
            notes.append(f"{name}: {description} in {rate:.1%} of draws")
    print_row("**Mean**", *format_percentage_points(np.mean(means, axis=0)))
    standard_error = np.sqrt(sum(variances)) / len(variances)
    print(f"\nStandard error of the mean coverage: {100 * standard_error:.1f}", *notes, sep="\n")


if __name__ == "__main__":
    main()
