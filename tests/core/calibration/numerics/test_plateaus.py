import numpy as np
import pytest

from calibrant.core.calibration.numerics.plateaus import PlateauTable

KNOTS = np.array([5e-324, 1e-12, 2.0**-32, 0.25, 0.3, 1 - 2.0**-53, 1])


def evaluate_step_curves(curves, scores):
    return (curves + 1.0) * KNOTS.searchsorted(scores, "right")


@pytest.mark.parametrize("curve_count", [1, 80, 5_000])
def test_lookup_is_exact_at_and_between_knots(curve_count):
    rng = np.random.default_rng(0)
    scores = np.concatenate(
        (KNOTS, np.nextafter(KNOTS, 0), np.nextafter(KNOTS, 1), rng.random(1_000) ** 10)
    )
    curves = rng.integers(curve_count, size=len(scores))
    values = PlateauTable(evaluate_step_curves, curve_count).look_up_scores(curves, scores)
    np.testing.assert_array_equal(values, evaluate_step_curves(curves, scores))
