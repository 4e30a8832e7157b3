"""Exact searches in sorted knots, without the mispredicted branches of `np.searchsorted`."""

import numpy as np

from calibrant.core.arrays import FloatArray, IntArray

_GRID_CELL_COUNT = 1 << 13
_MIN_GRID_SCORE_COUNT = 1_000  # For fewer scores, one call of `np.searchsorted` is faster.
_CELL_WITH_KNOT = -1


class GridSearch:
    """A lookup table over equal cells. Only a score that shares a cell with a knot is searched."""

    def __init__(self, knots: FloatArray) -> None:
        self._knots = knots
        self._low, self._high = knots.min(initial=0), knots.max(initial=1)
        knot_cells = self._compute_cells(knots)
        self._index_by_cell = knot_cells.searchsorted(np.arange(_GRID_CELL_COUNT + 1))
        self._index_by_cell[knot_cells] = _CELL_WITH_KNOT

    def find_insertion_indices(self, scores: FloatArray) -> IntArray:
        """Return `knots.searchsorted(scores, side="right")`."""
        if len(scores) < _MIN_GRID_SCORE_COUNT:
            return self._knots.searchsorted(scores, "right")
        indices: IntArray = self._index_by_cell[self._compute_cells(scores)]
        unresolved = (indices == _CELL_WITH_KNOT).nonzero()[0]
        indices[unresolved] = self._knots.searchsorted(scores[unresolved], "right")
        return indices

    def _compute_cells(self, scores: FloatArray) -> IntArray:
        """Return each score's cell. The map is monotone, so rounding cannot reorder two scores."""
        scale = _GRID_CELL_COUNT / (self._high - self._low)
        cells: IntArray = ((scores.clip(self._low, self._high) - self._low) * scale).astype(np.intp)
        return cells


def bisect_ranges(
    knots: FloatArray, scores: FloatArray, first: IntArray, last: IntArray
) -> IntArray:
    """Return, for each i, the last index in [first[i], last[i]] whose knot is at most `scores[i]`.

    The result is `first[i]` if there is none. `knots` must be sorted within each range.
    """
    indices = first.copy()
    for exponent in reversed(range(int((last - first).max()).bit_length())):
        step = 1 << exponent
        indices += step * (knots[np.minimum(indices + step, last)] <= scores)
    return np.minimum(indices, last)
