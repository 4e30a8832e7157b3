"""Parity between the fast path and FastAPI's own dispatch."""

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from calibrant.api.middleware.request_context import RequestContextMiddleware
from tests.support.http import CONFIDENT_ANSWER, assert_problem_response, assert_success

VALID_BODIES = {"/decisions": CONFIDENT_ANSWER, "/decisions/batch": {"answers": [CONFIDENT_ANSWER]}}

pytestmark = pytest.mark.parametrize("path", VALID_BODIES)


def assert_same_response_without_fast_path(client, url, body):
    """Post with and without the fast path, and return the common response."""
    framework_app = RequestContextMiddleware(client.app.api)
    framework_client = TestClient(framework_app, "http://localhost", client=("127.0.0.1", 50000))
    request = {"json": body, "headers": {"x-request-id": "parity"}}
    actual, expected = client.post(url, **request), framework_client.post(url, **request)
    assert (actual.status_code, actual.content) == (expected.status_code, expected.content)
    assert actual.headers == expected.headers
    return actual


def test_valid_request_bypasses_fastapi(fitted_dataset, path, monkeypatch):
    monkeypatch.setattr(FastAPI, "__call__", None)
    assert_success(fitted_dataset.request("POST", path, VALID_BODIES[path]))


@pytest.mark.parametrize("query", ["", "?detail=true&target_accuracy=0.9"])
def test_decision_matches_fastapi(client, fitted_dataset, path, query):
    url = f"/v1/datasets/{fitted_dataset.name}{path}{query}"
    assert_success(assert_same_response_without_fast_path(client, url, VALID_BODIES[path]))


def test_invalid_body_error_matches_fastapi(client, fitted_dataset, path):
    url = f"/v1/datasets/{fitted_dataset.name}{path}"
    response = assert_same_response_without_fast_path(client, url, {"probabilities": [2]})
    assert_problem_response(response, 422, "invalid_input")


def test_unknown_dataset_error_matches_fastapi(client, dataset_name, path):
    url = f"/v1/datasets/{dataset_name}{path}"
    response = assert_same_response_without_fast_path(client, url, VALID_BODIES[path])
    assert_problem_response(response, 404, "unknown_dataset")


@pytest.mark.parametrize(
    ("dataset_name", "query", "expected_fields"),
    [
        pytest.param("-a", "", ["name"], id="name-starts-with-hyphen"),
        pytest.param("a%0A", "", ["name"], id="name-ends-with-newline"),
        pytest.param("x" * 101, "", ["name"], id="name-too-long"),
        pytest.param("a", "?target=1", ["target"], id="unknown-parameter"),
        pytest.param("a", "?assurance=0&assurance=0.5", ["assurance"], id="repeated-parameter"),
        pytest.param("a", "?assurance=2", ["assurance"], id="value-out-of-range"),
        pytest.param("-a", "?target=1", ["name", "target"], id="name-and-query"),
    ],
)
def test_parameter_error_matches_ordinary_route(client, path, dataset_name, query, expected_fields):
    response = client.post(f"/v1/datasets/{dataset_name}{path}{query}", json=VALID_BODIES[path])
    problem = assert_problem_response(response, 422, "invalid_input")
    assert [fault["field"] for fault in problem["errors"]] == expected_fields
    assert problem == client.get(f"/v1/datasets/{dataset_name}/threshold{query}").json()
