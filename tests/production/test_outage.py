import json
import re

import pytest

from tests.support.http import (
    CONFIDENT_ANSWER,
    DatasetClient,
    assert_problem_response,
    simulate_two_option_answers,
)
from tests.support.postgres import PASSWORD
from tests.support.server import ServerProcess, wait_until

KEYS = {"CALIBRANT_ADMIN_KEYS": "admin-secret", "CALIBRANT_CLIENT_KEYS": "client-secret"}


@pytest.fixture(scope="module")
def replica(outage_cluster, tmp_path_factory):
    """A server without overrides: only the real timeouts detect a frozen database."""
    url = outage_cluster.create_database()
    with ServerProcess(
        tmp_path_factory.mktemp("outage"), CALIBRANT_DATABASE_URL=url, **KEYS
    ) as server:
        yield server


def get_staleness_seconds(server):
    metrics = server.client.get("/metrics").text
    return float(re.search(r"\n\S+staleness_seconds (.*)", metrics)[1])


@pytest.mark.parametrize("outage_method", ["stop_temporarily", "freeze_temporarily"])
def test_decisions_continue_during_outage_and_service_recovers(
    outage_cluster, replica, dataset_name, outage_method
):
    dataset = DatasetClient(replica.client, dataset_name)
    dataset.fit(simulate_two_option_answers(2000), method="temperature")
    with getattr(outage_cluster, outage_method)():
        decision = dataset.decide({"id": "during", **CONFIDENT_ANSWER})
        assert (decision["decision"], decision["recorded"]) == ("act", False)
        problem = assert_problem_response(
            dataset.request("PUT", "", {"assurance": 0}), 503, "database_unreachable"
        )
        assert PASSWORD not in str(problem)
        assert_problem_response(dataset.request("POST", "/calibrators"), 503)
        assert_problem_response(
            dataset.request("PUT", "/answers", simulate_two_option_answers(5000)), 503
        )

        wait_until(lambda: replica.client.get("/readyz").json()["database"] == "unreachable")
        assert replica.client.get("/readyz").status_code == 200
        assert get_staleness_seconds(replica) < get_staleness_seconds(replica)
        assert dataset.decide(CONFIDENT_ANSWER, target_accuracy=0.9)["decision"] == "act"
        assert dataset.get("/threshold")["status"] == "ok"
        large_batch = dataset.decide_batch(simulate_two_option_answers(9000))
        assert not any(decision["recorded"] for decision in large_batch)
        outage_staleness = get_staleness_seconds(replica)

    wait_until(lambda: dataset.decide({"id": "after", **CONFIDENT_ANSWER})["recorded"])
    assert get_staleness_seconds(replica) < outage_staleness
    assert (dataset.get()["assurance"], dataset.fit()["answers"]) == (0.9, 2000)
    # "after", and the decision without an id, whose count was flushed on recovery.
    # The monitor waits for that flush only until the write timeout.
    wait_until(lambda: dataset.get("/monitor")["decisions"] >= 2)
    assert dataset.get("/monitor")["decisions"] == 2


def test_logs_are_json_with_request_ids_and_no_secrets(outage_cluster, replica):
    headers = {"authorization": "Bearer invalid-secret", "x-request-id": "client-1"}
    response = replica.client.get("/v1/datasets?key=admin-secret", headers=headers)
    assert response.headers["x-request-id"] == "client-1"
    with outage_cluster.stop_temporarily():
        wait_until(lambda: "database error" in replica.log_path.read_text())
    log = replica.log_path.read_text()
    assert "secret" not in log + response.text
    assert PASSWORD not in log
    records = [json.loads(line) for line in log.splitlines()]
    statuses = [record["status"] for record in records if record.get("request_id") == "client-1"]
    assert statuses == [401]
