"""The rate at which the selected threshold violates its target, in worst-case simulations."""

import argparse

import numpy as np

from benchmarks.support.fitting import fit_default, fit_raw_confidence
from benchmarks.support.scenarios import SCENARIOS, TARGET_ACCURACY, Simulation
from benchmarks.support.tables import format_percentage_points, print_header, print_row
from benchmarks.support.usage_scenarios import USAGE_SCENARIOS

LABEL_COUNTS = (200, 770, 5_000)
ASSURANCES = (0.9, 0.99)
POPULATION_SIZE = 30_000  # so that few rows repeat by chance, which would count as copies


def print_classifier_table(fit, draw_count):
    print(f"Violation rate % for target {TARGET_ACCURACY}, at assurance 0.9 / 0.99\n")
    print_header("Scenario", *(f"{label_count:,} labels" for label_count in LABEL_COUNTS))
    for seed, (name, scenario) in enumerate(SCENARIOS.items()):
        simulation, cells = Simulation(scenario, POPULATION_SIZE, seed), []
        for label_count in LABEL_COUNTS:
            rates = simulation.estimate_violation_rates(fit, label_count, ASSURANCES, draw_count)
            cells.append(" / ".join(format_percentage_points(rates)))
        print_row(name, *cells)


def print_usage_table(draw_count):
    print("\nViolation rate % of any threshold that a user receives, at assurance 0.9\n")
    print_header("Use", "Violation rate")
    for seed, (name, (scenario, simulate_user)) in enumerate(USAGE_SCENARIOS.items()):
        simulation = Simulation(scenario, POPULATION_SIZE, seed)
        rate = np.mean([simulate_user(simulation) for _ in range(draw_count)])
        print_row(name, *format_percentage_points([rate]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=400, help="samples per table cell")
    parser.add_argument("--raw", action="store_true", help="the classifier table, uncalibrated")
    parser.add_argument("--only", choices=["classifiers", "usage"], help="print one table")
    arguments = parser.parse_args()
    if arguments.only != "usage":
        print_classifier_table(
            fit_raw_confidence if arguments.raw else fit_default, arguments.draws
        )
    if arguments.only != "classifiers" and not arguments.raw:
        print_usage_table(arguments.draws)


if __name__ == "__main__":
    main()
