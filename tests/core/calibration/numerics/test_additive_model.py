import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from calibrant.core.calibration.numerics.additive_model import fit_additive_model


def simulate_sample(n, level_count, intercept_sd):
    """Return the predictors (x, feature, level), the outcomes and the true log-odds."""
    rng = np.random.default_rng(0)
    x, feature, level = rng.normal(size=n), rng.normal(size=n), rng.integers(level_count, size=n)
    intercepts = rng.normal(scale=intercept_sd, size=level_count)
    true_log_odds = 1 + x + 0.5 * feature + intercepts[level]
    return (x, feature, level), rng.random(n) < expit(true_log_odds), true_log_odds


def fit_sample(x, feature, level, outcome):
    return fit_additive_model(x, feature[None], [level], outcome, np.ones(len(x)))


def predict_log_odds(model, x, feature, level):
    spline = np.interp(x, model.knots, model.knot_log_odds)
    linear_terms = model.x_coefficient * x + model.feature_coefficients @ [feature]
    return spline + linear_terms + model.random_intercepts[0][level]


def test_large_sample_recovers_true_log_odds():
    predictors, outcome, expected = simulate_sample(30_000, level_count=10, intercept_sd=1)
    actual = predict_log_odds(fit_sample(*predictors, outcome), *predictors)
    assert np.abs(actual - expected).mean() < 0.06


@pytest.mark.parametrize(("true_sd", "min_sd", "max_sd"), [(0, 0, 0.08), (1, 0.7, 1.1)])
def test_empirical_bayes_shrinkage_adapts_to_between_level_variance(true_sd, min_sd, max_sd):
    predictors, outcome, _ = simulate_sample(4000, level_count=100, intercept_sd=true_sd)
    assert min_sd < fit_sample(*predictors, outcome).random_intercepts[0].std() < max_sd


def test_approximate_leave_one_out_is_close_to_exact_refits():
    predictors, outcome, _ = simulate_sample(300, level_count=12, intercept_sd=1)
    columns = (*predictors, outcome)
    exact = [
        predict_log_odds(fit_sample(*(np.delete(column, i) for column in columns)), *predictors)[i]
        for i in range(25)
    ]
    model = fit_sample(*columns)
    approximate = model.leave_one_out_log_odds[:25]
    in_sample = predict_log_odds(model, *predictors)[:25]
    assert_allclose(approximate, exact, atol=0.25)
    assert np.abs(approximate - exact).mean() < np.abs(in_sample - exact).mean() / 2
