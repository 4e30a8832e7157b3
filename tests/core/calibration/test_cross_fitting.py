import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score

from calibrant.core.calibration.cross_fitting import cross_fit
from calibrant.core.calibration.folds import Folds
from calibrant.core.calibration.methods import fit_model
from tests.core.calibration.shapes import generate_rows
from tests.support.answers import build_answers


def build_folds(rows):
    return Folds.from_answers(build_answers(rows))


@pytest.mark.parametrize("method", ["auto", "temperature", "isotonic"])
def test_each_answer_is_scored_by_a_model_fitted_on_the_other_folds(method):
    folds = build_folds(generate_rows("full distribution")[:20])
    actual = cross_fit(folds, method).out_of_fold.confidence
    for fold_index in set(folds.fold_indices):
        is_held_out = folds.fold_indices == fold_index
        model = fit_model(folds.answers.take(np.flatnonzero(~is_held_out)), method)
        expected = model.apply(folds.answers).confidence[is_held_out]
        assert_allclose(actual[is_held_out], expected, atol=1e-6)


def test_results_are_independent_of_row_order():
    rows = generate_rows("chain")
    folds = build_folds(rows)
    forward, reverse = cross_fit(folds), cross_fit(build_folds(rows[::-1]))
    assert_array_equal(forward.out_of_fold.confidence, reverse.out_of_fold.confidence)
    assert_array_equal(forward.certifying_confidence, reverse.certifying_confidence)
    assert_array_equal(forward.certifying_correct, build_answers(rows).correct[folds.order])


@pytest.mark.parametrize("decimals", [1, 9])
def test_certifying_confidence_equals_final_confidence_if_fold_rankings_agree(decimals):
    rows = generate_rows("confidence")
    folds = build_folds([row | {"confidence": round(row["confidence"], decimals)} for row in rows])
    result = cross_fit(folds, "smooth")
    assert_array_equal(result.certifying_confidence, result.model.apply(folds.answers).confidence)


def test_overfitting_does_not_leak_into_certifying_confidence():
    rng = np.random.default_rng(0)
    folds = build_folds(
        [
            {"confidence": 0.7, "prediction": int(rng.integers(400)), "correct": rng.random() < 0.7}
            for _ in range(800)
        ]
    )
    answers, result = folds.answers, cross_fit(folds)
    assert roc_auc_score(answers.correct, result.model.apply(answers).confidence) > 0.8
    assert roc_auc_score(answers.correct, result.certifying_confidence) < 0.57


def test_binary_correctness_uses_out_of_fold_prediction():
    answers = build_answers([{"score": 0.3, "label": 1}] * 20)
    assert not answers.correct.any()
    assert cross_fit(Folds.from_answers(answers), "isotonic").certifying_correct.all()


def test_single_answer_is_left_uncalibrated():
    out_of_fold = cross_fit(build_folds([{"score": 0.3, "label": 1}])).out_of_fold
    assert_allclose([out_of_fold.confidence, out_of_fold.score], [[0.7], [0.3]])
