import numpy as np
import pytest
from numpy.testing import assert_array_equal

from calibrant.core.arrays import compute_offsets
from calibrant.core.calibration.numerics.search import GridSearch, bisect_ranges


@pytest.mark.parametrize("knot_count", [0, 1, 60])
@pytest.mark.parametrize("scale", [1e-300, 1, -7, 1e15])
def test_grid_search_equals_searchsorted(knot_count, scale):
    rng = np.random.default_rng(0)
    knots = np.sort(scale * rng.random(knot_count).round(2))
    neighbors = np.nextafter(knots, -np.inf), knots, np.nextafter(knots, np.inf)
    scores = np.concatenate((*neighbors, [-1e15, 0, 1, 1e15], scale * rng.normal(size=5_000)))
    expected = knots.searchsorted(scores, side="right")
    assert_array_equal(GridSearch(knots).find_insertion_indices(scores), expected)


def test_bisection_equals_searchsorted_within_each_range():
    rng = np.random.default_rng(0)
    ranges = [np.sort(rng.random(size).round(1)) for size in (1, 2, 8, 9, 33)]
    offsets = compute_offsets(np.array(list(map(len, ranges))))
    range_indices, scores = rng.integers(len(ranges), size=500), rng.random(500).round(1)
    first, last = offsets[range_indices], offsets[range_indices + 1] - 1
    expected = [
        offsets[index] + ranges[index][1:].searchsorted(score, side="right")
        for index, score in zip(range_indices, scores, strict=True)
    ]
    assert_array_equal(bisect_ranges(np.concatenate(ranges), scores, first, last), expected)
