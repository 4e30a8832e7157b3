import os
import resource
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest

from tests.production.crashes import run_crash_rounds
from tests.support.http import (
    CONFIDENT_ANSWER,
    DatasetClient,
    assert_problem_response,
    simulate_two_option_answers,
)
from tests.support.jobs import block_job_completion, list_job_processes
from tests.support.server import OVERRIDDEN_CLI_COMMAND, ServerProcess, wait_until


def test_acknowledged_writes_survive_sigkill(create_database, tmp_path):
    with ServerProcess(
        tmp_path,
        command=OVERRIDDEN_CLI_COMMAND,
        CALIBRANT_DATABASE_URL=create_database(),
        TMPDIR=str(tmp_path),
    ) as server:
        assert run_crash_rounds(server, rounds=2)["decide_and_label"] > 0


def test_sigterm_completes_in_flight_requests_and_flushes_counters(tmp_path):
    with (
        ServerProcess(tmp_path, command=OVERRIDDEN_CLI_COMMAND) as server,
        ThreadPoolExecutor() as pool,
    ):
        dataset = DatasetClient(server.client, "tickets")
        dataset.upload(simulate_two_option_answers(30_000))
        with block_job_completion(server):
            fit_future = pool.submit(dataset.fit)
            wait_until(lambda: list_job_processes(server))
            dataset.decide(CONFIDENT_ANSWER, revision="default")
            os.killpg(server.process.pid, signal.SIGTERM)
        assert fit_future.result()["answers"] == 30_000
        server.process.wait()
        server.start()
        assert dataset.get("/monitor")["decisions"] == 1
        assert dataset.decide(CONFIDENT_ANSWER)["calibrator"] == 1


def test_worker_survives_killed_fit_process(tmp_path):
    # The shared server may run another dataset's automatic refit, which is a job too.
    with ServerProcess(tmp_path) as server, ThreadPoolExecutor() as pool:
        dataset = DatasetClient(server.client, "tickets")
        dataset.upload(simulate_two_option_answers(2000))
        with block_job_completion(server):
            fit_future = pool.submit(dataset.request, "POST", "/calibrators")
            (job,) = wait_until(lambda: list_job_processes(server))
            job.kill()
        assert_problem_response(fit_future.result(), 503, "job_died")
        assert dataset.fit(method="temperature")["version"] == 1


@pytest.mark.skipif(not psutil.LINUX, reason="setting another process's rlimit requires Linux")
def test_full_disk_returns_507_without_corruption(tmp_path):
    with ServerProcess(tmp_path) as server:
        dataset = DatasetClient(server.client, "tickets")
        dataset.fit(simulate_two_option_answers(2000), method="temperature")
        process = psutil.Process(server.process.pid)
        process.rlimit(psutil.RLIMIT_FSIZE, (20_000, resource.RLIM_INFINITY))
        for answer_count in (5, 5000):  # The larger upload fails earlier, in its temporary file.
            response = dataset.request("PUT", "/answers", simulate_two_option_answers(answer_count))
            assert_problem_response(response, 507, "disk_full")
        decision = dataset.decide({"id": 1, **CONFIDENT_ANSWER})
        assert (decision["decision"], decision["recorded"]) == ("act", False)

        process.rlimit(psutil.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
        assert dataset.upload(simulate_two_option_answers(5))["replaced"] == 2000
    with closing(sqlite3.connect(tmp_path / "calibrant.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.mark.skipif(not psutil.LINUX, reason="prlimit requires Linux")
def test_refused_upload_releases_its_space_and_deletion_works_on_a_full_disk(tmp_path):
    max_file_bytes = 1_500_000
    command = ["prlimit", f"--fsize={max_file_bytes}", *OVERRIDDEN_CLI_COMMAND]
    path = tmp_path / "calibrant.db"
    with ServerProcess(tmp_path, command=command) as server:
        dataset = DatasetClient(server.client, "tickets")
        dataset.upload(simulate_two_option_answers(100))
        response = server.client.put(
            "/v1/datasets/tickets/answers",
            content="confidence,correct\n" + "0.9,1\n0.6,0\n" * 30_000,
            headers={"content-type": "text/csv"},
        )
        assert_problem_response(response, 507, "disk_full")
        assert path.stat().st_size < max_file_bytes / 4

        traffic = simulate_two_option_answers(5000)
        batches = (dataset.decide_batch(traffic[i : i + 100]) for i in range(0, 5000, 100))
        assert [batch[0]["recorded"] for batch in batches][::49] == [True, False]
        assert dataset.request("DELETE").is_success
        wait_until(lambda: path.stat().st_size < max_file_bytes / 4)
        assert dataset.upload(simulate_two_option_answers(100))["total"] == 100
