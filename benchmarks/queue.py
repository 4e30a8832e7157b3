"""The labelling queue: coverage against other methods, hard scenarios, and latency.

A pool is a dataset's population in random order. Coverage and selective accuracy are computed on
the whole population. The method `bargain` needs the package of that name.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.support.datasets import ASSURANCE, iter_populations
from benchmarks.support.labelling import BATCH_SIZE, iter_queue_steps
from benchmarks.support.queue_baselines import BASELINES
from benchmarks.support.queue_http import iter_served_results, measure_latencies, read_rows
from benchmarks.support.scenarios import SCENARIOS, TARGET_ACCURACY, Simulation
from benchmarks.support.tables import format_percentage_points, print_header, print_row
from calibrant.runtime.settings import Settings
from tests.support.http import DatasetClient
from tests.support.server import ServerProcess

BUDGETS = (300, 770)
SCENARIO_POPULATION_SIZE, SCENARIO_POOL_SIZE = 50_000, 6_000
SCENARIO_BUDGET, SCENARIO_BATCH_SIZE = 2_000, 100
LATENCY_BATCH_COUNT = 100


def summarize_actions(correct, population_size):
    """Return (coverage, accuracy), given the correctness of the automated answers."""
    if correct is None or not len(correct):
        return 0.0, None
    return len(correct) / population_size, correct.mean()


def iter_queue_results(_name, pool, settings):
    steps = list(iter_queue_steps(pool, settings, BUDGETS))
    for budget in BUDGETS:
        step = next(step for step in reversed(steps) if step.label_count <= budget)
        is_action, correct = step.apply_threshold(pool)
        yield summarize_actions(correct[is_action], len(pool))


def iter_baseline_results(selector, _name, pool, settings):
    for budget in BUDGETS:
        yield summarize_actions(selector(pool, budget, settings.risk_target), len(pool))


def iter_http_results(server, answers_directory, name, _pool, settings):
    """The server orders the pool by a random salt, so these results are not seeded."""
    dataset, rows = DatasetClient(server.client, name), read_rows(answers_directory / name)
    yield from iter_served_results(dataset, rows, settings.target_accuracy, BUDGETS)
    dataset.request("DELETE").raise_for_status()


def print_coverage_table(iter_results, answers_directory, draw_count):
    columns = [f"{b}: {title}" for b in BUDGETS for title in ("coverage", "violations", "none")]
    print_header("Data set", *columns)
    results = []
    for seed, (name, accuracy, population) in enumerate(iter_populations(answers_directory)):
        rng = np.random.default_rng(seed)
        settings = Settings(target_accuracy=accuracy, assurance=ASSURANCE)
        pools = (population.take(rng.permutation(len(population))) for _ in range(draw_count))
        runs = [
            (coverage, coverage > 0 and served_accuracy < accuracy, coverage == 0)
            for pool in pools
            for coverage, served_accuracy in iter_results(name, pool, settings)
        ]
        results.append(np.reshape(runs, (draw_count, len(columns))))
        print_row(name, *format_percentage_points(results[-1].mean(axis=0)))
    print_row("**Mean**", *format_percentage_points(np.mean(results, axis=(0, 1))))
    variances = np.var(results, axis=1, ddof=1).sum(axis=0) / draw_count
    print_row("Standard error", *format_percentage_points(np.sqrt(variances) / len(results)))


def run_coverage(arguments):
    print_table = partial(
        print_coverage_table,
        answers_directory=arguments.answers_directory,
        draw_count=arguments.draws,
    )
    if arguments.method == "http":
        with tempfile.TemporaryDirectory() as directory, ServerProcess(directory) as server:
            print_table(partial(iter_http_results, server, arguments.answers_directory))
    elif arguments.method == "queue":
        print_table(iter_queue_results)
    else:
        print_table(partial(iter_baseline_results, BASELINES[arguments.method]))


def is_ever_violated(simulation, copy_count):
    """Return whether any threshold that the queue certifies in one run misses the target."""
    sample = simulation.draw_sample(SCENARIO_POOL_SIZE // copy_count)
    pool = sample.take(simulation.rng.permutation(SCENARIO_POOL_SIZE) // copy_count)
    settings = Settings(target_accuracy=TARGET_ACCURACY, assurance=ASSURANCE)
    steps = iter_queue_steps(pool, settings, [SCENARIO_BUDGET], SCENARIO_BATCH_SIZE)
    steps_by_coverage = {step.plan.best.coverage: step for step in steps}
    return any(
        simulation.is_violated(step.apply_threshold(simulation.population)[0])
        for coverage, step in steps_by_coverage.items()
        if coverage
    )


def run_scenarios(arguments):
    print_header("Scenario", "Ever violated")
    cases = [(name, scenario, 1) for name, scenario in SCENARIOS.items() if not scenario.weighted]
    cases.append(("just under everywhere, each row twice", cases[0][1], 2))
    for seed, (name, scenario, copy_count) in enumerate(cases):
        simulation = Simulation(scenario, SCENARIO_POPULATION_SIZE, seed)
        violations = [is_ever_violated(simulation, copy_count) for _ in range(arguments.draws)]
        print_row(name, *format_percentage_points([np.mean(violations)]))


def run_latency(arguments):
    with tempfile.TemporaryDirectory() as directory, ServerProcess(directory) as server:
        dataset = DatasetClient(server.client, "latency")
        latencies = measure_latencies(dataset, arguments.pool_size, LATENCY_BATCH_COUNT)
    print_header("Request", "Median (ms)", "Maximum (ms)")
    titles = f"Take {BATCH_SIZE} items", "Send their labels"
    for title, seconds in zip(titles, latencies, strict=True):
        print_row(title, *(f"{1000 * value:.0f}" for value in seconds))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    coverage = commands.add_parser("coverage", help="coverage and violations on real answers")
    coverage.add_argument("answers_directory", type=Path, help="has one subdirectory per dataset")
    coverage.add_argument("--method", choices=["queue", "http", *BASELINES], default="queue")
    coverage.set_defaults(run=run_coverage)
    scenarios = commands.add_parser("scenarios", help="violation rates of simulated classifiers")
    scenarios.set_defaults(run=run_scenarios)
    for command in (coverage, scenarios):
        command.add_argument("--draws", type=int, default=100, help="pools per row; at least 2")
    latency = commands.add_parser("latency", help="request latency on a large pool, on SQLite")
    latency.add_argument("--pool-size", type=int, default=1_000_000)
    latency.set_defaults(run=run_latency)
    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
