import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from calibrant.core.calibration.fitting import fit_calibration
from calibrant.core.calibration.methods import load_model
from calibrant.core.calibration.methods.temperature import StepTemperature, Temperature
from calibrant.core.risk_control.target import RiskTarget
from calibrant.core.risk_control.threshold import find_threshold
from tests.core.calibration.shapes import generate_rows, get_prediction, is_correct
from tests.support.answers import build_answers


def apply_temperature(temperature, *rows):
    steps = [{"step": "answer", "temperature": temperature, "answers": 1}]
    model = load_model("temperature", {"temperatures": steps, "log_floor": math.log(1e-6)})
    return model.apply(build_answers(list(rows), labelled=False)).confidence


def build_rows(probabilities, labels):
    return [{"probabilities": probabilities, "label": label} for label in labels]


def fit_temperatures(rows):
    return [step.temperature for step in Temperature.fit(build_answers(rows)).temperatures]


def get_warning_codes(result):
    return {warning.code for warning in result.warnings}


@pytest.mark.parametrize(
    ("probabilities", "expected"),
    [
        ([0.6, 0.3, 0.1], [0.783, 0.655, 0.517]),
        ([0.8, 0.15, 0.05], [0.962, 0.866, 0.673]),
        ([0.95, 0.04, 0.01], [0.998, 0.978, 0.855]),
        ([0.8, 0.2], [0.941, 0.850, 0.716]),
        ([0.6, 0.3], [0.783, 0.655, 0.517]),  # the remainder is a third option
    ],
)
def test_confidence_matches_reference_values(probabilities, expected):
    row = {"probabilities": probabilities}
    actual = [apply_temperature(temperature, row)[0] for temperature in (0.5, 0.8, 1.5)]
    assert_allclose(actual, expected, atol=5e-4)


def test_scaling_can_reverse_ranking_of_two_answers():
    rows = [{"probabilities": [0.62, 0.38]}, {"probabilities": [0.6, 0.2, 0.2]}]
    assert_allclose(apply_temperature(0.5, *rows), [0.73, 0.82], atol=5e-3)


def test_logits_and_probabilities_are_equivalent():
    rows = [{"probabilities": [0.8, 0.2]}, {"logits": [3, 1.6137]}]
    assert_allclose(apply_temperature(2, *rows), 2 / 3, atol=1e-5)


def test_rounded_row_does_not_affect_other_rows():
    exact, rounded = {"probabilities": [0.7, 0.2, 0.1]}, {"probabilities": [0.333, 0.333, 0.333]}
    assert apply_temperature(2, exact, rounded)[0] == apply_temperature(2, exact)[0]


@pytest.mark.parametrize(
    ("probability", "labels", "temperature", "confidence"),
    [(0.9, "aaab", 2, 0.75), (0.75, "a" * 9 + "b", 0.5, 0.9)],
)
def test_fit_matches_closed_form_estimate(probability, labels, temperature, confidence):
    answers = build_answers(build_rows({"a": probability, "b": 1 - probability}, labels))
    model = Temperature.fit(answers)
    expected = {"step": "answer", "temperature": pytest.approx(temperature), "answers": len(labels)}
    assert model.to_parameters()["temperatures"] == [expected]
    assert_allclose(model.apply(answers).confidence, confidence, rtol=1e-6)


@pytest.mark.parametrize(("labels", "bound"), [("abbb", 20), ("aaaa", 0.05)])
def test_divergent_estimate_is_clipped_with_warning_and_no_threshold(labels, bound):
    answers = build_answers(build_rows({"a": 0.8, "b": 0.2}, labels))
    result = fit_calibration(answers, "temperature")
    assert result.parameters["temperatures"][0]["temperature"] == bound
    assert "temperature_at_bound" in get_warning_codes(result)
    assert load_model("temperature", result.parameters).apply(answers).predicted.tolist() == [0] * 4
    assert find_threshold(result.threshold_statistics, RiskTarget(0.98, 0.9)).threshold is None


def test_typical_sample_produces_no_temperature_warnings():
    result = fit_calibration(build_answers(generate_rows("full distribution")), "temperature")
    assert not get_warning_codes(result) & {"temperature_at_bound", "labels_at_floor"}


def test_unlisted_label_has_probability_of_remainder():
    truncated = fit_temperatures(build_rows({"A": 0.8, "B": 0.15}, "AAAABC"))
    complete = fit_temperatures(build_rows({"A": 0.8, "B": 0.15, "C": 0.05}, "AAAABC"))
    assert truncated == pytest.approx(complete)


@pytest.mark.parametrize(
    "zero_row",
    [
        {"probabilities": {"a": 1, "b": 0}, "label": "b"},
        {"probabilities": {"a": 1, "b": 0}, "correct": False},
        {"logprobs": {"a": 0, "b": -9999}, "label": "b"},
        {"probabilities": {"a": 1}, "label": "b"},
    ],
)
def test_zero_probability_label_is_floored(zero_row):
    rows = [*generate_rows("full distribution"), {"logprobs": {"a": 0, "b": -500}, "label": "a"}]
    floored_row = {"logits": {"a": 0, "b": math.log(1e-6)}, "label": "b"}
    expected = fit_temperatures([*rows, floored_row])
    assert fit_temperatures([*rows, zero_row]) == pytest.approx(expected)


@pytest.mark.parametrize("probabilities", [{"a": 1, "b": 0}, {"a": 0.5, "c": 0.5}])
def test_zero_probability_label_produces_warning(probabilities):
    answers = build_answers(generate_rows("full distribution") + build_rows(probabilities, "b"))
    assert "labels_at_floor" in get_warning_codes(fit_calibration(answers, "temperature"))


def test_floor_is_minimum_positive_training_probability():
    rows = build_rows({"a": 1, "b": 0}, "a") + build_rows({"a": 0.999999999, "b": 1e-9}, "a")
    answers = build_answers(rows + build_rows({"a": 0.9, "b": 0.1}, "aaab"))
    model = Temperature.fit(answers)
    assert model.to_parameters()["log_floor"] == pytest.approx(math.log(1e-9))
    at_zero, near_zero, *_ = model.apply(answers).confidence
    assert at_zero >= near_zero


def test_step_is_fitted_only_on_answers_with_correct_earlier_steps():
    rows = generate_rows("chain")
    second_step_rows = [row["steps"][1] for row in rows if is_correct(row["steps"][0])]
    first, second = Temperature.fit(build_answers(rows)).temperatures
    assert (first.answer_count, second.answer_count) == (len(rows), len(second_step_rows))
    assert [second.temperature] == pytest.approx(fit_temperatures(second_step_rows))


def compute_reference_likelihood(row, temperatures):
    """Return one answer's likelihood, from its definition. The key None is the remainder."""
    scaled_steps, prediction_probabilities = [], []
    for step, temperature in zip(row.get("steps", [row]), temperatures, strict=True):
        remainder = 1 - sum(step["probabilities"].values())
        probabilities = step["probabilities"] | {None: remainder if remainder > 1e-5 else 0}
        total = sum(p ** (1 / temperature) for p in probabilities.values())
        scaled = {option: p ** (1 / temperature) / total for option, p in probabilities.items()}
        scaled_steps.append(scaled)
        prediction_probabilities.append(scaled[get_prediction(step)])
    if "correct" in row:
        confidence = math.prod(prediction_probabilities)
        return confidence if row["correct"] else 1 - confidence
    earlier_steps_correct, last_step = math.prod(prediction_probabilities[:-1]), scaled_steps[-1]
    if row["label"] in last_step:
        return earlier_steps_correct * last_step[row["label"]]
    return 1 - earlier_steps_correct * (1 - last_step[None])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "shape",
    [
        "top k",
        "weights",
        "correctness only",
        "chain with correctness only",
        "chain with last label only",
    ],
)
def test_temperatures_maximize_likelihood_of_observed_and_censored_labels(shape, seed):
    rows = generate_rows(shape, seed)

    def compute_loss(log_temperatures):
        temperatures = np.exp(log_temperatures).tolist()
        likelihoods = [compute_reference_likelihood(row, temperatures) for row in rows]
        return -np.log(likelihoods) @ [row.get("weight", 1) for row in rows]

    estimate = np.log(fit_temperatures(rows))
    initial, bounds = np.full(len(estimate), 0.1), [np.log([0.05, 20])] * len(estimate)
    reference = minimize(compute_loss, initial, method="Nelder-Mead", bounds=bounds)
    assert compute_loss(estimate) == pytest.approx(reference.fun, abs=1e-3)


def test_fit_is_invariant_to_sample_replication():
    rows = generate_rows("chain with correctness only") + generate_rows("chain")
    # 200 copies are enough to use the warm start and several chunks.
    replicated = build_answers(rows).take(np.tile(np.arange(len(rows)), 200))
    actual = [step.temperature for step in Temperature.fit(replicated).temperatures]
    assert actual == pytest.approx(fit_temperatures(rows), rel=1e-5)


def test_equal_steps_divide_the_confidence_independently_of_batching():
    steps = [{"name": name, "probabilities": {"a": 0.5, "b": 0.5}} for name in "xy"]
    model = Temperature(tuple(StepTemperature(name, 1.3, 9) for name in "xy"), log_floor=-14)
    confidence = np.random.default_rng(0).random(5000)
    batch, lone = (build_answers([{"steps": steps}] * n, labelled=False) for n in (5000, 1))
    unbatched = [model.allocate_probabilities(lone, value[None])[0] for value in confidence]
    expected = model.allocate_probabilities(batch, confidence)[0]
    assert np.concatenate(unbatched).tolist() == expected.tolist()
