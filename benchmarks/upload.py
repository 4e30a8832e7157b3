"""The time to upload a large `confidence,correct` CSV, compared with pandas' `to_sql` on SQLite.

The client times the upload over HTTP to a new server on SQLite. Memory is the peak total resident
set size of the server and all its child processes.
"""

import argparse
import sqlite3
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.support.servers import measure_rss_bytes
from benchmarks.support.timing import measure_seconds
from tests.support.server import ServerProcess


def write_answers(csv_path, row_count):
    rng = np.random.default_rng(0)
    confidence = rng.beta(5, 1, row_count)
    table = pd.DataFrame({"confidence": confidence, "correct": rng.random(row_count) < confidence})
    table.to_csv(csv_path, index=False)


def import_with_pandas(csv_path, directory):
    with closing(sqlite3.connect(Path(directory, "pandas.db"))) as connection:
        pd.read_csv(csv_path).to_sql("answers", connection, index=False)


def upload_csv(server, csv_path, row_count):
    with csv_path.open("rb") as file:
        response = server.client.put(
            "/v1/datasets/upload/answers", content=file, headers={"Content-Type": "text/csv"}
        )
    assert response.json().get("stored") == row_count, response.text


def measure_upload(csv_path, directory, row_count):
    """Return (upload seconds, server RSS bytes before the upload, peak server RSS bytes)."""
    with ServerProcess(directory) as server, ThreadPoolExecutor(1) as pool:
        idle_bytes = peak_bytes = sum(measure_rss_bytes(server))
        future = pool.submit(measure_seconds, partial(upload_csv, server, csv_path, row_count))
        while wait([future], timeout=0.1).not_done:
            peak_bytes = max(peak_bytes, sum(measure_rss_bytes(server)))
        return future.result(), idle_bytes, peak_bytes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()

    pandas_seconds, uploads = [], []
    with TemporaryDirectory() as root:
        csv_path = Path(root, "answers.csv")
        write_answers(csv_path, arguments.rows)
        print(f"{arguments.rows:,} rows, {csv_path.stat().st_size / 1e6:.0f} MB")
        for _ in range(arguments.repeats):
            with TemporaryDirectory(dir=root) as directory:
                run_baseline = partial(import_with_pandas, csv_path, directory)
                pandas_seconds.append(measure_seconds(run_baseline))
                uploads.append(measure_upload(csv_path, directory, arguments.rows))
    upload_seconds, idle_bytes, peak_bytes = zip(*uploads, strict=True)
    for name, seconds in (("pandas", pandas_seconds), ("Calibrant", upload_seconds)):
        print(f"{name}: median {median(seconds):.2f} s ({min(seconds):.2f} to {max(seconds):.2f})")
    print(f"Ratio of the medians: {median(upload_seconds) / median(pandas_seconds):.1f}")
    print(f"Server RSS: {max(idle_bytes) / 1e6:.0f} MB idle, {max(peak_bytes) / 1e6:.0f} MB peak")


if __name__ == "__main__":
    main()
