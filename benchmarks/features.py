"""Coverage of `auto` from 770 labels: alone, with a second model's opinion, and with pure noise.

The datasets of a pair share their ids. The second model gives two features: its probability for
the first model's prediction, and whether the two agree. Every variant fits the same samples.
"""

import gzip
import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.support.datasets import (
    ASSURANCE,
    LABEL_COUNT,
    MAX_POPULATION_SIZE,
    TARGET_ACCURACIES,
    build_argument_parser,
    read_population,
)
from benchmarks.support.fitting import fit_default
from benchmarks.support.tables import format_percentage_points, print_header, print_row
from calibrant.core.answers import Answers, Features
from calibrant.core.policies.global_threshold import GlobalThresholdPolicy
from calibrant.core.risk_control.target import RiskTarget
from calibrant.core.risk_control.threshold import find_threshold

PAIRS = [
    ("banking77-two-step", "banking77-two-step-changed"),
    ("banking77-two-step-changed", "banking77-two-step"),
    ("banking77-flat", "banking77-two-step-changed"),
    ("banking77-two-step-changed", "banking77-flat"),
    ("clinc150-two-step", "clinc150-flat"),
    ("clinc150-flat", "clinc150-two-step"),
]
VARIANTS = ("`auto`", "With features", "With noise")
NOISE_NAMES = [f"noise {index}" for index in range(5)]


def read_rows(directory: Path) -> list[dict]:
    rows = []
    for split in ("calibration", "test"):
        with gzip.open(directory / f"{split}.jsonl.gz") as lines:
            rows += map(json.loads, lines)
    return rows


def compute_joint_probabilities(row: dict) -> dict[str, float]:
    """Return the probability of each listed final option."""
    *earlier, last = (step["probabilities"] for step in row.get("steps", [row]))
    scale = np.prod([max(probabilities.values()) for probabilities in earlier])
    return {option: scale * probability for option, probability in last.items()}


def build_opinion_features(population: Answers, first: Path, second: Path) -> Features:
    second_by_id = {row["id"]: compute_joint_probabilities(row) for row in read_rows(second)}
    opinions = [second_by_id[row["id"]] for row in read_rows(first)[:MAX_POPULATION_SIZE]]
    pairs = zip(population.steps[-1].list_predictions(), opinions, strict=True)
    values = [
        (opinion.get(prediction, 0.0), prediction == max(opinion, key=opinion.get))
        for prediction, opinion in pairs
    ]
    return Features(["second_probability", "agrees"], np.array(values).T)


def evaluate_fit(sample: Answers, population: Answers, target: RiskTarget) -> tuple[float, bool]:
    """Return the coverage on `population`, and whether `target` is violated."""
    statistics, calibrated = fit_default(sample, population)
    threshold = find_threshold(statistics, target).threshold
    if threshold is None:
        return 0.0, False
    is_action = GlobalThresholdPolicy(threshold).select_actions(calibrated.confidence)
    return is_action.mean(), population.correct[is_action].mean() < target.accuracy


def evaluate_draw(population: Answers, features: Features, target: RiskTarget, rng) -> list:
    noise = Features(NOISE_NAMES, rng.normal(size=(len(NOISE_NAMES), len(population))))
    rows = rng.integers(len(population), size=LABEL_COUNT)
    variants = (replace(population, features=item) for item in (None, features, noise))
    return [evaluate_fit(variant.take(rows), variant, target) for variant in variants]


def evaluate_pair(answers_directory: Path, pair_index: int, draw_count: int) -> list:
    first, second = (answers_directory / name for name in PAIRS[pair_index])
    population, rng = read_population(first), np.random.default_rng(pair_index)
    features = build_opinion_features(population, first, second)
    target = RiskTarget(TARGET_ACCURACIES[first.name], ASSURANCE)
    return [evaluate_draw(population, features, target, rng) for _ in range(draw_count)]


def format_cells(means) -> list[str]:
    return ["{} ({})".format(*format_percentage_points(row)) for row in means]


def print_results(values: np.ndarray) -> None:
    """`values` has shape (pairs, draws, variants, 2)."""
    print_header("First model", "Second model", *VARIANTS)
    for names, means in zip(PAIRS, values.mean(axis=1), strict=True):
        print_row(*names, *format_cells(means))
    print_row("**Mean**", "", *format_cells(values.mean(axis=(0, 1))))
    differences = values - values[:, :, :1]
    for title, samples in [("of the mean", values), ("of its difference from `auto`", differences)]:
        errors = np.sqrt(samples.var(axis=1, ddof=1).sum(axis=0) / values.shape[1]) / len(PAIRS)
        print_row("Standard error", title, *format_cells(errors))


def main():
    arguments = build_argument_parser(__doc__, default_draw_count=50).parse_args()
    directory, draw_count = arguments.answers_directory, arguments.draws
    print(f"Coverage % (violation rate %), {draw_count} draws of {LABEL_COUNT}\n")
    print_results(np.array([evaluate_pair(directory, i, draw_count) for i in range(len(PAIRS))]))


if __name__ == "__main__":
    main()
