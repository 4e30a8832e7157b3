"""A PgBouncer in transaction mode, on a loopback port."""

import os
import shutil
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg

from tests.support.postgres import PASSWORD
from tests.support.server import find_free_port, wait_until


def find_pgbouncer():
    """Return the path of the program, or None. Debian installs it outside a user's PATH."""
    return shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")


@contextmanager
def run_pgbouncer(cluster):
    """Yield the URL of a new database of `cluster`, through the pooler."""
    port = find_free_port()
    url = cluster.create_database().replace(f":{cluster.port}/", f":{port}/")

    def is_ready():
        with suppress(psycopg.OperationalError), psycopg.connect(url):
            return True
        return False

    with TemporaryDirectory(prefix="calibrant-pgbouncer-") as directory:
        Path(directory).chmod(0o755)
        Path(directory, "users").write_text(f'"calibrant" "{PASSWORD}"\n')
        settings = [
            "[databases]",
            f"* = host=127.0.0.1 port={cluster.port}",
            "[pgbouncer]",
            "listen_addr = 127.0.0.1",
            f"listen_port = {port}",
            "unix_socket_dir =",
            "auth_type = scram-sha-256",
            "auth_file = users",
            "pool_mode = transaction",
            "default_pool_size = 3",
            "server_round_robin = 1",  # Consecutive transactions use different sessions.
        ]
        Path(directory, "pgbouncer.ini").write_text("\n".join(settings))
        user = "nobody" if os.geteuid() == 0 else None  # PgBouncer cannot run as root.
        command = [find_pgbouncer(), "--quiet", "pgbouncer.ini"]
        with subprocess.Popen(command, cwd=directory, user=user) as process:
            try:
                wait_until(is_ready)
                yield url
            finally:
                process.kill()
