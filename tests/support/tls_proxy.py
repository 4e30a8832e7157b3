"""A proxy on a loopback port that terminates TLS, with a self-signed certificate."""

import select
import socket
import ssl
import subprocess
from contextlib import contextmanager
from socketserver import BaseRequestHandler, ThreadingTCPServer
from threading import Thread

BUFFER_BYTES = 65_536  # more than a TLS record, so that `select` never misses buffered data


@contextmanager
def run_tls_proxy(directory, upstream_port):
    """Yield the proxy's URL, and a client context that trusts its certificate."""
    certificate_path, key_path = directory / "certificate.pem", directory / "key.pem"
    options = "req -x509 -newkey ed25519 -nodes -subj /CN=proxy -addext subjectAltName=IP:127.0.0.1"
    command = ["openssl", *options.split(), "-out", certificate_path, "-keyout", key_path]
    subprocess.run(command, check=True, capture_output=True)
    server_context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    server_context.load_cert_chain(certificate_path, key_path)

    class RelayHandler(BaseRequestHandler):
        def handle(self):
            with (
                server_context.wrap_socket(self.request, server_side=True) as client,
                socket.create_connection(("127.0.0.1", upstream_port)) as upstream,
            ):
                peers = {client: upstream, upstream: client}
                while data := (source := select.select(peers, [], [])[0][0]).recv(BUFFER_BYTES):
                    peers[source].sendall(data)

    with ThreadingTCPServer(("127.0.0.1", 0), RelayHandler) as proxy:
        Thread(target=proxy.serve_forever).start()
        try:
            url = f"https://127.0.0.1:{proxy.server_address[1]}"
            yield url, ssl.create_default_context(cafile=certificate_path)
        finally:
            proxy.shutdown()
