"""FastAPI dependencies and parameter types that routes share."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Depends, Path, Query, Request
from pydantic import BaseModel
from starlette.types import Receive

from calibrant import limits
from calibrant.api.asgi_types import RawHeaders
from calibrant.api.bodies import read_body
from calibrant.api.metrics import Metrics
from calibrant.parsing.json_depth import check_json_depth
from calibrant.runtime.settings import DatasetName, RevisionQuery, TargetQuery
from calibrant.runtime.validation import translate_validation_errors
from calibrant.services.context import ServiceContext

# The getters are coroutines because FastAPI runs synchronous dependencies in a thread pool.


async def _get_context(request: Request) -> ServiceContext:
    context: ServiceContext = request.app.state.context
    return context


async def _get_metrics(request: Request) -> Metrics:
    metrics: Metrics = request.app.state.metrics
    return metrics


async def _get_headers(request: Request) -> RawHeaders:
    return dict(request.scope["headers"])


async def _get_receive_channel(request: Request) -> Receive:
    return request.receive


ContextDependency = Annotated[ServiceContext, Depends(_get_context)]
MetricsDependency = Annotated[Metrics, Depends(_get_metrics)]
HeadersDependency = Annotated[RawHeaders, Depends(_get_headers)]
ReceiveDependency = Annotated[Receive, Depends(_get_receive_channel)]

DatasetNamePath = Annotated[DatasetName, Path(examples=["demo"])]
VersionPath = Annotated[int, Path(ge=1, lt=2**31, examples=[1])]
RevisionParameters = Annotated[RevisionQuery, Query()]
TargetParameters = Annotated[TargetQuery, Query()]


async def read_small_body(request: Request) -> bytes:
    headers = await _get_headers(request)
    return await read_body(headers, request.receive, limits.MAX_SMALL_BODY_BYTES)


def create_json_reader[Model: BaseModel](
    model: type[Model],
) -> Callable[[Request], Awaitable[Model]]:
    """Return a dependency that parses the body as `model`. An empty body is read as `{}`.

    Content-Type is ignored, because `curl -d` declares a form.
    """

    async def read_json(request: Request) -> Model:
        body = await read_small_body(request) or b"{}"
        check_json_depth(body)
        with translate_validation_errors():
            return model.model_validate_json(body)

    return read_json
