"""A `calibrant serve` subprocess on a loopback port."""

import atexit
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx2

from tests.support.timeouts import TIMEOUT_SECONDS

REPOSITORY_ROOT = Path(__file__).parents[2]
CLI_COMMAND = [sys.executable, "-m", "calibrant.cli"]
OVERRIDDEN_CLI_COMMAND = [sys.executable, "-m", "tests.support.overrides"]


def find_free_port():
    """Return a port for a server that sets SO_REUSEADDR. On Linux it is reserved until exit.

    The kernel assigns a bound port to no other socket, even while the server starts or restarts.
    """
    reservation = socket.socket()
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind(("127.0.0.1", 0))
    port = reservation.getsockname()[1]
    if sys.platform == "linux":
        atexit.register(reservation.close)
    else:
        reservation.close()  # Other systems do not let the server bind the same address.
    return port


def build_environment(**overrides):
    """Return a subprocess environment that imports this checkout and inherits no settings."""
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith("CALIBRANT_")
    }
    defaults = {
        "PYTHONPATH": f"{REPOSITORY_ROOT}/app:{REPOSITORY_ROOT}",
        "NO_PROXY": "127.0.0.1,localhost",
    }
    return inherited | defaults | overrides


def wait_until(condition, timeout_seconds=TIMEOUT_SECONDS):
    """Poll until `condition` returns a truthy value, and return that value."""
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"`condition` was still false after {timeout_seconds} s"
        time.sleep(0.02)
    return result


class ServerProcess:
    """A context manager that runs the server. `client` sends the first admin key, if any."""

    def __init__(self, directory, *arguments, command=CLI_COMMAND, **environment):
        self.directory, self.port = Path(directory), find_free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.log_path = self.directory / f"server-{self.port}.log"
        self._command = [*command, "serve", "--port", str(self.port), *arguments]
        self._environment = build_environment(**environment)
        admin_key = environment.get("CALIBRANT_ADMIN_KEYS", "").partition(",")[0]
        headers = {"Authorization": f"Bearer {admin_key}"} if admin_key else {}
        self.client = httpx2.Client(
            base_url=self.url, headers=headers, timeout=300, trust_env=False
        )

    def launch(self):
        """Start the process without waiting for readiness."""
        with self.log_path.open("ab") as log_file:
            self.process = subprocess.Popen(
                self._command,
                cwd=self.directory,
                env=self._environment,
                stdout=log_file,
                stderr=log_file,
                start_new_session=True,
            )
        return self

    def wait_until_ready(self):
        wait_until(self._is_ready)
        return self

    def start(self):
        return self.launch().wait_until_ready()

    def stop(self):
        """Send SIGTERM and return the exit code."""
        self.process.terminate()
        return self.process.wait(timeout=TIMEOUT_SECONDS)

    def kill(self):
        """Simulate a crash: send SIGKILL to the server and all its child processes."""
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def restart(self):
        self.stop()
        self.start()

    def __enter__(self):
        return self if hasattr(self, "process") else self.start()

    def __exit__(self, *_):
        self.client.close()
        self.stop()

    def _is_ready(self):
        assert self.process.poll() is None, self.log_path.read_text()
        try:
            return self.client.get("/readyz").is_success
        except httpx2.TransportError:
            return False
