from dataclasses import replace

import pytest

from calibrant.core.calibration.fitting import fit_calibration
from calibrant.core.calibration.methods import load_model
from calibrant.core.policies.evidence import PolicyEvidence
from calibrant.errors import CalibrantError
from calibrant.parsing.schema import Answer
from calibrant.parsing.settings import ParsingSettings
from calibrant.runtime.calibrator import Calibrator
from calibrant.runtime.engine import DecisionEngine
from tests.support.answers import build_answers
from tests.support.http import simulate_two_option_answers
from tests.support.policies import build_policy

PROBABILITIES = [{"a": 0.9999, "b": 0.0001}, {"a": 0.55, "b": 0.45}, {"c": 0.9999, "b": 0.0001}]


@pytest.fixture(scope="module")
def calibrator():
    answers = build_answers(simulate_two_option_answers(500))
    result = fit_calibration(answers, "temperature")
    return Calibrator(
        version=1,
        revision="default",
        method="temperature",
        model=load_model("temperature", result.parameters),
        shape=answers.shape,
        options_by_step=[["a", "b"]],
        confidence_histogram=[],
        evidence=PolicyEvidence(result.threshold_statistics),
    )


@pytest.fixture(scope="module")
def auto_calibrator(calibrator):
    result = fit_calibration(build_answers(simulate_two_option_answers(500)), "auto")
    return replace(calibrator, method="auto", model=load_model("auto", result.parameters))


def decide_examples(calibrator, threshold, **engine_options):
    policy = build_policy(threshold)
    engine = DecisionEngine(calibrator, policy, parsing=ParsingSettings(), **engine_options)
    return engine.decide_rows([Answer(probabilities=values) for values in PROBABILITIES]).decisions


@pytest.mark.parametrize(
    ("threshold", "is_suspended", "expected_reasons"),
    [
        (0.9, False, ["meets_threshold", "below_threshold", "unknown_option"]),
        (None, False, ["no_threshold", "no_threshold", "unknown_option"]),
        (0.9, True, ["breached"] * 3),
    ],
)
def test_reason_is_the_first_that_applies(calibrator, threshold, is_suspended, expected_reasons):
    decisions = decide_examples(calibrator, threshold, is_suspended=is_suspended)
    assert [decision.reason for decision in decisions] == expected_reasons
    assert [decision.decision == "act" for decision in decisions] == [
        reason == "meets_threshold" for reason in expected_reasons
    ]


def test_engine_without_a_calibrator_defers_everything():
    decisions = decide_examples(None, None)
    assert {(d.decision, d.reason, d.confidence) for d in decisions} == {
        ("defer", "no_calibrator", None)
    }


def test_confidence_equal_to_the_threshold_is_acted_on(calibrator):
    confidence = decide_examples(calibrator, None)[1].confidence
    assert decide_examples(calibrator, confidence)[1].decision == "act"


@pytest.mark.parametrize(
    "fields",
    [
        {"probabilities": {"a": 0.7, "b": 0.301}, "id": 7},
        {"probabilities": {"b": 0.5, "a": 0.5}},
        {"probabilities": {"e\u0301": 0.9}},
        {"probabilities": {"e\u0301" * 200: 0.9}},
        {"logprobs": {"a": -0.1, "b": -9999.0}},
        {"logits": {"a": 1.0, "b": 3.0}, "prediction": "a"},
        {"logits": dict.fromkeys(map(str, range(300)), 1.0)},
        {"probabilities": {"a": 0.0, "b": 0.0}},
        {"probabilities": {"a": 0.9, "b": 0.9}},
        {"probabilities": {"": 1.0}},
        {"probabilities": {}},
        {"probabilities": {}, "logits": {"a": 1.0, "b": 3.0}},
        {"probabilities": {"a": 1.0}, "id": 0.5},
        {"logits": {"a": 1.0}},
        {},
    ],
)
def test_lone_answer_has_the_same_result_as_in_a_batch(auto_calibrator, fields):
    policy, parsing = build_policy(0.9), ParsingSettings()
    engine = DecisionEngine(auto_calibrator, policy, parsing=parsing, detail=True)

    def decide_first_row(row_count):
        try:
            batch = engine.decide_rows([Answer(**fields) for _ in range(row_count)])
        except CalibrantError as error:
            return error.code, error.faults
        batch.add_detail()
        return batch.decisions[0]

    uncached, cached = decide_first_row(1), decide_first_row(1)
    assert uncached == cached == decide_first_row(2)
