"""An odd spline, f(-x) = -f(x), for binary scores.

It keeps the classifier's own ranking by confidence. A separate curve for each side reorders the
answers by the few errors among the most confident, which costs coverage unless the sides do differ.
"""

from typing import NamedTuple

import numpy as np

from calibrant.core.arrays import BoolArray, FloatArray
from calibrant.core.calibration.numerics.additive_model import fit_additive_model
from calibrant.core.weights import scale_to_effective_size


class Spline(NamedTuple):
    knots: FloatArray
    log_odds: FloatArray  # at each knot


def prefer_symmetric_spline(
    unconstrained: Spline, x: FloatArray, outcome: BoolArray, weight: FloatArray
) -> Spline:
    """Return an odd spline for `outcome` on `x`, unless BIC favours `unconstrained`.

    BIC counts two extra parameters: an intercept, and a difference between the sides' slopes.
    """
    symmetric, weight = _fit_symmetric_spline(x, outcome, weight), scale_to_effective_size(weight)

    def compute_log_loss(spline: Spline) -> float:
        log_odds = np.interp(x, *spline)
        return float(weight @ np.logaddexp(0, np.where(outcome, -log_odds, log_odds)))

    gain = compute_log_loss(symmetric) - compute_log_loss(unconstrained)
    return unconstrained if gain > np.log(weight.sum()) else symmetric


def _fit_symmetric_spline(x: FloatArray, outcome: BoolArray, weight: FloatArray) -> Spline:
    """Fit the answers with their mirror images, and keep the odd part of the result."""
    mirrored_x = np.concatenate((x, -x))
    no_features = np.empty((0, len(mirrored_x)))
    fit = fit_additive_model(
        mirrored_x, no_features, [], np.concatenate((outcome, ~outcome)), np.tile(weight, 2)
    )
    knots = np.union1d(fit.knots, -fit.knots)
    log_odds = np.interp(knots, fit.knots, fit.knot_log_odds)
    return Spline(knots, (log_odds - log_odds[::-1]) / 2)
