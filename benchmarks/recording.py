"""Recorded decisions: throughput on PostgreSQL, and latency during an upload. Requires wrk.

No process is pinned: the replicas, PostgreSQL and wrk share the machine. Runs are interleaved, and
each figure is the median over the rounds.
"""

import argparse
from contextlib import ExitStack
from functools import partial
from statistics import median
from tempfile import TemporaryDirectory

import psycopg

from benchmarks.speed import (
    API_KEYS,
    BODIES_WITH_IDS,
    DECISION_PATH,
    compute_median_ratio,
    count_unrecorded_decisions,
    format_load_results,
    run_baseline,
)
from benchmarks.support.servers import create_database_urls
from benchmarks.support.tables import print_header, print_row
from benchmarks.support.workloads import encode_batch, generate_answers, generate_peaked_answers
from benchmarks.support.wrk import LoadResult, generate_load
from tests.support.http import DatasetClient, assert_success
from tests.support.postgres import PostgresCluster
from tests.support.server import ServerProcess

CONNECTION_COUNT = 64  # over all replicas
UPLOAD_CONNECTION_COUNT = 16


def start_replicas(stack, database_url, count):
    """Return `count` servers on one database, which has a fitted dataset."""
    directory = stack.enter_context(TemporaryDirectory())
    create_server = partial(ServerProcess, directory, CALIBRANT_DATABASE_URL=database_url)
    servers = [stack.enter_context(create_server(**API_KEYS).launch()) for _ in range(count)]
    for server in servers:
        server.wait_until_ready()
    dataset = DatasetClient(servers[0].client, "tickets")
    dataset.update_settings(target_accuracy=0.9)
    dataset.fit(list(generate_peaked_answers(2000, 10, labelled=True)))
    return servers


def measure_replicas(urls, seconds):
    """Load all `urls` at once. Return their total throughput and their highest p99."""
    options = {"connection_count": CONNECTION_COUNT // len(urls), "interrupt_on_exit": False}
    load = partial(generate_load, bodies=BODIES_WITH_IDS, seconds=seconds, **options)
    with ExitStack() as stack:
        results = [stack.enter_context(load(url + DECISION_PATH)) for url in urls]
    return LoadResult(
        requests_per_second=sum(result.requests_per_second for result in results),
        p99_ms=max(result.p99_ms for result in results),
    )


def compare_throughput(servers, baseline_urls, seconds, round_count):
    print_header("Replicas", "Calibrant", "FastAPI with an insert", "Ratio", "Unrecorded")
    for count in (1, 2):
        results, baseline_results = [], []
        for _ in range(round_count):
            results.append(measure_replicas([server.url for server in servers[:count]], seconds))
            baseline_results.append(measure_replicas(baseline_urls[:count], seconds))
        ratio = compute_median_ratio(results, baseline_results)
        cells = map(format_load_results, (results, baseline_results))
        print_row(count, *cells, f"{ratio:.1f}x", sum(map(count_unrecorded_decisions, servers)))


def measure_p99_during_upload(server, body, round_count, prepare_round):
    dataset, latencies = DatasetClient(server.client, "large"), []
    url, options = server.url + DECISION_PATH, {"connection_count": UPLOAD_CONNECTION_COUNT}
    for _ in range(round_count):
        if prepare_round:
            prepare_round()
        with generate_load(url, BODIES_WITH_IDS, seconds=120, **options) as result:
            assert_success(dataset.request("PUT", "/answers", body))
        latencies.append(result.p99_ms)
    return median(latencies)


def run_checkpoint(database_url):
    """Recycle the WAL files, as a running server does every five minutes by default."""
    with psycopg.connect(database_url, autocommit=True) as connection:
        connection.execute("CHECKPOINT")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=3, help="the duration of each run")
    parser.add_argument("--rounds", type=int, default=5, help="runs per server and case")
    arguments = parser.parse_args()
    body = encode_batch(generate_answers(100_000, 10, seed=7, labelled=True, with_ids=True))
    with PostgresCluster() as cluster:
        with ExitStack() as stack:
            servers = start_replicas(stack, cluster.create_database(), 2)
            run = partial(run_baseline, cpu=None, DATABASE_URL=cluster.create_database())
            baseline_urls = [stack.enter_context(run("recording_app")) for _ in servers]
            compare_throughput(servers, baseline_urls, arguments.seconds, arguments.rounds)
        print()
        print_header("During an upload", "p99, ms", "Unrecorded")
        urls = create_database_urls(cluster)
        for title, database_url, prepare_round in (
            ("SQLite", urls["SQLite"], None),
            ("PostgreSQL, new WAL files", urls["PostgreSQL"], None),
            (
                "PostgreSQL, recycled WAL files",
                cluster.create_database(),
                partial(run_checkpoint, urls["PostgreSQL"]),
            ),
        ):
            with ExitStack() as stack:
                (server,) = start_replicas(stack, database_url, 1)
                p99_ms = measure_p99_during_upload(server, body, arguments.rounds, prepare_round)
                print_row(title, f"{p99_ms:.1f}", count_unrecorded_decisions(server))


if __name__ == "__main__":
    main()
