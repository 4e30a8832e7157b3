import re

import pytest
from fastapi.routing import iter_route_contexts
from fastapi.testclient import TestClient

from calibrant.api.auth import SESSION_COOKIE, SESSION_TTL_SECONDS, AccessControl
from calibrant.config import Config
from tests.conftest import create_test_client
from tests.support.http import assert_problem_response

PROBE_ROUTES = {"GET /healthz", "GET /readyz"}
CLIENT_ROUTES = {
    "POST /v1/datasets/1/decisions",
    "POST /v1/datasets/1/decisions/batch",
    "GET /v1/datasets/1/decisions",
    "POST /v1/datasets/1/labels",
    "DELETE /v1/datasets/1/labels",
    "GET /v1/datasets/1/options",
    "GET /v1/datasets/1/pool",
    "GET /v1/datasets/1/queue",
    "GET /v1/datasets/1/threshold",
    "GET /metrics",
}


@pytest.fixture(scope="module")
def keyed_client(tmp_path_factory):
    url = f"sqlite:///{tmp_path_factory.mktemp('keys')}/calibrant.db"
    with create_test_client(url, admin_keys="old, admin,", client_keys="client") as client:
        yield client


@pytest.fixture(scope="module")
def keyless_client(tmp_path_factory):
    url = f"sqlite:///{tmp_path_factory.mktemp('no-keys')}/calibrant.db"
    with create_test_client(url) as client:
        yield client


def build_cookie_header(session):
    return {"cookie": f"{SESSION_COOKIE}={session}"}


def list_routes(client):
    """Read the router, which also has the routes that the OpenAPI document omits."""
    routes = {
        f"{method} {re.sub('{.*?}', '1', route.path)}"
        for route in iter_route_contexts(client.app.api.routes)
        for method in route.methods or ["GET"]
    }
    assert routes > PROBE_ROUTES | CLIENT_ROUTES | {"GET /openapi.json"}
    return routes


def find_permitted_routes(client, denial_statuses, **headers):
    return {
        route
        for route in list_routes(client)
        if client.request(*route.split(), headers=headers).status_code not in denial_statuses
    }


@pytest.mark.parametrize(
    "authorization", ["", "Bearer wrong", "Bearer ", "Bearer admi", "Basic admin"]
)
def test_invalid_key_is_rejected_except_on_probes_and_sign_in(keyed_client, authorization):
    permitted_routes = find_permitted_routes(keyed_client, [401], authorization=authorization)
    assert permitted_routes == PROBE_ROUTES | {"POST /sign-in"}


def test_client_key_permits_only_client_routes(keyed_client):
    permitted_routes = find_permitted_routes(keyed_client, [403], authorization="Bearer client")
    assert permitted_routes == PROBE_ROUTES | CLIENT_ROUTES


def test_client_session_permits_only_labelling_routes(keyed_client):
    cookie = build_cookie_header(keyed_client.app.api.state.access_control.create_session("client"))
    assert find_permitted_routes(keyed_client, [403], origin="http://localhost", **cookie) == {
        *PROBE_ROUTES,
        "GET /datasets/1/label",
        "POST /datasets/1/label/claims",
        "POST /v1/datasets/1/labels",
        "DELETE /v1/datasets/1/labels",
        "POST /sign-in",
        "POST /sign-out",
    }
    response = keyed_client.post("/v1/datasets/1/labels", headers=cookie)
    assert_problem_response(response, 403, "cross_site")


def test_admin_key_permits_every_route(keyed_client):
    permitted_routes = find_permitted_routes(keyed_client, [401, 403], authorization="bearer admin")
    denied_routes = list_routes(keyed_client) - permitted_routes
    assert denied_routes <= {"POST /sign-in"}  # It validates the key in the form, not the header.


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "calibrant.example"},
        {"host": "localhost.example"},
        {"origin": "http://calibrant.example"},
        {"origin": "http://localhost:3000"},
        {"origin": "null"},
        {"x-forwarded-for": "127.0.0.1"},
        {"forwarded": "for=127.0.0.1"},
    ],
)
def test_keyless_server_rejects_proxied_and_cross_origin_requests(keyless_client, headers):
    assert find_permitted_routes(keyless_client, [403], **headers) == PROBE_ROUTES


@pytest.mark.parametrize(
    ("peer", "host", "status"),
    [("::1", "[::1]:80", 200), ("127.0.0.2", "127.0.0.1", 200), ("192.0.2.1", "localhost", 403)],
)
def test_keyless_server_requires_loopback_peer(keyless_client, peer, host, status):
    client = TestClient(keyless_client.app, client=(peer, 50000))  # in process: no socket is opened
    assert client.get("/v1/datasets", headers={"host": host}).status_code == status


def test_session_cookie_permits_only_same_origin_writes(keyed_client):
    cookie = build_cookie_header(keyed_client.app.api.state.access_control.create_session("admin"))
    assert keyed_client.get("/v1/datasets", headers=cookie).is_success
    same_origin = {"origin": "http://localhost"}
    assert keyed_client.put("/v1/datasets/a", headers=cookie | same_origin).is_success
    for cross_origin in ({}, {"origin": "http://other.example"}, {"sec-fetch-site": "same-site"}):
        response = keyed_client.put("/v1/datasets/a", headers=cookie | cross_origin)
        assert_problem_response(response, 403, "cross_site")


def test_session_requires_current_key_and_expires(keyed_client, monkeypatch):
    access = keyed_client.app.api.state.access_control
    assert access.create_session("unknown") is None
    revoked_session = AccessControl(Config(admin_keys="revoked")).create_session("revoked")
    monkeypatch.setattr("calibrant.api.auth.SESSION_TTL_SECONDS", -SESSION_TTL_SECONDS)
    for session in (revoked_session, *map(access.create_session, ["admin", "client"])):
        response = keyed_client.get("/v1/datasets", headers=build_cookie_header(session))
        assert_problem_response(response, 401, "key_required")
