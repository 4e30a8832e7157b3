import shutil

import psutil
import pytest

from tests.support.http import CONFIDENT_ANSWER, DatasetClient, simulate_two_option_answers
from tests.support.server import ServerProcess, wait_until


def wait_for_log(server, text, count=1):
    wait_until(lambda: server.log_path.read_text().count(text) >= count)


def list_workers(server):
    """Return the worker processes, oldest first."""
    children = psutil.Process(server.process.pid).children()
    workers = [child for child in children if "--multiprocessing-fork" in child.cmdline()]
    return sorted(workers, key=psutil.Process.create_time)


def test_worker_outlives_another_during_postgresql_outage(outage_cluster, tmp_path):
    url = outage_cluster.create_database()
    with ServerProcess(tmp_path, "--workers", "2", CALIBRANT_DATABASE_URL=url) as server:
        dataset = DatasetClient(server.client, "tickets")
        server.client.headers["Connection"] = "close"
        wait_for_log(server, "startup complete", count=2)
        first, second = list_workers(server)
        dataset.update_settings()
        wait_until(lambda: all(dataset.request("GET", "/options").is_success for _ in range(50)))
        with outage_cluster.stop_temporarily():
            first.kill()
            wait_for_log(server, '"exit_code": 3')
            assert dataset.decide(CONFIDENT_ANSWER)["reason"] == "no_calibrator"
            second.kill()
            assert server.process.wait(timeout=120) == 1


@pytest.mark.skipif(not psutil.LINUX, reason="other systems keep named files in TMPDIR")
def test_server_survives_removal_of_tmpdir_and_leaves_no_files(tmp_path):
    temporary_directory = tmp_path / "temporary"
    temporary_directory.mkdir()
    with ServerProcess(tmp_path, "--workers", "2", TMPDIR=str(temporary_directory)) as server:
        dataset = DatasetClient(server.client, "tickets")
        wait_for_log(server, "startup complete", count=2)  # Each worker has chosen its TMPDIR.
        shutil.rmtree(temporary_directory)
        dataset.fit(simulate_two_option_answers(2000), method="temperature")
        assert dataset.decide(CONFIDENT_ANSWER)["decision"] == "act"
        assert 'calibrant_decisions_total{dataset="tickets"' in server.client.get("/metrics").text
        workers = list_workers(server)
        server.process.kill()
        wait_until(lambda: all(has_exited(worker) for worker in workers))
    assert not [*temporary_directory.iterdir()]


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
