"""Operations without I/O, so that `Client` and `AsyncClient` share one definition of each.

An operation is a generator that yields effects. A driver performs each effect, and sends its result
or throws its exception into the generator.
"""

from collections.abc import Awaitable, Callable, Coroutine, Generator, Iterator, Mapping
from functools import wraps
from types import MethodType
from typing import Any, Concatenate, NamedTuple, Protocol, overload

lazy import httpx2


class Send(NamedTuple):
    """Send one request. The result is its `httpx2.Response`."""

    method: str
    url: httpx2.URL
    headers: Mapping[str, str]
    content: bytes | Iterator[bytes] | None
    timeout: httpx2.Timeout
    write_block: Callable[[bytes], object] | None  # receives the body of a JSON Lines response


class Sleep(NamedTuple):
    seconds: float


class CallBlocking(NamedTuple):
    """Call `function`, in a worker thread if the driver is asynchronous."""

    function: Callable[[], object]


class Await(NamedTuple):
    """Await the result of a caller's coroutine function. Only `AsyncClient` can."""

    awaitable: Awaitable[object]


type Effect = Send | Sleep | CallBlocking | Await
type Effects[Result] = Generator[Effect, Any, Result]


def call_blocking[Result](
    function: Callable[[], Result], *, is_quick: bool = False
) -> Effects[Result]:
    """`is_quick` calls `function` directly, where a worker thread would cost more than the call."""
    if is_quick:
        return function()
    result: Result = yield CallBlocking(function)
    return result


class _SyncDriver(Protocol):
    def _run_effects[Result](self, effects: Effects[Result]) -> Result: ...


class _AsyncDriver(Protocol):
    async def _run_effects_async[Result](self, effects: Effects[Result]) -> Result: ...


class operation[**Parameters, Result]:
    """Make a generator a blocking method of `Client` and a coroutine method of `AsyncClient`."""

    def __init__(self, function: Callable[Concatenate[Any, Parameters], Effects[Result]]) -> None:
        @wraps(function)
        def call_sync(driver: _SyncDriver, /, *arguments: Any, **keywords: Any) -> Result:
            return driver._run_effects(function(driver, *arguments, **keywords))

        @wraps(function)
        async def call_async(driver: _AsyncDriver, /, *arguments: Any, **keywords: Any) -> Result:
            return await driver._run_effects_async(function(driver, *arguments, **keywords))

        self._call_sync, self._call_async = call_sync, call_async

    @overload
    def __get__(self, instance: _SyncDriver, owner: type) -> Callable[Parameters, Result]: ...
    @overload
    def __get__(
        self, instance: _AsyncDriver, owner: type
    ) -> Callable[Parameters, Coroutine[Any, Any, Result]]: ...
    @overload
    def __get__(self, instance: None, owner: type) -> Callable[..., Any]: ...
    def __get__(self, instance: object, owner: type) -> Any:
        method = self._call_async if hasattr(owner, "_run_effects_async") else self._call_sync
        return method if instance is None else MethodType(method, instance)
