"""K-fold cross-fitting: each answer is scored by a model that was fitted without it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from calibrant.core.answers import Answers, CalibratedAnswers
from calibrant.core.arrays import BoolArray, FloatArray, IntArray
from calibrant.core.calibration.folds import Folds
from calibrant.core.calibration.methods import CalibrationModel, Interpolation, Method, fit_model


@dataclass(frozen=True, slots=True)
class CrossFitResult:
    """The `certifying_*` arrays are the input of threshold selection."""

    model: CalibrationModel  # the final model, fitted on all n answers
    out_of_fold: CalibratedAnswers
    certifying_confidence: FloatArray  # (n,) out-of-fold ranks, quantile-mapped to `model`'s scale
    certifying_correct: BoolArray  # (n,) whether the out-of-fold prediction is correct
    sorted_confidence: FloatArray  # (n,) in-sample confidences of `model`, ascending

    def compute_ranking_confidence(self) -> FloatArray:
        """Return `sorted_confidence` permuted into out-of-fold rank order; shape (n,).

        Ranking metrics then have an out-of-sample order, and exactly the final model's ties.
        """
        confidence = np.empty_like(self.sorted_confidence)
        confidence[self.certifying_confidence.argsort(kind="stable")] = self.sorted_confidence
        return confidence


def cross_fit(
    folds: Folds, method: Method = "auto", interpolation: Interpolation = "linear"
) -> CrossFitResult:
    """Fit and cross-fit. Results follow the order of `folds.answers`.

    Each fold's model has its own confidence scale, so pooling their outputs would distort the
    ranking. Instead, the fold's model ranks each held-out answer among all n answers, and the
    certifying confidence is the final model's confidence at that rank (quantile mapping).
    """
    answers = folds.answers
    model = fit_model(folds.get_training_set(), method, interpolation)
    sorted_confidence = np.sort(model.apply(answers).confidence)
    fold_results, ranks = [], []
    for test_rows, training_set in folds.iter_splits():
        if len(training_set):
            scored = fit_model(training_set, method, interpolation).apply(answers)
        else:
            scored = _build_uncalibrated_result(answers)
        fold_results.append(_take_rows(scored, test_rows))
        ranks.append(_compute_midranks(fold_results[-1].confidence, np.sort(scored.confidence)))
    out_of_fold = _concatenate_results(fold_results)
    return CrossFitResult(
        model=model,
        out_of_fold=out_of_fold,
        certifying_confidence=sorted_confidence[np.concatenate(ranks)],
        certifying_correct=out_of_fold.compute_correctness(answers),
        sorted_confidence=sorted_confidence,
    )


def _build_uncalibrated_result(answers: Answers) -> CalibratedAnswers:
    step = answers.steps[-1]
    score = np.exp(step.log_probs[1::2]) if answers.is_binary else None
    return CalibratedAnswers(answers.confidence, step.predicted, score)


def _compute_midranks(values: FloatArray, sorted_values: FloatArray) -> IntArray:
    """Return each value's zero-based rank in `sorted_values`: for a tie, its lower median."""
    tie_starts = sorted_values.searchsorted(values, "left")
    tie_ends = sorted_values.searchsorted(values, "right")
    return (tie_starts + tie_ends - 1) // 2


def _take_rows(calibrated: CalibratedAnswers, rows: IntArray) -> CalibratedAnswers:
    score = None if calibrated.score is None else calibrated.score[rows]
    return CalibratedAnswers(calibrated.confidence[rows], calibrated.predicted[rows], score)


def _concatenate_results(results: Sequence[CalibratedAnswers]) -> CalibratedAnswers:
    scores = [result.score for result in results if result.score is not None]
    return CalibratedAnswers(
        np.concatenate([result.confidence for result in results]),
        np.concatenate([result.predicted for result in results]),
        np.concatenate(scores) if scores else None,
    )
