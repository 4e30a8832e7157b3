import numpy as np
import pytest
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from calibrant.core.calibration.methods import fit_model
from tests.core.calibration.shapes import generate_rows
from tests.support.answers import build_answers


@pytest.mark.parametrize(
    ("field", "outcome_field", "transform"),
    [("confidence", "correct", logit), ("score", "label", logit), ("margin", "label", np.array)],
)
def test_fit_matches_logistic_regression_on_smoothed_targets(field, outcome_field, transform):
    rows = generate_rows(field)
    x, y = transform([row[field] for row in rows]), np.array([row[outcome_field] for row in rows])
    target = np.where(y, (y.sum() + 1) / (y.sum() + 2), 1 / ((~y).sum() + 2))
    # A soft target is equivalent to one weighted positive row and one weighted negative row.
    expected = LogisticRegression(alpha=0, tol=1e-10).fit(
        np.tile(x, 2)[:, None], np.repeat([1, 0], len(x)), np.append(target, 1 - target)
    )

    parameters = fit_model(build_answers(rows), "platt").to_parameters()
    assert parameters["slope"] == pytest.approx(expected.coef_[0, 0], abs=1e-3)
    assert parameters["intercept"] == pytest.approx(expected.intercept_[0], abs=1e-3)


def test_confidence_equals_smoothed_target_under_complete_separation():
    answers = build_answers([{"margin": -1, "label": 0}, {"margin": 1, "label": 1}] * 4)
    assert fit_model(answers, "platt").apply(answers).confidence == pytest.approx(5 / 6)
