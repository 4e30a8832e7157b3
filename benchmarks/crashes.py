"""Check that no acknowledged write is lost to SIGKILL, on SQLite and PostgreSQL."""

import argparse
from tempfile import TemporaryDirectory

from benchmarks.support.servers import create_database_urls
from tests.production.crashes import run_crash_rounds
from tests.support.postgres import PostgresCluster
from tests.support.server import ServerProcess


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=100, help="crashes per database")
    round_count = parser.parse_args().rounds
    with TemporaryDirectory() as directory, PostgresCluster() as cluster:
        for backend, url in create_database_urls(cluster).items():
            with ServerProcess(directory, CALIBRANT_DATABASE_URL=url, TMPDIR=directory) as server:
                write_counts = dict(run_crash_rounds(server, round_count))
            print(f"{backend}: no data lost in {round_count} crashes. Acknowledged: {write_counts}")


if __name__ == "__main__":
    main()
