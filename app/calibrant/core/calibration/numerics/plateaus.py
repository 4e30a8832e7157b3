"""An exact lookup table for non-decreasing curves that are constant almost everywhere."""

from collections.abc import Callable

import numpy as np

from calibrant.core.arrays import FloatArray, IntArray

type CurveFunction = Callable[[IntArray, FloatArray], FloatArray]  # of curve indices and scores

_MANTISSA_BITS = 52
_OCTAVE_COUNT = 32  # Scores below 2^-32 share the first cell.
_MAX_CELL_BITS = 8  # log2 of the cells per octave
_TARGET_TABLE_SIZE = 1 << 17


class PlateauTable:
    """Each curve's value in the cells where it is constant. Other scores use `evaluate_curves`.

    A cell is the set of scores in [0, 1] with the same leading bits, so cells narrow toward 0.
    """

    def __init__(self, evaluate_curves: CurveFunction, curve_count: int) -> None:
        self._evaluate_curves = evaluate_curves
        cell_bits = (_TARGET_TABLE_SIZE // (curve_count * _OCTAVE_COUNT)).bit_length() - 1
        cell_bits = min(max(cell_bits, 0), _MAX_CELL_BITS)
        self._shift = _MANTISSA_BITS - cell_bits
        self._first_cell = int(np.float64(2.0**-_OCTAVE_COUNT).view(np.int64)) >> self._shift
        self._cell_count = (_OCTAVE_COUNT << cell_bits) + 1  # The last cell starts at 1.
        cells = self._first_cell + np.arange(self._cell_count + 1, dtype=np.int64)
        edges = (cells << self._shift).view(np.float64)
        edges[0] = 0
        curves = np.arange(curve_count).repeat(len(edges))
        values = evaluate_curves(curves, np.tile(edges, curve_count)).reshape(curve_count, -1)
        self._values = np.where(values[:, :-1] == values[:, 1:], values[:, 1:], np.nan).ravel()

    def look_up_scores(self, curves: IntArray, scores: FloatArray) -> FloatArray:
        """Return `evaluate_curves(curves, scores)`, bit for bit. `scores` must be in [0, 1]."""
        cells = (scores.view(np.int64) >> self._shift) - self._first_cell
        cells.clip(0, self._cell_count - 1, out=cells)
        cells += curves * self._cell_count
        values: FloatArray = self._values.take(cells)
        unresolved = np.isnan(values).nonzero()[0]
        if len(unresolved):
            values[unresolved] = self._evaluate_curves(curves[unresolved], scores[unresolved])
        return values
