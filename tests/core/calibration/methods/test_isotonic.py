import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.isotonic import IsotonicRegression

from calibrant.core.calibration.methods import fit_model
from tests.support.answers import build_answers


def build_sample(scores, outcomes):
    pairs = zip(scores, outcomes, strict=True)
    return build_answers([{"confidence": score, "correct": bool(y)} for score, y in pairs])


def predict_confidence(model, scores):
    answers = build_answers([{"confidence": score} for score in scores], labelled=False)
    return model.apply(answers).confidence


@pytest.mark.parametrize(
    ("start", "outcomes", "expected"),
    [
        (3, [0, 1, 0, 1, 1, 1], [0, 0.5, 0.5, 1, 1, 1]),
        (1, [0, 0, 1, 0, 1, 0, 1, 1], [0, 0, 0.5, 0.5, 0.5, 0.5, 1, 1]),
        (1, [0, 0, 1, 0, 1], [0, 0, 0.5, 0.5, 1]),
    ],
)
def test_adjacent_violators_are_pooled(start, outcomes, expected):
    scores = [(start + i) / 10 for i in range(len(outcomes))]
    model = fit_model(build_sample(scores, outcomes), "isotonic")
    assert predict_confidence(model, scores).tolist() == expected


@pytest.mark.parametrize(
    ("interpolation", "expected"),
    [("linear", [0, 0.5, 0.6, 0.75, 0.9, 1]), ("nearest", [0, 0.5, 0.5, 0.5, 1, 1])],
)
def test_scores_between_blocks_are_interpolated(interpolation, expected):
    answers = build_sample([0.1, 0.2, 0.3, 0.4, 0.5], [0, 0, 1, 0, 1])
    model = fit_model(answers, "isotonic", interpolation)
    assert_allclose(predict_confidence(model, [0, 0.35, 0.42, 0.45, 0.48, 0.55]), expected)


@pytest.mark.parametrize("seed", range(3))
def test_scores_outside_training_range_are_clipped(seed):
    answers = build_sample([0.4, 0.4, 0.6, 0.6, 0.8, 0.8], [0, 0, 0, 1, 1, 1])
    model = fit_model(answers.take(np.random.default_rng(seed).permutation(6)), "isotonic")
    assert_allclose(predict_confidence(model, [0.1, 0.5, 0.7, 0.99]), [0, 0.25, 0.75, 1])


def test_small_error_free_block_is_constant_and_produces_warnings():
    answers = build_sample([0.6, 0.7, 0.8, 0.9], [0, 1, 1, 1])
    model = fit_model(answers, "isotonic")
    assert predict_confidence(model, [0.7, 0.9]).tolist() == [1, 1]
    assert model.to_parameters()["blocks"][1] == {"low": 0.7, "high": 0.9, "answers": 3, "value": 1}
    warning_codes = [warning.code for warning in model.build_warnings(answers)]
    assert warning_codes == ["thin_blocks", "block_at_one"]


def test_large_blocks_with_errors_produce_no_warnings():
    answers = build_sample([0.5] * 20 + [0.9] * 20, [0, 1] * 10 + [0, 1, 1, 1] * 5)
    assert fit_model(answers, "isotonic").build_warnings(answers) == []


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("field", ["confidence", "score"])
def test_fit_matches_scikit_learn_with_ties_and_weights(field, seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(1, 150)
    scores = rng.random(n).round(rng.integers(1, 4))
    outcome = rng.random(n) < scores
    weight = rng.lognormal(size=n) if seed % 2 else np.ones(n)
    outcome_field = "correct" if field == "confidence" else "label"
    columns = zip(scores, outcome.tolist(), weight, strict=True)
    rows = [{field: x, outcome_field: y, "weight": w} for x, y, w in columns]
    model = fit_model(build_answers(rows), "isotonic")

    test_scores = np.concatenate((scores, rng.random(50), [0, 1]))
    result = model.apply(build_answers([{field: score} for score in test_scores], labelled=False))
    reference = IsotonicRegression(y_min=0, y_max=1, out_of_bounds="clip")
    expected = reference.fit(scores, outcome, sample_weight=weight).predict(test_scores)
    assert_allclose(getattr(result, field), expected, atol=1e-12)


def test_binary_prediction_follows_calibrated_score():
    answers = build_answers([{"score": 0.3, "label": label} for label in (1, 1, 1, 0)])
    result = fit_model(answers, "isotonic").apply(answers)
    assert (result.predicted[0], result.confidence[0]) == (1, 0.75)
