"""uvicorn's own handling is the reference. It serves any request with a session cookie."""

import http.client
import json
import os
import socket
import sys
import time
from contextlib import closing

import psutil
import pytest

from tests.support.http import CONFIDENT_ANSWER, DatasetClient, simulate_two_option_answers
from tests.support.jobs import lock_database
from tests.support.server import ServerProcess, wait_until
from tests.support.timeouts import TIMEOUT_SECONDS

KEYS = {"CALIBRANT_ADMIN_KEYS": "admin-key", "CALIBRANT_CLIENT_KEYS": "client-key"}
HEALTH_REQUEST = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
SERVE_SCRIPT = """
from uvicorn.protocols.http.httptools_impl import RequestResponseCycle

import tests.support.overrides
from calibrant import cli, limits

run_asgi = RequestResponseCycle.run_asgi


async def run_with_marker(cycle, app):
    cycle.default_headers = [*cycle.default_headers, (b"x-uvicorn", b"1")]
    await run_asgi(cycle, app)


RequestResponseCycle.run_asgi = run_with_marker
limits.MAX_STALL_SECONDS = %d
cli.main()
"""


def create_server(directory, stall_seconds=TIMEOUT_SECONDS):
    command = [sys.executable, "-c", SERVE_SCRIPT % stall_seconds]
    return ServerProcess(directory, command=command, **KEYS)


@pytest.fixture(scope="module")
def fitted_server(tmp_path_factory):
    with create_server(tmp_path_factory.mktemp("direct")) as server:
        DatasetClient(server.client, "tickets").fit(simulate_two_option_answers(2000))
        yield server


def build_request(body, *headers, path="tickets/decisions", key="client-key"):
    content = json.dumps(body)
    lines = (
        f"POST /v1/datasets/{path} HTTP/1.1",
        "Host: localhost",
        f"Authorization: Bearer {key}",
        f"Content-Length: {len(content)}",
        *headers,
    )
    return "\r\n".join((*lines, "", content)).encode()


class Connection:
    def __init__(self, server):
        self.socket = socket.create_connection(("127.0.0.1", server.port), TIMEOUT_SECONDS)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.reader = self.socket.makefile("rb")

    def send_parts(self, *parts):
        """Pause after each part, so that the server usually reads it alone."""
        for part in parts:
            self.socket.sendall(part)
            time.sleep(0.02)

    def read_response(self):
        status = int(self.reader.readline().split()[1])
        headers = dict(http.client.parse_headers(self.reader))
        assert headers.pop("date")
        return status, headers, json.loads(self.reader.read(int(headers["content-length"])))

    def close(self):
        self.reader.close()
        self.socket.close()


@pytest.fixture
def connection(fitted_server):
    with closing(Connection(fitted_server)) as connection:
        yield connection


@pytest.mark.parametrize(
    ("body", "options", "expected_status"),
    [
        (CONFIDENT_ANSWER, {}, 200),
        (CONFIDENT_ANSWER, {"path": "tickets/decisions?detail=true"}, 200),
        (CONFIDENT_ANSWER | {"id": "same"}, {}, 200),
        ([CONFIDENT_ANSWER] * 100, {"path": "tickets/decisions/batch"}, 200),
        ({"probabilities": [2]}, {}, 422),
        (CONFIDENT_ANSWER, {"path": "unknown/decisions"}, 404),
        (CONFIDENT_ANSWER, {"key": "client-kez"}, 401),
    ],
)
def test_response_equals_that_through_uvicorn(connection, body, options, expected_status):
    responses = []
    for headers in ([], [], ["Cookie: calibrant_session=value"], []):
        connection.send_parts(build_request(body, "X-Request-Id: parity", *headers, **options))
        responses.append(connection.read_response())
    is_direct = [headers.pop("x-uvicorn", None) is None for _, headers, _ in responses]
    assert is_direct == [expected_status != 401 and index != 2 for index in range(4)]
    assert responses == [responses[2]] * 4
    assert responses[0][0] == expected_status


def test_repeated_head_gets_a_new_request_id_and_its_own_decision(connection):
    request_ids = set()
    for option in "aba":
        connection.send_parts(build_request({"probabilities": {option: 1}}))
        _, headers, decision = connection.read_response()
        assert decision["prediction"] == option
        request_ids.add(headers["x-request-id"])
    assert len(request_ids) == 3


def test_request_may_be_split_anywhere(connection):
    request = build_request(CONFIDENT_ANSWER)
    body_start = request.index(b"{")
    for index in (3, 60, body_start - 1, body_start, body_start + 5, len(request) - 1):
        connection.send_parts(request[:index], request[index:])
        assert connection.read_response()[2]["decision"] == "act"


def test_body_that_looks_like_a_request_is_not_served(connection):
    inner = build_request(CONFIDENT_ANSWER)
    head = HEALTH_REQUEST.replace(b"\r\n\r\n", b"\r\nContent-Length: %d\r\n\r\n" % len(inner))
    connection.send_parts(head, inner, HEALTH_REQUEST)
    assert connection.read_response()[2] == connection.read_response()[2]


@pytest.mark.parametrize("is_one_packet", [False, True])
def test_pipelined_requests_are_answered_in_order(fitted_server, connection, is_one_packet):
    answer_ids = [f"{is_one_packet}-1", None, f"{is_one_packet}-2", None]
    requests = [build_request(CONFIDENT_ANSWER | {"id": answer_id}) for answer_id in answer_ids]
    with lock_database(fitted_server):  # The first response waits for its commit.
        connection.send_parts(*([b"".join(requests)] if is_one_packet else requests))
    assert [connection.read_response()[2]["id"] for _ in requests] == answer_ids


def test_connection_close_is_honoured(connection):
    connection.send_parts(build_request(CONFIDENT_ANSWER, "Connection: close"))
    assert connection.read_response()[1]["connection"] == "close"
    assert connection.reader.read() == b""


def test_aborted_and_unread_bodies_are_logged_and_released(fitted_server):
    process, log_path = psutil.Process(fitted_server.process.pid), fitted_server.log_path
    request = build_request("x" * 4_000_000, path="missing/decisions/batch")
    initial_bytes = process.memory_info().rss
    for data in (request, request[:-1]) * 40:
        with closing(Connection(fitted_server)) as connection:
            connection.send_parts(data)
    wait_until(lambda: log_path.read_text().count("/missing/decisions/batch") == 80)
    assert process.memory_info().rss - initial_bytes < 100_000_000


def test_stall_timeout_applies_to_a_request_but_not_to_a_response(tmp_path):
    with create_server(tmp_path, stall_seconds=2) as server:
        DatasetClient(server.client, "tickets").update_settings()
        with closing(Connection(server)) as connection:
            with lock_database(server):
                connection.send_parts(build_request(CONFIDENT_ANSWER | {"id": "slow"}))
                assert server.client.get("/healthz").is_success  # after it has read the request
                connection.send_parts(HEALTH_REQUEST[:30])
                time.sleep(4)
            assert connection.read_response()[2]["recorded"]
            assert connection.read_response()[0] == 408


def is_listening(server):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", server.port)) == 0


def test_shutdown_completes_a_running_request_and_a_partial_one(tmp_path):
    with create_server(tmp_path) as server:
        DatasetClient(server.client, "tickets").update_settings()
        request = build_request(CONFIDENT_ANSWER)
        with closing(Connection(server)) as running, closing(Connection(server)) as partial:
            with lock_database(server):
                running.send_parts(build_request(CONFIDENT_ANSWER | {"id": "running"}))
                partial.send_parts(request[:-1])
                assert server.client.get("/healthz").is_success  # after it has read both
                server.process.terminate()
                wait_until(lambda: not is_listening(server))
            partial.send_parts(request[-1:])
            for connection, is_recorded in ((running, True), (partial, False)):
                status, headers, decision = connection.read_response()
                assert (status, headers["connection"]) == (200, "close")
                assert decision["recorded"] == is_recorded
        assert server.process.wait() == os.EX_OK
