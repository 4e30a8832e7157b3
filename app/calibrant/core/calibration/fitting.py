"""A complete fit: the model's parameters, the statistics for threshold selection, and a report."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from calibrant.core.answers import Answers, CalibratedAnswers
from calibrant.core.arrays import FloatArray
from calibrant.core.calibration.cross_fitting import CrossFitResult, cross_fit
from calibrant.core.calibration.folds import Folds
from calibrant.core.calibration.method_comparison import compare_with_baselines
from calibrant.core.calibration.methods import CalibrationModel, Interpolation, Method
from calibrant.core.calibration.methods.auto import Auto
from calibrant.core.calibration.methods.base import Parameters
from calibrant.core.calibration.usable_answers import select_usable_answers
from calibrant.core.evaluation.report import Report, build_report, build_report_warnings
from calibrant.core.evaluation.selective_metrics import OptionOutcomes
from calibrant.core.fit_warnings import Notice
from calibrant.core.risk_control.alpha_spending import append_look
from calibrant.core.risk_control.threshold_statistics import ThresholdStatistics, Trials
from calibrant.core.sampling.design import SamplingDesign
from calibrant.formatting import format_count

MIN_CURVE_BINS, MAX_CURVE_BINS = 5, 40
ANSWERS_PER_CURVE_BIN = 25


# The class name is an OpenAPI component, and the field names are stored keys.
@dataclass(frozen=True, slots=True)
class CurvePart:
    """A bin of raw confidence, with its mean calibrated confidence and its accuracy."""

    raw_low: float
    raw_high: float
    raw_mean: float
    calibrated_mean: float
    accuracy: float
    answers: int


@dataclass(frozen=True, slots=True)
class FitResult:
    parameters: Parameters
    threshold_statistics: ThresholdStatistics
    option_outcomes: OptionOutcomes
    report: Report
    warnings: list[Notice]
    curve: list[CurvePart]


def fit_calibration(
    answers: Answers,
    method: Method = "auto",
    interpolation: Interpolation = "linear",
    design: SamplingDesign | None = None,
) -> FitResult:
    """Fit `method` to labelled answers. The result is bit-identical for any order of `answers`.

    The threshold statistics are those of a first look. Without a `design`, the largest weight in
    `answers` is taken to be the largest in the traffic.
    """
    design = design or SamplingDesign.from_weights(answers.weight)
    answers, design, feature_warnings = select_usable_answers(answers, design, method)
    folds = Folds.from_answers(answers, design.trial_probability)
    answers, result = folds.answers, cross_fit(folds, method, interpolation)
    model = result.model
    report = build_report(answers, result.out_of_fold, result.compute_ranking_confidence())
    parameters = model.to_parameters()
    if isinstance(model, Auto):
        parameters = compare_with_baselines(model, folds, result) | parameters
    outcomes = build_option_outcomes(folds, result, design)
    first_look = append_look((), len(answers), shared_count=0)
    return FitResult(
        parameters=parameters,
        threshold_statistics=replace(outcomes.compute_threshold_statistics(), looks=first_look),
        option_outcomes=outcomes,
        report=report,
        warnings=[
            *feature_warnings,
            *_build_copy_warnings(folds),
            *model.build_warnings(answers),
            *build_report_warnings(answers, report),
        ],
        curve=compute_calibration_curve(answers, model),
    )


def build_option_outcomes(
    folds: Folds, result: CrossFitResult, design: SamplingDesign
) -> OptionOutcomes:
    """Return the out-of-fold outcomes, with the trials that `design` selects among them."""
    # An unlabelled answer that cannot be scored takes the confidence at its raw rank.
    raw_ranks = np.sort(folds.answers.confidence).searchsorted(design.unlabelled_raw_confidence)
    imputed_errors = result.sorted_confidence.take(raw_ranks, mode="clip")
    if design.unlabelled:
        imputed_errors = np.append(imputed_errors, result.model.apply(design.unlabelled).confidence)
    is_trial = folds.thinning_draw < design.trial_probability[folds.order]
    return OptionOutcomes.from_answers(
        folds.answers,
        CalibratedAnswers(result.certifying_confidence, result.out_of_fold.predicted),
        Trials(is_trial, folds.is_copy, imputed_errors),
    )


def _build_copy_warnings(folds: Folds) -> list[Notice]:
    if not (copy_count := int(folds.is_copy.sum())):
        return []
    message = (
        f"{format_count(copy_count, 'answer')} of {len(folds.is_copy):,} repeated the numbers and "
        "label of another. Repeats keep their weight, but add no evidence for the threshold."
    )
    return [Notice("repeated_answers", message)]


def compute_calibration_curve(answers: Answers, model: CalibrationModel) -> list[CurvePart]:
    """Return in-sample, equal-frequency bins of raw confidence. Tied values share a bin."""
    calibrated, raw_confidence = model.apply(answers), answers.confidence
    correct = calibrated.compute_correctness(answers).astype(np.float64)
    order = raw_confidence.argsort()
    sorted_raw, n = raw_confidence[order], len(answers)
    bin_count = min(MAX_CURVE_BINS, max(n // ANSWERS_PER_CURVE_BIN, min(n, MIN_CURVE_BINS)))
    starts = np.unique(sorted_raw.searchsorted(sorted_raw[np.arange(bin_count) * n // bin_count]))

    def summarize_bin(start: int, end: int) -> CurvePart:
        rows = order[start:end]

        def compute_mean(values: FloatArray) -> float:
            return float(np.average(values[rows], weights=answers.weight[rows]))

        low, high = float(sorted_raw[start]), float(sorted_raw[end - 1])
        return CurvePart(
            raw_low=low,
            raw_high=high,
            raw_mean=min(max(compute_mean(raw_confidence), low), high),  # clips rounding error
            calibrated_mean=compute_mean(calibrated.confidence),
            accuracy=compute_mean(correct),
            answers=len(rows),
        )

    return [summarize_bin(start, end) for start, end in pairwise([*starts.tolist(), n])]
