"""Coverage and violation rates of each policy, from random samples of labelled answers.

Samples are drawn with replacement from a population, on which the true rates are then computed.
"""

import warnings

import numpy as np
from mapie.classification import SplitConformalClassifier
from sklearn.base import BaseEstimator, ClassifierMixin

from benchmarks.support.datasets import (
    LABEL_COUNT,
    build_argument_parser,
    iter_populations,
    read_dataset,
    read_population,
)
from benchmarks.support.policies import (
    WEAK_GROUP_POLICIES,
    PolicyFit,
    build_rare_positive_population,
    build_weak_segment_population,
    iter_fits,
    measure_weak_segment,
)
from benchmarks.support.tables import format_percentage_points, print_header, print_row
from calibrant.core.policies.metrics import judge_outcomes
from calibrant.core.policies.settings import PolicySettings
from calibrant.core.policies.shortlists import list_candidates

LARGE_LABEL_COUNT = 3_000
SHORTLIST_COVERAGE = 0.95


class IdentityClassifier(ClassifierMixin, BaseEstimator):
    """Its input is already the probabilities."""

    def fit(self, probabilities):
        self.classes_ = np.arange(probabilities.shape[1])
        self.n_features_in_ = probabilities.shape[1]
        return self

    def predict_proba(self, probabilities):
        return probabilities

    def predict(self, probabilities):
        return probabilities.argmax(axis=1)


def measure_recall(directory, draw_count, rng):
    population = build_rare_positive_population(read_dataset(directory / "imdb-binary"), 0.02, rng)
    is_positive, results = population.steps[0].label == 1, {}
    for fit in iter_fits(population, LARGE_LABEL_COUNT, draw_count, rng):
        for name, settings in {"Default": {}, "`min_recall` 0": {"min_recall": 0}}.items():
            is_action = fit.apply_settings(**settings)[1]
            recall = 1 - (is_action & ~fit.population_outcomes.correct)[is_positive].mean()
            results.setdefault(name, []).append([is_action.mean(), recall, recall < 0.9])
    print_header("2% positives", "Coverage", "Recall", "Recall under 90%")
    for name, rows in results.items():
        print_row(name, *format_percentage_points(np.mean(rows, axis=0)))


def measure_groups(directory, draw_count, rng):
    population, is_weak = build_weak_segment_population(directory, rng)
    results = {name: [] for name in WEAK_GROUP_POLICIES}
    for fit in iter_fits(population, LARGE_LABEL_COUNT, draw_count, rng):
        for name, settings in WEAK_GROUP_POLICIES.items():
            is_action = fit.apply_settings(**settings)[1]
            results[name].append(measure_weak_segment(is_action, population.correct, is_weak))
    titles = "Weak: coverage", "Rest: coverage", "Weak misses", "Rest misses", "Either misses"
    print_header("Target 98%", *titles)
    for name, rows in results.items():
        print_row(name, *format_percentage_points(np.mean(rows, axis=0)))


def measure_overall_accuracy(directory, draw_count, rng):
    """The target allows a quarter of each set's errors. The second fallback makes half of those."""
    means = []
    for _, _, population in iter_populations(directory):
        allowed_error_rate, results = float(1 - population.correct.mean()) / 4, []
        for fit in iter_fits(population, LABEL_COUNT, draw_count, rng):
            for fallback_error_rate in (0, allowed_error_rate / 2):
                is_action = fit.apply_settings(
                    objective="overall_accuracy",
                    target_accuracy=1 - allowed_error_rate,
                    fallback_accuracy=1.0 - fallback_error_rate,
                )[1]
                errors = np.where(is_action, ~fit.population_outcomes.correct, fallback_error_rate)
                results.append([is_action.mean(), errors.mean() > allowed_error_rate])
        means.append(np.reshape(results, (draw_count, 2, 2)).mean(axis=0))
    print_header("Overall accuracy", "Coverage", "Violations", "Violations, worst set")
    for index, name in enumerate(["Perfect fallback", "Imperfect fallback"]):
        values = [*np.mean(means, axis=0)[index], np.max(means, axis=0)[index, 1]]
        print_row(name, *format_percentage_points(values))


def measure_shortlists(directory, draw_count, rng):
    print_header("Shortlists", "Coverage", "Size", "MAPIE coverage", "MAPIE size")
    for name in ("banking77-flat", "20news-cleanlab"):
        population, results = read_population(directory / name), []
        for fit in iter_fits(population, LABEL_COUNT, draw_count, rng):
            threshold, is_action = fit.apply_settings(shortlist_coverage=SHORTLIST_COVERAGE)
            deferred = population.take(np.flatnonzero(~is_action))
            shortlist, is_deferred = threshold.shortlist, np.ones(len(deferred), bool)
            lists = list_candidates(shortlist, deferred, fit.model.apply(deferred), is_deferred)
            scores = fit.population_outcomes.label_scores[~is_action]
            is_sample_action = judge_outcomes(threshold, fit.sample_outcomes, PolicySettings())[0]
            calibration_set = fit.sample.take(np.flatnonzero(~is_sample_action))
            results.append(
                [
                    100 * (scores >= shortlist.min_probability).mean(),
                    np.mean([len(names) for names in lists]),
                    *measure_mapie_sets(calibration_set, deferred),
                ]
            )
        print_row(name, *(f"{value:.2f}" for value in np.mean(results, axis=0)))


def measure_mapie_sets(calibration_set, deferred):
    """Return the coverage in %, and the mean size, of MAPIE's LAC sets."""

    def extract_columns(answers):
        step = answers.steps[0]
        probabilities = np.exp(step.log_probs).reshape(len(answers), -1)
        return probabilities / probabilities.sum(axis=1, keepdims=True), step.label

    probabilities, labels = extract_columns(calibration_set)
    with warnings.catch_warnings(action="ignore"):  # A rare class may have no deferred answer.
        conformal = SplitConformalClassifier(
            IdentityClassifier().fit(probabilities), SHORTLIST_COVERAGE, "lac"
        ).conformalize(probabilities, labels)
    probabilities, labels = extract_columns(deferred)
    is_member = conformal.predict_set(probabilities)[1][:, :, 0]
    return 100 * is_member[np.arange(len(labels)), labels].mean(), is_member.sum(axis=1).mean()


def measure_cascade(directory, draw_count, rng):
    """A small model, a large model and a person, at costs of 1, 10 and 100, to a target of 95%."""
    names = "banking77-two-step-changed", "banking77-flat"
    small, large = (read_population(directory / name) for name in names)
    results = {}
    for fit in iter_fits(small, LABEL_COUNT, draw_count, rng):
        is_first = fit.apply_settings(target_accuracy=0.95)[1]
        sources = {"What the first defers": np.flatnonzero(~is_first), "All traffic": len(large)}
        for name, rows in sources.items():
            second = PolicyFit.from_sample(large.take(rng.choice(rows, LABEL_COUNT)), large)
            is_second = second.apply_settings(target_accuracy=0.95)[1] & ~is_first
            is_person, second_errors = ~is_first & ~is_second, (is_second & ~large.correct).sum()
            error_count = (is_first & ~small.correct).sum() + second_errors
            results.setdefault(name, []).append(
                [
                    100 * (second_errors > 0.05 * is_second.sum()),
                    100 * (1 - error_count / len(small)),
                    100 * is_person.mean(),
                    1 + 10 * (~is_first).mean() + 100 * is_person.mean(),
                ]
            )
    titles = "Second stage misses", "Final accuracy", "To a person", "Cost per item"
    print_header("Second stage fitted on", *titles)
    for name, rows in results.items():
        print_row(name, *(f"{value:.1f}" for value in np.mean(rows, axis=0)))


# Each with its share of `--draws`. Overall accuracy averages over eleven sets.
SECTIONS = {
    "recall": (measure_recall, 1),
    "groups": (measure_groups, 0.5),
    "overall": (measure_overall_accuracy, 0.2),
    "shortlists": (measure_shortlists, 0.2),
    "cascade": (measure_cascade, 0.2),
}


def main():
    parser = build_argument_parser(__doc__, default_draw_count=300)
    parser.add_argument("--only", choices=SECTIONS, nargs="+", default=SECTIONS)
    arguments = parser.parse_args()
    for name in arguments.only:
        measure_section, share = SECTIONS[name]
        draw_count = round(share * arguments.draws)
        print(f"\n{draw_count} draws\n")
        measure_section(arguments.answers_directory, draw_count, np.random.default_rng(0))


if __name__ == "__main__":
    main()
