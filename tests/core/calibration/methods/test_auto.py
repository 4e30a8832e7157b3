import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.special import expit
from sklearn.metrics import brier_score_loss, roc_auc_score

from calibrant.core.calibration.methods import fit_model
from calibrant.core.calibration.methods.auto import MAX_FACTOR_LEVELS
from tests.core.calibration.shapes import (
    generate_rows,
    simulate_chains,
    simulate_confidences,
    simulate_distributions,
)
from tests.support.answers import build_answers


def compute_test_metric(metric, simulate, method):
    rng = np.random.default_rng(0)
    model = fit_model(build_answers(simulate(rng, 800)), method)
    test_answers = build_answers(simulate(rng, 2000))
    return metric(test_answers.correct, model.apply(test_answers).confidence)


def simulate_biased_logits(rng, n):
    """Return answers from a classifier that is biased toward option 0."""
    logits = rng.normal(scale=2, size=(n, 4))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1).tolist()
    biased = (logits + np.array([3, 0, 0, 0])).tolist()
    return [{"logits": row, "label": label} for row, label in zip(biased, labels, strict=True)]


def simulate_uninformative_step(rng, n):
    """Return chains whose second step is correct regardless of its confidence."""
    steps = zip(simulate_confidences(rng, n), simulate_confidences(rng, n), strict=True)
    return [
        {"steps": [first | {"name": "a"}, second | {"name": "b", "correct": True}]}
        for first, second in steps
    ]


def simulate_uninformative_predictions(rng, n):
    return [row | {"prediction": int(rng.integers(300))} for row in simulate_confidences(rng, n)]


@pytest.mark.parametrize("simulate", [simulate_biased_logits, simulate_uninformative_step])
def test_informative_features_improve_auroc(simulate):
    auto_auroc = compute_test_metric(roc_auc_score, simulate, "auto")
    assert auto_auroc > compute_test_metric(roc_auc_score, simulate, "smooth") + 0.04


@pytest.mark.parametrize(
    ("simulate", "baseline"),
    [
        (simulate_distributions, "temperature"),
        (simulate_chains, "temperature"),
        (simulate_uninformative_predictions, "smooth"),
    ],
)
def test_brier_score_is_close_to_correctly_specified_baseline(simulate, baseline):
    auto_brier = compute_test_metric(brier_score_loss, simulate, "auto")
    assert auto_brier < 1.02 * compute_test_metric(brier_score_loss, simulate, baseline)


def test_temperature_weight_is_large_only_if_temperature_scaling_is_correctly_specified():
    def fit_temperature_weight(simulate):
        answers = build_answers(simulate(np.random.default_rng(0), 800))
        return fit_model(answers, "auto").to_parameters()["temperature_share"]

    assert fit_temperature_weight(simulate_biased_logits) < 0.1
    assert fit_temperature_weight(simulate_distributions) > 0.5


def test_temperature_at_bound_has_zero_weight():
    model = fit_model(build_answers(generate_rows("all correct")), "auto")
    assert model.to_parameters()["temperature_share"] == 0


def test_random_intercepts_are_limited_to_most_frequent_options():
    predictions = [*range(MAX_FACTOR_LEVELS + 50)] * 2 + ["frequent"] * 3
    answers = build_answers(
        [{"confidence": 0.7, "prediction": option, "correct": True} for option in predictions]
    )
    (intercepts,) = fit_model(answers, "auto").to_parameters()["offsets"]
    assert len(intercepts["by_option"]) == MAX_FACTOR_LEVELS
    assert "frequent" in intercepts["by_option"]


def test_distinct_answers_have_distinct_confidences():
    rows = simulate_distributions(np.random.default_rng(0), 2000, true_temperature=0.2)
    answers = build_answers(rows)
    assert len(set(fit_model(answers, "auto").apply(answers).confidence)) == len(answers)


def test_confidence_is_independent_of_order_of_tied_competitors():
    model = fit_model(build_answers(generate_rows("rounded")), "auto")
    rows = [{"probabilities": {"a": 0.5, x: 0.25, y: 0.25}} for x, y in ("bc", "cb")]
    first, second = model.apply(build_answers(rows, labelled=False)).confidence
    assert first == second


def test_chunked_feature_extraction_is_bit_identical():
    answers = build_answers(generate_rows("top k"))
    model, rows = fit_model(answers, "auto"), np.arange(50_000) % len(answers)
    assert_array_equal(
        model.apply(answers.take(rows)).confidence, model.apply(answers).confidence[rows]
    )


def fit_binary_scores(bias, seed):
    rng = np.random.default_rng(seed)
    log_odds = rng.normal(0, 3, 770)
    labels = (rng.random(770) < expit(log_odds)).tolist()
    scores = expit(1.5 * log_odds + bias).tolist()
    rows = [{"score": s, "label": label} for s, label in zip(scores, labels, strict=True)]
    return fit_model(build_answers(rows), "auto")


def apply_to_scores(model, scores):
    return model.apply(build_answers([{"score": s} for s in scores.tolist()], labelled=False))


@pytest.mark.parametrize("seed", range(3))
def test_symmetric_binary_classifier_keeps_its_raw_ranking(seed):
    scores = expit(np.random.default_rng(9).normal(0, 4, 500))
    calibrated = apply_to_scores(fit_binary_scores(0, seed), scores)
    assert_array_equal(calibrated.confidence.argsort(), np.abs(scores - 0.5).argsort())
    assert_array_equal(calibrated.predicted, scores > 0.5)


@pytest.mark.parametrize("bias", [-2, 2])
def test_biased_binary_classifier_is_corrected(bias):
    log_odds = np.linspace(-3, 3, 13)
    calibrated = apply_to_scores(fit_binary_scores(bias, 0), expit(1.5 * log_odds + bias))
    assert calibrated.score == pytest.approx(expit(log_odds), abs=0.08)
