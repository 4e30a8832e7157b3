"""Write this release's database and its responses, as a fixture that later releases must open."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args

from calibrant import __version__
from calibrant.core.calibration.methods import Method
from calibrant.services.demo.simulation import simulate_tickets
from tests.conftest import create_test_client
from tests.support.http import (
    DatasetClient,
    assert_success,
    extract_labels,
    simulate_two_option_answers,
)
from tests.support.routing import POLICY_SETTINGS, simulate_routing_answers

RELEASE_DIRECTORY = Path(__file__).with_name("releases")


def iter_samples():
    two_option_answers = simulate_two_option_answers(200)
    scores = [
        (answer["probabilities"]["a"], answer["label"] == "a") for answer in two_option_answers
    ]
    yield from ((method, method, two_option_answers) for method in get_args(Method))
    yield "steps", "auto", simulate_tickets(200, seed=1)
    yield "score", "auto", [{"score": p, "label": is_a} for p, is_a in scores]
    yield "margin", "auto", [{"margin": 8 * p - 4, "label": is_a} for p, is_a in scores]
    confidence_answers = [
        {"confidence": max(p, 1 - p), "correct": (p > 0.5) == is_a} for p, is_a in scores
    ]
    yield (
        "weighted",
        "auto",
        [answer | {"weight": 1 + index % 2} for index, answer in enumerate(confidence_answers)],
    )


def write_upload_history(dataset, revision):
    """Store copies, a second look, a cleared breach, an inactive upload and pending labels."""
    answers = simulate_two_option_answers(100, seed=2)
    dataset.fit([*answers, *(answer | {"id": None} for answer in answers[:40])], revision)
    dataset.upload(simulate_two_option_answers(60, seed=3), "POST", revision=revision)
    version = dataset.fit(revision=revision)["version"]
    dataset.upload(answers[:5], revision=revision, activate=False)
    traffic = simulate_two_option_answers(40, seed=4, error_rate=0.9)
    dataset.decide_batch(traffic, revision=revision)
    dataset.submit_labels(extract_labels(traffic), revision=revision)
    assert dataset.get("/monitor", revision=revision)["status"] == "breached"
    assert_success(dataset.request("DELETE", "/breach", revision=revision))
    steps = [{"name": "intent", "label": "a"}]
    labels = [{"id": traffic[0]["id"], "undecidable": True}, {"id": "pending", "label": "a"}]
    labels += [{"id": "pending-steps", "steps": steps}, {"id": "pending-outcome", "correct": True}]
    dataset.submit_labels([*labels, {"id": "pending-undecidable", "undecidable": True}])
    paths = ["/uploads", "/decisions", f"/calibrators/{version}"]
    return [("GET", path, None, revision) for path in paths]


def write_policies_and_pool(dataset):
    dataset.update_settings(**POLICY_SETTINGS, audit_rate=1, retention_days=36_500)
    dataset.fit(simulate_routing_answers(500))
    traffic = simulate_routing_answers(20, seed=1)
    dataset.decide_batch(traffic)
    dataset.submit_labels(extract_labels(traffic))
    pool = {answer["id"]: answer for answer in simulate_routing_answers(600, seed=2)}
    assert_success(dataset.request("PUT", "/pool", {"answers": [*pool.values()]}, revision="pool"))
    for _ in range(4):
        items = dataset.get("/queue", limit=60, revision="pool")["items"]
        dataset.submit_labels(extract_labels(pool[item["id"]] for item in items), revision="pool")
    dataset.fit(revision="pool")
    anonymous = [answer | {"id": None} for answer in traffic]
    return [
        ("POST", "/decisions/batch", anonymous, "default"),
        ("POST", "/decisions/batch", anonymous, "pool"),
        ("GET", "/threshold", None, "default"),
        ("GET", "/decisions", None, "default"),
        ("GET", "/pool", None, "pool"),
    ]


def record_exchanges(dataset, requests):
    return [
        {
            "dataset": dataset.name,
            "call": request,
            "reply": assert_success(dataset.request(*request[:3], revision=request[3])),
        }
        for request in requests
    ]


def write_release_database(path):
    with create_test_client(f"sqlite:///{path}") as client:
        dataset, requests = DatasetClient(client, "tickets"), []
        dataset.update_settings(target_accuracy=0.9, audit_rate=0.5, retention_days=36_500)
        for revision, method, answers in iter_samples():
            # Only for this fit: `max_weight` would thin the unweighted revisions.
            dataset.update_settings(max_weight=2 if revision == "weighted" else None)
            dataset.fit(answers, revision, method=method)
            anonymous = [answer | {"id": None} for answer in answers[:8]]
            requests += [("POST", "/decisions/batch", anonymous, revision)]
            requests += [("GET", "/threshold", None, revision)]
        dataset.update_settings(max_weight=None)
        requests += write_upload_history(dataset, "history")
        for revision, error_rate in [("auto", None), ("platt", 0.9)]:  # The second is breached.
            traffic = simulate_two_option_answers(40, seed=1, error_rate=error_rate)
            dataset.decide_batch(traffic, revision=revision)
            dataset.submit_labels(extract_labels(traffic[:36]), revision=revision)
            requests += [("GET", "/decisions", None, revision)]
        requests += [("GET", "/calibrators/1", None, "auto")]
        routing = DatasetClient(client, "routing")
        return [
            *record_exchanges(dataset, requests),
            *record_exchanges(routing, write_policies_and_pool(routing)),
        ]


if __name__ == "__main__":
    RELEASE_DIRECTORY.mkdir(exist_ok=True)
    with TemporaryDirectory() as directory:
        exchanges = write_release_database(Path(directory, "written.db"))
        with closing(sqlite3.connect(Path(directory, "written.db"))) as database:
            database.execute("VACUUM INTO ?", [str(RELEASE_DIRECTORY / f"{__version__}.sqlite")])
    (RELEASE_DIRECTORY / f"{__version__}.json").write_text(json.dumps(exchanges) + "\n")
