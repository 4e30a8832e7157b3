"""Observing the job processes of a `ServerProcess`."""

import sqlite3
from contextlib import closing, contextmanager, suppress

import psutil

from tests.support.server import wait_until
from tests.support.timeouts import TIMEOUT_SECONDS


def list_job_processes(server):
    """Return the server's live grandchildren: jobs are children of its forkserver."""
    jobs = []
    for child in psutil.Process(server.process.pid).children():
        for job in child.children():
            with suppress(psutil.NoSuchProcess):
                if job.status() != psutil.STATUS_ZOMBIE:
                    jobs.append(job)
    return jobs


@contextmanager
def lock_database(server):
    """Hold SQLite's write lock."""
    path = server.directory / "calibrant.db"
    with closing(sqlite3.connect(path, timeout=TIMEOUT_SECONDS)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        yield


def block_job_completion(server):
    """Wait for earlier jobs, and return `lock_database`, during which no fit can finish."""
    wait_until(lambda: not list_job_processes(server))
    return lock_database(server)
