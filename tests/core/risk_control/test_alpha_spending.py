import numpy as np
import pytest
from hypothesis import given, seed
from hypothesis import strategies as st
from pytest import approx
from scipy.stats import multivariate_normal, norm

from calibrant.core.risk_control.alpha_spending import Look, append_look, compute_look_level
from calibrant.core.risk_control.target import RiskTarget
from tests.core.risk_control.samples import build_nested_looks

TARGET = RiskTarget(0.98, 0.9)


def compute_levels(looks, target=TARGET):
    return np.array([compute_look_level(looks[: i + 1], target) for i in range(len(looks))])


def test_sample_without_looks_is_tested_at_delta():
    assert compute_look_level((), TARGET) == TARGET.delta


@pytest.mark.parametrize(
    ("row_count", "expected"), [(375, 0.093 * 0.5**0.3), (750, 0.093), (10**6, 0.093)]
)
def test_first_look_reserves_part_of_delta(row_count, expected):
    assert compute_look_level(build_nested_looks(row_count), TARGET) == approx(expected)


@pytest.mark.parametrize(
    ("row_counts", "growth"),
    [((770, 1540), 2), ((300, 770, 1540), 1540 / 750), ((1000, 2000, 4000, 16_000), 16)],
)
def test_rejection_probability_equals_the_spending_function(row_counts, growth):
    """The reference is SciPy's multivariate normal CDF, with the covariance of nested means."""
    sizes = np.array(row_counts)
    covariance = np.sqrt(np.minimum.outer(sizes, sizes) / np.maximum.outer(sizes, sizes))
    boundaries = norm.isf(compute_levels(build_nested_looks(*row_counts)))
    rejection_probability = 1 - multivariate_normal(cov=covariance, seed=0).cdf(boundaries)
    assert rejection_probability == approx(0.1 * (1 - 0.07 * growth**-0.75), abs=1e-4)


@pytest.mark.parametrize(
    "row_counts",
    [range(200, 2001, 100), range(770, 870), 200 * 2 ** np.arange(12)],
    ids=["every 100 rows", "every row", "every doubling"],
)
def test_simulated_rejection_rate_over_many_looks_is_at_most_delta(row_counts):
    sizes, run_count = np.array(row_counts), 50_000
    boundaries = norm.isf(compute_levels(build_nested_looks(*sizes.tolist())))
    increments = np.random.default_rng(0).normal(size=(run_count, len(sizes)))
    z = (increments * np.sqrt(np.diff(sizes, prepend=0))).cumsum(axis=1) / np.sqrt(sizes)
    assert 0.07 < (z > boundaries).any(axis=1).mean() <= 0.1 + 3 * np.sqrt(0.09 / run_count)


def test_look_that_is_too_small_to_pass_spends_nothing():
    expected = compute_levels(build_nested_looks(300, 770))
    assert compute_levels(build_nested_looks(50, 142, 300, 770))[2:] == approx(expected)
    assert compute_levels(build_nested_looks(143, 300))[1] < expected[0]


def test_removed_rows_count_as_changed_rows():
    looks = append_look(build_nested_looks(1000), 640, shared_count=640)
    assert looks[-1] == Look(row_count=640, cumulative_row_count=1360, correlation=0.8)


@pytest.mark.parametrize("accuracy", [1e-9, 0.98, 1 - 1e-15])
@pytest.mark.parametrize("assurance", [1e-9, 0.9, 1 - 1e-15])
@pytest.mark.parametrize("step", [1, 2_000])
def test_level_is_positive_after_hundreds_of_looks(accuracy, assurance, step):
    looks = build_nested_looks(*range(10**5, 10**5 + 500 * step, step))
    target = RiskTarget(accuracy, assurance)
    assert 0 < compute_look_level(looks, target) <= target.delta


PROPORTIONS = st.floats(0, 1, exclude_min=True, exclude_max=True)


@seed(0)
@given(
    st.lists(st.tuples(st.integers(1, 2_000_000), st.floats(0.5, 1)), min_size=1, max_size=10),
    st.builds(RiskTarget, PROPORTIONS, PROPORTIONS),
)
def test_level_is_positive_and_at_most_delta_for_any_history(samples, target):
    looks = ()
    for row_count, shared_fraction in samples:
        smaller_count = min(row_count, looks[-1].row_count) if looks else 0
        looks = append_look(looks, row_count, shared_fraction * smaller_count)
    assert 0 < compute_look_level(looks, target) <= target.delta
