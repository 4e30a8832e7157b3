"""Labelling a pool by its queue, through a server."""

import gzip
import json
import time
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.support.datasets import MAX_POPULATION_SIZE
from benchmarks.support.labelling import BATCH_SIZE, compute_batch_limit
from tests.support.http import DatasetClient, assert_success

_LABEL_FIELDS = ("label", "correct")


def read_rows(directory: Path) -> list[dict]:
    """Return the rows of `read_population`, with their index as id."""
    rows = []
    for split in ("calibration", "test"):
        with gzip.open(directory / f"{split}.jsonl.gz") as lines:
            rows += map(json.loads, lines)
    return [row | {"id": str(index)} for index, row in enumerate(rows[:MAX_POPULATION_SIZE])]


def iter_served_results(dataset: DatasetClient, rows, target_accuracy, budgets):
    """Yield, at each budget, the fitted calibrator's (coverage, accuracy) on all `rows`."""
    dataset.update_settings(target_accuracy=target_accuracy)
    assert_success(dataset.request("PUT", "/pool", {"answers": rows}))  # It discards the labels.
    label_count = 0
    for budget in budgets:
        while limit := compute_batch_limit(label_count, [budget], BATCH_SIZE):
            if not (items := dataset.get("/queue", limit=limit)["items"]):
                break
            dataset.submit_labels([_extract_label(rows[int(item["id"])]) for item in items])
            label_count += len(items)
        dataset.fit()
        evaluation = dataset.evaluate(rows)
        yield evaluation["coverage"], evaluation["accuracy"]


def measure_latencies(dataset: DatasetClient, pool_size: int, batch_count: int):
    """Return the (median, maximum) seconds of taking a batch, and of sending its labels."""
    rng = np.random.default_rng(0)
    error_rates = 0.5 * rng.random(pool_size) ** 8
    is_correct = (rng.random(pool_size) >= error_rates).tolist()
    lines = (
        f'{{"id":"{index}","confidence":{1 - rate!r}}}\n'
        for index, rate in enumerate(error_rates.tolist())
    )
    dataset.update_settings(target_accuracy=0.98)
    path, headers = f"/v1/datasets/{dataset.name}/pool", {"content-type": "application/x-ndjson"}
    assert_success(dataset.client.put(path, content="".join(lines), headers=headers))
    queue_seconds, label_seconds = [], []
    for _ in range(batch_count):
        start = time.perf_counter()
        ids = [item["id"] for item in dataset.get("/queue", limit=BATCH_SIZE)["items"]]
        queue_seconds.append(time.perf_counter() - start)
        if not ids:
            break
        start = time.perf_counter()
        dataset.submit_labels([{"id": i, "correct": is_correct[int(i)]} for i in ids])
        label_seconds.append(time.perf_counter() - start)
    return [(median(seconds), max(seconds)) for seconds in (queue_seconds, label_seconds)]


def _extract_label(row):
    label = {field: row[field] for field in ("id", *_LABEL_FIELDS) if field in row}
    if steps := [step for step in row.get("steps", ()) if "label" in step]:
        label["steps"] = [{"name": step["name"], "label": step["label"]} for step in steps]
    return label
