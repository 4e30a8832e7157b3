"""Invariants that every method must satisfy on every input shape."""

import json
from dataclasses import asdict
from functools import cache, partial
from typing import get_args

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from calibrant.core.answers import UNLISTED_LABEL
from calibrant.core.calibration.fitting import fit_calibration
from calibrant.core.calibration.methods import Method, UnsupportedMethodError, fit_model, load_model
from tests.core.calibration.shapes import (
    SHAPES,
    generate_rows,
    map_probabilities,
    simulate_distributions,
)
from tests.support.answers import build_answers

METHODS = get_args(Method)
SHAPES_WITHOUT_OPTION_LABELS = {
    "confidence",
    "confidence with prediction",
    "confidence 0 and 1",
    "subnormal gaps",
    "chain with confidence step",
    "correctness only",
    "chain with correctness only",
    "chain with last label only",
}
parametrize_methods_and_shapes = pytest.mark.parametrize(
    ("method", "shape"),
    [
        (method, shape)
        for method in METHODS
        for shape in SHAPES
        if method != "isotonic_per_option" or shape not in SHAPES_WITHOUT_OPTION_LABELS
    ],
)


@cache
def fit_sample(method, shape):
    answers = build_answers(generate_rows(shape))
    return answers, fit_model(answers, method)


def serialize_fit(result):
    """Return JSON; raise an error on NaN, infinity or any NumPy scalar that is not a float."""
    statistics = asdict(result.threshold_statistics)
    document = {
        "parameters": result.parameters,
        "report": asdict(result.report),
        "curve": list(map(asdict, result.curve)),
        "warnings": list(map(asdict, result.warnings)),
        "evidence": {name: np.asarray(value).tolist() for name, value in statistics.items()},
    }
    return json.dumps(document, allow_nan=False)


@parametrize_methods_and_shapes
def test_fit_is_json_serializable_and_independent_of_row_order(method, shape):
    rows = generate_rows(shape)
    original = serialize_fit(fit_calibration(build_answers(rows), method))
    assert serialize_fit(fit_calibration(build_answers(rows[::-1]), method)) == original


@parametrize_methods_and_shapes
def test_loaded_model_is_bit_identical_and_independent_of_batching(method, shape):
    answers, model = fit_sample(method, shape)
    loaded = load_model(method, json.loads(json.dumps(model.to_parameters(), sort_keys=True)))
    expected = model.apply(answers).confidence
    assert_array_equal(loaded.apply(answers, detail=True).confidence, expected)
    unbatched = [
        loaded.apply(build_answers([row], labelled=False)).confidence[0]
        for row in generate_rows(shape)[:12]
    ]
    assert unbatched == expected[:12].tolist()


@parametrize_methods_and_shapes
def test_lone_answer_passes_no_scalar_to_exp_or_log(method, shape, monkeypatch):
    """Some builds of NumPy round those differently from an array."""
    (_, model), dimensions = fit_sample(method, shape), set()
    rows = generate_rows(shape)[:12]

    def record_dimension(ufunc, values, **options):
        dimensions.add(np.ndim(values))
        return ufunc(values, **options)

    for name in ("exp", "log"):
        monkeypatch.setattr(np, name, partial(record_dimension, getattr(np, name)))
    for row in rows:
        model.apply(build_answers([row], labelled=False), detail=True)
    assert 0 not in dimensions


@parametrize_methods_and_shapes
def test_confidence_is_a_probability_and_only_binary_predictions_change(method, shape):
    answers, model = fit_sample(method, shape)
    result = model.apply(answers)
    assert ((result.confidence >= 0) & (result.confidence <= 1)).all()
    if answers.is_binary:
        assert_allclose(
            result.confidence, np.where(result.predicted, result.score, 1 - result.score)
        )
        assert (result.confidence >= 0.5).all()
    else:
        assert_array_equal(result.predicted, answers.steps[-1].predicted)
        assert result.score is None


@parametrize_methods_and_shapes
def test_detail_probabilities_are_normalized_and_consistent_with_confidence(method, shape):
    answers, model = fit_sample(method, shape)
    assert model.apply(answers).probabilities is None
    result = model.apply(answers, detail=True)
    if method in ("isotonic", "platt") and not answers.is_binary:
        assert result.probabilities is None
        return
    product = 1
    for step, probabilities in zip(answers.steps, result.probabilities, strict=True):
        starts = step.offsets[:-1]
        row_sums = np.add.reduceat(probabilities, starts)
        assert probabilities.min() >= 0
        assert row_sums.max() <= 1 + 1e-12
        if (step.label != UNLISTED_LABEL).all():
            assert_allclose(row_sums[(step.log_remainder == -np.inf) & (step.widths > 1)], 1)
        product *= probabilities[
            starts + (result.predicted if answers.is_binary else step.predicted)
        ]
    assert_allclose(product, result.confidence)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "shape", ["full distribution", "all correct", "one answer", "uniform", "extreme logits"]
)
def test_out_of_distribution_answers_have_valid_confidence(method, shape):
    _, model = fit_sample(method, shape)
    unseen_option_rows = map_probabilities(
        generate_rows("top k"),
        lambda probabilities: {option.upper(): p for option, p in probabilities.items()},
    )
    for rows in (unseen_option_rows, generate_rows("one-hot"), generate_rows("extreme logits")):
        result = model.apply(build_answers(rows, labelled=False), detail=True)
        assert ((result.confidence >= 0) & (result.confidence <= 1)).all()


@pytest.mark.parametrize("method", METHODS)
def test_option_absent_from_training_labels_has_finite_confidence(method):
    rng = np.random.default_rng(0)
    rows = [{"logits": rng.normal(size=77).tolist(), "label": i % 50} for i in range(200)]
    test_rows = [{"logits": (9 * one_hot).tolist()} for one_hot in np.eye(77)]
    result = fit_model(build_answers(rows), method).apply(build_answers(test_rows, labelled=False))
    assert result.predicted.tolist() == list(range(77))
    assert np.isfinite(result.confidence).all()


@pytest.mark.parametrize("method", METHODS)
def test_fit_is_invariant_to_weight_scale(method):
    answers, model = fit_sample(method, "weights")
    scaled_rows = [row | {"weight": 1024 * row["weight"]} for row in generate_rows("weights")]
    confidence = fit_model(build_answers(scaled_rows), method).apply(answers).confidence
    assert_allclose(confidence, model.apply(answers).confidence, rtol=1e-6)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(5))
def test_confidence_is_monotonic_as_competitor_probability_reaches_zero(method, seed):
    boundary_rows = [{"probabilities": {"a": 1 - p, "b": p}, "label": "a"} for p in (0, 1e-9)]
    other_rows = simulate_distributions(np.random.default_rng(seed), options="ab")
    answers = build_answers(boundary_rows + other_rows)
    at_zero, near_zero, *_ = fit_model(answers, method).apply(answers).confidence
    assert at_zero >= near_zero


@pytest.mark.parametrize("method", METHODS)
def test_fit_uses_sample_weights(method):
    rows = [{"probabilities": {"a": 0.6, "b": 0.4}, "label": label} for label in "ab" * 200]
    answers = build_answers([row | {"weight": 4 if row["label"] == "a" else 1} for row in rows])
    assert_allclose(fit_model(answers, method).apply(answers).confidence, 0.8, atol=0.01)


@pytest.mark.parametrize("method", ["auto", "smooth"])
@pytest.mark.parametrize("shape", SHAPES)
def test_spline_methods_give_confidence_strictly_between_zero_and_one(method, shape):
    answers, model = fit_sample(method, shape)
    confidence = model.apply(answers).confidence
    assert ((confidence > 0) & (confidence < 1)).all()


@pytest.mark.parametrize("shape", sorted(SHAPES_WITHOUT_OPTION_LABELS))
def test_isotonic_per_option_requires_option_labels(shape):
    with pytest.raises(UnsupportedMethodError, match="`isotonic` or `auto`"):
        fit_calibration(build_answers(generate_rows(shape)), "isotonic_per_option")
