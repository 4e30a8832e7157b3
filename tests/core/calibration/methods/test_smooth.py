import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from calibrant.core.calibration.methods import fit_model
from tests.core.calibration.shapes import generate_rows, simulate_distributions, simulate_margins
from tests.support.answers import build_answers

# The true probability of a correct answer, as a function of raw confidence.
TRUE_CURVES = {
    "identity": lambda c: c,
    "step function": lambda c: np.where(c < 0.6, 0.3, 0.9),
    "constant": lambda c: np.full_like(c, 0.8),
    "decreasing": lambda c: 1 - c,
    "all correct": np.ones_like,
}
CONFIDENCE_GRID = np.concatenate(([0, 1e-9], np.arange(1, 200) / 200, [1 - 1e-6, 1 - 1e-9, 1]))


def estimate_curve(method, curve_name, n, grid):
    """Fit `method` to n answers simulated from a true curve, and evaluate it on `grid`."""
    rng = np.random.default_rng(n)
    raw_confidence = rng.random(n)
    correct = (rng.random(n) < TRUE_CURVES[curve_name](raw_confidence)).tolist()
    rows = [{"confidence": c, "correct": y} for c, y in zip(raw_confidence, correct, strict=True)]
    grid_answers = build_answers([{"confidence": value} for value in grid], labelled=False)
    return fit_model(build_answers(rows), method).apply(grid_answers).confidence


@pytest.mark.parametrize("method", ["smooth", "auto"])
@pytest.mark.parametrize("n", [1, 30, 2000])
@pytest.mark.parametrize("curve_name", TRUE_CURVES)
def test_fitted_curve_is_strictly_increasing_for_any_labels(method, curve_name, n):
    assert (np.diff(estimate_curve(method, curve_name, n, CONFIDENCE_GRID)) > 0).all()


@pytest.mark.parametrize("curve_name", ["identity", "step function", "constant"])
def test_large_sample_recovers_non_decreasing_curve(curve_name):
    grid = np.array([0.1, 0.25, 0.4, 0.8, 0.9])
    expected = TRUE_CURVES[curve_name](grid)
    assert_allclose(estimate_curve("smooth", curve_name, 10_000, grid), expected, atol=0.04)


def test_fit_is_invariant_to_margin_scale():
    def compute_confidence(scale):
        rows = [row | {"margin": scale * row["margin"]} for row in generate_rows("margin")]
        answers = build_answers(rows)
        return fit_model(answers, "smooth").apply(answers).confidence

    assert_allclose(compute_confidence(1e-6), compute_confidence(1e6), rtol=1e-6)


def test_fit_is_robust_to_outlying_margin():
    rows = simulate_margins(np.random.default_rng(0), 1000)
    model = fit_model(build_answers([*rows, {"margin": 1e4, "label": 0}]), "smooth")
    expected = expit(np.array([row["margin"] for row in rows]) / 2)
    assert np.abs(model.apply(build_answers(rows)).score - expected).mean() < 0.04


def test_runner_up_probability_is_calibrated():
    rows = simulate_distributions(np.random.default_rng(0), 3000, true_temperature=3)
    answers = build_answers(rows)
    step = answers.steps[0]
    result = fit_model(answers, "smooth").apply(answers, detail=True)
    runner_up = step.log_probs.reshape(-1, 5).argsort(axis=1)[:, -2]
    probability = result.probabilities[0][step.offsets[:-1] + runner_up]
    assert probability.mean() == pytest.approx((step.label == runner_up).mean(), abs=0.02)
