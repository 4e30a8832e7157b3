"""Both clients against a real service."""

import io
import json
import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest

import calibrant
from calibrant.cli.output import convert_to_json
from calibrant.client import Client
from calibrant.client.operations.keywords import DecisionKeywords, SettingKeywords, TableKeywords
from calibrant.inputs import split_answers
from calibrant.parsing.files import ColumnNames
from calibrant.runtime.settings import DecisionQuery, Settings
from tests.client.mock_service import serve_responses
from tests.support.docs import extract_code_blocks
from tests.support.http import CONFIDENT_ANSWER, UNCERTAIN_ANSWER, simulate_two_option_answers
from tests.support.server import REPOSITORY_ROOT

ANSWERS = simulate_two_option_answers(400)
FIT_KEYWORDS = {"method": "temperature", "target_accuracy": 0.9}
METHODS_BY_OPERATION_ID = {
    "fit_calibrator": "refit",
    "alive": "get_liveness",
    "ready": "get_readiness",
    "metrics": "get_metrics",
}


@pytest.fixture
def split_in_pairs(monkeypatch):
    split = partial(split_answers, max_rows=2)
    monkeypatch.setattr("calibrant.client.operations.decisions.split_answers", split)


def test_every_openapi_operation_has_a_documented_method(server):
    paths = server.client.get("/openapi.json").json()["paths"]
    operation_ids = {route["operationId"] for path in paths.values() for route in path.values()}
    expected_methods = {METHODS_BY_OPERATION_ID.get(name, name) for name in operation_ids}
    assert not expected_methods - set(dir(Client))
    documented_names = re.findall(r"`(\w+)`", (REPOSITORY_ROOT / "docs/python.md").read_text())
    assert not expected_methods - set(documented_names)


@pytest.mark.parametrize(
    ("keywords", "model"),
    [(SettingKeywords, Settings), (TableKeywords, ColumnNames), (DecisionKeywords, DecisionQuery)],
)
def test_keywords_cover_the_service(keywords, model):
    assert keywords.__optional_keys__ >= set(model.model_fields)


def test_results_equal_the_responses_throughout_a_lifecycle(python_client, server, dataset_name):
    client, name = python_client, dataset_name

    def assert_matches_response(result, path, field=None):
        body = server.client.get(f"/v1/datasets/{name}{path}").json()
        assert json.dumps(convert_to_json(result)) == json.dumps(body[field] if field else body)

    assert client.put_dataset(name, options=np.array(["a", "b"]), audit_rate=1.0).audit_rate == 1
    assert client.fit(name, ANSWERS, **FIT_KEYWORDS).active
    assert client.decide(name, CONFIDENT_ANSWER | {"id": "t1"}).decision == "act"
    assert client.add_labels(name, pl.DataFrame({"id": ["t1"], "label": ["a"]})).matched == 1
    assert client.replace_answers(name, ANSWERS[:50], revision="..").total == 50
    assert client.add_answers(name, ANSWERS[50:60], revision="..").total == 60
    assert client.restore_upload(name, 1, revision="..").active
    client.delete_upload(name, 2, revision="..")
    assert client.evaluate(name, ANSWERS).threshold.calibrator == 1
    client.clear_breach(name)

    assert_matches_response(client.get_dataset(name), "")
    assert_matches_response(client.activate_calibrator(name, 1), "/calibrators/1")
    assert_matches_response(client.list_calibrators(name), "/calibrators", "calibrators")
    assert_matches_response(client.list_uploads(name), "/uploads", "uploads")
    assert_matches_response(client.get_threshold(name, assurance=0), "/threshold?assurance=0")
    assert_matches_response(client.get_plan(name), "/plan")
    assert_matches_response(client.get_monitor(name), "/monitor")
    assert_matches_response(client.list_decisions(name), "/decisions")
    assert client.compare(name, "default", "..").after.revision == ".."
    assert client.get_calibrator(name, 1).created_at.tzinfo
    client.export_answers(name, export := io.BytesIO())
    assert export.getvalue().count(b"\n") == len(ANSWERS)

    client.delete_revision(name, "..")
    assert [row.revision for row in client.list_revisions(name)] == ["default"]
    client.delete_dataset(name)
    assert name not in [dataset.name for dataset in client.list_datasets()]
    assert (client.get_liveness().status, client.get_readiness().database) == ("ok", "ok")
    assert "calibrant_" in client.get_metrics()


def test_fit_that_is_not_activated_warns_and_changes_nothing(server, fitted_name):
    with Client(server.url) as client:
        expected_dataset = client.get_dataset(fitted_name)
        with pytest.warns(calibrant.FitWarning, match="not in use") as caught:
            client.fit(
                fitted_name, ANSWERS[:40], method="temperature", min_coverage=1, assurance=0.99
            )
        with pytest.raises(calibrant.InvalidInputError, match="target_acuracy"):
            client.fit(fitted_name, ANSWERS, target_acuracy=0.5)
        assert client.get_dataset(fitted_name) == expected_dataset
    assert caught[0].filename == __file__


def test_fit_without_threshold_warns(server, dataset_name):
    matrix, labels = np.tile([0.9, 0.1], (20, 1)), ["a"] * 20
    with Client(server.url) as client, pytest.warns(calibrant.FitWarning, match="no threshold"):
        client.fit(dataset_name, matrix, labels=labels, options=["a", "b"], method="temperature")


def test_every_kind_of_input_gives_the_same_decisions(python_client, fitted_name, split_in_pairs):
    matrix = np.array([[0.99, 0.01], [0.4, 0.6], [0.02, 0.98]])
    frame = pd.DataFrame(matrix, columns=["a", "b"])
    decide_batch = partial(python_client.decide_batch, fitted_name)
    expected = [python_client.decide(fitted_name, {"probabilities": row}) for row in matrix]
    assert decide_batch(matrix) == expected
    assert decide_batch(pl.DataFrame(matrix, schema=["a", "b"])) == expected
    assert decide_batch(io.BytesIO(frame.to_csv().encode()), option_columns="a,b") == expected
    assert decide_batch(frame[:2]).column_report.read.keys() == {"a", "b"}
    assert decide_batch([]) == []


def test_error_in_split_batch_names_the_input_row(python_client, fitted_name, split_in_pairs):
    with pytest.raises(calibrant.InvalidInputError, match="first 2 answers were decided") as raised:
        python_client.decide_batch(
            fitted_name, [CONFIDENT_ANSWER] * 3 + [{"probabilities": [7, 0]}]
        )
    assert (raised.value.row, raised.value.field) == (3, "probabilities")


def test_split_batch_warns_if_the_calibrator_changed(server, fitted_name, split_in_pairs):
    with Client(server.url) as client:
        decision = convert_to_json(client.decide(fitted_name, CONFIDENT_ANSWER))
    responses = [(200, {"decisions": [decision | {"calibrator": n}] * 2}, {}) for n in (1, 2)]
    with (
        serve_responses(*responses) as service,
        Client(service.url) as client,
        pytest.warns(calibrant.SplitBatchWarning),
    ):
        client.decide_batch("tickets", [CONFIDENT_ANSWER] * 4)


@pytest.mark.parametrize(("group", "is_warned"), [("rest", True), ("risky", False)])
def test_split_batch_compares_thresholds_within_a_group(
    server, fitted_name, split_in_pairs, recwarn, group, is_warned
):
    with Client(server.url) as client:
        decision = convert_to_json(client.decide(fitted_name, CONFIDENT_ANSWER))
    rules = {"group": "rest", "threshold": 0.8}, {"group": group, "threshold": 0.9}
    responses = [(200, {"decisions": [decision | rule] * 2}, {}) for rule in rules]
    with serve_responses(*responses) as service, Client(service.url) as client:
        client.decide_batch("tickets", [CONFIDENT_ANSWER] * 4)
    assert (calibrant.SplitBatchWarning in [warning.category for warning in recwarn]) == is_warned


def test_labels_are_split_and_errors_name_the_input_row(python_client, fitted_name, monkeypatch):
    monkeypatch.setattr("calibrant.limits.MAX_LABELS_PER_REQUEST", 2)
    labels = [{"id": f"pending-{index}", "label": "a"} for index in range(3)]
    result = python_client.add_labels(fitted_name, pd.DataFrame(labels))
    assert result.unknown == [label["id"] for label in labels]
    for invalid_label in ({"id": "t"}, {"id": "t", "correct": "yes"}):
        with pytest.raises(calibrant.InvalidInputError) as raised:
            python_client.add_labels(fitted_name, [*labels, invalid_label])
        assert raised.value.row == 3


def test_dry_run_leaves_no_trace(server, dataset_name):
    answers = [CONFIDENT_ANSWER | {"id": "t1"}, UNCERTAIN_ANSWER | {"id": "t2"}]
    with Client(server.url) as client:
        client.put_dataset(dataset_name, audit_rate=1.0)
        decisions = [
            client.decide(dataset_name, answers[0], dry_run=True),
            *client.decide_batch(dataset_name, [*answers, CONFIDENT_ANSWER], dry_run=True),
            *client.decide_batch(dataset_name, pd.DataFrame(answers), dry_run=True),
        ]
        assert not any(decision.recorded or decision.audit for decision in decisions)
        assert f'dataset="{dataset_name}"' not in client.get_metrics()
        assert client.decide(dataset_name, answers[0]).recorded
        assert client.get_monitor(dataset_name).decisions == 1


def test_threads_share_one_client(server, fitted_name):
    answers = [CONFIDENT_ANSWER | {"id": f"thread-{index}"} for index in range(40)]
    with Client(server.url) as client, ThreadPoolExecutor(8) as executor:
        decisions = list(executor.map(partial(client.decide, fitted_name), answers))
    assert [decision.id for decision in decisions] == [answer["id"] for answer in answers]


def test_documented_examples_run(server, dataset_name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for stem, seed in (("calibration", 0), ("test", 1)):
        pd.json_normalize(simulate_two_option_answers(500, seed)).to_csv(f"{stem}.csv")
    script = "".join(extract_code_blocks("python.md", "python"))
    namespace = {}
    exec(
        script.replace("http://127.0.0.1:8000", server.url).replace("tickets", dataset_name),
        namespace,
    )
    assert (namespace["decision"].decision, len(namespace["frame"])) == ("act", 500)
    local = calibrant.load_calibrator(f"{dataset_name}.json")
    answer = {"probabilities": {"a": 0.99, "b": 0.01}}
    assert local.decide(answer).confidence == namespace["decision"].confidence
    assert "below_threshold\n1 probabilities" in capsys.readouterr().out
