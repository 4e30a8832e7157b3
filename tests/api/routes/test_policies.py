"""Policies through HTTP, and in an export."""

import msgspec
import numpy as np
import pytest

import calibrant
from calibrant.local.calibrator import LocalCalibrator
from tests.support.http import assert_problem_response

OPTIONS = ["refund", "lost", "fraud"]
SETTINGS = {
    "target_accuracy": 0.9,
    "never_act": ["fraud"],
    "groups": {"risky": {"options": ["lost"], "target_accuracy": 0.96}},
    "shortlist_coverage": 0.9,
}


def simulate_answers(count, seed=0):
    rng = np.random.default_rng(seed)
    return [
        {"probabilities": dict(zip(OPTIONS, row, strict=True)), "label": rng.choice(OPTIONS, p=row)}
        for row in rng.dirichlet([0.12] * 3, count).tolist()
    ]


def simulate_detector_answers(count):
    rng = np.random.default_rng(0)
    labels = rng.random(count) < 0.03
    margins = rng.normal(np.where(labels, -1.0, -4.0))
    return [{"margin": m, "label": int(y)} for m, y in zip(margins.tolist(), labels, strict=True)]


def build_answer(option, confidence):
    return {"probabilities": dict.fromkeys(OPTIONS, (1 - confidence) / 2) | {option: confidence}}


def test_settings_apply_without_a_refit_and_match_an_export(dataset):
    version = dataset.fit(simulate_answers(2_000), method="temperature")["version"]
    dataset.update_settings(**SETTINGS)
    risky, rest = dataset.get("/threshold")["rules"]
    assert (risky["group"], rest["group"]) == ("risky", "rest")
    assert risky["threshold"] > 0.7 > rest["threshold"]

    answers = [build_answer(option, 0.7) for option in OPTIONS]
    decisions = dataset.decide_batch(answers)
    assert [(d["reason"], d["group"], d["threshold"]) for d in decisions] == [
        ("meets_threshold", "rest", rest["threshold"]),
        ("below_threshold", "risky", risky["threshold"]),
        ("never_act", "rest", None),
    ]
    assert [d.get("candidates", [None])[0] for d in decisions] == [None, "lost", "fraud"]

    test_answers = simulate_answers(1_000, seed=1)
    evaluation = dataset.evaluate(test_answers)
    assert [group["name"] for group in evaluation["groups"]] == ["risky", "rest"]
    assert evaluation["shortlist_coverage"] == pytest.approx(0.9, abs=0.05)
    assert dataset.get("/plan")["coverage"] == pytest.approx(evaluation["coverage"], abs=0.05)

    export = dataset.request("GET", f"/calibrators/{version}/export").content
    local = LocalCalibrator.from_json(export)
    for query in ({}, {"target_accuracy": 0.95}):
        expected = dataset.decide_batch(test_answers[:100], **query)
        assert (
            msgspec.to_builtins(list(local.decide_batch(test_answers[:100], **query))) == expected
        )


def test_rare_option_is_protected_by_default(dataset):
    answers = simulate_detector_answers(3_000)
    calibrator = dataset.fit(answers, method="platt")
    assert calibrator["threshold"]["recall"]["positive_option"] == "1"
    confusion = dataset.evaluate(answers)["confusion"]
    assert confusion["recall"] > 0.9
    assert confusion["negatives"]["cleared"] > 2_000
    dataset.update_settings(min_recall=0)
    assert dataset.evaluate(answers)["confusion"]["recall"] < 0.8

    dataset.update_settings(min_recall=None, never_act=["1"], groups={"a": {"options": ["0"]}})
    rules = dataset.get("/threshold")["rules"]
    assert [(rule["group"], rule["options"]) for rule in rules] == [("a", ["0"]), ("rest", ["1"])]
    assert "`never_act`" in rules[1]["message"]


def test_invalid_settings_change_nothing(dataset):
    dataset.fit(simulate_answers(100), method="temperature")
    before = dataset.get()
    for settings, expected_text in [
        ({"never_act": ["frad"]}, "Did you mean 'fraud'"),
        ({"groups": {"a": {"options": ["unlisted"]}}}, "'unlisted'"),
        ({"groups": {"a": {}}}, "needs `options`"),
        ({"groups": {"rest": {"options": ["lost"]}}}, "reserved"),
        ({"groups": {"a": {"segments": ["de"]}}}, "segment_field"),
        ({"groups": {"a": {"options": ["lost"]}}, "never_act": ["lost"]}, "never_act"),
        ({"groups": {"a": {"options": OPTIONS}, "b": {"options": ["lost"]}}}, "No answer can"),
        ({"positive_option": "Lost"}, "Did you mean 'lost'"),
        ({"min_recall": 0.9}, "two options"),
        ({"objective": "overall_accuracy", "min_precision": 0.9}, "requires"),
        ({"objective": "overall_accuracy", "fallback_accuracy": 0.95}, "must exceed"),
    ]:
        problem = assert_problem_response(dataset.request("PUT", "", settings), 422)
        assert expected_text in problem["detail"]
    too_many = {"groups": {str(i): {"options": ["lost"]} for i in range(101)}}
    assert_problem_response(dataset.request("PUT", "", too_many), 413)
    response = dataset.request("POST", "/calibrators", {"settings": {"never_act": ["frad"]}})
    assert_problem_response(response, 422)
    assert dataset.get() == before


def test_matrix_decisions_equal_those_of_rows():
    local = calibrant.fit_calibrator(
        simulate_answers(2_000), method="temperature", options=OPTIONS, **SETTINGS
    )
    matrix = np.random.default_rng(2).dirichlet([0.3] * 3, 50)
    decisions = local.decide_batch(matrix)
    expected = local.decide_batch([{"probabilities": row} for row in matrix])
    assert decisions == expected
    assert decisions.to_pandas().equals(expected.to_pandas()[decisions.to_pandas().columns])
    assert decisions.to_polars().equals(expected.to_polars())


def test_option_of_an_earlier_step_is_rejected(dataset):
    team = {"name": "team", "probabilities": {"billing": 0.9, "cards": 0.1}, "label": "billing"}
    answers = [{"steps": [team, {"name": "intent", **row}]} for row in simulate_answers(100)]
    dataset.fit(answers, method="temperature")
    response = dataset.request("PUT", "", {"never_act": ["cards"]})
    assert "earlier step" in assert_problem_response(response, 422)["detail"]
