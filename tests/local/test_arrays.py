import numpy as np
import pandas as pd
import polars as pl
import pytest

from calibrant import InvalidInputError, fit_calibrator

RNG = np.random.default_rng(0)
VALUES = RNG.random(200)
OUTCOMES = RNG.random(200) < VALUES


@pytest.mark.parametrize(("field", "target"), [("confidence", "correct"), ("margin", "label")])
def test_vector_has_the_kind_of_output_of_the_calibrator(field, target):
    calibrator = fit_calibrator(pd.DataFrame({field: VALUES, target: OUTCOMES}), method="platt")
    expected = calibrator.decide_batch([{field: value} for value in VALUES], ids=range(200))
    for vector in (VALUES, pd.Series(VALUES), pl.Series(VALUES)):
        assert calibrator.decide_batch(vector, ids=range(200)) == expected


def test_fit_rejects_masked_values():
    with pytest.raises(InvalidInputError, match="masked"):
        fit_calibrator(np.ma.masked_less(VALUES, 0.5), labels=OUTCOMES)


@pytest.mark.parametrize("option_count", [2, 10, 77])
@pytest.mark.parametrize(
    "keywords",
    [
        {"method": "auto"},
        {"method": "isotonic_per_option"},
        {"method": "isotonic_per_option", "interpolation": "nearest"},
    ],
)
def test_large_matrix_has_the_same_bits_as_its_slices(keywords, option_count):
    rng = np.random.default_rng(0)
    matrix = rng.dirichlet(np.full(option_count, 0.2), 60_000 // option_count)
    matrix[::5] = np.floor(matrix[::5] * 100) / 100  # ties, zeros and remainders
    matrix[1] = np.eye(option_count)[0]
    labels = (matrix[:200] * rng.exponential(size=(200, option_count))).argmax(axis=1)
    calibrator = fit_calibrator(matrix[:200], labels=labels, **keywords)
    columns = calibrator.decide_matrix(matrix, detail=True)
    slices = [calibrator.decide_matrix(rows, detail=True) for rows in np.array_split(matrix, 20)]
    for name, array in columns.get_arrays().items():
        expected = np.concatenate([getattr(part, name) for part in slices])
        np.testing.assert_array_equal(array, expected)
