"""A temporary PostgreSQL cluster on a loopback port."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import psutil
import psycopg

from tests.support.server import find_free_port

PASSWORD = "cluster-password"


def find_binary_directory():
    """Return the directory that contains initdb, or None. On Debian it is not on the PATH."""
    if initdb := shutil.which("initdb"):
        return Path(initdb).resolve().parent
    candidates = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    return max((path.parent for path in candidates), default=None)


class PostgresCluster:
    def __init__(self):
        self.binary_directory, self.port = find_binary_directory(), find_free_port()
        self._directory = Path(tempfile.mkdtemp(prefix="calibrant-pg-"))
        self._database_ids = count()
        self._user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL cannot run as root.
        if self._user:
            shutil.chown(self._directory, self._user)

    def __enter__(self):
        (self._directory / "password").write_text(PASSWORD)
        options = ["-A", "scram-sha-256", "--pwfile=password", "-E", "UTF8", "--no-locale"]
        self._run_program("initdb", "-U", "calibrant", "--no-sync", *options)
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._directory)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self._directory}"
        self._run_program("pg_ctl", "start", "--wait", "-l", "log", "-o", options)

    def stop(self):
        self._run_program("pg_ctl", "stop", "--wait", "-m", "fast")

    @contextmanager
    def stop_temporarily(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def freeze_temporarily(self):
        """Suspend the cluster with SIGSTOP, so that connections stay open but get no response."""
        pid = int((self._directory / "data/postmaster.pid").read_text().split()[0])
        os.kill(pid, signal.SIGSTOP)
        children = psutil.Process(pid).children()
        _send_signal(children, signal.SIGSTOP)
        try:
            yield
        finally:
            _send_signal([*children, psutil.Process(pid)], signal.SIGCONT)

    def create_database(self):
        """Create an empty database and return its URL."""
        name = f"test_{next(self._database_ids)}"
        with psycopg.connect(self._build_url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._build_url(name)

    def _build_url(self, name):
        return f"postgresql://calibrant:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def _run_program(self, program, *arguments):
        command = [self.binary_directory / program, "-D", "data", *arguments]
        subprocess.run(
            command, cwd=self._directory, user=self._user, check=True, capture_output=True
        )


def _send_signal(processes, signal_number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(signal_number)
