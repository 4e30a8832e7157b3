import re
from html import unescape

import pytest

from tests.conftest import create_test_client

ADMIN_KEY = "admin-key-0123456789"
CLIENT_KEY = "client-key-0123456789"
SAME_ORIGIN_HEADERS = {"Origin": "http://localhost", "Accept": "text/html"}


@pytest.fixture(scope="module")
def client_with_keys(tmp_path_factory):
    database_url = f"sqlite:///{tmp_path_factory.mktemp('auth')}/calibrant.db"
    with create_test_client(
        database_url, admin_keys=ADMIN_KEY, client_keys=CLIENT_KEY
    ) as test_client:
        test_client.follow_redirects = False
        yield test_client


@pytest.fixture
def signed_out_client(client_with_keys):
    client_with_keys.cookies.clear()
    return client_with_keys


def submit_sign_in_form(client, key=ADMIN_KEY, headers=SAME_ORIGIN_HEADERS, **form_fields):
    return client.post("/sign-in", data={"key": key, **form_fields}, headers=headers)


@pytest.mark.parametrize("path", ["/", "/upload", "/datasets/any/live", "/docs", "/unknown"])
def test_unauthenticated_response_is_negotiated_by_accept_header(signed_out_client, path):
    html_response = signed_out_client.get(path, headers=SAME_ORIGIN_HEADERS)
    json_response = signed_out_client.get(path)
    assert (html_response.status_code, json_response.status_code) == (401, 401)
    assert f'name="next" value="{path}"' in html_response.text
    assert json_response.json()["code"] == "key_required"


def test_api_route_returns_json_problem_to_browser(signed_out_client):
    response = signed_out_client.get("/v1/datasets", headers=SAME_ORIGIN_HEADERS)
    assert response.json()["code"] == "key_required"


def test_admin_session_is_valid_until_sign_out(signed_out_client):
    cookie = submit_sign_in_form(signed_out_client).headers["set-cookie"]
    assert "HttpOnly" in cookie
    assert "SameSite=lax" in cookie
    assert "Secure" not in cookie
    assert ADMIN_KEY not in cookie
    assert signed_out_client.get("/").status_code == 200
    signed_out_client.post("/sign-out", headers=SAME_ORIGIN_HEADERS)
    assert signed_out_client.get("/").status_code == 401


@pytest.mark.parametrize("key", [ADMIN_KEY, CLIENT_KEY])
def test_sign_out_revokes_copies_of_only_that_session(signed_out_client, key):
    other_headers, copied_headers = (
        SAME_ORIGIN_HEADERS
        | {"Cookie": submit_sign_in_form(signed_out_client, key).headers["set-cookie"]}
        for _ in range(2)
    )
    signed_out_client.post("/sign-out", headers=SAME_ORIGIN_HEADERS)
    for path in ("/v1/datasets/unknown/labels", "/v1/datasets/unknown/decisions"):
        assert signed_out_client.post(path, headers=other_headers).status_code != 401
    response = signed_out_client.post("/v1/datasets/unknown/labels", headers=copied_headers)
    assert response.status_code == 401
    response = signed_out_client.post("/v1/datasets/unknown/decisions", headers=copied_headers)
    assert response.status_code == (401 if key == ADMIN_KEY else 403)
    assert submit_sign_in_form(signed_out_client, key, copied_headers).status_code == 303


def test_client_session_gets_label_page_without_admin_controls(signed_out_client):
    signed_out_client.put(
        "/v1/datasets/tickets/pool",
        json={"answers": [{"id": "t1", "confidence": 0.9}]},
        headers={"Authorization": f"Bearer {ADMIN_KEY}"},
    )
    label_path = "/datasets/tickets/label"
    submit_sign_in_form(signed_out_client)
    assert "Fit and activate" in signed_out_client.get(label_path).text

    response = submit_sign_in_form(signed_out_client, CLIENT_KEY, next=label_path)
    html = signed_out_client.get(response.headers["location"]).text
    assert "Cannot tell" in html
    assert "/calibrators" not in html
    for url in re.findall(r'(?:href|src)="(/[^"]+)"', html):
        assert signed_out_client.get(unescape(url)).status_code == 200, url

    response = signed_out_client.get("/", headers=SAME_ORIGIN_HEADERS)
    assert response.status_code == 403
    assert "This page needs an admin key" in response.text
    assert "tickets" not in response.text


@pytest.mark.parametrize("key", ["unknown", "", "clé\0"])
def test_sign_in_rejects_unknown_key(signed_out_client, key):
    response = submit_sign_in_form(signed_out_client, key)
    assert response.status_code == 401
    assert "not a valid key" in response.text
    assert "set-cookie" not in response.headers


@pytest.mark.parametrize(
    "https_headers", [{"X-Forwarded-Proto": "https"}, {"Origin": "https://localhost"}]
)
def test_session_cookie_is_secure_over_https(signed_out_client, https_headers):
    response = submit_sign_in_form(signed_out_client, headers=SAME_ORIGIN_HEADERS | https_headers)
    assert "Secure" in response.headers["set-cookie"]


@pytest.mark.parametrize(
    "next_url", ["//a.invalid", "/\\a.invalid", "https://a.invalid", "/\t/a.invalid", "/a\n", "a"]
)
def test_sign_in_redirect_is_restricted_to_same_origin(signed_out_client, next_url):
    assert submit_sign_in_form(signed_out_client, next=next_url).headers["location"] == "/"


def test_cross_site_writes_are_forbidden(signed_out_client):
    cross_site_headers = {"Origin": "http://a.invalid"}
    assert submit_sign_in_form(signed_out_client, headers=cross_site_headers).status_code == 403
    submit_sign_in_form(signed_out_client)
    assert signed_out_client.put("/v1/datasets/any", headers=cross_site_headers).status_code == 403
    assert signed_out_client.post("/sign-out", headers=cross_site_headers).status_code == 403
    assert signed_out_client.put("/v1/datasets/any", headers=SAME_ORIGIN_HEADERS).status_code == 200


@pytest.mark.parametrize(
    ("body", "expected_status"),
    [(b"k" * 5_000_000, 413), (b"\xff&key=%ff%", 401)],
    ids=["oversized", "malformed"],
)
def test_sign_in_rejects_invalid_form_body(signed_out_client, body, expected_status):
    response = signed_out_client.post("/sign-in", content=body, headers=SAME_ORIGIN_HEADERS)
    assert response.status_code == expected_status
