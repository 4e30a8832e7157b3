import http.client
import json
import os
import select
import socket
import sys
import time
from contextlib import ExitStack, closing, suppress

import psutil
import pytest

from tests.support.http import DatasetClient, simulate_two_option_answers
from tests.support.jobs import block_job_completion, list_job_processes
from tests.support.server import ServerProcess, wait_until

OPEN_FILE_LIMIT = 256
SERVE_SCRIPT = f"""
import resource
from calibrant import cli, limits

resource.setrlimit(resource.RLIMIT_NOFILE, ({OPEN_FILE_LIMIT}, {OPEN_FILE_LIMIT}))
limits.MAX_STALL_SECONDS = %d
limits.MAX_RUNNING_JOBS = limits.MAX_QUEUED_JOBS = 1
cli.main()
"""


def create_server(directory, timeout_seconds):
    return ServerProcess(directory, command=[sys.executable, "-c", SERVE_SCRIPT % timeout_seconds])


def build_head(method, path, content_length=100_000):
    head = f"{method} /v1/datasets/tickets{path} HTTP/1.1\r\nHost: localhost\r\n"
    return f"{head}Content-Length: {content_length}\r\n\r\n".encode()


@pytest.fixture
def send_bytes():
    """A function that opens a connection, sends `data` and returns the socket."""
    with ExitStack() as stack:

        def open_connection(server, data):
            connection = socket.create_connection(("127.0.0.1", server.port), timeout=60)
            stack.enter_context(connection).sendall(data)
            return connection

        yield open_connection


def read_problem(connection):
    with closing(http.client.HTTPResponse(connection)) as response:
        response.begin()
        assert response.headers["X-Request-Id"]
        return response.status, json.load(response)["code"]


def test_stalled_and_trickling_requests_time_out(tmp_path, send_bytes):
    with create_server(tmp_path, timeout_seconds=2) as server:
        DatasetClient(server.client, "tickets").update_settings()
        routes = [("POST", "/decisions"), ("POST", "/decisions/batch"), ("PUT", "/answers")]
        stalled = [send_bytes(server, build_head(*route) + b"[") for route in routes]
        stalled.append(send_bytes(server, b"GET /healthz HTTP/1.1\r\nHo"))
        silent = send_bytes(server, b"")
        rejected = send_bytes(server, build_head("PUT", "/unknown"))
        assert read_problem(rejected) == (404, "not_found")
        rejected.sendall(b" ")
        steady = send_bytes(server, build_head("PUT", "", 4_000_000))
        trickling = send_bytes(server, build_head("POST", "/labels"))

        sent_bytes = 0
        while not select.select([trickling], [], [], 0.1)[0]:
            with suppress(ConnectionError):
                trickling.sendall(b" ")
            steady.sendall(b" " * 2000)
            sent_bytes += 2000
        for connection in (*stalled, trickling):
            assert read_problem(connection) == (408, "request_timeout")
        assert silent.recv(1) == rejected.recv(1) == b""
        steady.sendall(b"{}".rjust(4_000_000 - sent_bytes))
        assert steady.recv(12) == b"HTTP/1.1 200"


@pytest.fixture(scope="module")
def long_timeout_server(tmp_path_factory):
    with create_server(tmp_path_factory.mktemp("protocol"), timeout_seconds=3600) as server:
        yield server


def test_pipelined_requests_are_served_and_an_idle_connection_is_closed(tmp_path, send_bytes):
    script = (
        "from calibrant import cli; from calibrant.server import supervisor; "
        "supervisor._KEEP_ALIVE_TIMEOUT_SECONDS = 1; cli.main()"
    )
    request = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
    with (
        ServerProcess(tmp_path, command=[sys.executable, "-c", script]) as server,
        send_bytes(server, 3 * request).makefile("rb") as responses,
    ):
        assert responses.read().count(b"HTTP/1.1 200") == 3  # `read` returns at the end of file.


def test_queued_fit_is_cancelled_on_disconnect_and_blocks_no_other_queue(
    long_timeout_server, send_bytes
):
    server = long_timeout_server
    dataset = DatasetClient(server.client, "tickets")
    dataset.upload(simulate_two_option_answers(5000))
    pool = [{"id": index, "confidence": index / 2000} for index in range(2000)]
    assert dataset.request("PUT", "/pool", pool).is_success
    fit_request = build_head("POST", "/calibrators", 0)
    with block_job_completion(server):  # The job must not be suspended with the write lock.
        running = send_bytes(server, fit_request)
        (job,) = wait_until(lambda: list_job_processes(server))
        job.suspend()
        wait_until(lambda: job.status() == psutil.STATUS_STOPPED)
    try:
        waiting = {send_bytes(server, fit_request) for _ in range(2)}
        (rejected,), _, _ = select.select(waiting, [], [], 60)
        assert read_problem(rejected) == (429, "too_many_jobs")
        (waiting - {rejected}).pop().close()
        wait_until(lambda: '/calibrators", "status": 400' in server.log_path.read_text())
        assert dataset.get("/queue")["items"]
        for path, table in (
            ("decisions/batch", "confidence\n1\n"),
            ("labels", "id,correct\n1,1\n"),
        ):
            response = server.client.post(
                f"/v1/datasets/tickets/{path}", content=table, headers={"content-type": "text/csv"}
            )
            assert response.is_success, response.text
    finally:
        job.resume()
    assert running.recv(10) == b"HTTP/1.1 2"
    assert dataset.fit(method="temperature")["version"] == 2


def test_queued_batch_is_cancelled_on_disconnect(long_timeout_server, send_bytes):
    server, table = long_timeout_server, b"id,score\n1,0.5\n"
    DatasetClient(server.client, "tickets").update_settings()
    head = build_head("POST", "/decisions/batch?revision=scores", len(table))
    request = head.replace(b"Host:", b"Content-Type: text/csv\r\nHost:") + table
    with block_job_completion(server):
        running = send_bytes(server, request)
        wait_until(lambda: list_job_processes(server))
        waiting = {send_bytes(server, request) for _ in range(2)}
        (rejected,), _, _ = select.select(waiting, [], [], 60)
        assert read_problem(rejected) == (429, "too_many_jobs")
        (waiting - {rejected}).pop().close()
        wait_until(lambda: '/decisions/batch", "status": 400' in server.log_path.read_text())
    assert running.recv(12) == b"HTTP/1.1 200"


def test_stalled_uploads_neither_exhaust_descriptors_nor_delay_shutdown(
    long_timeout_server, send_bytes
):
    server, upload_head = long_timeout_server, build_head("PUT", "/answers")
    stalled = [send_bytes(server, upload_head) for _ in range(OPEN_FILE_LIMIT // 3)]
    assert read_problem(stalled[0]) == (408, "request_timeout")
    assert send_bytes(server, b"GET /healthz HTTP/1.0\r\n\r\n").recv(12) == b"HTTP/1.1 200"
    assert server.stop() == os.EX_OK
    assert read_problem(stalled[-1]) == (408, "request_timeout")


def test_shutdown_waits_for_a_slow_reader_but_not_for_a_stopped_one(tmp_path, send_bytes):
    body = json.dumps([{"confidence": 0.9}] * 100_000).encode()  # The response has 18 MB.
    request = build_head("POST", "/decisions/batch", len(body)) + body
    with create_server(tmp_path, timeout_seconds=3600) as server:
        DatasetClient(server.client, "tickets").update_settings()
        stopped, slow = send_bytes(server, request), send_bytes(server, request)
        assert stopped.recv(12) == b"HTTP/1.1 200"
        with closing(http.client.HTTPResponse(slow)) as response:
            response.begin()
            server.process.terminate()
            chunks = []
            for _ in range(70):  # 150 KB/s, for longer than the timeout
                chunks.append(response.read(15_000))
                time.sleep(0.1)
            assert len(json.loads(b"".join(chunks) + response.read())["decisions"]) == 100_000
        assert server.process.wait() == os.EX_OK
    assert "timeout graceful shutdown exceeded" not in server.log_path.read_text()
