"""The databases and memory use of a server under test."""

from collections.abc import Callable
from contextlib import suppress

import psutil

from tests.support.postgres import PostgresCluster
from tests.support.server import ServerProcess


def create_database_urls(cluster: PostgresCluster) -> dict[str, str]:
    """Return a database URL per backend. SQLite's is relative to the server's directory."""
    return {"SQLite": "sqlite:///calibrant.db", "PostgreSQL": cluster.create_database()}


def measure_rss_bytes(server: ServerProcess) -> list[int]:
    """Return the resident set size of each of the server's processes."""
    return _measure_processes(server, lambda process: process.memory_info().rss)


def measure_pss_bytes(server: ServerProcess) -> list[int]:
    """Return the proportional set size of each process, which splits the cost of shared pages."""
    return _measure_processes(server, lambda process: process.memory_full_info().pss)


def _measure_processes(
    server: ServerProcess, measure: Callable[[psutil.Process], int]
) -> list[int]:
    root, values = psutil.Process(server.process.pid), []
    for process in (root, *root.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):  # A job's process can exit after it is listed.
            values.append(measure(process))
    return values
