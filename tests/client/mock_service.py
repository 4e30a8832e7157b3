"""A loopback HTTP server that returns scripted responses."""

import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from socket import socket
from threading import Thread
from types import SimpleNamespace

DISCONNECT = None  # In place of a response: close the connection after reading the request.


def serve_response(status, body, headers=None):
    return serve_responses((status, body, headers))


@contextmanager
def serve_responses(*responses):
    """Yield the server's `url` and the `requests` received. The last response repeats.

    A response is (status, body, headers), and its body is bytes or a JSON value.
    """
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def send_next_response(self):
            response = responses[min(len(requests), len(responses) - 1)]
            request_body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            requests.append(
                SimpleNamespace(path=self.path, headers=self.headers, body=request_body)
            )
            if response is DISCONNECT:
                return
            status, body, headers = response
            content = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response_only(status)
            for name, value in ({"Content-Length": len(content)} | (headers or {})).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

        do_DELETE = do_GET = do_POST = do_PUT = send_next_response

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        thread = Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01})
        thread.start()
        try:
            yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}", requests=requests)
        finally:
            server.shutdown()
            thread.join()


@contextmanager
def reserve_closed_port():
    """Yield a port that refuses connections. It stays bound, so no other process can use it."""
    with socket() as reservation:
        reservation.bind(("127.0.0.1", 0))
        yield reservation.getsockname()[1]
