"""Run the commands in docs/cli.md and the recipes in docs/connect.md verbatim."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from openai.types.chat import ChatCompletion
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from tests.parsing.vendors.responses import build_chat_response, build_logprob_entries
from tests.support.docs import extract_code_blocks
from tests.support.http import simulate_two_option_answers
from tests.support.server import build_environment

TICKETS = [("My parcel is late", "delivery"), ("I want my money back", "refund")]


def test_documented_commands_succeed(server, dataset_name, tmp_path):
    for stem, seed in (("calibration", 0), ("test", 1), ("new-prompt", 0)):
        pd.json_normalize(simulate_two_option_answers(500, seed)).to_csv(tmp_path / f"{stem}.csv")
    script = "".join(extract_code_blocks("cli.md", "sh")).replace("tickets", dataset_name)
    search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = build_environment(CALIBRANT_URL=server.url, PATH=search_path)
    result = subprocess.run(
        ["sh", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert "You may switch" in result.stdout
    assert len(pd.read_csv(tmp_path / "decisions.csv")) == 500


def mock_chat_completion(messages, logprobs, top_logprobs, **_):
    assert logprobs and top_logprobs
    is_late = "late" in messages[-1]["content"]
    response = build_chat_response(
        build_logprob_entries({"B": 0.9, "A": 0.1} if is_late else {"A": 0.8, "C": 0.2})
    )
    return ChatCompletion.model_construct(**response)


def mock_text_classifier(text):
    labels = ["NEGATIVE", "POSITIVE"][:: 1 if "late" in text else -1]
    return [[{"label": labels[0], "score": 0.9}, {"label": labels[1], "score": 0.1}]]


@pytest.mark.parametrize(
    ("recipe_index", "examples"),
    [(0, TICKETS), (1, [("Too late", "NEGATIVE"), ("Lovely", "POSITIVE")]), (2, TICKETS)],
    ids=["llm", "huggingface", "scikit-learn"],
)
def test_recipe_acts_on_correct_prediction(
    server, dataset_name, monkeypatch, recipe_index, examples
):
    completions = SimpleNamespace(create=mock_chat_completion)
    llm = SimpleNamespace(chat=SimpleNamespace(completions=completions))
    monkeypatch.setattr("openai.OpenAI", lambda: llm)
    transformers = SimpleNamespace(pipeline=lambda *_, **__: mock_text_classifier)
    monkeypatch.setitem(sys.modules, "transformers", transformers)
    model = make_pipeline(CountVectorizer(), MultinomialNB()).fit(*zip(*TICKETS, strict=True))

    *recipes, usage = extract_code_blocks("connect.md", "python")
    usage = usage.replace("http://127.0.0.1:8000", server.url).replace("tickets", dataset_name)
    namespace = {"model": model, "labelled": examples * 100}
    exec(recipes[recipe_index] + usage, namespace)
    namespace["client"].close()
    decision, (_, expected_label) = namespace["decision"], examples[0]
    assert (decision.decision, decision.prediction) == ("act", expected_label)
