import json
from dataclasses import asdict, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from calibrant.core.evaluation.report import build_report, build_report_warnings, compute_metrics
from tests.core.evaluation.identity import apply_identity_calibration
from tests.support.answers import build_answers

ANSWER_TUPLES = st.tuples(
    st.sampled_from([0.0, 5e-324, 1e-160, 0.5, 1 - 1e-16, 1.0]) | st.floats(0, 1),
    st.booleans(),
    st.sampled_from([1.0, 0.1, 1e-9, 1e9]),
)


@given(st.lists(ANSWER_TUPLES, min_size=1, max_size=8))
def test_metrics_are_finite_and_inside_their_intervals_for_any_input(rows):
    metrics = compute_metrics(*map(np.array, zip(*rows, strict=True)))
    serialised = json.loads(json.dumps(asdict(metrics), allow_nan=False))
    for section in (serialised, *serialised["reliability"], *serialised["curve"]):
        for name in ("accuracy", "brier", "log_loss", "auroc"):
            if section.get(name) is not None:
                lower, upper = section[f"{name}_interval"]
                assert 0 <= lower <= section[name] <= upper <= (np.inf if name == "log_loss" else 1)
    assert 0 <= metrics.ece_if_calibrated <= 0.5 + 1e-12


def test_empty_bin_has_no_accuracy():
    metrics = compute_metrics(np.full(10, 0.9), np.arange(10) < 6, np.ones(10))
    assert [(entry.count, entry.accuracy) for entry in metrics.reliability] == [
        *[(0, None)] * 13,
        (10, 0.6),
        (0, None),
    ]
    assert (metrics.distinct_confidences, metrics.largest_tie, metrics.auroc) == (1, 1, 0.5)


def test_calibrated_accuracy_uses_a_flipped_binary_prediction():
    answers = build_answers([{"score": 0.6, "label": 0}])
    report = build_report(
        answers, replace(apply_identity_calibration(answers), predicted=np.array([0]))
    )
    assert (report.raw.accuracy, report.calibrated.accuracy) == (0, 1)


def test_metrics_are_invariant_to_weight_scale():
    confidence = np.linspace(0, 1, 50)
    correct = np.arange(50) % 3 > 0
    expected = compute_metrics(confidence, correct, np.ones(50))
    assert compute_metrics(confidence, correct, np.full(50, 0.1)) == expected


@pytest.mark.parametrize(
    ("sample_size", "beta_shape", "weight_sigma"), [(60, 8, 0), (770, 8, 0), (400, 2, 0.7)]
)
def test_intervals_cover_the_population_values(sample_size, beta_shape, weight_sigma):
    rng = np.random.default_rng(0)

    def simulate_metrics(size):
        confidence = rng.beta(beta_shape, 1, size)
        return compute_metrics(
            confidence, rng.random(size) < confidence**1.2, rng.lognormal(0, weight_sigma, size)
        )

    population = simulate_metrics(300_000)
    samples = [simulate_metrics(sample_size) for _ in range(300)]
    for name in ("accuracy", "brier", "log_loss", "auroc"):
        intervals = [getattr(sample, f"{name}_interval") for sample in samples]
        covered = [
            lower <= getattr(population, name) <= upper for lower, upper in filter(None, intervals)
        ]
        assert np.mean(covered) == approx(0.96, abs=0.035), name


def collect_warning_codes(rows):
    answers = build_answers(rows)
    report = build_report(answers, apply_identity_calibration(answers))
    return [warning.code for warning in build_report_warnings(answers, report)]


def simulate_rows(compute_accuracy, decimals=6):
    rng = np.random.default_rng(0)
    confidence = rng.random(300).round(decimals)
    outcomes = (rng.random(300) < compute_accuracy(confidence)).tolist()
    return [
        {"confidence": value, "correct": outcome}
        for value, outcome in zip(confidence, outcomes, strict=True)
    ]


def test_calibrated_classifier_has_no_warnings():
    assert collect_warning_codes(simulate_rows(lambda confidence: confidence)) == []


@pytest.mark.parametrize(
    "compute_accuracy",
    [lambda confidence: 0.7, lambda confidence: 1 - confidence],
    ids=["uninformative", "inverted"],
)
def test_uninformative_or_inverted_confidence_triggers_a_warning(compute_accuracy):
    assert collect_warning_codes(simulate_rows(compute_accuracy)) == ["confidence_does_not_rank"]


def test_large_tie_triggers_a_warning():
    rows = simulate_rows(lambda confidence: confidence, decimals=0)
    assert collect_warning_codes(rows) == ["large_tie"]


@pytest.mark.parametrize(
    "row",
    [
        {"probabilities": [0.8, 0.2], "label": "refund"},
        {"confidence": 0.8, "prediction": "refund", "label": 3},
    ],
)
def test_labels_outside_the_options_trigger_a_warning(row):
    assert collect_warning_codes([row] * 3) == ["labels_not_among_options"]


def test_ordinary_errors_trigger_no_label_warning():
    top_one = [{"confidence": 0.8, "prediction": "a", "label": label} for label in "abbb"]
    without_label = [{"probabilities": {"a": 0.8, "b": 0.2}, "correct": False}]
    steps = [
        {"name": "group", "probabilities": {"cards": 0.8, "loans": 0.2}, "label": "loans"},
        {"name": "intent", "probabilities": {"lost": 0.8, "new": 0.2}, "label": "repay"},
    ]
    for rows in (top_one, without_label, [{"steps": steps}]):
        assert collect_warning_codes(rows) == []
