import csv
import io
import json

import pytest

from tests.support.http import CONFIDENT_ANSWER

OPTIONS = ["refund", "card lost", "card stolen"]
PROBABILITIES = dict(zip(OPTIONS, [0.8, 0.1, 0.1], strict=True))
IDS = ["007", "7", "12345678901234567890", "1-2", "=1+1", "+1", "-1", "@a", "a;=1", "'b", "c\n"]


def export_labels(run_cli, dataset):
    lines = run_cli("export", dataset.name, "--include-audits").stdout.splitlines()
    return {row["id"]: row for row in map(json.loads, lines)}


@pytest.fixture
def audited(dataset):
    dataset.update_settings(audit_rate=1, options=OPTIONS, item_url="https://desk.example/{id}")
    dataset.decide_batch([{"id": i, "probabilities": PROBABILITIES} for i in IDS])
    return dataset


def test_ids_survive_a_spreadsheet(run_cli, audited):
    rows = list(csv.reader(io.StringIO(run_cli("queue", audited.name, "--audits").stdout)))
    assert [row[0][0] for row in rows[1:]].count("'") == len(IDS) - 1
    assert rows[-1][-1] == "https://desk.example/007"
    buffer = io.StringIO()
    csv.writer(buffer).writerows([rows[0], *([*row[:2], "refund"] for row in rows[1:])])
    assert "Stored 11 labels" in run_cli("label", audited.name, "-", stdin=buffer.getvalue()).stdout
    assert list(export_labels(run_cli, audited)) == IDS


def test_unknown_id_fails_the_command(run_cli, audited):
    result = run_cli("label", audited.name, "-", stdin="id,correct\n2-Jan,yes\n", exit_code=1)
    assert "'2-Jan'" in result.stderr


def test_prompt_stores_each_kind_of_label_and_undoes_one(run_cli, audited):
    keys = ["u", "y", "n", "card", "2", "?", "n", "", "y", "u", "q"]
    result = run_cli("label", audited.name, "--audits", stdin="\n".join(keys) + "\n")
    assert "Stored 4 labels" in result.stdout
    records = audited.get("/decisions", order="newest", limit=5)["decisions"]
    assert [(row["correct"], row["label"], "undecidable" in row) for row in records] == [
        (True, None, False),
        (False, "card stolen", False),
        (False, None, True),
        (False, None, False),
        (None, None, False),
    ]


def test_pool_of_decisions_is_labelled_at_the_prompt(run_cli, dataset):
    dataset.update_settings()
    dataset.decide_batch([{"id": i, "confidence": 0.5 + i / 1000} for i in range(300)])
    run_cli("pool", dataset.name, exit_code=2)
    flags = "--target-accuracy", "80%", "--auto-refit", "--item-url", "https://desk.example/{id}"
    assert "300 answers" in run_cli("pool", dataset.name, "--from-decisions", *flags).stdout
    assert dataset.get()["auto_refit"]
    assert "https://desk.example/" in run_cli("label", dataset.name, stdin="y\ny\n").stdout
    assert run_cli("queue", dataset.name, "--limit", 0).stdout.startswith("2 labels so far.")
    run_cli("pool", dataset.name, "-", "--add", stdin=[{"id": 1, **CONFIDENT_ANSWER}], exit_code=3)
