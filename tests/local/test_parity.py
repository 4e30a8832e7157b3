"""Local fits and exports give exactly the service's results."""

from typing import get_args

import msgspec
import pytest

from calibrant import CalibrantError, LocalCalibrator, fit_calibrator
from calibrant.core.calibration.methods import Method
from calibrant.services.background.process_runner import ProcessRunner
from tests.conftest import create_test_client
from tests.local.samples import build_samples
from tests.support.http import (
    CONFIDENT_ANSWER,
    DatasetClient,
    assert_problem_response,
    extract_labels,
    simulate_two_option_answers,
)

SAMPLES, TRAFFIC = build_samples(100), build_samples(30, seed=1)


@pytest.fixture(scope="module")
def sqlite_client(tmp_path_factory):
    with create_test_client(f"sqlite:///{tmp_path_factory.mktemp('parity')}/test.db") as client:
        yield client


@pytest.fixture
def inline_dataset(sqlite_client, dataset_name, monkeypatch):
    """A dataset whose jobs run in this process, which saves starting one for each fit."""
    monkeypatch.setattr(ProcessRunner, "run", lambda self, job, *args: job(self.database, *args))
    return DatasetClient(sqlite_client, dataset_name)


def convert_to_json(value):
    return msgspec.json.decode(msgspec.json.encode(value))


def export_calibrator(dataset, version=1, **query):
    response = dataset.request("GET", f"/calibrators/{version}/export", **query)
    return LocalCalibrator.from_json(response.content)


@pytest.mark.parametrize("kind", SAMPLES)
def test_every_method_decides_as_the_service_does(inline_dataset, kind):
    answers, settings = SAMPLES[kind]
    settings = settings | {"target_accuracy": 0.85}
    traffic = [answer | {"id": None} for answer in TRAFFIC[kind][0]]
    inline_dataset.update_settings(**settings)
    for method in get_args(Method):
        if (method, kind) == ("isotonic_per_option", "weighted_confidence"):
            continue  # The method requires a probability for each option.
        view = inline_dataset.fit(answers, method, method=method)
        fitted = fit_calibrator(answers, method=method, **settings)
        exported = export_calibrator(inline_dataset, view["version"])
        for query in [{"detail": True}, {"target_accuracy": 0.95, "assurance": 0}]:
            expected = inline_dataset.decide_batch(traffic, revision=method, **query)
            assert convert_to_json(list(exported.decide_batch(traffic, **query))) == expected
            expected = [decision | {"calibrator": 1} for decision in expected]
            assert convert_to_json([fitted.decide(row, **query) for row in traffic]) == expected
        assert convert_to_json(fitted.threshold) == view["threshold"] | {"calibrator": 1}
        for name in ("report", "warnings", "acting", "curve", "answers", "method"):
            assert convert_to_json(getattr(fitted, name)) == view[name]
    expected = inline_dataset.evaluate(traffic, revision=method)
    assert convert_to_json(exported.evaluate(traffic)) == expected


@pytest.mark.parametrize(
    "answers",
    [
        [],
        [{"id": 1, "confidence": 0.5, "correct": True}] * 2,
        [{"confidence": 0.5, "correct": True}, {"confidence": 2, "correct": True}],
        [{"confidence": 0.5, "correct": True}, {"score": 0.5, "label": 1}],
        [{"confidence": 0.5, "correct": True}, {"confidence": "high"}],
        [{"confidence": 0.5}],
    ],
)
def test_invalid_answers_raise_the_error_of_the_service(inline_dataset, answers):
    response = inline_dataset.request("PUT", "/answers", {"answers": answers})
    problem = assert_problem_response(response, 422)
    with pytest.raises(CalibrantError) as caught:
        fit_calibrator(answers)
    assert caught.value.detail == problem["detail"]
    assert convert_to_json(caught.value.faults) == problem["errors"]


def test_export_keeps_looks_and_takes_a_target(inline_dataset):
    inline_dataset.fit(simulate_two_option_answers(300), method="temperature")
    inline_dataset.upload(simulate_two_option_answers(60, seed=1), "POST")
    assert inline_dataset.fit(method="temperature")["look"] == 2
    expected = inline_dataset.get("/calibrators/2", target_accuracy=0.93)["threshold"]
    threshold = export_calibrator(inline_dataset, 2).get_threshold(target_accuracy=0.93)
    assert convert_to_json(threshold) == expected
    assert export_calibrator(inline_dataset, 2, target_accuracy=0.93).threshold == threshold
    assert_problem_response(inline_dataset.request("GET", "/calibrators/3/export"), 404)


def test_export_of_breached_calibrator_defers_as_the_service_does(dataset):
    dataset.update_settings(target_accuracy=0.9, audit_rate=1)
    dataset.fit(simulate_two_option_answers(200), method="temperature")
    traffic = simulate_two_option_answers(40, seed=1, error_rate=0.9)
    dataset.decide_batch(traffic)
    dataset.submit_labels(extract_labels(traffic))
    for on_breach, reason in [("defer", "breached"), ("warn", "meets_threshold")]:
        dataset.update_settings(on_breach=on_breach)
        exported = export_calibrator(dataset)
        decision = exported.decide(CONFIDENT_ANSWER)
        assert convert_to_json(decision) == dataset.decide(CONFIDENT_ANSWER)
        assert decision.reason == reason
        assert ("breached" in repr(exported)) == exported.suspended == (on_breach == "defer")
