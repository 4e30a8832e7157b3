"""The latency and memory use of the routes and commands, over a range of input sizes."""

import argparse
import math
import subprocess
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from tempfile import TemporaryDirectory

import msgspec

from benchmarks.support.servers import measure_pss_bytes, measure_rss_bytes
from benchmarks.support.tables import print_header, print_row
from benchmarks.support.timing import measure_median_seconds, measure_seconds
from benchmarks.support.workloads import encode_batch, generate_answers, simulate_classifier
from calibrant.services.demo.simulation import simulate_tickets
from tests.support.http import DatasetClient, extract_labels
from tests.support.server import CLI_COMMAND, ServerProcess, build_environment

BATCH_SIZE = 1000
CHAT_OPTIONS = list("ABCDEFGHIJ")
# (answer count, option count)
SHAPES = [(10_000, 2), (10_000, 10), (10_000, 77), (10_000, 1000), (100_000, 10), (1_000_000, 10)]
AUDIT_COUNTS = (10_000, 100_000, 300_000)
DATASET_COUNT = 1000


@dataclass
class PeakMemory:
    megabytes: int = 0


@contextmanager
def track_peak_memory(server):
    """Yield a `PeakMemory` that tracks the resident set size of the server's largest process."""
    peak, stop_event = PeakMemory(), threading.Event()

    def poll_memory():
        while not stop_event.wait(0.02):
            peak.megabytes = max(peak.megabytes, max(measure_rss_bytes(server)) // 10**6)

    threading.Thread(target=poll_memory).start()
    try:
        yield peak
    finally:
        stop_event.set()


def measure_latency_ms(operation, repeat_count=5):
    """Return the median latency of `operation` in milliseconds, formatted as a table cell."""
    return f"{1000 * measure_median_seconds(operation, repeat_count):,.1f}"


def prepare_request(dataset, method, path="", body=None, **query):
    """Return a function that sends the request and raises on an error status."""
    return lambda: dataset.request(method, path, body, **query).raise_for_status()


def generate_chat_answers(answer_count):
    """Yield answers in OpenAI's Chat Completions format, each with ten `top_logprobs`."""
    probabilities, labels = simulate_classifier(answer_count, len(CHAT_OPTIONS), seed=0)
    for index, (row, label) in enumerate(zip(probabilities.clip(1e-9), labels, strict=True)):
        top_logprobs = [
            {"token": option, "logprob": math.log(probability)}
            for option, probability in zip(CHAT_OPTIONS, row, strict=True)
        ]
        token = top_logprobs[row.argmax()] | {"top_logprobs": top_logprobs}
        response = {"choices": [{"logprobs": {"content": [token]}}]}
        yield {"id": index, "label": CHAT_OPTIONS[label], "format": "openai", "response": response}


def benchmark_dataset(server, title, answers, **settings):
    """Print one row of the `benchmark_input_sizes` table. `answers` is an iterator."""
    dataset, first_batch = DatasetClient(server.client, "sized"), list(islice(answers, BATCH_SIZE))
    upload_body = encode_batch(chain(first_batch, answers))
    dataset.update_settings(**settings)
    without_ids = [answer | {"id": None} for answer in first_batch]
    bulk_requests = [
        prepare_request(dataset, "PUT", "/answers", upload_body),
        prepare_request(dataset, "POST", "/calibrators"),
        prepare_request(dataset, "POST", "/evaluations", upload_body),
        prepare_request(dataset, "GET", "/answers"),
        prepare_request(dataset, "GET", "/comparison", before="default", after="default"),
    ]
    with track_peak_memory(server) as peak:
        durations = [f"{measure_seconds(request):.2f}" for request in bulk_requests]
    interactive_requests = [
        prepare_request(dataset, "POST", "/decisions", msgspec.json.encode(without_ids[0])),
        prepare_request(dataset, "POST", "/decisions/batch", encode_batch(without_ids)),
        prepare_request(dataset, "POST", "/answers", encode_batch(first_batch[:1])),
        prepare_request(dataset, "GET", "/threshold", target_accuracy=0.97),
        prepare_request(dataset, "GET", "/plan"),
        prepare_request(dataset, "GET", "/calibrators/1"),
    ]
    latencies = [measure_latency_ms(request, repeat_count=3) for request in interactive_requests]
    print_row(title, *durations, peak.megabytes, *latencies)
    dataset.request("DELETE")
    time.sleep(len(upload_body) / 2e7)  # Let the background task delete the dataset's answers.


def benchmark_input_sizes(server):
    bulk_titles = ["Upload, s", "Fit, s", "Evaluate, s", "Export, s", "Compare, s", "Peak MB"]
    interactive_titles = ["Decide", "Batch", "Add one", "Threshold", "Plan", "Get calibrator"]
    print_header("Answers", *bulk_titles, *interactive_titles)
    benchmark_dataset(server, "10,000 of two steps", iter(simulate_tickets(10_000, seed=0)))
    benchmark_dataset(
        server, "10,000 chat responses", generate_chat_answers(10_000), options=CHAT_OPTIONS
    )
    for answer_count, option_count in SHAPES:
        answers = generate_answers(answer_count, option_count, labelled=True, with_ids=True)
        benchmark_dataset(server, f"{answer_count:,} x {option_count:,}", answers)


def benchmark_audit_history(server):
    titles = ["Record 1,000", "Label an error", "Look up", "List unlabelled", "Monitor"]
    print_header("Labelled audits", *titles)
    dataset = DatasetClient(server.client, "live")
    dataset.update_settings(audit_rate=1, target_accuracy=0.95)
    dataset.fit(list(generate_answers(2000, 10, labelled=True)))
    batch_count = 0
    for audit_count in AUDIT_COUNTS:
        while batch_count * BATCH_SIZE < audit_count:
            batch_count += 1
            answers = list(
                generate_answers(BATCH_SIZE, 10, seed=batch_count, labelled=True, with_ids=True)
            )
            request = prepare_request(dataset, "POST", "/decisions/batch", encode_batch(answers))
            record_seconds = measure_seconds(request)
            dataset.submit_labels(extract_labels(answers))
        decisions = dataset.decide_batch(answers)
        acted_ids = (decision["id"] for decision in decisions if decision["decision"] == "act")
        operations = [
            lambda ids=acted_ids: dataset.submit_labels([{"id": next(ids), "correct": False}]),
            prepare_request(dataset, "GET", "/decisions", id=answers[0]["id"]),
            prepare_request(dataset, "GET", "/decisions", awaiting_label=True),
            prepare_request(dataset, "GET", "/monitor"),
        ]
        latencies = map(measure_latency_ms, operations)
        print_row(f"{audit_count:,}", f"{1000 * record_seconds:.0f}", *latencies)


def benchmark_commands(server):
    path = server.directory / "answers.jsonl"
    answers = generate_answers(770, 10, labelled=True, with_ids=True)
    path.write_bytes(msgspec.json.Encoder().encode_lines(answers))
    run_command = partial(
        subprocess.run,
        env=build_environment(CALIBRANT_URL=server.url),
        cwd=server.directory,
        capture_output=True,
        check=True,
    )
    print_header("Command", "ms")
    for arguments in (
        ["--help"],
        *([command, "cli", path.name] for command in ("fit", "evaluate", "decide")),
        ["compare", "cli", "default", "default"],
        ["status", "cli"],
    ):
        latency = measure_latency_ms(partial(run_command, [*CLI_COMMAND, *arguments]))
        print_row(arguments[0], latency)


def benchmark_startup(server, title):
    server.stop()
    seconds = measure_seconds(server.start)
    megabytes = sum(measure_pss_bytes(server)) / 10**6
    print(f"{title}: ready in {seconds:.1f} s, {megabytes:.0f} MB when idle", flush=True)


def benchmark_many_datasets(server):
    body = encode_batch(generate_answers(300, 2, labelled=True))
    for index in range(DATASET_COUNT):
        dataset = DatasetClient(server.client, f"many-{index}")
        dataset.request("PUT", "/answers", body).raise_for_status()
        dataset.fit(method="platt")
    benchmark_startup(server, f"{DATASET_COUNT:,} fitted datasets")
    requests = {
        "List the datasets": lambda: server.client.get("/v1/datasets").raise_for_status(),
        "Dashboard index": lambda: server.client.get("/").raise_for_status(),
        "Metrics": lambda: server.client.get("/metrics").raise_for_status(),
        "Read settings": prepare_request(dataset, "GET"),
        "Change settings": prepare_request(dataset, "PUT", "", {"assurance": 0.8}),
        "List revisions": prepare_request(dataset, "GET", "/revisions"),
        "List calibrators": prepare_request(dataset, "GET", "/calibrators"),
        "Activate": prepare_request(dataset, "POST", "/calibrators/1/activate"),
        "Clear a breach": prepare_request(dataset, "DELETE", "/breach"),
        "Decide": prepare_request(dataset, "POST", "/decisions", next(generate_answers(1, 2))),
    }
    print_header("Request", "ms")
    for title, request in requests.items():
        print_row(title, measure_latency_ms(request))


BENCHMARKS = {
    "sizes": benchmark_input_sizes,
    "by_history": benchmark_audit_history,
    "commands": benchmark_commands,
    "many_datasets": benchmark_many_datasets,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=BENCHMARKS)
    selected = parser.parse_args().only
    for name in [selected] if selected else BENCHMARKS:
        with TemporaryDirectory() as directory, ServerProcess(directory) as server:
            benchmark_startup(server, "No datasets")
            BENCHMARKS[name](server)


if __name__ == "__main__":
    main()
