import re

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.http import CONFIDENT_ANSWER, assert_problem_response

DECISIONS_ROUTE = "/v1/datasets/{name}/decisions"

parametrize_dispatch_paths = pytest.mark.parametrize(
    ("method", "body", "headers", "status"),
    [
        pytest.param("POST", CONFIDENT_ANSWER, {}, 200, id="fast-path"),
        pytest.param("POST", {}, {}, 422, id="fast-path-error"),
        pytest.param("POST", CONFIDENT_ANSWER, {"via": "proxy"}, 403, id="access-denied"),
        pytest.param("GET", None, {}, 200, id="ordinary-route"),
    ],
)


@pytest.fixture
def decisions_url(dataset):
    dataset.update_settings()
    return DECISIONS_ROUTE.format(name=dataset.name)


def count_timed_requests(client, method, status):
    labels = {"method": method, "route": DECISIONS_ROUTE, "status": str(status)}
    return sum(
        sample.value
        for family in text_string_to_metric_families(client.get("/metrics").text)
        for sample in family.samples
        if sample.name == "calibrant_request_duration_seconds_count" and sample.labels == labels
    )


@parametrize_dispatch_paths
def test_response_has_common_headers(client, decisions_url, method, body, headers, status):
    headers = headers | {"x-request-id": "trace-1"}
    response = client.request(method, decisions_url, json=body, headers=headers)
    assert response.status_code == status
    assert response.headers["x-request-id"] == "trace-1"
    assert response.headers["x-content-type-options"] == "nosniff"


@parametrize_dispatch_paths
def test_request_is_timed_once(client, decisions_url, method, body, headers, status):
    initial_count = count_timed_requests(client, method, status)
    client.request(method, decisions_url, json=body, headers=headers)
    assert count_timed_requests(client, method, status) == initial_count + 1


@pytest.mark.parametrize("headers", [{}, {"x-request-id": "a b"}, {"x-request-id": "x" * 129}])
def test_missing_or_malformed_request_id_is_replaced(client, headers):
    first_id, second_id = (
        client.get("/healthz", headers=headers).headers["x-request-id"] for _ in range(2)
    )
    assert re.fullmatch("[0-9a-f]+-[0-9a-f]+", first_id)
    assert first_id != second_id


def test_unexpected_error_on_fast_path_is_logged(client, decisions_url, monkeypatch, caplog):
    monkeypatch.setattr("calibrant.api.routes.decisions.decode_json", lambda *_: 1 / 0)
    assert_problem_response(client.post(decisions_url), 500, "internal_error")
    logged_errors = [record.exc_info[0] for record in caplog.records if record.exc_info]
    assert logged_errors == [ZeroDivisionError]
