import http.client
import json
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from calibrant import limits
from calibrant.errors import QueueFullError
from calibrant.services.background.process_runner import ProcessRunner
from calibrant.storage.database import Database
from tests.support.http import (
    CONFIDENT_ANSWER,
    DatasetClient,
    assert_problem_response,
    simulate_two_option_answers,
)
from tests.support.server import CLI_COMMAND, REPOSITORY_ROOT, ServerProcess, wait_until

MAX_MEMORY_KIB = 1_000_000
STEP = {"name": "s", "confidence": 1}


@pytest.fixture(scope="module")
def limited_dataset(tmp_path_factory):
    """A dataset on a server with a per-process memory limit."""
    set_limit = f"ulimit -d {MAX_MEMORY_KIB}" if sys.platform == "linux" else ":"
    command = ["sh", "-c", f'{set_limit} && exec "$@"', "sh", *CLI_COMMAND]
    with ServerProcess(tmp_path_factory.mktemp("limits"), command=command) as server:
        dataset = DatasetClient(server.client, "tickets")
        dataset.update_settings()
        yield dataset
        assert dataset.decide(CONFIDENT_ANSWER)["reason"] == "no_calibrator"


@pytest.mark.parametrize(
    ("method", "path", "max_bytes"),
    [
        ("POST", "/decisions", limits.MAX_SMALL_BODY_BYTES),
        ("POST", "/labels", limits.MAX_SMALL_BODY_BYTES),
        ("PUT", "", limits.MAX_SMALL_BODY_BYTES),
        ("POST", "/decisions/batch", limits.MAX_BATCH_BODY_BYTES),
        ("PUT", "/answers", limits.MAX_FILE_BODY_BYTES),
        ("POST", "/evaluations", limits.MAX_FILE_BODY_BYTES),
    ],
)
def test_excessive_content_length_is_rejected_before_reading(
    limited_dataset, method, path, max_bytes
):
    connection = http.client.HTTPConnection("127.0.0.1", limited_dataset.client.base_url.port)
    connection.request(
        method, f"/v1/datasets/tickets{path}", headers={"content-length": max_bytes + 1}
    )
    response = connection.getresponse()
    assert (response.status, json.load(response)["code"]) == (413, "body_too_large")
    connection.close()


@pytest.mark.parametrize(("path", "size_mib"), [("/decisions", 5), ("/decisions/batch", 65)])
def test_chunked_body_is_rejected_at_the_limit(limited_dataset, path, size_mib):
    chunks = (b" " * limits.MIB for _ in range(size_mib))
    assert_problem_response(
        limited_dataset.client.post(f"/v1/datasets/tickets{path}", content=chunks),
        413,
        "body_too_large",
    )


@pytest.mark.parametrize(
    ("path", "build_body"),
    [
        ("/decisions", lambda: {"logits": [0] * (limits.MAX_OPTIONS_PER_STEP + 1)}),
        ("/decisions", lambda: {"steps": [STEP] * (limits.MAX_STEPS + 1)}),
        ("/decisions", lambda: {"id": "x" * (limits.MAX_TEXT_LENGTH + 1), **CONFIDENT_ANSWER}),
        ("/decisions", lambda: {"probabilities": {"x" * (limits.MAX_TEXT_LENGTH + 1): 1}}),
        ("/decisions", lambda: b'{"confidence": 1, "note": ' + b"[" * 1_000_000),
        ("/decisions/batch", lambda: [{"confidence": 1}] * (limits.MAX_ANSWERS_PER_BATCH + 1)),
        (
            "/labels",
            lambda: {"labels": [{"id": 1, "label": 1}] * (limits.MAX_LABELS_PER_REQUEST + 1)},
        ),
    ],
)
def test_input_over_a_limit_returns_413(limited_dataset, path, build_body):
    assert_problem_response(limited_dataset.request("POST", path, build_body()), 413)


def test_millions_of_empty_answers_are_rejected_within_memory_limit(limited_dataset):
    assert_problem_response(
        limited_dataset.request("PUT", "/answers", b"[" + b"{}," * 30_000_000 + b"{}]"), 422
    )


def test_answer_and_revision_counts_are_limited(dataset, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ANSWERS_PER_REVISION", 10)
    monkeypatch.setattr(limits, "MAX_REVISIONS", 1)
    dataset.upload(simulate_two_option_answers(8))
    assert_problem_response(
        dataset.request("POST", "/answers", simulate_two_option_answers(3, seed=1)), 413
    )
    assert_problem_response(
        dataset.request("PUT", "/answers", simulate_two_option_answers(11)), 413
    )
    assert_problem_response(
        dataset.request("PUT", "/answers", simulate_two_option_answers(1), revision="v2"), 413
    )
    assert dataset.upload(simulate_two_option_answers(10), "POST")["total"] == 10


def block_until_released(_database, started_path, release_path):
    """A job that signals through files, since it runs in another process."""
    started_path.touch()
    return wait_until(release_path.exists)


def test_job_is_rejected_with_429_while_the_queue_is_full(monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "MAX_RUNNING_JOBS", 2)
    monkeypatch.setattr(limits, "MAX_QUEUED_JOBS", 0)
    started_paths = [tmp_path / f"started-{index}" for index in range(2)]
    extra_path, release_path = tmp_path / "started-extra", tmp_path / "release"
    with closing(Database(f"sqlite:///{tmp_path}/jobs.db")) as database:
        runner = ProcessRunner(database)
        with ThreadPoolExecutor() as pool:
            futures = [
                pool.submit(runner.run, block_until_released, started_path, release_path)
                for started_path in started_paths
            ]
            try:
                wait_until(lambda: all(path.exists() for path in started_paths))
                with pytest.raises(QueueFullError) as raised:
                    runner.run(block_until_released, extra_path, release_path)
            finally:
                release_path.touch()
        assert (raised.value.status, raised.value.code) == (429, "too_many_jobs")
        assert not extra_path.exists()
        assert all(future.result() for future in futures)
        assert runner.run(block_until_released, extra_path, release_path)


def test_documented_limits_match_the_constants():
    page = (REPOSITORY_ROOT / "docs/production.md").read_text()
    documented_limits = {
        name: int(number.replace(",", "")) * (limits.MIB if unit else 1)
        for number, unit, name in re.findall(r"\| ([\d,]+)( MiB)? \| `(\w+)` \|", page)
    }
    assert documented_limits == {
        name: value for name, value in vars(limits).items() if name.isupper() and name != "MIB"
    }
