"""The time of a client call, as a ratio to a bare pooled HTTP call with the same answers.

Usage: python -m benchmarks.client [--repeats N]
"""

import argparse
import asyncio
import inspect
from collections.abc import Callable
from functools import partial
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import httpx2

from benchmarks.support.tables import print_header, print_row
from calibrant.client import AsyncClient, Client
from tests.support.http import simulate_two_option_answers
from tests.support.server import ServerProcess

DATASET = "benchmark"
BATCH_SIZES = (100, 5_000)


def post_sync(http_client: httpx2.Client, url: str, body: object) -> Any:
    return http_client.post(url, json=body).json()


async def post_async(http_client: httpx2.AsyncClient, url: str, body: object) -> Any:
    return (await http_client.post(url, json=body)).json()


async def measure_interleaved(calls: list[Callable[[], Any]], repeat_count: int) -> list[float]:
    """Return each call's median seconds. The order alternates, so that drift affects both."""
    durations = {call: list[float]() for call in calls}
    for index in range(repeat_count):
        for call in calls[:: 1 if index % 2 else -1]:
            start = perf_counter()
            if inspect.isawaitable(result := call()):
                await result
            durations[call].append(perf_counter() - start)
    return list(map(median, durations.values()))


async def print_ratios(
    client: Client | AsyncClient, post: Callable[..., Any], url: str, repeat_count: int
) -> None:
    url = f"{url}/v1/datasets/{DATASET}/decisions"
    answers = [
        {"probabilities": answer["probabilities"]}
        for answer in simulate_two_option_answers(max(BATCH_SIZES), seed=1)
    ]
    cases = {1: (partial(post, url, answers[0]), partial(client.decide, DATASET, answers[0]))}
    for size in BATCH_SIZES:
        cases[size] = (
            partial(post, f"{url}/batch", {"answers": answers[:size]}),
            partial(client.decide_batch, DATASET, answers[:size]),
        )
    for size, calls in cases.items():
        bare, wrapped = await measure_interleaved(
            list(calls), max(repeat_count * 100 // max(size, 100), 5)
        )
        milliseconds = f"{bare * 1000:.2f}", f"{wrapped * 1000:.2f}"
        print_row(type(client).__name__, f"{size:,}", *milliseconds, f"{wrapped / bare:.2f}")


async def run_benchmark(url: str, repeat_count: int) -> None:
    print_header("Client", "Answers", "Bare call (ms)", "Client (ms)", "Ratio")
    with Client(url, "", progress=False) as client, httpx2.Client(trust_env=False) as http_client:
        client.fit(DATASET, simulate_two_option_answers(2_000))
        await print_ratios(client, partial(post_sync, http_client), url, repeat_count)
    async with (
        AsyncClient(url, "", progress=False) as async_client,
        httpx2.AsyncClient(trust_env=False) as async_http_client,
    ):
        await print_ratios(async_client, partial(post_async, async_http_client), url, repeat_count)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=1_000, help="Calls per small case.")
    repeat_count = parser.parse_args().repeats
    with TemporaryDirectory() as directory, ServerProcess(directory) as server:
        asyncio.run(run_benchmark(server.url, repeat_count))


if __name__ == "__main__":
    main()
