"""Raw and calibrated metrics for a set of labelled answers, and the warnings derived from them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from calibrant.core.answers import UNKNOWN_LABEL, UNLISTED_LABEL, Answers, CalibratedAnswers
from calibrant.core.arrays import BoolArray, FloatArray
from calibrant.core.evaluation.coverage_curve import CurvePoint, compute_coverage_curve
from calibrant.core.evaluation.intervals import (
    Interval,
    compute_clopper_pearson_intervals,
    compute_mean_loss_interval,
)
from calibrant.core.evaluation.metrics import (
    Ranking,
    ReliabilityDiagram,
    compute_negative_log_likelihoods,
    compute_squared_errors,
    compute_weighted_mean,
)
from calibrant.core.fit_warnings import Notice
from calibrant.core.weights import compute_effective_size
from calibrant.formatting import format_percent

MIN_WARNING_SAMPLE_SIZE = 10  # a ranking warning needs this many answers of each kind that it cites
LARGE_TIE_FRACTION = 0.2

# The fraction of unlisted labels that triggers a warning. A top-k list always omits some labels,
# and a top-1 list omits the label of every incorrect answer.
TOP_K_UNLISTED_FRACTION = 0.3
TOP_1_UNLISTED_FRACTION = 0.95


@dataclass(frozen=True, slots=True)
class Bin:
    """One equal-width confidence bin of a reliability diagram."""

    lower: float
    upper: float
    count: int
    mean_confidence: float | None
    accuracy: float | None
    accuracy_interval: Interval | None


@dataclass(frozen=True, slots=True)
class Metrics:
    """Calibration and ranking metrics, with 95% confidence intervals. See docs/report.md."""

    answers: int
    errors: int
    accuracy: float
    accuracy_interval: Interval
    mean_confidence: float
    ece: float
    ece_if_calibrated: float
    brier: float
    brier_interval: Interval
    log_loss: float
    log_loss_interval: Interval
    auroc: float | None
    auroc_interval: Interval | None
    distinct_confidences: int
    largest_tie: float
    reliability: list[Bin]
    curve: list[CurvePoint]


@dataclass(frozen=True, slots=True)
class Report:
    """Metrics on the same answers before and after calibration."""

    raw: Metrics
    calibrated: Metrics


def build_report(
    answers: Answers, calibrated: CalibratedAnswers, ranking_score: FloatArray | None = None
) -> Report:
    """`ranking_score`, of shape (n,), replaces the confidence in AUROC, ties and the curve."""
    return Report(
        raw=compute_metrics(answers.confidence, answers.correct, answers.weight),
        calibrated=compute_metrics(
            calibrated.confidence,
            calibrated.compute_correctness(answers),
            answers.weight,
            ranking_score,
        ),
    )


def compute_metrics(
    confidence: FloatArray,
    correct: BoolArray,
    weight: FloatArray,
    ranking_score: FloatArray | None = None,
) -> Metrics:
    """Return the metrics of n >= 1 answers. Each array has shape (n,)."""
    weight = weight / weight.max()  # equal weights become 1, so that their sums are exact
    reliability = ReliabilityDiagram.from_answers(confidence, correct, weight)
    ranking = Ranking.from_answers(
        confidence if ranking_score is None else ranking_score, correct, weight
    )
    accuracy = compute_weighted_mean(correct, weight)
    effective_size = compute_effective_size(weight.sum(), np.square(weight).sum())
    brier, (brier_lower, brier_upper) = _estimate_mean_loss(
        compute_squared_errors, confidence, correct, weight
    )
    log_loss, log_loss_interval = _estimate_mean_loss(
        compute_negative_log_likelihoods, confidence, correct, weight
    )
    auroc, auroc_interval = ranking.estimate_auroc()
    return Metrics(
        answers=len(correct),
        errors=int((~correct).sum()),
        accuracy=accuracy,
        accuracy_interval=compute_clopper_pearson_intervals(accuracy, effective_size)[0],
        mean_confidence=compute_weighted_mean(confidence, weight),
        ece=reliability.ece,
        ece_if_calibrated=reliability.ece_if_calibrated,
        brier=brier,
        brier_interval=(brier_lower, min(brier_upper, 1.0)),
        log_loss=log_loss,
        log_loss_interval=log_loss_interval,
        auroc=auroc,
        auroc_interval=auroc_interval,
        distinct_confidences=len(ranking.confidence),
        largest_tie=ranking.largest_tie,
        reliability=_build_bins(reliability),
        curve=compute_coverage_curve(ranking),
    )


def _estimate_mean_loss(
    compute_losses: Callable[[FloatArray, BoolArray], FloatArray],
    confidence: FloatArray,
    correct: BoolArray,
    weight: FloatArray,
) -> tuple[float, Interval]:
    losses = compute_losses(confidence, correct)
    mean_loss = compute_weighted_mean(losses, weight)
    opposite_outcome_loss = compute_weighted_mean(compute_losses(confidence, ~correct), weight)
    return mean_loss, compute_mean_loss_interval(
        mean_loss, losses, weight, unobserved_loss=opposite_outcome_loss
    )


def _build_bins(reliability: ReliabilityDiagram) -> list[Bin]:
    edges, mean_confidence = reliability.edges.tolist(), reliability.mean_confidence.tolist()
    rows = zip(reliability.bins.count.tolist(), reliability.bins.estimate_accuracies(), strict=True)
    return [
        Bin(edges[index], edges[index + 1], count, mean_confidence[index] if count else None, *row)
        for index, (count, row) in enumerate(rows)
    ]


def build_report_warnings(answers: Answers, report: Report) -> list[Notice]:
    return [*_iter_label_warnings(answers), *_iter_ranking_warnings(report)]


def _iter_label_warnings(answers: Answers) -> Iterator[Notice]:
    # After an incorrect step, later steps list the options of another branch.
    is_prefix_correct = np.ones(len(answers), dtype=bool)
    for step in answers.steps:
        labels = step.label[is_prefix_correct & (step.label != UNKNOWN_LABEL)]
        unlisted_count = int((labels == UNLISTED_LABEL).sum())
        fraction = TOP_K_UNLISTED_FRACTION if step.widths.max() > 1 else TOP_1_UNLISTED_FRACTION
        # Answers sent with `correct` have a known label only if they are correct, so the
        # denominator includes answers with unknown labels.
        if unlisted_count and unlisted_count >= fraction * is_prefix_correct.sum():
            location = f" at step {step.name!r}" if len(answers.steps) > 1 else ""
            yield Notice(
                "labels_not_among_options",
                f"{unlisted_count} of {len(labels)} labels{location} are not among their answer's "
                "options, so those answers count as incorrect. Check that labels and options use "
                "the same names: a number does not match a name, and case and spaces matter.",
            )
        is_prefix_correct &= step.label == step.predicted


def _iter_ranking_warnings(report: Report) -> Iterator[Notice]:
    metrics = report.calibrated
    minority_count = min(metrics.errors, metrics.answers - metrics.errors)
    interval = metrics.auroc_interval
    if minority_count >= MIN_WARNING_SAMPLE_SIZE and interval and interval[0] <= 0.5:
        yield Notice(
            "confidence_does_not_rank",
            "Correct answers are not significantly more confident than incorrect ones (AUROC "
            f"{metrics.auroc:.2f}; chance is 0.5), so deferring the least confident barely raises "
            "accuracy. Send the probability of every option if you can, or more answers.",
        )
    tie_size = round(metrics.largest_tie * metrics.answers)
    if metrics.largest_tie >= LARGE_TIE_FRACTION and tie_size >= MIN_WARNING_SAMPLE_SIZE:
        remedy = (
            "The tie is in the raw answers: send unrounded probabilities or logprobs."
            if report.raw.largest_tie >= LARGE_TIE_FRACTION
            else "Use a method that adds no ties, such as `auto`."
        )
        yield Notice(
            "large_tie",
            f"{format_percent(metrics.largest_tie, decimals=0)} of the answers share one "
            "calibrated confidence. A threshold cannot split a tie, which can reduce coverage. "
            f"{remedy}",
        )
