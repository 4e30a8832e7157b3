from contextlib import ExitStack

import httpx2
import pytest

from tests.support.server import OVERRIDDEN_CLI_COMMAND, ServerProcess
from tests.support.timeouts import TIMEOUT_SECONDS
from tests.support.tls_proxy import run_tls_proxy

ADMIN_KEY = "admin-key-0123456789"


@pytest.fixture(scope="module")
def replicas(cluster, tmp_path_factory):
    directory = tmp_path_factory.mktemp("sessions")
    environment = {
        "CALIBRANT_DATABASE_URL": cluster.create_database(),
        "CALIBRANT_ADMIN_KEYS": ADMIN_KEY,
    }
    with ExitStack() as stack:
        launched = [
            ServerProcess(directory, command=OVERRIDDEN_CLI_COMMAND, **environment).launch()
            for _ in range(2)
        ]
        yield [server.wait_until_ready() for server in list(map(stack.enter_context, launched))]


def test_session_starts_and_ends_on_both_postgresql_replicas(replicas):
    first_url, second_url = (replica.url for replica in replicas)
    with httpx2.Client(timeout=TIMEOUT_SECONDS, trust_env=False) as client:
        client.post(f"{first_url}/sign-in", data={"key": ADMIN_KEY}, headers={"Origin": first_url})
        copied_cookies = dict(client.cookies)
        assert client.get(f"{second_url}/v1/datasets").status_code == 200
        client.post(f"{second_url}/sign-out", headers={"Origin": second_url})
    with httpx2.Client(cookies=copied_cookies, timeout=TIMEOUT_SECONDS, trust_env=False) as client:
        for url in (first_url, second_url):
            assert client.get(f"{url}/v1/datasets").json()["detail"].startswith("This session")


def test_cookie_is_secure_behind_tls_proxy_on_postgresql(replicas, tmp_path):
    with (
        run_tls_proxy(tmp_path, replicas[0].port) as (proxy_url, ssl_context),
        httpx2.Client(
            verify=ssl_context,
            headers={"Origin": proxy_url},
            timeout=TIMEOUT_SECONDS,
            trust_env=False,
        ) as client,
    ):
        response = client.post(f"{proxy_url}/sign-in", data={"key": ADMIN_KEY})
        assert "Secure" in response.headers["set-cookie"]
        assert client.get(proxy_url + response.headers["location"]).status_code == 200
        assert client.get(replicas[0].url).status_code == 401  # It is not sent over plain HTTP.
