import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from calibrant.core.answers import Features
from calibrant.core.calibration.fitting import fit_calibration
from calibrant.core.calibration.methods import UnsupportedMethodError, fit_model, load_model
from tests.support.answers import build_answers


def simulate_answers(count, seed=0, *, binary=False):
    """Return answers, and a signal that shifts the log-odds of their correctness."""
    rng = np.random.default_rng(seed)
    log_odds, signal = rng.uniform(0, 4, count), rng.normal(size=count)
    correct = rng.random(count) < expit(log_odds + 2 * signal)
    field, sides = ("score", rng.choice([-1, 1], count)) if binary else ("confidence", 1)
    pairs = zip(expit(sides * log_odds).tolist(), correct.tolist(), strict=True)
    return build_answers([{field: value, "correct": outcome} for value, outcome in pairs]), signal


def add_features(answers, **values):
    return replace(answers, features=Features(list(values), np.array([*values.values()], float)))


def compute_brier_score(model, answers):
    calibrated = model.apply(answers)
    return np.mean((calibrated.confidence - calibrated.compute_correctness(answers)) ** 2)


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize(
    "transform",
    [np.positive, lambda x: x > -0.5, lambda x: np.maximum(-x - 0.5, 0), np.round],
    ids=["continuous", "boolean", "mostly zero", "integer"],
)
def test_informative_feature_lowers_the_brier_score_of_new_answers(binary, transform):
    samples = [simulate_answers(1500, seed, binary=binary) for seed in range(2)]
    training, held_out = (add_features(a, signal=transform(signal)) for a, signal in samples)
    plain_score = compute_brier_score(fit_model(samples[0][0], "auto"), held_out)
    assert compute_brier_score(fit_model(training, "auto"), held_out) < 0.85 * plain_score


@pytest.mark.parametrize(
    "transform", [lambda x: x * 1e307, lambda x: x * 1e-310, lambda x: np.exp(50 * x)]
)
def test_fit_is_invariant_to_increasing_transforms(transform):
    answers, signal = simulate_answers(300)
    variants = [add_features(answers, signal=values) for values in (signal, transform(signal))]
    expected, actual = (fit_model(item, "auto").apply(item).confidence for item in variants)
    np.testing.assert_array_equal(actual, expected)


def test_constant_and_noise_leave_the_confidence_unchanged():
    answers, _ = simulate_answers(500)
    noise = np.random.default_rng(1).normal(size=500)
    extended = add_features(answers, constant=np.full(500, 3), noise=noise)
    model = fit_model(extended, "auto")
    expected = fit_model(answers, "auto").apply(answers).confidence
    np.testing.assert_array_equal(model.apply(extended).confidence, expected)
    (warning,) = model.build_warnings(extended)
    assert "'constant', 'noise'" in warning.message


@pytest.mark.parametrize("count", [1, 2, 3, 4, 10])
def test_tiny_sample_gives_valid_confidences(count):
    answers, signal = simulate_answers(count)
    answers = add_features(
        answers, signal=signal, leak=answers.correct, levels=np.arange(count) % 3
    )
    parameters = json.loads(json.dumps(fit_calibration(answers).parameters, allow_nan=False))
    confidence = load_model("auto", parameters).apply(answers).confidence
    assert ((confidence >= 0) & (confidence <= 1)).all()


def test_fit_is_independent_of_order_if_only_features_differ():
    rng = np.random.default_rng(0)
    signal = rng.normal(size=200)
    rows = [{"confidence": 0.9, "correct": bool(rng.random() < expit(2 * x))} for x in signal]
    answers = add_features(build_answers(rows), signal=signal)
    first, second = (fit_calibration(a) for a in (answers, answers.take(rng.permutation(200))))
    assert (first.parameters, first.report) == (second.parameters, second.report)


def test_labelled_answers_that_lack_a_feature_are_excluded():
    answers, signal = simulate_answers(100)
    signal[:30] = np.nan
    result = fit_calibration(add_features(answers, signal=signal))
    assert result.threshold_statistics.labels == 70
    assert "30 of 100" in result.warnings[0].message
    with pytest.raises(UnsupportedMethodError, match="every field"):
        fit_calibration(add_features(answers, a=signal, b=np.where(np.isnan(signal), 1, np.nan)))


def test_other_methods_warn_and_keep_every_answer():
    answers, signal = simulate_answers(100)
    signal[:30] = np.nan
    result = fit_calibration(add_features(answers, signal=signal), "platt")
    assert result.parameters == fit_calibration(answers, "platt").parameters
    assert result.warnings[0].code == "features_ignored"
