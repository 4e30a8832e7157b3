"""Decision throughput and latency of Calibrant and baseline servers. Requires Linux and wrk.

The servers run on one CPU and wrk on another. Calibrant has API keys, metrics and the default
calibration method. Runs are interleaved, and each figure is the median over the rounds.
"""

import argparse
import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import httpx2
import msgspec

from benchmarks.baselines import mlserver
from benchmarks.support.tables import print_header, print_row
from benchmarks.support.timing import measure_median_seconds, measure_seconds
from benchmarks.support.workloads import (
    encode_batch,
    generate_answers,
    generate_peaked_answers,
    rank_options,
)
from benchmarks.support.wrk import (
    CLIENT_KEY,
    ID_PLACEHOLDER,
    generate_load,
    pin_to_cpu,
    run_load_test,
)
from tests.support.http import DatasetClient, assert_success
from tests.support.server import (
    CLI_COMMAND,
    REPOSITORY_ROOT,
    ServerProcess,
    find_free_port,
    wait_until,
)

SERVER_CPU, WRK_CPU = 0, 1
JOB_ROUND_COUNT = 5
API_KEYS = {"CALIBRANT_ADMIN_KEYS": "benchmark-admin", "CALIBRANT_CLIENT_KEYS": CLIENT_KEY}
DECISION_PATH = "/v1/datasets/tickets/decisions"
BATCH_PATH = f"{DECISION_PATH}/batch"
BASELINE_MODULES = {"FastAPI": "fastapi_app", "Starlette": "starlette_app", "No-op": "noop_app"}

WIDE_BATCH_PATH = BATCH_PATH.replace("tickets", "wide")
WIDE_OPTION_COUNT = 77

ANSWERS = list(generate_peaked_answers(1000, 10, seed=1))
SINGLE_BODIES = [msgspec.json.encode(answer) for answer in ANSWERS]
BODIES_WITH_IDS = [msgspec.json.encode({"id": ID_PLACEHOLDER} | answer) for answer in ANSWERS]
BATCH_BODIES, WIDE_BODIES = (
    [encode_batch(generate_peaked_answers(1000, option_count, seed)) for seed in range(2, 5)]
    for option_count in (10, WIDE_OPTION_COUNT)
)
RANKED_BODIES = [
    encode_batch(map(rank_options, generate_peaked_answers(1000, 10, seed))) for seed in range(2, 5)
]


class Case(NamedTuple):
    title: str
    bodies: list[bytes]
    path: str
    connection_count: int
    baseline_bodies: list[bytes] | None = None  # if they differ
    unique_header: str | None = None


CASES = [
    Case("One decision, 16 connections", SINGLE_BODIES, DECISION_PATH, 16),
    Case("One decision, one connection", SINGLE_BODIES, DECISION_PATH, 1),
    Case("The same, with a tracing header", SINGLE_BODIES, DECISION_PATH, 1, None, "traceparent"),
    Case("Batch of 1,000 x 10, 2 connections", BATCH_BODIES, BATCH_PATH, 2),
    Case("The same, with ranked options", RANKED_BODIES, BATCH_PATH, 2),
    Case("Batch of 1,000 x 77, 2 connections", WIDE_BODIES, WIDE_BATCH_PATH, 2),
    Case(
        "One recorded decision, 64 connections", BODIES_WITH_IDS, DECISION_PATH, 64, SINGLE_BODIES
    ),
]


@contextmanager
def run_server(
    command, port, readiness_path, directory=REPOSITORY_ROOT, cpu=SERVER_CPU, **variables
):
    """Run `command` on `cpu`, and yield its URL once `readiness_path` is routed."""
    url = f"http://127.0.0.1:{port}"

    def is_ready():
        with suppress(httpx2.TransportError):
            return httpx2.get(url + readiness_path, trust_env=False).status_code != 404
        return False

    with subprocess.Popen(
        pin_to_cpu(command, cpu), cwd=directory, env=os.environ | variables
    ) as process:
        try:
            wait_until(is_ready, timeout_seconds=120)
            yield url
        finally:
            process.terminate()


def run_baseline(module_name, **options):
    port, app = find_free_port(), f"benchmarks.baselines.{module_name}:app"
    command = [sys.executable, "-m", "uvicorn", app, "--port", str(port)]
    command += ["--no-access-log", "--no-proxy-headers", "--log-level", "warning"]
    return run_server(command, port, DECISION_PATH, **options)


@contextmanager
def run_calibrant(cpu):
    """Yield a server with a fitted dataset, then check that it dropped no decision record."""
    with (
        TemporaryDirectory() as directory,
        ServerProcess(directory, command=pin_to_cpu(CLI_COMMAND, cpu), **API_KEYS) as server,
    ):
        for name, option_count in {"tickets": 10, "wide": WIDE_OPTION_COUNT}.items():
            dataset = DatasetClient(server.client, name)
            dataset.update_settings(target_accuracy=0.9 if name == "tickets" else 0.5)
            dataset.fit(list(generate_peaked_answers(2000, option_count, labelled=True)))
        yield server
        if unrecorded_count := count_unrecorded_decisions(server):
            raise SystemExit(f"{unrecorded_count} decisions were not recorded")


def count_unrecorded_decisions(server):
    lines = server.client.get("/metrics").text.splitlines()
    samples = [line for line in lines if line.startswith("calibrant_unrecorded_decisions_total")]
    return int(sum(float(sample.split()[-1]) for sample in samples))


def compute_median_throughput(results):
    return median(result.requests_per_second for result in results)


def compute_median_ratio(results, baseline_results):
    """Compare the runs of each round, because the machine's speed changes between rounds."""
    pairs = zip(results, baseline_results, strict=True)
    return median(ours.requests_per_second / theirs.requests_per_second for ours, theirs in pairs)


def format_load_results(results):
    p99_ms = median(result.p99_ms for result in results)
    return f"{compute_median_throughput(results):,.0f} ({p99_ms:.1f})"


def compare_with_baselines(seconds, round_count):
    baseline_titles = [title for name in BASELINE_MODULES for title in (name, "Ratio")]
    print_header("Requests per second (p99, ms)", "Calibrant", *baseline_titles)
    run_test = partial(run_load_test, seconds=seconds, cpu=WRK_CPU)
    with ExitStack() as stack:
        calibrant_url = stack.enter_context(run_calibrant(SERVER_CPU)).url
        baseline_urls = [
            stack.enter_context(run_baseline(module)) for module in BASELINE_MODULES.values()
        ]
        for case in CASES:
            options = {
                "connection_count": case.connection_count,
                "unique_header": case.unique_header,
            }
            results = {url: [] for url in (calibrant_url, *baseline_urls)}
            for url in list(results) * round_count:
                bodies = (
                    case.bodies if url == calibrant_url else case.baseline_bodies or case.bodies
                )
                results[url].append(run_test(url + case.path, bodies, **options))
            cells = [format_load_results(results[calibrant_url])]
            for url in baseline_urls:
                ratio = compute_median_ratio(results[calibrant_url], results[url])
                cells += [format_load_results(results[url]), f"{ratio:.2f}x"]
            print_row(case.title, *cells)


def compare_with_mlserver(virtualenv, seconds, round_count):
    run_test = partial(run_load_test, connection_count=16, seconds=seconds, cpu=WRK_CPU)
    calibrant_results, mlserver_results = [], []
    with TemporaryDirectory() as directory, run_calibrant(SERVER_CPU) as server:
        port = find_free_port()
        command = mlserver.prepare_server(virtualenv, directory, port)
        with run_server(command, port, mlserver.READINESS_PATH, directory) as url:
            for _ in range(round_count):
                calibrant_results.append(run_test(server.url + DECISION_PATH, SINGLE_BODIES))
                mlserver_results.append(run_test(url + mlserver.INFERENCE_PATH, mlserver.BODIES))
    calibrant_rate = compute_median_throughput(calibrant_results)
    mlserver_rate = compute_median_throughput(mlserver_results)
    print(
        f"Single, no id: {calibrant_rate:,.0f} per second, "
        f"MLServer {mlserver_rate:,.0f}: {calibrant_rate / mlserver_rate:.2f}x"
    )


def benchmark_latency_during_jobs(round_count):
    upload_body = encode_batch(generate_answers(100_000, 10, seed=7, labelled=True, with_ids=True))
    with run_calibrant(cpu=None) as server:
        url, dataset = server.url + DECISION_PATH, DatasetClient(server.client, "large")
        jobs = {
            "upload": lambda: assert_success(dataset.request("PUT", "/answers", upload_body)),
            "fit": dataset.fit,
        }
        for decision_kind, bodies in {"no id": SINGLE_BODIES, "recorded": BODIES_WITH_IDS}.items():
            for job_name, job in jobs.items():
                p99_latencies, job_durations = [], []
                for _ in range(round_count):
                    with generate_load(url, bodies, connection_count=16, seconds=120) as result:
                        job_durations.append(measure_seconds(job))
                    p99_latencies.append(result.p99_ms)
                print(
                    f"p99 of decisions ({decision_kind}) during a 100,000-answer {job_name}: "
                    f"{median(p99_latencies):.1f} ms; "
                    f"the {job_name} took {median(job_durations):.1f} s",
                    flush=True,
                )


def benchmark_small_fits():
    with run_calibrant(cpu=None) as server:
        for option_count in (10, 77):
            dataset = DatasetClient(server.client, f"small-{option_count}")
            dataset.upload(list(generate_answers(770, option_count, labelled=True)))
            seconds = measure_median_seconds(dataset.fit, repeat_count=7)
            print(f"auto and its report over HTTP, 770 x {option_count}: {1000 * seconds:.0f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=1, help="the duration of each run")
    parser.add_argument("--rounds", type=int, default=11, help="runs per server and case")
    parser.add_argument("--mlserver", help="a virtualenv with mlserver-sklearn and msgspec")
    parser.add_argument("--throughput-only", action="store_true", help="skip jobs and fits")
    arguments = parser.parse_args()
    compare_with_baselines(arguments.seconds, arguments.rounds)
    if arguments.mlserver:
        compare_with_mlserver(arguments.mlserver, arguments.seconds, arguments.rounds)
    if arguments.throughput_only:
        return
    benchmark_latency_during_jobs(JOB_ROUND_COUNT)
    benchmark_small_fits()
    subprocess.run([sys.executable, "-m", "benchmarks.core_speed"], cwd=REPOSITORY_ROOT, check=True)


if __name__ == "__main__":
    main()
