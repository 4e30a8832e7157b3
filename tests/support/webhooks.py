"""A webhook receiver on a loopback port, which verifies each signature."""

import base64
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook

from tests.support.server import wait_until

WEBHOOK_SECRET = "whsec_" + base64.b64encode(b"a test secret of 26 bytes.").decode()
URL_TOKEN = "token-of-the-channel"


class WebhookReceiver:
    """Responds with `status`. If that is None, it sends an endless header, a byte at a time."""

    def __init__(self, status=204, location=""):
        self.status, self.attempt_ids, self.events = status, [], []
        self.closed = threading.Event()
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["content-length"]))
                event = Webhook(WEBHOOK_SECRET).verify(body, dict(self.headers))
                status = receiver.status
                receiver.attempt_ids.append(self.headers["webhook-id"])
                if status is None:
                    return self.send_endless_header()
                if status < 300:
                    receiver.events.append(event)
                self.send_response(status)
                self.send_header("location", location)
                return self.end_headers()

            def send_endless_header(self):
                with suppress(ConnectionError):
                    self.wfile.write(b"HTTP/1.1 200 OK\r\nx-padding: ")
                    while not receiver.closed.wait(0.05):
                        self.wfile.write(b"x")

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}/{URL_TOKEN}"

    def wait_for_types(self, count):
        """Return the types of all events, once there are at least `count`."""
        wait_until(lambda: len(self.events) >= count)
        return [event["type"] for event in self.events]

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed.set()
        self.server.shutdown()
        self.server.server_close()


def build_webhook_config(*receivers):
    urls = ",".join(receiver.url for receiver in receivers)
    return {"webhook_urls": urls, "webhook_secret": WEBHOOK_SECRET}
