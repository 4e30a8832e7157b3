"""Run the labelling examples in docs/labelling.md and the README verbatim."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.docs import extract_code_blocks
from tests.support.server import build_environment


@pytest.fixture(autouse=True)
def write_pool(tmp_path, monkeypatch):
    rows = [f"t{index},{0.5 + index / 2001},refund\n" for index in range(1000)]
    (tmp_path / "pool.csv").write_text("".join(["id,confidence,prediction\n", *rows]))
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", ["labelling.md", "../README.md"])
def test_commands_succeed(server, dataset, page):
    script = "".join(block for block in extract_code_blocks(page, "sh") if " label " in block)
    script = re.sub(r"\btickets\b", dataset.name, script)
    search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = build_environment(CALIBRANT_URL=server.url, PATH=search_path)
    result = subprocess.run(
        ["sh", "-ec", script], input="y\n" * 60, env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert dataset.get("/threshold")["status"] == "ok"


def test_python_example_runs(server, dataset_name):
    (example,) = extract_code_blocks("labelling.md", "python")
    example = example.replace("http://127.0.0.1:8000", server.url).replace("tickets", dataset_name)
    namespace = {"ask_stronger_model": lambda answer_id: "refund"}
    exec(example, namespace)
    assert namespace["calibrator"].threshold.status == namespace["local"].threshold.status == "ok"
