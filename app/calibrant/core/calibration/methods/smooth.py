"""Logistic regression on a penalised, strictly increasing linear spline of the raw log-odds.

The calibrated probability is never exactly 0 or 1.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
lazy from scipy.special import expit

from calibrant.core.answers import Answers, CalibratedAnswers
from calibrant.core.arrays import FloatArray, RowValues, expand_rows, squeeze_rows
from calibrant.core.calibration.methods.base import (
    Parameters,
    build_from_outcome_probability,
    get_outcomes,
)
from calibrant.core.calibration.methods.temperature import Temperature
from calibrant.core.calibration.numerics.additive_model import fit_additive_model
from calibrant.core.calibration.numerics.log_odds import (
    Pseudocounts,
    compress_log_odds,
    estimate_compression_scale,
    soft_clip_logits,
)
from calibrant.core.fit_warnings import Notice

MAX_PSEUDOCOUNT = 0.005  # the maximum error of rounding to two decimals


@dataclass(frozen=True, slots=True)
class Smooth:
    pseudocounts: Pseudocounts
    scale: float  # for `compress_log_odds`
    knots: FloatArray  # compressed raw log-odds
    knot_log_odds: FloatArray  # calibrated log-odds at each knot
    temperature: Temperature  # distributes 1 - confidence over the competitors

    @classmethod
    def fit(cls, answers: Answers) -> Self:
        pseudocounts = Pseudocounts.fit(answers, MAX_PSEUDOCOUNT)
        raw_log_odds = pseudocounts.compute_log_odds(answers)
        scale = float(estimate_compression_scale(raw_log_odds))
        spline = fit_additive_model(
            x=compress_log_odds(raw_log_odds, scale),
            features=np.empty((0, len(answers))),
            factors=[],
            outcome=get_outcomes(answers),
            weight=answers.weight,
        )
        temperature = Temperature.fit(answers)
        return cls(pseudocounts, scale, spline.knots, spline.knot_log_odds, temperature)

    @classmethod
    def load(cls, parameters: Parameters) -> Self:
        spline = parameters["curve"]
        return cls(
            pseudocounts=Pseudocounts.load(parameters["cushions"]),
            scale=spline["reach"],
            knots=np.array(spline["knots"]),
            knot_log_odds=np.array(spline["log_odds"]),
            temperature=Temperature.load(parameters),
        )

    def to_parameters(self) -> Parameters:
        return {
            "curve": {
                "reach": self.scale,
                "knots": self.knots.tolist(),
                "log_odds": self.knot_log_odds.tolist(),
            },
            "cushions": self.pseudocounts.to_parameters(),
            **self.temperature.to_parameters(),
        }

    def apply(self, answers: Answers, *, detail: bool = False) -> CalibratedAnswers:
        raw_log_odds = squeeze_rows(self.pseudocounts.compute_log_odds(answers))
        return self.build_result(answers, self.evaluate_spline(raw_log_odds), detail)

    def evaluate_spline(self, raw_log_odds: RowValues) -> RowValues:
        x = compress_log_odds(raw_log_odds, self.scale)
        return np.interp(x, self.knots, self.knot_log_odds)

    def build_result(
        self, answers: Answers, log_odds: RowValues, detail: bool
    ) -> CalibratedAnswers:
        """Build the result from the calibrated log-odds of the outcome."""
        probability = expand_rows(expit(soft_clip_logits(log_odds)))
        calibrated = build_from_outcome_probability(answers, probability, detail)
        if answers.is_binary or not detail:
            return calibrated
        probabilities = self.temperature.allocate_probabilities(answers, calibrated.confidence)
        return CalibratedAnswers(calibrated.confidence, calibrated.predicted, None, probabilities)

    def build_warnings(self, answers: Answers) -> list[Notice]:
        return []
