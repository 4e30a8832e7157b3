"""A calibrator that keeps the raw ranking, so that a certified raw threshold maps to its scale.

It is the `smooth` method, fitted to correctness. Labels were chosen by raw confidence alone, so the
regression needs no weights. The report does.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
lazy from scipy.special import expit

from calibrant.core.answers import Answers, CalibratedAnswers, OutputKind
from calibrant.core.arrays import BoolArray, FloatArray
from calibrant.core.calibration.methods.smooth import Smooth
from calibrant.core.calibration.methods.temperature import Temperature
from calibrant.core.calibration.numerics.additive_model import fit_additive_model
from calibrant.core.calibration.numerics.log_odds import (
    Pseudocounts,
    compress_log_odds,
    estimate_compression_scale,
    soft_clip_logits,
)
from calibrant.core.labelling.rounds import RAW_TIE_TOLERANCE, apply_ranking

FOLD_COUNT = 5
MIN_SLOPE = 0.01  # of calibrated against compressed raw log-odds, on a binary model's sides


class RawCalibration(NamedTuple):
    model: Smooth
    out_of_fold: CalibratedAnswers
    cuts: FloatArray  # (c,) the raw candidates on the model's scale


def fit_raw_calibration(
    answers: Answers, raw_cuts: FloatArray, lowest_covered: float
) -> RawCalibration:
    """Fit labelled `answers`, which represent the raw confidences from `lowest_covered` up."""
    ranked = apply_ranking(answers, None)
    correct = ranked.compute_correctness(answers)
    # A smaller pseudocount would only spread out confidences that the candidates treat as tied.
    pseudocount = 0 if answers.steps[0].kind is OutputKind.MARGIN else RAW_TIE_TOLERANCE
    pseudocounts, temperature = Pseudocounts(pseudocount, pseudocount), Temperature.fit(answers)
    raw_log_odds = pseudocounts.compute_log_odds(answers)
    scale = float(estimate_compression_scale(raw_log_odds))
    x = compress_log_odds(np.abs(raw_log_odds) if answers.is_binary else raw_log_odds, scale)

    def convert_to_log_odds(confidence: FloatArray) -> FloatArray:
        confidence = np.maximum(confidence, RAW_TIE_TOLERANCE)
        return np.log((confidence + pseudocount) / (1 - confidence + pseudocount))

    edge = float(compress_log_odds(convert_to_log_odds(np.array(lowest_covered)), scale))

    def fit_model(is_training: BoolArray) -> Smooth:
        knots, log_odds = _fit_spline(x[is_training], correct[is_training], edge)
        if answers.is_binary:
            knots, log_odds = _mirror_spline(knots, log_odds)
        return Smooth(pseudocounts, scale, knots, log_odds, temperature)

    fold_indices, confidence = np.arange(len(x)) % FOLD_COUNT, np.empty(len(x))
    for is_held_out in fold_indices == np.arange(FOLD_COUNT)[:, None]:
        confidence[is_held_out] = fit_model(~is_held_out).apply(answers).confidence[is_held_out]
    model = fit_model(fold_indices >= 0)
    cuts = expit(soft_clip_logits(model.evaluate_spline(convert_to_log_odds(raw_cuts))))
    return RawCalibration(
        model, replace(ranked, confidence=confidence), np.where(raw_cuts > 0, cuts, 0)
    )


def _fit_spline(x: FloatArray, correct: BoolArray, edge: float) -> tuple[FloatArray, FloatArray]:
    """Return knots and their log-odds. No label lies below `edge`, and the lowest segment is too
    flat to extrapolate, so the spline continues through even odds, as temperature scaling would.
    """
    fit = fit_additive_model(x, np.empty((0, len(x))), [], correct, np.ones(len(x)))
    knots, log_odds = fit.knots, fit.knot_log_odds
    edge_log_odds = float(np.interp(edge, knots, log_odds))
    if edge <= 0 or edge_log_odds <= 0:
        return knots, log_odds
    is_kept = knots > edge
    return (
        np.r_[knots[0], edge, knots[is_kept]],
        np.r_[knots[0] * edge_log_odds / edge, edge_log_odds, log_odds[is_kept]],
    )


def _mirror_spline(knots: FloatArray, log_odds: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return an odd, increasing spline, which treats both sides alike and flips no prediction."""
    positive_knots = knots[knots > 0]
    positive = np.maximum(log_odds[knots > 0], MIN_SLOPE * positive_knots)
    return np.r_[-positive_knots[::-1], 0, positive_knots], np.r_[-positive[::-1], 0, positive]
