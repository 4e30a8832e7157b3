"""Routes for a pool of unlabelled answers, and the queue that chooses which to label."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from calibrant.api.bodies import spool_answer_file
from calibrant.api.dependencies import ContextDependency, DatasetNamePath, RevisionParameters
from calibrant.api.openapi import document
from calibrant.parsing.files import ColumnNames
from calibrant.runtime.settings import RevisionQuery
from calibrant.services.context import ServiceContext
from calibrant.services.queue import ingestion, requests
from calibrant.services.queue.requests import QueueQuery
from calibrant.services.uploads.ingestion import UploadRequest
from calibrant.views.queue import PoolStored, PoolView, Queue

POOL_PATH = "/v1/datasets/{name}/pool"

router = APIRouter(tags=["Labelling"])


class PoolQuery(ColumnNames, RevisionQuery):
    source: Literal["decisions"] | None = Field(
        default=None, description="Take the latest recorded decisions, and send no body."
    )


@router.put(POOL_PATH, openapi_extra=document.describe_answer_file(labelled=False))
async def replace_pool(
    name: DatasetNamePath,
    query: Annotated[PoolQuery, Query()],
    context: ContextDependency,
    request: Request,
) -> PoolStored:
    """Replace the revision's unlabelled answers. They must be a random sample of its traffic, and
    each needs an `id`. Creates the dataset if it does not exist. Labels are kept.
    """
    return await _upload_pool(context, name, query, request, replace=True)


@router.post(POOL_PATH, openapi_extra=document.describe_answer_file(labelled=False))
async def extend_pool(
    name: DatasetNamePath,
    query: Annotated[PoolQuery, Query()],
    context: ContextDependency,
    request: Request,
) -> PoolStored:
    """Add unlabelled answers. One with a known `id` replaces the stored answer."""
    return await _upload_pool(context, name, query, request, replace=False)


@router.get(POOL_PATH)
def get_pool(
    name: DatasetNamePath, query: RevisionParameters, context: ContextDependency
) -> PoolView:
    return requests.get_pool_view(context.database, name, query.revision_name)


@router.delete(POOL_PATH, status_code=204)
def delete_pool(
    name: DatasetNamePath, query: RevisionParameters, context: ContextDependency
) -> None:
    """Delete the unlabelled answers. Labels and calibrators are kept."""
    requests.delete_pool(context.database, context.snapshots, name, query.revision_name)


@router.get("/v1/datasets/{name}/queue")
def get_queue(
    name: DatasetNamePath, query: Annotated[QueueQuery, Query()], context: ContextDependency
) -> Queue:
    """List the pool answers to label next. They stay listed until they are labelled. Stop whenever
    you like, and fit: the guarantee holds at every point.
    """
    return requests.get_queue(context.labelling_runner, name, query)


async def _upload_pool(
    context: ServiceContext, name: str, query: PoolQuery, request: Request, *, replace: bool
) -> PoolStored:
    upload = UploadRequest(name, query.revision_name, replace)
    async with spool_answer_file(request, query) as body:
        return await run_in_threadpool(
            ingestion.upload_pool,
            context.runner,
            context.snapshots,
            upload,
            None if query.source else body,
        )
