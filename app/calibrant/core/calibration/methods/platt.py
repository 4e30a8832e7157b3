"""Platt scaling (Platt 1999): logistic regression on the raw score's log-odds, or on the margin."""

from dataclasses import dataclass
from typing import Self

import numpy as np
lazy from scipy.optimize import minimize
lazy from scipy.special import expit

from calibrant.core.answers import Answers, CalibratedAnswers
from calibrant.core.arrays import FloatArray
from calibrant.core.calibration.methods.base import (
    Parameters,
    build_from_outcome_probability,
    get_outcomes,
)
from calibrant.core.calibration.numerics.log_odds import Pseudocounts
from calibrant.core.fit_warnings import Notice
from calibrant.core.weights import scale_to_effective_size

MAX_PSEUDOCOUNT = 1e-6


@dataclass(frozen=True, slots=True)
class Platt:
    slope: float
    intercept: float
    pseudocounts: Pseudocounts

    @classmethod
    def fit(cls, answers: Answers) -> Self:
        pseudocounts = Pseudocounts.fit(answers, MAX_PSEUDOCOUNT)
        x, outcome = pseudocounts.compute_log_odds(answers), get_outcomes(answers)
        weight = scale_to_effective_size(answers.weight)
        # Platt's smoothed targets keep the estimates finite under complete separation.
        positives, negatives = weight @ outcome, weight @ ~outcome
        target = np.where(outcome, (positives + 1) / (positives + 2), 1 / (negatives + 2))
        weight /= weight.sum()
        mean = float(weight @ x)
        standard_deviation = float(np.sqrt(weight @ (x - mean) ** 2))
        inverse_scale = 1 / standard_deviation if standard_deviation > 1e-9 * abs(mean) else 0.0
        x = (x - mean) * inverse_scale

        def compute_loss_and_gradient(coefficients: FloatArray) -> tuple[float, FloatArray]:
            log_odds = coefficients[0] * x + coefficients[1]
            residual = weight * (expit(log_odds) - target)
            cross_entropy = weight @ (np.logaddexp(0, log_odds) - target * log_odds)
            return cross_entropy, np.array([residual @ x, residual.sum()])

        standardized_slope, standardized_intercept = minimize(
            compute_loss_and_gradient, np.zeros(2), jac=True, method="L-BFGS-B", tol=1e-12
        ).x
        slope = float(standardized_slope * inverse_scale)
        return cls(slope, float(standardized_intercept - slope * mean), pseudocounts)

    @classmethod
    def load(cls, parameters: Parameters) -> Self:
        pseudocounts = Pseudocounts.load(parameters["cushions"])
        return cls(parameters["slope"], parameters["intercept"], pseudocounts)

    def to_parameters(self) -> Parameters:
        pseudocounts = self.pseudocounts.to_parameters()
        return {"slope": self.slope, "intercept": self.intercept, "cushions": pseudocounts}

    def apply(self, answers: Answers, *, detail: bool = False) -> CalibratedAnswers:
        log_odds = self.slope * self.pseudocounts.compute_log_odds(answers) + self.intercept
        return build_from_outcome_probability(answers, expit(log_odds), detail)

    def build_warnings(self, answers: Answers) -> list[Notice]:
        return []
