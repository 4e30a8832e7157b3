"""Coverage and target violation rate from 770 labels, for Calibrant and MAPIE.

Each draw samples labelled answers with replacement from a dataset. Coverage and selective accuracy
are then computed on the whole population, so they have no sampling error.
"""

import warnings
from functools import partial

import numpy as np
from mapie.risk_control import BinaryClassificationController

from benchmarks.support.datasets import (
    ASSURANCE,
    LABEL_COUNT,
    build_argument_parser,
    iter_populations,
)
from benchmarks.support.fitting import fit_default, fit_raw_confidence
from benchmarks.support.tables import format_percentage_points, print_header, print_row
from calibrant.core.policies.global_threshold import GlobalThresholdPolicy
from calibrant.core.risk_control.target import RiskTarget
from calibrant.core.risk_control.threshold import find_threshold


def select_with_calibrant(sample, population, target, fit):
    statistics, calibrated = fit(sample, population)
    threshold = find_threshold(statistics, target).threshold
    if threshold is None:
        return None
    acted = GlobalThresholdPolicy(threshold).select_actions(calibrated.confidence)
    return calibrated.compute_correctness(population)[acted]


def select_with_mapie(sample, population, target, **controller_options):
    controller = BinaryClassificationController(
        lambda confidence: np.column_stack([1 - confidence, confidence]),
        risk="precision",
        target_level=target.accuracy,
        confidence_level=target.assurance,
        **controller_options,
    )
    with warnings.catch_warnings(action="ignore"):  # MAPIE warns whenever it finds no threshold.
        controller.calibrate(sample.confidence, sample.correct.astype(int))
    threshold = controller.best_predict_param
    return None if threshold is None else population.correct[population.confidence >= threshold]


def select_with_tuned_mapie(sample, population, target):
    """Use a fixed-sequence test over 20 quantiles, from 30% to 100% coverage."""
    grid = np.quantile(sample.confidence, np.linspace(0, 0.7, 20))
    return select_with_mapie(
        sample, population, target, list_predict_params=grid, fwer_method="fixed_sequence"
    )


# Each returns the correctness of the population's answers that it acts on, or None if it finds
# no threshold.
SELECTORS = {
    "MAPIE default": select_with_mapie,
    "MAPIE tuned": select_with_tuned_mapie,
    "Calibrant, raw": partial(select_with_calibrant, fit=fit_raw_confidence),
    "Calibrant": partial(select_with_calibrant, fit=fit_default),
}


def evaluate_selector(selector, sample, population, target):
    """Return (coverage, whether `target` is violated, whether there is no threshold)."""
    correct = selector(sample, population, target)
    if correct is None:
        return 0.0, False, True
    return len(correct) / len(population), correct.mean() < target.accuracy, False


def format_cells(means):
    """Format mean results of shape (selectors, 3). The no-threshold rate is the last selector's."""
    cells = ["{} ({})".format(*format_percentage_points(row[:2])) for row in means]
    return cells + format_percentage_points(means[-1, 2:])


def main():
    arguments = build_argument_parser(__doc__, default_draw_count=200).parse_args()
    print(f"Coverage % (violation rate %), {arguments.draws} draws of {LABEL_COUNT}\n")
    print_header("Data set", "Target", *SELECTORS, "No threshold")
    means, variances = [], []
    populations = iter_populations(arguments.answers_directory)
    for seed, (name, target_accuracy, population) in enumerate(populations):
        rng, target = np.random.default_rng(seed), RiskTarget(target_accuracy, ASSURANCE)
        indices = rng.integers(len(population), size=(arguments.draws, LABEL_COUNT))
        results = np.array(
            [
                [
                    evaluate_selector(selector, sample, population, target)
                    for selector in SELECTORS.values()
                ]
                for sample in map(population.take, indices)
            ]
        )
        means.append(results.mean(axis=0))
        variances.append(results[:, -1, 0].var() / arguments.draws)
        print_row(name, target_accuracy, *format_cells(means[-1]))
    print_row("**Mean**", "", *format_cells(np.mean(means, axis=0)))
    standard_error = np.sqrt(sum(variances)) / len(variances)
    print(f"\nStandard error of Calibrant's mean coverage: {100 * standard_error:.1f}")


if __name__ == "__main__":
    main()
