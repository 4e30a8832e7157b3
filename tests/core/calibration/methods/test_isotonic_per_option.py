import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.isotonic import IsotonicRegression

from calibrant.core.calibration.methods import UnsupportedMethodError, fit_model
from calibrant.core.calibration.methods.isotonic_per_option import MAX_OPTIONS_PER_STEP
from tests.core.calibration.shapes import simulate_distributions
from tests.support.answers import build_answers


def test_probabilities_match_renormalized_one_vs_rest_scikit_learn():
    rng = np.random.default_rng(0)
    training_rows, test_rows = simulate_distributions(rng, 300), simulate_distributions(rng, 50)

    def predict_reference(option):
        reference = IsotonicRegression(y_min=0, y_max=1, out_of_bounds="clip").fit(
            [row["probabilities"][option] for row in training_rows],
            [row["label"] == option for row in training_rows],
        )
        return reference.predict([row["probabilities"][option] for row in test_rows])

    expected = np.column_stack([predict_reference(option) for option in "abcde"])
    model = fit_model(build_answers(training_rows), "isotonic_per_option")
    result = model.apply(build_answers(test_rows), detail=True)
    assert_allclose(result.probabilities[0], (expected / expected.sum(1, keepdims=True)).ravel())


def test_option_count_above_limit_is_rejected():
    rows = [{"probabilities": {str(i): 0.9}, "label": 0} for i in range(MAX_OPTIONS_PER_STEP + 1)]
    with pytest.raises(UnsupportedMethodError, match="got 10,001"):
        fit_model(build_answers(rows), "isotonic_per_option")


def test_normalization_includes_remainder():
    answers = build_answers(
        [{"probabilities": {"a": 0.6, "b": 0.3}, "label": label} for label in "aabz"]
    )
    result = fit_model(answers, "isotonic_per_option").apply(answers, detail=True)
    assert result.probabilities[0][:2].tolist() == [0.5, 0.25]
