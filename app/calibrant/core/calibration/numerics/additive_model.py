"""A penalised additive logistic model, fitted by maximum a posteriori estimation.

    logit P(outcome) = f(x) + coefficients . features + one random intercept per factor

f is a linear spline. It is parameterised by the logs of its slopes, so it is strictly increasing.
Every parameter has a zero-mean normal prior, which shrinks the fit toward a straight line in x.
The variance of each factor's random intercepts is estimated by empirical Bayes.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
lazy from scipy.sparse import csc_array
lazy from scipy.special import expit

from calibrant.core.arrays import BoolArray, FloatArray, IntArray
from calibrant.core.weights import scale_to_effective_size

# Prior standard deviations. x and the features are standardised first.
INTERCEPT_PRIOR_SD = 3.0
MEAN_LOG_SLOPE_PRIOR_SD = 1.0
LOG_SLOPE_CHANGE_PRIOR_SD = 1.0  # from the first segment to the last
COEFFICIENT_PRIOR_SD = 0.6

# The hyperprior on a factor's variance has the weight of this many precisely estimated levels.
HYPERPRIOR_DEGREES_OF_FREEDOM = 2.0
HYPERPRIOR_SD = 0.25  # also the initial estimate

NO_LEVEL_INDEX = -1
MAX_SEGMENTS = 12
MAX_ITERATIONS = 30
CONVERGENCE_TOLERANCE = 2e-6  # predicted log-posterior increase per iteration and effective answer
_BOUNDARY_KNOT = 1000.0  # exceeds any output of `compress_log_odds`


@dataclass(frozen=True, slots=True)
class AdditiveFit:
    """Estimates in the units of the inputs. The fitted log-odds are

    interp(x, knots, knot_log_odds) + x_coefficient * x + feature_coefficients @ features

    plus the random intercepts. `x_coefficient` cancels the features' linear trend in x.
    """

    knots: FloatArray  # (segments + 1,)
    knot_log_odds: FloatArray  # (segments + 1,)
    x_coefficient: float
    feature_coefficients: FloatArray  # (k,)
    random_intercepts: list[FloatArray]  # (levels,) per factor
    leave_one_out_log_odds: FloatArray  # (n,) approximate


def fit_additive_model(
    x: FloatArray,
    features: FloatArray,
    factors: Sequence[IntArray],
    outcome: BoolArray,
    weight: FloatArray,
) -> AdditiveFit:
    """Fit the model. `features` has shape (k, n); the other arrays have shape (n,).

    A factor holds each answer's zero-based level index, or NO_LEVEL_INDEX.
    """
    weight = scale_to_effective_size(weight)
    knots = _select_knots(x)
    segment_count, x_scale = len(knots) - 1, _compute_scale(x)
    # The design matrix is transposed. Its rows are the spline basis, the features, the intercept.
    design = np.empty((segment_count + len(features) + 1, len(x)))
    np.clip(x, knots[:-1, None], knots[1:, None], out=design[:segment_count])
    # Features are residualised on x, so that they cannot reverse the increasing trend in x.
    feature_trends = features @ (x - x.mean()) / (len(x) * x_scale**2)
    design[segment_count:-1] = features - feature_trends[:, None] * x
    means = design[:-1].mean(axis=1)
    scales = np.array([x_scale] * segment_count + [_compute_scale(row) for row in features])
    design[:-1] -= means[:, None]
    design[:-1] /= scales[:, None]
    design[-1] = 1

    solver = _NewtonSolver(design, segment_count, factors, outcome, weight)
    solver.maximize_posterior()
    standardized_coefficients = solver.compute_coefficients()
    coefficients = standardized_coefficients[:-1] / scales
    slopes, feature_coefficients = coefficients[:segment_count], coefficients[segment_count:]
    spline_at_knots = slopes @ np.clip(knots, knots[:-1, None], knots[1:, None])
    return AdditiveFit(
        knots=knots,
        knot_log_odds=spline_at_knots + standardized_coefficients[-1] - coefficients @ means,
        x_coefficient=float(-feature_coefficients @ feature_trends),
        feature_coefficients=feature_coefficients,
        random_intercepts=[effect.intercepts for effect in solver.random_effects],
        leave_one_out_log_odds=solver.estimate_leave_one_out_log_odds(),
    )


def _select_knots(x: FloatArray) -> FloatArray:
    """Return knots at quantiles of `x`, for about n^(1/3) segments, and two boundary knots."""
    segment_count = min(round(len(x) ** (1 / 3)), MAX_SEGMENTS)
    quantile_indices = np.arange(1, segment_count) * len(x) // segment_count
    interior = np.unique(np.sort(x)[quantile_indices].round(9))
    return np.r_[-_BOUNDARY_KNOT, interior if len(interior) else x[:1], _BOUNDARY_KNOT]


def _compute_scale(values: FloatArray) -> float:
    """Return the standard deviation of `values`, or 1 if they are constant."""
    standard_deviation = float(values.std())
    return standard_deviation if standard_deviation > 1e-9 else 1.0


class _RandomEffect:
    """The random intercepts of one factor, and their prior variance."""

    def __init__(self, levels: IntArray) -> None:
        has_level = levels != NO_LEVEL_INDEX
        level_count, column_offsets = int(levels.max()) + 1, np.append(0, has_level.cumsum())
        self.indicator_matrix = csc_array(
            (np.ones(column_offsets[-1]), levels[has_level], column_offsets),
            shape=(level_count, len(levels)),
        )
        self.levels = levels
        self.intercepts = np.zeros(level_count)
        self.prior_variance = HYPERPRIOR_SD**2
        self.posterior_precision = np.full(level_count, 1 / self.prior_variance)

    def expand_to_answers(self, level_values: FloatArray) -> FloatArray:
        """Return the value of each answer's level, or 0 if it has none; shape (n,)."""
        values: FloatArray = np.append(level_values, 0)[self.levels]
        return values

    def update_prior_variance(self) -> None:
        """Apply one empirical Bayes fixed-point update (Schall 1991), with the hyperprior added.

        The estimate is the intercepts' sum of squares over their effective degrees of freedom.
        """
        degrees_of_freedom = (1 - 1 / (self.posterior_precision * self.prior_variance)).sum()
        sum_of_squares = (
            self.intercepts @ self.intercepts + HYPERPRIOR_DEGREES_OF_FREEDOM * HYPERPRIOR_SD**2
        )
        self.prior_variance = sum_of_squares / (degrees_of_freedom + HYPERPRIOR_DEGREES_OF_FREEDOM)


class _NewtonSolver:
    """Block Newton's method. Each step updates the fixed effects jointly with one random effect.

    A random effect's block of the Hessian is diagonal, so eliminating it by the Schur complement
    costs one pass over the answers, for any number of levels.

    `parameters` holds the p fixed effects: log slopes, feature coefficients, then the intercept.
    Gradients are those of the log posterior, and Hessians those of its negative.
    """

    def __init__(
        self,
        design: FloatArray,
        segment_count: int,
        factors: Sequence[IntArray],
        outcome: BoolArray,
        weight: FloatArray,
    ) -> None:
        self.design, self.segment_count = design, segment_count
        self.outcome, self.weight = outcome, weight
        self.random_effects = [_RandomEffect(levels) for levels in factors]
        self.prior_precision = _build_prior_precision(segment_count, len(design))
        self.parameters = np.zeros(len(design))
        positive_weight = weight @ outcome
        self.parameters[-1] = np.log((positive_weight + 1) / (weight.sum() - positive_weight + 1))
        self.random_intercept_sum = np.zeros(len(outcome))

    def compute_coefficients(self) -> FloatArray:
        """Return the coefficients of `design`: `parameters` with the log slopes exponentiated."""
        log_slopes = self.parameters[: self.segment_count]
        return np.append(np.exp(log_slopes), self.parameters[self.segment_count :])

    def maximize_posterior(self) -> None:
        blocks: Sequence[_RandomEffect | None] = self.random_effects or [None]
        for _ in range(MAX_ITERATIONS):
            predicted_increase = sum(self._take_newton_step(effect) for effect in blocks)
            if predicted_increase < CONVERGENCE_TOLERANCE * self.weight.sum():
                break

    def estimate_leave_one_out_log_odds(self) -> FloatArray:
        """Return approximate leave-one-out (ALO) log-odds (Rad and Maleki 2020); shape (n,).

        One Newton step from the full fit gives log_odds - residual * variance / (1 - leverage),
        where `variance` is the posterior variance of the answer's log-odds.
        """
        log_odds, residual, irls_weight = self._evaluate_model()
        _, hessian, jacobian = self._compute_derivatives(residual, self.design * irls_weight)
        covariance = np.linalg.inv(hessian) * np.outer(jacobian, jacobian)
        variance = np.einsum("ij,ij->j", covariance @ self.design, self.design)
        for effect in self.random_effects:
            variance += effect.expand_to_answers(1 / effect.posterior_precision)
        # The sum omits the covariances between blocks, so the leverage can exceed 1. Clip it.
        leverage = irls_weight * variance
        estimate: FloatArray = log_odds - residual * variance / np.maximum(1 - leverage, 0.1)
        return estimate

    def _evaluate_model(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return the log-odds, the residuals w (y - p) and the IRLS weights w p (1 - p)."""
        log_odds = self.compute_coefficients() @ self.design + self.random_intercept_sum
        probability = expit(log_odds)
        residual = self.weight * (self.outcome - probability)
        return log_odds, residual, self.weight * probability * (1 - probability)

    def _compute_derivatives(
        self, residual: FloatArray, weighted_design: FloatArray
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return the gradient (p,), the Hessian (p, p) and d coefficient / d parameter (p,)."""
        jacobian = self.compute_coefficients()
        jacobian[self.segment_count :] = 1
        likelihood_gradient = self.design @ residual * jacobian
        hessian = (
            weighted_design @ self.design.T * np.outer(jacobian, jacobian) + self.prior_precision
        )
        # Add the second-derivative term of exp to this Gauss-Newton approximation where it is
        # positive. Without it, a slope that tends to 0 oscillates.
        slope_indices = np.arange(self.segment_count)
        hessian[slope_indices, slope_indices] += np.maximum(-likelihood_gradient[slope_indices], 0)
        return likelihood_gradient - self.prior_precision @ self.parameters, hessian, jacobian

    def _take_newton_step(self, effect: _RandomEffect | None) -> float:
        """Take a step, damped to at most 1 in every parameter.

        Return the increase in log posterior that the quadratic model predicts for the full step.
        """
        _, residual, irls_weight = self._evaluate_model()
        weighted_design = self.design * irls_weight
        gradient, hessian, jacobian = self._compute_derivatives(residual, weighted_design)
        if effect is None:
            fixed_step = np.linalg.solve(hessian, gradient)
            damping = max(np.abs(fixed_step).max(), 1)
            squared_decrement = fixed_step @ gradient
        else:
            # Shape (levels, p). The intercept's column is each level's sum of IRLS weights.
            cross_hessian = np.asarray(effect.indicator_matrix @ weighted_design.T) * jacobian
            effect.posterior_precision = cross_hessian[:, -1] + 1 / effect.prior_variance
            random_gradient = (
                effect.indicator_matrix @ residual - effect.intercepts / effect.prior_variance
            )
            multipliers = cross_hessian.T / effect.posterior_precision
            schur_complement = hessian - multipliers @ cross_hessian
            fixed_step = np.linalg.solve(schur_complement, gradient - multipliers @ random_gradient)
            random_step = random_gradient / effect.posterior_precision - fixed_step @ multipliers
            damping = max(np.abs(np.append(fixed_step, random_step)).max(), 1)
            squared_decrement = fixed_step @ gradient + random_step @ random_gradient
            random_step /= damping
            effect.intercepts += random_step
            self.random_intercept_sum += effect.expand_to_answers(random_step)
            effect.update_prior_variance()
        self.parameters += fixed_step / damping
        return float(squared_decrement) / 2


def _build_prior_precision(segment_count: int, parameter_count: int) -> FloatArray:
    """Return the fixed effects' prior precision matrix; shape (p, p).

    The log slopes have a first-order random-walk prior and a prior on their mean. The feature
    coefficients and the intercept, which is last, are independent.
    """
    precision = np.eye(parameter_count) / COEFFICIENT_PRIOR_SD**2
    precision[-1, -1] = 1 / INTERCEPT_PRIOR_SD**2
    differences = np.diff(np.eye(segment_count), axis=0)
    precision[:segment_count, :segment_count] = (
        differences.T @ differences * (segment_count - 1) / LOG_SLOPE_CHANGE_PRIOR_SD**2
        + 1 / (segment_count * MEAN_LOG_SLOPE_PRIOR_SD) ** 2
    )
    return precision
