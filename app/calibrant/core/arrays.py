"""Array types, and operations on ragged rows.

Ragged rows are one flat array and `offsets`: row i is `values[offsets[i]:offsets[i + 1]]`.
No row is empty.
"""

import struct
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Any, override

import numpy as np
from numpy.typing import NDArray

type FloatArray = NDArray[np.float64]
type IntArray = NDArray[np.integer[Any]]
type BoolArray = NDArray[np.bool_]
type ObjectArray = NDArray[np.object_]
type StringArray = NDArray[np.str_]
# One value per row: shape (n,), or a float if n is 1. A float takes the same operators and ufuncs
# at a fraction of an array's cost per call. The results are bit-identical, except for `**`, and for
# `np.exp` and `np.log` on some AVX-512 builds, so apply those three to arrays only.
# A float raises on division by 0, and its comparisons give a `bool`, which has no `any`.
type RowValues = Any

MAX_CACHED_ENTRIES = 1 << 16  # of a uniform layout that is reused between batches
# NumPy's cost per row exceeds its cost per entry, so many short rows are reduced by column.
_MIN_COLUMNWISE_ROWS, _MAX_COLUMNWISE_WIDTH = 256, 16


@dataclass(frozen=True, slots=True)
class RowLayout:
    """The bounds of n ragged rows. Create one with `from_widths`."""

    offsets: IntArray  # (n + 1,)
    starts: IntArray  # (n,) `offsets[:-1]`
    widths: IntArray  # (n,)
    min_width: int
    shared_width: int | None  # None unless every row has this width

    @staticmethod
    def from_widths(widths: IntArray) -> RowLayout:
        offsets = compute_offsets(widths)
        min_width = int(widths.min()) if len(widths) else 0
        shared_width = min_width if min_width * len(widths) == offsets[-1] else None
        layout_type = _SingleRowLayout if len(widths) == 1 else RowLayout
        return layout_type(offsets, offsets[:-1], widths, min_width, shared_width)

    def get_flat_indices(self, positions: IntArray) -> IntArray:
        """Return the index in the ragged array of `positions[i]` within each row i; shape (n,)."""
        return self.starts + positions

    def repeat_rows(self, row_values: RowValues) -> FloatArray:
        """Return an operand that applies `row_values[i]` to every entry of row i."""
        repeated: FloatArray = row_values.repeat(self.shared_width or self.widths)
        return repeated

    def compute_row_max(self, values: FloatArray) -> RowValues:
        return self._reduce_rows(np.maximum, values, _MAX_COLUMNWISE_WIDTH)

    def compute_row_sum(self, values: FloatArray) -> RowValues:
        # With more than two terms, the rounding would depend on the order of addition.
        return self._reduce_rows(np.add, values, 2)

    def find_first_max(self, values: FloatArray) -> IntArray:
        """Return the index within each row of its first maximum; shape (n,)."""
        is_max = values == self.repeat_rows(self.compute_row_max(values))
        return find_first_true_in_rows(is_max, self.offsets)

    def _reduce_rows(self, operation: np.ufunc, values: FloatArray, max_width: int) -> RowValues:
        width = self.shared_width or 0
        if 2 <= width <= max_width and len(self.starts) >= _MIN_COLUMNWISE_ROWS:
            return reduce(operation, (values[column::width] for column in range(width)))
        return operation.reduceat(values, self.starts)


class _SingleRowLayout(RowLayout):
    __slots__ = ()

    @override
    def get_flat_indices(self, positions: IntArray) -> IntArray:
        return positions

    @override
    def repeat_rows(self, row_values: RowValues) -> FloatArray:
        return np.asarray(row_values)

    @override
    def compute_row_max(self, values: FloatArray) -> RowValues:
        return values.item(values.argmax())

    @override
    def compute_row_sum(self, values: FloatArray) -> RowValues:
        return np.add.reduceat(values, self.starts).item()

    @override
    def find_first_max(self, values: FloatArray) -> IntArray:
        return values.argmax(keepdims=True)


def get_uniform_layout(row_count: int, width: int) -> tuple[RowLayout, IntArray]:
    """Return the layout of a flattened matrix, and each entry's column. Both are read-only."""
    if row_count * width <= MAX_CACHED_ENTRIES:
        return _get_cached_layout(row_count, width)
    return _build_uniform_layout(row_count, width)


def _build_uniform_layout(row_count: int, width: int) -> tuple[RowLayout, IntArray]:
    layout = RowLayout.from_widths(np.full(row_count, width))
    columns = np.tile(np.arange(width, dtype=np.int32), row_count)
    for array in (layout.offsets, layout.starts, layout.widths, columns):
        array.flags.writeable = False
    return layout, columns


_get_cached_layout = lru_cache(maxsize=32)(_build_uniform_layout)


@lru_cache(maxsize=256, typed=True)
def get_constant_array(value: bool | int | float, length: int) -> NDArray[Any]:
    """Return a read-only array, with the dtype of `value`, whose memory is that of one entry."""
    return np.broadcast_to(value, length)


def squeeze_rows(values: NDArray[Any]) -> Any:
    """Return (n,) `values` unchanged, or their one Python number if n is 1."""
    return values.item() if len(values) == 1 else values


def split_rows(values: FloatArray) -> list[RowValues]:
    """Return (t, n) `values` as t `RowValues`."""
    return values.ravel().tolist() if values.shape[1] == 1 else list(values)


def expand_rows(values: RowValues) -> FloatArray:
    """Return `values` with shape (n,)."""
    return np.array((values,)) if isinstance(values, float) else values


def find_min(values: RowValues) -> float:
    """Return `values.min()` of a flat array or a float, at a fraction of its cost per call."""
    return values if isinstance(values, float) else values.item(values.argmin())


def find_max(values: RowValues) -> float:
    """Return `values.max()`, as `find_min` does."""
    return values if isinstance(values, float) else values.item(values.argmax())


def pack_floats(values: list[float]) -> FloatArray:
    """Return a read-only array. `struct` converts faster than `np.fromiter` or `np.array` does."""
    return np.frombuffer(struct.Struct(f"{len(values)}d").pack(*values))


def compute_offsets(widths: IntArray) -> IntArray:
    """Return the offsets, of shape (n + 1,), of n rows with the lengths `widths`."""
    offsets = np.zeros(len(widths) + 1, dtype=np.int64)
    widths.cumsum(out=offsets[1:])
    return offsets


def find_first_true_in_rows(mask: BoolArray, offsets: IntArray) -> IntArray:
    """Return the index within each row of its first true value, or -1 if it has none."""
    starts = offsets[:-1]
    true_indices = np.concatenate((mask.nonzero()[0], offsets[-1:]))
    first_true = true_indices[true_indices.searchsorted(starts)]
    indices: IntArray = np.where(first_true < offsets[1:], first_true - starts, -1)
    return indices


def interleave_columns(first: FloatArray, second: FloatArray) -> FloatArray:
    """Return the flattened rows [first[i], second[i]]; shape (2n,)."""
    values = np.empty(2 * len(first))
    values[::2], values[1::2] = first, second
    return values


def divide_or_zero(
    numerator: FloatArray | np.float64, denominator: FloatArray | np.float64
) -> FloatArray:
    """Return `numerator / denominator`, with 0 where `denominator` is not positive."""
    zeros = np.zeros(np.shape(denominator))
    quotient: FloatArray = np.divide(numerator, denominator, out=zeros, where=denominator > 0)
    return quotient
