import http.client
from contextlib import closing
from unittest.mock import Mock, call

from calibrant.server.transport import CoalescingTransport

HEADERS = b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\n"


def list_calls(*chunks):
    """Return the calls that reach the socket's transport from writing `chunks` and closing."""
    socket_transport = Mock(is_closing=lambda: False)
    transport = CoalescingTransport(socket_transport)
    for chunk in chunks:
        transport.write(chunk)
    transport.close()
    return socket_transport.mock_calls


def test_headers_and_body_share_one_write():
    interim = b"HTTP/1.1 100 Continue\r\n\r\n"
    assert list_calls(interim, HEADERS, b"{", b"}") == [
        call.write(interim),
        call.writelines((HEADERS, b"{")),
        call.write(b"}"),
        call.close(),
    ]


def test_closing_sends_the_headers():
    assert list_calls(HEADERS) == [call.writelines((HEADERS, b"")), call.close()]


def test_head_request_gets_its_response_on_an_open_connection(server):
    with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)) as connection:
        for method in ("HEAD", "GET"):
            connection.request(method, "/static/style.css")
            response = connection.getresponse()
            assert (response.status, bool(response.read())) == (200, method == "GET")
