"""The two clients. They add only the I/O; `operations` defines their methods."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import aclosing, closing
from typing import Any, Self

import httpx2

from calibrant.client.effects import Await, CallBlocking, Effect, Effects, Send, Sleep
from calibrant.client.operations import Operations
from calibrant.client.responses import is_json_lines


class Client(Operations):
    """A thread-safe client of a Calibrant service, with a pool of connections.

    Use it in a `with` statement, or call `close`.
    """

    def close(self) -> None:
        self._http_client.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _create_pool(self, **options: Any) -> None:
        self._http_client = httpx2.Client(**options)

    def _run_effects[Result](self, effects: Effects[Result]) -> Result:
        resume: Callable[[Any], Effect] = effects.send
        outcome = None
        with closing(effects):
            while True:
                try:
                    effect = resume(outcome)
                except StopIteration as stop:
                    result: Result = stop.value
                    return result
                try:
                    resume, outcome = effects.send, self._perform_effect(effect)
                except Exception as error:
                    resume, outcome = effects.throw, error

    def _perform_effect(self, effect: Effect) -> object:
        match effect:
            case Send(method, url, headers, content, timeout, write_block):
                request = self._http_client.build_request(
                    method, url, headers=headers, content=content, timeout=timeout
                )
                with closing(self._http_client.send(request, stream=True)) as response:
                    if write_block and is_json_lines(response):
                        for block in response.iter_bytes():
                            write_block(block)
                    else:
                        response.read()
                return response
            case Sleep(seconds):
                time.sleep(seconds)
                return None
            case CallBlocking(function):
                return function()
            case Await(awaitable):
                if asyncio.iscoroutine(awaitable):
                    awaitable.close()
                raise TypeError("A coroutine function requires `AsyncClient`.")


class AsyncClient(Operations):
    """`Client` for asyncio: the same methods, as coroutines.

    Use it in an `async with` statement, or await `aclose`.
    """

    async def aclose(self) -> None:
        await self._http_client.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def _create_pool(self, **options: Any) -> None:
        self._http_client = httpx2.AsyncClient(**options)

    async def _run_effects_async[Result](self, effects: Effects[Result]) -> Result:
        resume: Callable[[Any], Effect] = effects.send
        outcome = None
        with closing(effects):
            while True:
                try:
                    effect = resume(outcome)
                except StopIteration as stop:
                    result: Result = stop.value
                    return result
                try:
                    resume, outcome = effects.send, await self._perform_effect(effect)
                except Exception as error:
                    resume, outcome = effects.throw, error

    async def _perform_effect(self, effect: Effect) -> object:
        match effect:
            case Send(method, url, headers, content, timeout, write_block):
                body = _iter_in_thread(content) if isinstance(content, Iterator) else content
                request = self._http_client.build_request(
                    method, url, headers=headers, content=body, timeout=timeout
                )
                async with aclosing(await self._http_client.send(request, stream=True)) as response:
                    if write_block and is_json_lines(response):
                        async for block in response.aiter_bytes():
                            await asyncio.to_thread(write_block, block)
                    else:
                        await response.aread()
                return response
            case Sleep(seconds):
                await asyncio.sleep(seconds)
                return None
            case Await(awaitable):
                return await awaitable
            case CallBlocking(function):
                call = asyncio.ensure_future(asyncio.to_thread(function))
                try:
                    return await asyncio.shield(call)
                except asyncio.CancelledError:
                    # The operation's cleanup would close files that the thread is still reading.
                    await asyncio.gather(call, return_exceptions=True)
                    raise


async def _iter_in_thread(blocks: Iterator[bytes]) -> AsyncIterator[bytes]:
    while block := await asyncio.to_thread(next, blocks, b""):
        yield block
