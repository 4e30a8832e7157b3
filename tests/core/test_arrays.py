import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from calibrant.core.arrays import RowLayout, expand_rows, find_max, find_min

ROWS = st.lists(st.lists(st.floats(-50, 50), min_size=1, max_size=20), min_size=2, max_size=5)


def compute_statistics(rows):
    """Return an (n, 3) array that uses every operation on `RowValues`."""
    layout, values = RowLayout.from_widths(np.array(list(map(len, rows)))), np.concatenate(rows)
    row_max = layout.compute_row_max(values)
    assert (find_min(row_max), find_max(row_max)) == (min(map(max, rows)), max(map(max, rows)))
    row_sums = layout.compute_row_sum(np.exp(values - layout.repeat_rows(row_max)))
    last_values = values[layout.get_flat_indices(layout.widths - 1)]
    return np.transpose([expand_rows(row_max), np.log(expand_rows(row_sums)), last_values])


@given(ROWS)
def test_one_row_as_scalars_equals_its_row_in_a_batch(rows):
    in_batch = compute_statistics(rows)
    np.testing.assert_array_equal(in_batch, np.vstack([compute_statistics([row]) for row in rows]))
    expected = [[max(row), np.logaddexp.reduce(row) - max(row), row[-1]] for row in rows]
    np.testing.assert_allclose(in_batch, expected, atol=1e-12)
