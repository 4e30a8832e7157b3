"""Logistic regression with an offset, and a standard normal prior on each coefficient."""

from typing import NamedTuple

import numpy as np
lazy from scipy.special import expit

from calibrant.core.arrays import BoolArray, FloatArray

MAX_ITERATIONS = 50
CONVERGENCE_TOLERANCE = 1e-6  # on the largest change of a coefficient


class RidgeFit(NamedTuple):
    coefficients: FloatArray  # (p,) the posterior mode
    log_evidence: float  # the log marginal likelihood, by Laplace's approximation
    leave_one_out_loss: float  # the total log loss, by one Newton step (Rad and Maleki 2020)


def fit_ridge_logistic(
    design: FloatArray, offset: FloatArray, outcome: BoolArray, weight: FloatArray
) -> RidgeFit:
    """`design` has shape (p, n), and the others (n,). Scaling a row sets its prior's deviation."""
    coefficients = np.zeros(len(design))
    for _ in range(MAX_ITERATIONS):
        log_odds = offset + coefficients @ design
        probability = expit(log_odds)
        residual = weight * (outcome - probability)
        irls_weight = weight * probability * (1 - probability)
        hessian = (design * irls_weight) @ design.T + np.eye(len(design))
        step = np.linalg.solve(hessian, design @ residual - coefficients)
        if (step_size := np.abs(step).max()) < CONVERGENCE_TOLERANCE:
            break
        coefficients += step / max(step_size, 1)

    def compute_loss(log_odds: FloatArray) -> float:
        return float(weight @ np.logaddexp(0, np.where(outcome, -log_odds, log_odds)))

    variance = np.einsum("ij,ij->j", np.linalg.inv(hessian) @ design, design)
    complexity = (coefficients @ coefficients + np.linalg.slogdet(hessian).logabsdet) / 2
    return RidgeFit(
        coefficients,
        -compute_loss(log_odds) - float(complexity),
        compute_loss(log_odds - residual * variance / (1 - irls_weight * variance)),
    )
