import numpy as np
import pytest

from calibrant.core.risk_control.sequential.boundary import (
    MIN_TRIALS,
    ROUND_COUNT,
    UNREACHABLE,
    compute_boundary,
    compute_round_level,
    find_passing_trials,
)
from calibrant.core.risk_control.target import RiskTarget


def compute_pass_probability(boundary, error_rate):
    """Propagate the error count's distribution one trial at a time, removing what passes."""
    required = boundary[:-1]
    mass, passed = np.zeros(len(required)), 0.0
    mass[0] = 1
    for trial_count in range(1, required[-1] + 1):
        mass = (1 - error_rate) * mass + error_rate * np.r_[0, mass[:-1]]
        passed += mass[required <= trial_count].sum()
        mass[required <= trial_count] = 0
    return passed


@pytest.mark.parametrize(
    ("accuracy", "level"), [(0.99, 0.01), (0.98, 0.097), (0.95, 0.5), (0.8, 0.0045), (0.3, 0.06)]
)
def test_boundary_spends_nearly_all_of_its_level_and_no_more(accuracy, level):
    boundary = compute_boundary(accuracy, level)
    assert 0.97 * level < compute_pass_probability(boundary, 1 - accuracy) <= level
    assert compute_pass_probability(boundary, 1.1 * (1 - accuracy)) < 0.9 * level


@pytest.mark.parametrize("accuracy", [0.001, 0.5, 0.9999, 0.999999])
@pytest.mark.parametrize("level", [1e-9, 0.5])
def test_boundary_increases_at_extreme_targets(accuracy, level):
    boundary = compute_boundary(accuracy, level)
    assert boundary[0] >= MIN_TRIALS
    assert (np.diff(boundary) > 0).all()
    assert accuracy ** boundary[0] <= level


@pytest.mark.parametrize("accuracy", [0.5, 0.9, 0.98, 0.999])
def test_round_levels_sum_to_delta(accuracy):
    levels = [compute_round_level(RiskTarget(accuracy, 0.9), i) for i in range(ROUND_COUNT)]
    assert sum(levels) == pytest.approx(0.1)


def test_each_error_raises_the_required_trial_count():
    is_error = np.array([0, 0, 1, 0, 0, 1, 0], bool)
    passes = find_passing_trials(is_error, np.array([2, 5, UNREACHABLE]))
    assert np.flatnonzero(passes).tolist() == [1, 4]
