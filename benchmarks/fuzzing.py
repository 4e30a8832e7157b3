"""A long Schemathesis run on SQLite and PostgreSQL."""

import argparse
import sys
from tempfile import TemporaryDirectory

from benchmarks.support.servers import create_database_urls
from tests.production.fuzzing import fuzz_api
from tests.support.postgres import PostgresCluster
from tests.support.server import ServerProcess


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--examples", type=int, default=300, help="examples per operation")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    exit_code = 0
    with TemporaryDirectory() as directory, PostgresCluster() as cluster:
        for url in create_database_urls(cluster).values():
            with ServerProcess(directory, CALIBRANT_DATABASE_URL=url) as server:
                for is_fitted in (True, False):
                    result = fuzz_api(
                        server, examples=arguments.examples, seed=arguments.seed, fitted=is_fitted
                    )
                    print(result.stdout, result.stderr, flush=True)
                    exit_code += result.returncode
    sys.exit(exit_code)


if __name__ == "__main__":
    main()
