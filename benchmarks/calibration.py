"""Held-out Brier score and ECE of `auto`, temperature scaling, Platt scaling and isotonic.

Each draw samples labelled answers with replacement from a dataset, and scores the out-of-bag rows.
Platt scaling and isotonic regression are scikit-learn's. Its temperature scaling supports neither
chains nor top-k answers, so that baseline is Calibrant's, which core_speed.py checks against it.
"""

from functools import partial

import numpy as np
from scipy.special import logit
from scipy.stats import gmean
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression

from benchmarks.support.datasets import (
    LABEL_COUNT,
    TARGET_ACCURACIES,
    build_argument_parser,
    read_population,
)
from benchmarks.support.tables import print_header, print_row
from calibrant.core.calibration.methods import fit_model
from calibrant.core.calibration.methods.base import build_from_outcome_probability, get_outcomes
from calibrant.core.calibration.numerics.log_odds import get_raw_score
from calibrant.core.evaluation.metrics import compute_brier_score, compute_ece

TIE_TOLERANCE = 1e-9  # raw confidences closer than this differ only by floating-point error


def calibrate_with_calibrant(sample, held_out, method):
    return fit_model(sample, method).apply(held_out)


def calibrate_with_platt(sample, held_out):
    def compute_log_odds(answers):
        return logit(get_raw_score(answers).clip(1e-12, 1 - 1e-12))[:, None]

    model = LogisticRegression(alpha=1e-6).fit(compute_log_odds(sample), get_outcomes(sample))
    probability = model.predict_proba(compute_log_odds(held_out))[:, 1]
    return build_from_outcome_probability(held_out, probability, detail=False)


def calibrate_with_isotonic(sample, held_out):
    model = IsotonicRegression(y_min=0, y_max=1, out_of_bounds="clip")
    model.fit(get_raw_score(sample), get_outcomes(sample))
    probability = model.predict(get_raw_score(held_out))
    return build_from_outcome_probability(held_out, probability, detail=False)


METHODS = {
    "Temperature": partial(calibrate_with_calibrant, method="temperature"),
    "Platt": calibrate_with_platt,
    "Isotonic": calibrate_with_isotonic,
    "auto": partial(calibrate_with_calibrant, method="auto"),
}


def compute_metrics(calibrated, held_out):
    """Return (Brier score, ECE, count of ties added, count of confidences equal to 1)."""
    confidence, correct = calibrated.confidence, calibrated.compute_correctness(held_out)
    order = np.lexsort((held_out.confidence, confidence))
    is_tied = np.diff(confidence[order]) == 0
    was_distinct = np.diff(held_out.confidence[order]) > TIE_TOLERANCE
    return (
        compute_brier_score(confidence, correct, held_out.weight),
        compute_ece(confidence, correct, held_out.weight),
        (is_tied & was_distinct).sum(),
        (confidence == 1).sum(),
    )


def compute_mean_metrics(population, label_count, draw_count):
    """Return the mean of `compute_metrics` over the draws, of shape (methods, 4)."""
    rng, all_indices, metrics = np.random.default_rng(0), np.arange(len(population)), []
    for indices in rng.choice(all_indices, size=(draw_count, label_count)):
        sample = population.take(indices)
        held_out = population.take(np.setdiff1d(all_indices, indices))
        metrics.append(
            [compute_metrics(method(sample, held_out), held_out) for method in METHODS.values()]
        )
    return np.mean(metrics, axis=0)


def main():
    parser = build_argument_parser(__doc__, default_draw_count=200)
    parser.add_argument("--labels", type=int, default=LABEL_COUNT, help="labelled answers per draw")
    arguments = parser.parse_args()
    all_names = {path.name for path in arguments.answers_directory.iterdir() if path.is_dir()}

    print(f"Brier / ECE on held-out rows, {arguments.draws} draws of {arguments.labels}\n")
    print_header("Set", *METHODS, "Brier ratio, auto to best baseline")
    metrics, brier_ratios = {}, {}
    for name in (*TARGET_ACCURACIES, *sorted(all_names - TARGET_ACCURACIES.keys())):
        population = read_population(arguments.answers_directory / name)
        metrics[name] = compute_mean_metrics(population, arguments.labels, arguments.draws)
        *baseline_briers, auto_brier = metrics[name][:, 0]
        brier_ratios[name] = auto_brier / min(baseline_briers)
        title = name if name in TARGET_ACCURACIES else f"{name} (not in the means)"
        cells = [f"{brier:.4f} / {ece:.3f}" for brier, ece in metrics[name][:, :2]]
        print_row(title, *cells, f"{brier_ratios[name]:.3f}")

    means = np.mean([metrics[name] for name in TARGET_ACCURACIES], axis=0)
    mean_ratio = gmean([brier_ratios[name] for name in TARGET_ACCURACIES])
    cells = [f"{brier:.4f} / {ece:.4f}" for brier, ece in means[:, :2]]
    print_row("**Mean**", *cells, f"{mean_ratio:.3f}")
    print_row("Ties added per draw", *(f"{count:,.4g}" for count in means[:, 2]), "")
    print_row("Confidences of 1 per draw", *(f"{count:,.4g}" for count in means[:, 3]), "")


if __name__ == "__main__":
    main()
