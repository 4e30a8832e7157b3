import asyncio
from contextlib import ExitStack

import pytest

from calibrant.client import AsyncClient, Client
from tests.support.http import simulate_two_option_answers


class BlockingAdapter:
    """Runs the methods of an `AsyncClient` to completion, so that one test covers both clients."""

    def __init__(self, client, runner):
        self.client, self.runner = client, runner

    def __getattr__(self, name):
        method = getattr(self.client, name)
        return lambda *arguments, **keywords: self.runner.run(method(*arguments, **keywords))


@pytest.fixture(params=["sync", "async"])
def create_client(request, monkeypatch):
    monkeypatch.delenv("CALIBRANT_KEY", raising=False)
    with ExitStack() as stack:
        runner = stack.enter_context(asyncio.Runner())

        def create(*arguments, **keywords):
            if request.param == "sync":
                return stack.enter_context(Client(*arguments, **keywords))
            adapter = BlockingAdapter(AsyncClient(*arguments, **keywords), runner)
            stack.callback(adapter.aclose)
            return adapter

        yield create


@pytest.fixture
def python_client(create_client, server):
    return create_client(server.url)


@pytest.fixture(scope="session")
def fitted_name(server):
    """The name of a fitted dataset that tests share, and so must not refit."""
    with Client(server.url) as client:
        answers = simulate_two_option_answers(400)
        client.fit("shared", answers, method="temperature", target_accuracy=0.9, options=["a", "b"])
    return "shared"
