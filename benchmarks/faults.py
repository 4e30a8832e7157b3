"""Propagation delay between replicas, and request latency during a PostgreSQL outage."""

import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count
from tempfile import TemporaryDirectory

from benchmarks.support.servers import create_database_urls
from benchmarks.support.timing import measure_seconds
from tests.support.http import (
    CONFIDENT_ANSWER,
    DatasetClient,
    assert_problem_response,
    assert_success,
    extract_labels,
    simulate_two_option_answers,
)
from tests.support.postgres import PostgresCluster
from tests.support.server import ServerProcess, wait_until

REPLICA_COUNT = 3
ROUND_COUNT = 10
OUTAGE_SECONDS = 10


def measure_propagation_seconds(replicas, **expected_fields):
    """Return the time until the decision response of every replica has `expected_fields`."""

    def has_propagated():
        responses = [
            replica.request("POST", "/decisions", CONFIDENT_ANSWER) for replica in replicas
        ]
        return all(response.json().items() >= expected_fields.items() for response in responses)

    return measure_seconds(lambda: wait_until(has_propagated))


def print_propagation_delays(backend, replicas):
    writer, *readers = replicas
    delays = defaultdict(list)
    for _ in range(ROUND_COUNT):
        writer.fit(simulate_two_option_answers(2000))
        writer.fit(activate=False)
        assert_success(writer.request("POST", "/calibrators/2/activate"))
        delays["activation"].append(measure_propagation_seconds(readers, calibrator=2))

        writer.update_settings(target_accuracy=0.97, audit_rate=1)
        threshold = writer.get("/threshold")["threshold"]
        delays["settings"].append(measure_propagation_seconds(readers, threshold=threshold))

        answers = simulate_two_option_answers(200, seed=1, error_rate=0.5)
        writer.decide_batch(answers)
        writer.submit_labels(extract_labels(answers))
        delays["breach"].append(measure_propagation_seconds(readers, reason="breached"))

        assert_success(writer.request("DELETE"))
        delays["deletion"].append(measure_propagation_seconds(readers, code="unknown_dataset"))
    max_delays = {change: f"{max(seconds):.2f} s" for change, seconds in delays.items()}
    print(f"{backend}, maximum propagation delay: {max_delays}")


def measure_max_latency(send_request):
    """Repeat `send_request` for `OUTAGE_SECONDS`, and return its maximum latency as text."""
    latencies, deadline = [], time.monotonic() + OUTAGE_SECONDS
    while time.monotonic() < deadline:
        latencies.append(measure_seconds(send_request))
        time.sleep(0.005)
    return f"{max(latencies):.3f} s in {len(latencies)} requests"


def print_outage_latencies(outage_name, simulate_outage, dataset):
    answer_ids = count()

    def decide_with_id():
        return dataset.decide({"id": next(answer_ids), **CONFIDENT_ANSWER})

    requests = {
        "decision": lambda: dataset.decide(CONFIDENT_ANSWER),
        "decision with an id": decide_with_id,
        "write (503)": lambda: assert_problem_response(dataset.request("PUT", "", {}), 503),
    }
    with simulate_outage(), ThreadPoolExecutor() as pool:
        results = pool.map(measure_max_latency, requests.values())
        latencies = dict(zip(requests, results, strict=True))
    recovery_seconds = measure_seconds(lambda: wait_until(lambda: decide_with_id()["recorded"]))
    print(
        f"PostgreSQL {outage_name}, maximum latency: {latencies}; "
        f"recording resumed after {recovery_seconds:.2f} s"
    )


def main():
    with TemporaryDirectory() as directory, PostgresCluster() as cluster, ExitStack() as stack:
        replicas = {}
        for backend, url in create_database_urls(cluster).items():
            servers = [
                stack.enter_context(ServerProcess(directory, CALIBRANT_DATABASE_URL=url))
                for _ in range(REPLICA_COUNT)
            ]
            replicas[backend] = [DatasetClient(server.client, "tickets") for server in servers]
            print_propagation_delays(backend, replicas[backend])
        dataset = replicas["PostgreSQL"][0]
        dataset.fit(simulate_two_option_answers(2000))
        print_outage_latencies("stopped", cluster.stop_temporarily, dataset)
        print_outage_latencies("frozen", cluster.freeze_temporarily, dataset)


if __name__ == "__main__":
    main()
