import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.stats import chisquare, kstest

from calibrant.core.calibration.folds import (
    FOLD_COUNT,
    LARGE_SAMPLE_FOLD_COUNT,
    MIN_LARGE_SAMPLE_ANSWERS,
    Folds,
)
from tests.core.calibration.shapes import generate_rows, simulate_confidences
from tests.support.answers import build_answers


def get_row_assignments(rows):
    """Return each row's fold index and thinning draw, in input order; shape (2, n)."""
    folds = Folds.from_answers(build_answers(rows))
    return np.array([folds.fold_indices, folds.thinning_draw])[:, folds.order.argsort()]


@pytest.mark.parametrize("shape", ["full distribution", "confidence", "margin", "chain", "weights"])
def test_added_rows_change_no_earlier_fold_or_thinning_draw(shape):
    rows = generate_rows(shape)
    grown = get_row_assignments(rows + generate_rows(shape, seed=1))
    assert_array_equal(grown[:, : len(rows)], get_row_assignments(rows))


def test_added_rows_change_no_earlier_fold_of_quantized_scores():
    rows = [
        row | {"confidence": round(row["confidence"], 1)}
        for row in simulate_confidences(np.random.default_rng(0), 400)
    ]
    assert_array_equal(get_row_assignments(rows)[0, :300], get_row_assignments(rows[:300])[0])


def test_folds_and_thinning_draws_are_uniform_and_independent():
    fold_indices, draws = get_row_assignments(simulate_confidences(np.random.default_rng(0), 3000))
    assert chisquare(np.bincount(fold_indices.astype(int), minlength=FOLD_COUNT)).pvalue > 0.001
    assert kstest(draws, "uniform").pvalue > 0.001
    assert abs(np.corrcoef(fold_indices, draws)[0, 1]) < 0.06


def test_identical_independent_answers_are_not_stratified_across_folds():
    rows = [{"confidence": 0.7, "correct": correct} for correct in (True, False)] * 500
    fold_indices = get_row_assignments(rows)[0].astype(int)
    differences = np.bincount(fold_indices[::2]) - np.bincount(fold_indices[1::2])
    assert 4 < differences.std() < 20  # about 10 under random assignment


def test_copies_share_a_fold_and_a_thinning_draw():
    rows = generate_rows("full distribution")
    assert_array_equal(get_row_assignments(rows * 2), np.tile(get_row_assignments(rows), 2))


def test_training_set_has_one_row_per_observation_with_the_total_weight():
    rows = generate_rows("full distribution")
    folds = Folds.from_answers(build_answers(rows + rows[:10] * 2))
    assert sorted(folds.get_training_set().weight) == [1] * (len(rows) - 10) + [3] * 10
    for test_rows, training_set in folds.iter_splits():
        assert set(training_set.confidence).isdisjoint(folds.answers.confidence[test_rows])
        assert training_set.weight.sum() + len(test_rows) == len(folds.answers)


def test_fold_count_depends_on_the_observations_and_not_on_their_copies():
    rows = simulate_confidences(np.random.default_rng(0), MIN_LARGE_SAMPLE_ANSWERS + 100)
    assert len(set(get_row_assignments(rows)[0])) == LARGE_SAMPLE_FOLD_COUNT
    assert len(set(get_row_assignments(rows[: len(rows) // 2] * 2)[0])) == FOLD_COUNT
