"""Requests, errors, retries and outages, against scripted responses."""

import pickle
import socket
import subprocess
import sys
from types import SimpleNamespace

import pandas as pd
import pytest

import calibrant
from calibrant.client import Client
from calibrant.client.errors import InvalidArgumentError
from tests.client.mock_service import (
    DISCONNECT,
    reserve_closed_port,
    serve_response,
    serve_responses,
)
from tests.support.server import build_environment

ANSWER = {"confidence": 0.9}
DECISION = {
    **{"id": None, "prediction": None, "raw_confidence": 0.9, "confidence": 0.8},
    **{"decision": "act", "reason": "meets_threshold", "threshold": 0.7, "calibrator": 1},
    **{"audit": False, "recorded": False},
}
PROBLEM = {"code": "failed", "detail": "Failed."}


def test_request_has_key_prefix_and_only_non_null_parameters(create_client):
    with serve_response(200, DECISION) as service:
        client = create_client(f"{service.url}/prefix/", "secret")
        client.decide("a/b?c", ANSWER, assurance=0, revision=None, detail=True)
    (request,) = service.requests
    assert request.path == "/prefix/v1/datasets/a%2Fb%3Fc/decisions?assurance=0&detail=true"
    assert request.headers["Authorization"] == "Bearer secret"


def test_url_and_key_default_to_the_environment(create_client, monkeypatch):
    with serve_response(200, DECISION) as service:
        monkeypatch.setenv("CALIBRANT_URL", service.url)
        monkeypatch.setenv("CALIBRANT_KEY", "secret\n")
        create_client().decide("tickets", ANSWER)
    assert service.requests[0].headers["Authorization"] == "Bearer secret"


def test_unknown_fields_and_reasons_are_tolerated(create_client):
    with serve_response(200, DECISION | {"reason": "newer", "extra": 1}) as service:
        assert create_client(service.url).decide("tickets", ANSWER).reason == "newer"


def test_problem_raises_the_exception_of_its_status(create_client):
    fault = {"message": "Invalid.", "row": 3, "field": "label", "extra": 1}
    with (
        serve_response(422, PROBLEM | {"errors": [fault], "parameters": ["sheet"]}) as service,
        pytest.raises(calibrant.InvalidInputError) as raised,
    ):
        create_client(service.url).decide("tickets", ANSWER)
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.status, error.code, error.row, error.field) == (422, "failed", 3, "label")
    assert error.parameters == ("sheet",)


@pytest.mark.parametrize(
    ("status", "body"), [(200, b"<html>"), (200, []), (200, {}), (404, {"detail": "Not Found"})]
)
def test_response_from_another_server_raises_despite_defer_on_outage(status, body):
    with (
        serve_response(status, body) as service,
        Client(service.url, defer_on_outage=True) as client,
        pytest.raises(calibrant.UnexpectedResponseError),
    ):
        client.decide("tickets", ANSWER)


@pytest.mark.parametrize(
    ("response", "expected_error"),
    [
        ((404, PROBLEM, {}), calibrant.NotFoundError),
        ((200, b"<html>", {}), calibrant.UnexpectedResponseError),
        (
            (200, b"{}\n", {"Content-Type": "application/x-ndjson", "Content-Length": 6}),
            calibrant.ConnectionFailedError,
        ),
    ],
    ids=["problem", "html", "truncated"],
)
def test_failed_export_keeps_the_existing_file(create_client, tmp_path, response, expected_error):
    (path := tmp_path / "export").write_text("previous")
    with serve_responses(response) as service:
        client = create_client(service.url, max_retries=0)
        with pytest.raises(expected_error):
            client.export_answers("tickets", path)
        with pytest.raises(expected_error):
            client.export_calibrator("tickets", path, 1)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["previous"]


@pytest.mark.parametrize(
    ("response", "expected_counts"),
    [
        ((429, PROBLEM, {"Retry-After": 0}), [2, 2, 2]),
        ((503, PROBLEM, {}), [2, 2, 1]),
        ((504, b"<html>", {}), [2, 1, 1]),
        (DISCONNECT, [2, 1, 1]),
        ((429, PROBLEM, {"Retry-After": 3600}), [1, 1, 1]),
        ((500, PROBLEM, {}), [1, 1, 1]),
    ],
    ids=["queue_full", "unavailable", "proxy", "lost", "long_retry_after", "internal_error"],
)
def test_request_is_retried_only_if_it_cannot_count_twice(response, expected_counts):
    calls = [
        lambda client: client.decide("tickets", ANSWER | {"id": "t1"}),
        lambda client: client.decide("tickets", ANSWER),
        lambda client: client.refit("tickets"),
    ]
    for call, expected_count in zip(calls, expected_counts, strict=True):
        with (
            serve_responses(response) as service,
            Client(service.url, max_retries=1) as client,
            pytest.raises(calibrant.CalibrantError),
        ):
            call(client)
        assert len(service.requests) == expected_count


def test_retry_waits_for_retry_after(monkeypatch):
    delays = []  # A patch of `time.sleep` would also record the shared application's threads.
    monkeypatch.setattr("calibrant.client.drivers.time", SimpleNamespace(sleep=delays.append))
    responses = (503, PROBLEM, {"Retry-After": 7}), (200, DECISION, {})
    with serve_responses(*responses) as service, Client(service.url) as client:
        assert client.decide("tickets", ANSWER).decision == "act"
    assert [int(delay) for delay in delays] == [7]


def test_retried_upload_sends_the_whole_file_again(create_client, tmp_path):
    (path := tmp_path / "answers.csv").write_bytes(content := b"confidence,correct\n0.9,1\n")
    with (
        serve_responses((429, PROBLEM, {}), (409, PROBLEM, {})) as service,
        pytest.raises(calibrant.ConflictError),
    ):
        create_client(service.url, progress=True).replace_answers("tickets", path)
    assert [request.body for request in service.requests] == [content, content]


def test_outage_defers_each_answer_but_invalid_input_raises(create_client, caplog):
    with reserve_closed_port() as port:
        client = create_client(f"http://127.0.0.1:{port}", defer_on_outage=True, max_retries=0)
        decisions = [
            client.decide("tickets", ANSWER | {"id": 1}),
            *client.decide_batch("tickets", [ANSWER, ANSWER], ids=[2, 3]),
            *client.decide_batch("tickets", pd.DataFrame([ANSWER | {"id": 4}])),
        ]
        with pytest.raises(calibrant.InvalidInputError):
            client.decide("tickets", {"confidence": "high"})
    assert [decision.id for decision in decisions] == ["1", "2", "3", "4"]
    assert {(row.decision, row.reason) for row in decisions} == {("defer", "service_unavailable")}
    assert "outage" in caplog.text


def test_unresponsive_service_is_an_outage(create_client):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        client = create_client(url, timeout=0.05, defer_on_outage=True)
        assert client.decide("tickets", ANSWER).reason == "service_unavailable"


def test_rejected_key_is_not_an_outage(create_client):
    with serve_response(401, PROBLEM) as service, pytest.raises(calibrant.UnauthorizedError):
        create_client(service.url, defer_on_outage=True).decide("tickets", ANSWER)


def test_credentials_are_sent_but_never_shown(caplog):
    caplog.set_level("INFO")
    with serve_responses((200, DECISION, {}), DISCONNECT) as service:
        with Client(service.url.replace("//", "//user:secret@")) as client:
            client.decide("tickets", ANSWER)
            with pytest.raises(calibrant.ConnectionFailedError) as raised:
                client.decide("tickets", ANSWER)
        assert service.requests[0].headers["Authorization"] == "Basic dXNlcjpzZWNyZXQ="
    assert "secret" not in f"{raised.value} {client!r} {caplog.text}"


@pytest.mark.parametrize(
    ("url_template", "key", "dataset", "revision", "expected_field"),
    [
        ("{address}", "", "a", None, "url"),
        ("ftp://user:secret@{address}", "", "a", None, "url"),
        ("http://{address}?key=secret", "", "a", None, "url"),
        ("http://{address}x", "", "a", None, "url"),
        ("http://{address}", "secret\nx", "a", None, "key"),
        ("http://{address}", "secreté", "a", None, "key"),
        ("http://{address}", "secret ", "a", None, "key"),
        ("http://{address}", "", "..", None, "dataset"),
        ("http://{address}", "", "a", "\udcff", "query"),
        pytest.param("http://{address}", "", "a", "x" * 70_000, "query", id="long_query"),
    ],
)
def test_invalid_argument_is_rejected_before_sending(
    url_template, key, dataset, revision, expected_field
):
    with serve_response(200, {}) as service:
        url = url_template.format(address=service.url.removeprefix("http://"))
        with pytest.raises(InvalidArgumentError) as raised, Client(url, key) as client:
            client.decide(dataset, ANSWER, revision=revision)
    assert raised.value.field == expected_field
    assert "secret" not in str(raised.value)
    assert not service.requests


def test_deciding_loads_no_heavy_module():
    script = (
        "import sys, calibrant; client = calibrant.Client(sys.argv[1]); "
        "client.decide('a', {'score': 1}); client.decide_batch('a', [{'score': 1}]); "
        "print(*sys.modules)"
    )
    with serve_responses((200, DECISION, {}), (200, {"decisions": [DECISION]}, {})) as service:
        loaded_modules = subprocess.check_output(
            [sys.executable, "-c", script, service.url], env=build_environment(), text=True
        ).split()
    assert not {"scipy", "pandas", "click", "starlette", "sqlalchemy"} & set(loaded_modules)
