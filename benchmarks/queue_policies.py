"""Each policy through the labelling queue, beside BARGAIN with the same number of labels.

A pool is a population in random order, and true rates are computed on the whole population. The
baselines need the package `bargain`.
"""

from types import SimpleNamespace

import numpy as np
lazy from BARGAIN import BARGAIN_A, BARGAIN_P, BARGAIN_R

from benchmarks.support.datasets import (
    ASSURANCE,
    build_argument_parser,
    iter_populations,
    read_dataset,
    read_population,
)
from benchmarks.support.labelling import iter_queue_steps
from benchmarks.support.policies import (
    WEAK_GROUP_POLICIES,
    build_rare_positive_population,
    build_weak_segment_population,
    measure_weak_segment,
)
from benchmarks.support.tables import format_percentage_points, print_header, print_row
from calibrant.runtime.settings import Settings

DELTA = round(1 - ASSURANCE, 9)
OVERALL_BUDGETS, GROUP_BUDGET, PRECISION_BUDGET, RECALL_BUDGET = (76, 300), 770, 300, 3_000
MIN_PRECISION, MIN_RECALL = 0.95, 0.9
LARGE_BATCH_SIZE = 100


def run_queue(population, rng, budgets, batch_size=20, **values):
    """Return, for each of `budgets`, masks of the population's actions and correct answers."""
    pool = population.take(rng.permutation(len(population)))
    steps = list(iter_queue_steps(pool, Settings(**values), budgets, batch_size))
    last_steps = (next(s for s in reversed(steps) if s.label_count <= b) for b in budgets)
    return [step.apply_threshold(population) for step in last_steps]


def build_bargain_models(predictions, scores, labels):
    """Return a proxy, an oracle, and the set of indices whose correctness the oracle checked."""
    checked_indices = set()

    def check_answers(indices, _records, _predictions):
        checked_indices.update(indices.tolist())
        return labels[indices] == predictions[indices]

    proxy = SimpleNamespace(
        reset=lambda: None,
        get_preds_and_scores=lambda indices, _: (predictions[indices], scores[indices]),
    )
    oracle = SimpleNamespace(
        reset=lambda: None,
        get_pred=lambda _, indices: labels[indices],
        is_answer_correct=check_answers,
    )
    return proxy, oracle, checked_indices


def run_bargain_accuracy(population, rng, target_accuracy):
    """Return the mask of answers that BARGAIN_A automates, and the labels that it took."""
    size = len(population)
    proxy, oracle, checked_indices = build_bargain_models(
        np.ones(size, int), population.confidence, population.correct.astype(int)
    )
    seed = rng.integers(2**32)
    selector = BARGAIN_A(proxy, oracle, target_accuracy, DELTA, verbose=False, seed=seed)
    used_oracle = selector.process(np.arange(size), return_oracle_usage=True)[1]
    return ~np.array(used_oracle), len(checked_indices)


def run_bargain_selection(selector_type, population, rng, target, budget):
    """Return the mask of the binary answers that the selector returns as positive."""
    step = population.steps[0]
    proxy, oracle, _ = build_bargain_models(step.predicted, population.confidence, step.label)
    selector = selector_type(proxy, oracle, DELTA, target, budget, seed=rng.integers(2**32))
    indices = np.arange(len(population))
    return np.isin(indices, selector.process(indices))


def measure_overall_accuracy(directory, draw_count, rng):
    """The target allows a quarter of each set's errors."""
    titles = ["BARGAIN_A", "Queue, same labels", *(f"Queue, {b} labels" for b in OVERALL_BUDGETS)]
    results, label_counts = [], []
    for _, _, population in iter_populations(directory):
        alpha = float(1 - population.correct.mean()) / 4
        settings = {"objective": "overall_accuracy", "target_accuracy": 1 - alpha}
        for _ in range(draw_count):
            is_action, label_count = run_bargain_accuracy(population, rng, 1 - alpha)
            outcomes = run_queue(population, rng, [label_count, *OVERALL_BUDGETS], **settings)
            outcomes.insert(0, (is_action, population.correct))
            results.append([[a.mean(), (a & ~correct).mean() > alpha] for a, correct in outcomes])
            label_counts.append(label_count)
    variances = np.reshape(results, (-1, draw_count, len(titles), 2)).var(axis=1, ddof=1)
    errors = np.sqrt(variances.sum(axis=0) / draw_count)[:, 0] / len(variances)
    print(f"BARGAIN_A took {np.mean(label_counts):.0f} labels on average.\n")
    print_header("Overall accuracy", "Coverage", "Violations", "Standard error of coverage")
    for title, means, error in zip(titles, np.mean(results, axis=0), errors, strict=True):
        print_row(title, *format_percentage_points([*means, error]))


def measure_groups(directory, draw_count, rng):
    population, is_weak = build_weak_segment_population(directory, rng)
    titles = "Weak: coverage", "Rest: coverage", "Weak misses", "Rest misses", "Either misses"
    print_header("Target 95%", *titles)
    for name, settings in WEAK_GROUP_POLICIES.items():
        runs = (
            run_queue(
                population, rng, [GROUP_BUDGET], LARGE_BATCH_SIZE, target_accuracy=0.95, **settings
            )[0]
            for _ in range(draw_count)
        )
        rows = [
            measure_weak_segment(is_action, correct, is_weak, 0.05) for is_action, correct in runs
        ]
        print_row(name, *format_percentage_points(np.mean(rows, axis=0)))


def measure_precision(directory, draw_count, rng):
    population = read_population(directory / "imdb-binary")
    is_positive, results = population.steps[0].label == 1, {}
    settings = {"min_precision": MIN_PRECISION, "min_recall": 0, "never_act": ["0"]}
    for _ in range(draw_count):
        flags = {
            "Queue": run_queue(population, rng, [PRECISION_BUDGET], **settings)[0][0],
            "BARGAIN_P": run_bargain_selection(
                BARGAIN_P, population, rng, MIN_PRECISION, PRECISION_BUDGET
            ),
        }
        for name, is_flagged in flags.items():
            is_miss = (is_flagged & is_positive).sum() < MIN_PRECISION * is_flagged.sum()
            results.setdefault(name, []).append([is_flagged[is_positive].mean(), is_miss])
    print_header("Precision 95%", "Positives flagged", "Violations")
    for name, rows in results.items():
        print_row(name, *format_percentage_points(np.mean(rows, axis=0)))


def measure_recall(directory, draw_count, rng):
    """The queue has no setting: its minimum recall is the default for a rare option."""
    population = build_rare_positive_population(read_dataset(directory / "imdb-binary"), 0.02, rng)
    is_positive, results = population.steps[0].label == 1, {}
    for _ in range(draw_count):
        [(is_action, correct)] = run_queue(population, rng, [RECALL_BUDGET], LARGE_BATCH_SIZE)
        is_kept = run_bargain_selection(BARGAIN_R, population, rng, MIN_RECALL, RECALL_BUDGET)
        clearances = {"Queue": is_action & (correct != is_positive), "BARGAIN_R": ~is_kept}
        for name, is_cleared in clearances.items():
            recall = 1 - is_cleared[is_positive].mean()
            results.setdefault(name, []).append([is_cleared.mean(), recall, recall < MIN_RECALL])
    print_header("2% positives", "Cleared", "Recall", "Violations")
    for name, rows in results.items():
        print_row(name, *format_percentage_points(np.mean(rows, axis=0)))


SECTIONS = {
    "overall": measure_overall_accuracy,
    "groups": measure_groups,
    "precision": measure_precision,
    "recall": measure_recall,
}


def main():
    parser = build_argument_parser(__doc__, default_draw_count=20)
    parser.add_argument("--only", choices=SECTIONS, nargs="+", default=SECTIONS)
    arguments = parser.parse_args()
    for name in arguments.only:
        print()
        SECTIONS[name](arguments.answers_directory, arguments.draws, np.random.default_rng(0))


if __name__ == "__main__":
    main()
