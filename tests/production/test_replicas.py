import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import pytest

from tests.support.http import (
    CONFIDENT_ANSWER,
    DatasetClient,
    assert_success,
    extract_labels,
    simulate_two_option_answers,
)
from tests.support.server import OVERRIDDEN_CLI_COMMAND, ServerProcess, wait_until


@pytest.fixture(scope="module")
def servers(create_database, tmp_path_factory):
    """Three processes, started concurrently on one empty database."""
    directory, url = tmp_path_factory.mktemp("replicas"), create_database()
    with ExitStack() as stack:
        launched = [
            ServerProcess(
                directory, command=OVERRIDDEN_CLI_COMMAND, CALIBRANT_DATABASE_URL=url
            ).launch()
            for _ in range(3)
        ]
        yield [server.wait_until_ready() for server in list(map(stack.enter_context, launched))]


@pytest.fixture
def replicas(servers, dataset_name):
    return [DatasetClient(server.client, dataset_name) for server in servers]


def wait_for_response_fields(replicas, **expected):
    """Poll each replica until its response to `CONFIDENT_ANSWER` has the `expected` fields."""

    def has_expected_fields(replica):
        response = replica.request("POST", "/decisions", CONFIDENT_ANSWER)
        return response.json().items() >= expected.items()

    for replica in replicas:
        wait_until(partial(has_expected_fields, replica))


def test_concurrent_startup_migrates_once(servers):
    assert sum(server.log_path.read_text().count("database migrated") for server in servers) == 1


def test_changes_propagate_to_every_replica(replicas):
    first, second, third = replicas
    first.fit(simulate_two_option_answers(2000), method="temperature")
    second.fit(method="platt")
    wait_for_response_fields(replicas, calibrator=2)
    assert_success(third.request("POST", "/calibrators/1/activate"))
    wait_for_response_fields(replicas, calibrator=1)

    expected_threshold = first.get("/threshold", target_accuracy=0.97)["threshold"]
    assert expected_threshold not in (None, first.get("/threshold")["threshold"])
    first.update_settings(target_accuracy=0.97, audit_rate=0.5)
    wait_for_response_fields(replicas, threshold=expected_threshold)

    answers = simulate_two_option_answers(500, seed=1, error_rate=0.3)
    decisions = second.decide_batch(answers)
    assert {decision["audit"] for decision in decisions} == {True, False}
    assert third.decide_batch(answers) == decisions  # including the audit sample
    first.submit_labels(extract_labels(answers))
    wait_for_response_fields(replicas, reason="breached")
    assert_success(second.request("DELETE"))
    wait_for_response_fields(replicas, code="unknown_dataset")


def test_recreated_dataset_replaces_the_old_calibrator_on_every_replica(replicas):
    """Both calibrators are version 1, so the version cannot be what invalidates a snapshot."""
    first = replicas[0]
    new_answers = simulate_two_option_answers(20, error_rate=0.5)
    reference = DatasetClient(first.client, f"{first.name}-reference")
    reference.fit(new_answers, method="temperature")
    expected_confidence = reference.decide(CONFIDENT_ANSWER)["confidence"]

    first.fit(simulate_two_option_answers(2000), method="temperature")
    wait_for_response_fields(replicas, calibrator=1, decision="act", reason="meets_threshold")
    assert first.decide(CONFIDENT_ANSWER)["confidence"] != expected_confidence
    assert_success(first.request("DELETE"))
    first.fit(new_answers, method="temperature")
    wait_for_response_fields(
        replicas,
        calibrator=1,
        confidence=expected_confidence,
        threshold=None,
        decision="defer",
        reason="no_threshold",
    )


def test_concurrent_fits_get_distinct_versions_and_read_complete_uploads(replicas):
    upload_sizes = [6000, 7000, 8000]
    replicas[0].upload(simulate_two_option_answers(100))
    with ThreadPoolExecutor(9) as pool:
        uploads = [
            pool.submit(replica.upload, simulate_two_option_answers(size))
            for replica, size in zip(replicas, upload_sizes, strict=True)
        ]
        fits = list(pool.map(lambda replica: replica.fit(method="temperature"), replicas * 2))
    assert sorted(fit["version"] for fit in fits) == [1, 2, 3, 4, 5, 6]
    assert {fit["answers"] for fit in fits} <= {100, *upload_sizes}
    assert [upload.result()["total"] for upload in uploads] == upload_sizes


def test_batch_uses_one_calibrator_version_during_activation(replicas):
    first, second, _ = replicas
    batch, expected_batches = [CONFIDENT_ANSWER] * 200, []
    for seed in (1, 2):
        first.fit(simulate_two_option_answers(1000, seed), method="platt")
        expected_batches.append(first.decide_batch(batch))
    assert [decisions[0]["calibrator"] for decisions in expected_batches] == [1, 2]

    def alternate_versions():
        for version in [1, 2] * 10:
            assert_success(first.request("POST", f"/calibrators/{version}/activate"))

    wait_for_response_fields(replicas, calibrator=2)
    with ThreadPoolExecutor() as pool:
        activations = pool.submit(alternate_versions)
        while not activations.done():
            assert first.decide_batch(batch) in expected_batches
            assert second.decide_batch(batch) in expected_batches
        activations.result()


def test_id_sent_concurrently_to_all_replicas_is_counted_once(replicas):
    replicas[0].update_settings()
    answers = simulate_two_option_answers(50)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda replica: list(map(replica.decide, answers)), replicas * 2))
    assert replicas[0].get("/monitor")["decisions"] == 50


def test_two_workers_share_sqlite_and_aggregate_metrics(tmp_path):
    with ServerProcess(tmp_path, "--workers", "2", command=OVERRIDDEN_CLI_COMMAND) as server:
        wait_until(lambda: server.log_path.read_text().count("startup complete") == 2)
        server.client.headers["connection"] = "close"  # so that requests reach both workers
        dataset = DatasetClient(server.client, "tickets")
        dataset.fit(simulate_two_option_answers(2000), method="temperature")
        with ThreadPoolExecutor(8) as pool:
            decisions = list(pool.map(dataset.decide, simulate_two_option_answers(200)))
        assert all(decision["recorded"] for decision in decisions)
        for _ in range(5):
            counts = re.findall(r"_decisions_total{.*} (.*)", server.client.get("/metrics").text)
            assert sum(map(float, counts)) == 200
