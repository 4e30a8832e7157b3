import pytest

from calibrant.server.request_heads import match_request

REQUEST_LINE = b"POST /v1/datasets/tickets/decisions HTTP/1.1"
HEADERS = b"Host: localhost", b"Content-Length: 20"


def build_head(*lines):
    return b"\r\n".join((*lines, b"", b""))


@pytest.mark.parametrize(
    ("lines", "keep_alive"),
    [
        ((REQUEST_LINE, *HEADERS), True),
        ((REQUEST_LINE, *HEADERS, b"Cookie: load_balancer=1"), True),
        ((REQUEST_LINE, *HEADERS, b"Connection: close"), False),
        ((REQUEST_LINE.replace(b"1.1", b"1.0"), *HEADERS, b"Connection: keep-alive"), False),
    ],
)
def test_decision_request_is_matched(client, lines, keep_alive):
    head = build_head(*lines)
    request = match_request(client.app, head + b"{\r\n\r\n", "127.0.0.1", "/prefix")
    assert request[1:] == (len(head) + 20, len(head), keep_alive)


@pytest.mark.parametrize(
    "lines",
    [
        (REQUEST_LINE, HEADERS[0]),
        (REQUEST_LINE, HEADERS[1]),
        (REQUEST_LINE, *HEADERS, HEADERS[0]),
        (REQUEST_LINE, *HEADERS, b"Content-Length: 2"),
        (REQUEST_LINE, *HEADERS, b"Transfer-Encoding: chunked"),
        (REQUEST_LINE, *HEADERS, b"Expect: 100-continue"),
        (REQUEST_LINE, *HEADERS, b"Connection: upgrade", b"Upgrade: h2c"),
        (REQUEST_LINE, *HEADERS, b"Cookie: calibrant_session=value"),
        (REQUEST_LINE, *HEADERS, b"Origin: http://example.test"),
        (REQUEST_LINE, *HEADERS, b"Padding: " + 5_000 * b"x"),
        (REQUEST_LINE, *HEADERS, b"no colon"),
        (REQUEST_LINE, HEADERS[0], b"Content-Length: 5000000"),
        (REQUEST_LINE, HEADERS[0], b"Content-Length: +20"),
        (REQUEST_LINE, HEADERS[0], b"Content-Length: " + 30 * b"9"),
        (REQUEST_LINE.replace(b"decisions", b"labels"), *HEADERS),
        (REQUEST_LINE.replace(b"decisions", b"decisions?unknown=1"), *HEADERS),
        (REQUEST_LINE.replace(b"tickets", b"%74ickets"), *HEADERS),
        (REQUEST_LINE.replace(b"POST", b"PUT"), *HEADERS),
    ],
)
def test_other_requests_are_left_to_uvicorn(client, lines):
    assert match_request(client.app, build_head(*lines), "127.0.0.1", "") is None


def test_cached_access_does_not_extend_to_another_client(client):
    head = build_head(REQUEST_LINE, *HEADERS)
    assert match_request(client.app, head, "127.0.0.1", "")
    assert match_request(client.app, head, "192.0.2.1", "") is None
