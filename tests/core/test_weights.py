import numpy as np
import pytest
from pytest import approx

from calibrant.core.weights import (
    compute_audit_weight,
    compute_effective_size,
    scale_to_effective_size,
)


def test_effective_size_is_computed_per_group_and_is_zero_for_an_empty_group():
    groups = [np.array([2.0, 2.0, 2.0]), np.array([1.0, 3.0]), np.array([])]
    weight_sums = np.array([group.sum() for group in groups])
    squared_weight_sums = np.array([group @ group for group in groups])
    assert compute_effective_size(weight_sums, squared_weight_sums).tolist() == [3, 1.6, 0]


def test_effective_size_accepts_the_scalar_sums_of_one_group():
    assert compute_effective_size(np.float64(4), np.float64(10)) == 1.6


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_equal_weights_scale_to_one(scale):
    assert scale_to_effective_size(np.full(5, float(scale))) == approx(np.ones(5))


def test_scaled_weights_keep_their_ratios_and_sum_to_the_effective_size():
    assert scale_to_effective_size(np.array([1.0, 3.0])) == approx([0.4, 1.2])


def test_one_dominant_weight_gives_an_effective_size_of_one():
    assert scale_to_effective_size(np.array([1e9, 1e-9, 1e-9])).sum() == approx(1)


@pytest.mark.parametrize(("weights", "expected"), [([], 1), ([100, 100], 100), ([1, 3], 2.5)])
def test_audit_weight_follows_the_scale_of_the_upload(weights, expected):
    assert compute_audit_weight(np.array(weights, float)) == expected
