"""Routes that make decisions and list recorded decisions."""

import asyncio
from functools import lru_cache, partial
from mmap import ACCESS_READ, mmap
from typing import Annotated

import msgspec
from fastapi import APIRouter, Query, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from starlette.types import Receive

from calibrant import limits
from calibrant.api.asgi_types import RawHeaders
from calibrant.api.bodies import build_file_spec, read_body, spool_body
from calibrant.api.dependencies import (
    ContextDependency,
    DatasetNamePath,
    HeadersDependency,
    MetricsDependency,
    ReceiveDependency,
    RevisionParameters,
)
from calibrant.api.openapi import document
from calibrant.parsing.files import ColumnNames, FileSpec, is_plain_json
from calibrant.parsing.json_decoding import decode_json
from calibrant.parsing.schema import Answer
from calibrant.runtime.decision import Decision, DecisionList
from calibrant.runtime.settings import DecisionQuery
from calibrant.services.context import ServiceContext
from calibrant.services.decisions import batches, queries
from calibrant.services.decisions.pipeline import DecisionPipeline
from calibrant.views.datasets import OptionList
from calibrant.views.decisions import RecordPage

DECISIONS_PATH = "/v1/datasets/{name}/decisions"

_MAX_BUFFERED_BATCH_BYTES = 8 * limits.MIB  # A larger body waits in a temporary file.

_encode_json = msgspec.json.Encoder().encode


class BatchQuery(ColumnNames, DecisionQuery):
    pass


class EncodedJsonResponse(JSONResponse):
    """For endpoints that return encoded JSON, which FastAPI passes here as a string."""

    def render(self, content: str) -> bytes:
        return content.encode()


# The route table of FastPathMiddleware, which specifies the endpoints' signature.
fast_path_router = APIRouter(tags=["Decisions"], default_response_class=EncodedJsonResponse)
router = APIRouter(tags=["Decisions"])


@fast_path_router.post(
    DECISIONS_PATH,
    name="decide",
    response_model=None,
    openapi_extra=document.describe_structs(request=Answer, response=Decision),
)
async def decide_answer(
    name: DatasetNamePath,
    query: Annotated[DecisionQuery, Query()],
    context: ContextDependency,
    metrics: MetricsDependency,
    headers: HeadersDependency,
    receive: ReceiveDependency,
) -> bytes:
    """Calibrate one answer and return `act` or `defer`. An answer with an `id` is recorded."""
    body = await read_body(headers, receive, limits.MAX_SMALL_BODY_BYTES)
    pipeline = await context.pipelines.get_pipeline(name, query)
    answer = decode_json(body, pipeline.engine.parsing.answer_type)
    decision = await context.micro_batcher.decide_answer(pipeline, answer)
    if not query.dry_run:
        counter = metrics.get_decision_counter(name, decision.reason)
        asyncio.get_running_loop().call_soon(counter.inc)  # after the response is sent
        if decision.is_record_lost:
            metrics.get_unrecorded_counter(name).inc()
    return _encode_json(decision)


@fast_path_router.post(
    f"{DECISIONS_PATH}/batch",
    name="decide_batch",
    response_model=None,
    openapi_extra=document.describe_answer_file(labelled=False, response=DecisionList),
)
async def decide_answers(
    name: DatasetNamePath,
    query: Annotated[BatchQuery, Query()],
    context: ContextDependency,
    metrics: MetricsDependency,
    headers: HeadersDependency,
    receive: ReceiveDependency,
) -> bytes:
    """Decide many answers, in order, with one calibrator. One invalid row rejects the batch."""
    pipeline = await context.pipelines.get_pipeline(name, _extract_decision_query(query))
    response = await _decide_body(context, pipeline, query, headers, receive)
    if not query.dry_run:
        for reason, count in response.reason_counts.items():
            metrics.get_decision_counter(name, reason).inc(count)
        metrics.get_unrecorded_counter(name).inc(response.unrecorded_count)
    return response.body


@router.get("/v1/datasets/{name}/options")
def get_options(
    name: DatasetNamePath, query: RevisionParameters, context: ContextDependency
) -> OptionList:
    """Return the settings that a client needs to parse and split a large table."""
    dataset = context.snapshots.get_snapshot(name)
    active = dataset.active_calibrators.get(query.revision_name)
    parsing = dataset.settings.build_parsing_settings(
        active.calibrator.feature_names if active else ()
    )
    return OptionList(
        dataset.settings.options,
        parsing.segment_field,
        [*parsing.feature_fields] or None,
        parsing.positive_option,
    )


@router.get(DECISIONS_PATH, openapi_extra=document.describe_structs(response=RecordPage))
def list_decisions(
    name: DatasetNamePath,
    query: Annotated[queries.RecordQuery, Query()],
    context: ContextDependency,
) -> Response:
    """List recorded decisions and their labels, of all revisions if `revision` is omitted."""
    page = queries.list_records(context.database, name, query)
    return Response(_encode_json(page), media_type="application/json")


async def _decide_body(
    context: ServiceContext,
    pipeline: DecisionPipeline,
    query: BatchQuery,
    headers: RawHeaders,
    receive: Receive,
) -> batches.BatchResponse:
    spec, is_json = _describe_body(
        query, headers.get(b"content-type", b""), headers.get(b"content-encoding", b"")
    )
    batcher = context.micro_batcher
    decide_file = partial(
        batches.decide_file, context.batch_runner, context.writer, pipeline, spec=spec
    )
    declared_bytes = int(headers.get(b"content-length", _MAX_BUFFERED_BATCH_BYTES))
    if declared_bytes < _MAX_BUFFERED_BATCH_BYTES and is_json:
        content = await read_body(headers, receive, _MAX_BUFFERED_BATCH_BYTES)
        if len(content) < batches.MAX_UNCHUNKED_BYTES:
            return await batches.decide_small_document(batcher, pipeline, content)
        response = await batches.decide_document(batcher, pipeline, content)
        return response or await run_in_threadpool(decide_file, content)
    async with spool_body(headers, receive, limits.MAX_BATCH_BODY_BYTES, query) as body:
        response = None
        if is_json and body.path.stat().st_size:
            with body.path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as mapped:
                response = await batches.decide_document(batcher, pipeline, mapped)
        return response or await run_in_threadpool(decide_file, body.path)


@lru_cache(maxsize=limits.MAX_CACHED_QUERIES)
def _extract_decision_query(query: BatchQuery) -> DecisionQuery:
    """Drop the file parameters, so that batches and single answers share cached thresholds."""
    return DecisionQuery(**query.model_dump(include={*DecisionQuery.model_fields}))


@lru_cache(maxsize=limits.MAX_CACHED_QUERIES)
def _describe_body(
    query: BatchQuery, content_type: bytes, content_encoding: bytes
) -> tuple[FileSpec, bool]:
    """Return the body's format, and whether it is plain JSON."""
    headers = {b"content-type": content_type, b"content-encoding": content_encoding}
    spec = build_file_spec(headers, query)
    return spec, is_plain_json(spec)
