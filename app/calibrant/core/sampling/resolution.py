"""Whether equal scores are a plausible coincidence, given the resolution of the scores."""

import numpy as np
lazy from scipy.ndimage import minimum_filter1d, uniform_filter1d

from calibrant.core.arrays import BoolArray, FloatArray

GAP_WINDOW_SIZE = 16  # gaps between neighbouring distinct scores
# Continuous scores exceed this ratio of minimum to mean gap in 1.3% of windows.
MIN_GRID_OCCUPANCY = 0.25


def find_quantized_scores(scores: FloatArray) -> BoolArray:
    """Return a mask of the `scores`, of shape (n,), that independent answers could well share.

    These have at most two decimals, or lie where the distinct scores fill much of a regular grid.
    Rounding gives a grid in the score itself, and low-precision logits give one in its log-odds.
    """
    values, value_indices = np.unique(scores, return_inverse=True)
    if len(values) <= GAP_WINDOW_SIZE:
        return np.ones(len(scores), dtype=bool)
    is_quantized = _find_dense_grid(values) | (np.abs(values - values.round(2)) < 1e-12)
    if values[0] >= 0 and values[-1] <= 1:
        interior = values.clip(1e-300, 1 - 1e-16)
        is_quantized |= _find_dense_grid(np.log(interior / (1 - interior)))
    return is_quantized[value_indices]


def _find_dense_grid(values: FloatArray) -> BoolArray:
    """On a grid, the minimum gap is the spacing, so minimum over mean is the occupied fraction."""
    gaps = np.diff(values)
    min_gaps = minimum_filter1d(gaps, GAP_WINDOW_SIZE)
    is_dense = min_gaps > MIN_GRID_OCCUPANCY * uniform_filter1d(gaps, GAP_WINDOW_SIZE)
    return np.append(is_dense, is_dense[-1])
