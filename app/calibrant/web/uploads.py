"""The upload forms, and the route from which they get a preview of the chosen file."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from calibrant.api.bodies import spool_answer_file
from calibrant.api.dependencies import ContextDependency
from calibrant.parsing.files import ColumnNames
from calibrant.runtime.settings import DEFAULT_REVISION
from calibrant.services.uploads.preview import FilePreview, preview_file
from calibrant.web.page_context import NameQuery
from calibrant.web.rendering import render_page

router = APIRouter(include_in_schema=False)


class PreviewQuery(ColumnNames):
    dataset: str = ""
    labelled: bool = True


@router.get("/upload")
def show_upload_form(
    request: Request, dataset: NameQuery = "", revision: NameQuery = DEFAULT_REVISION
) -> Response:
    return render_page(request, "upload.html", dataset_name=dataset, revision_name=revision)


@router.get("/upload/pool")
def show_pool_upload_form(
    request: Request, dataset: NameQuery = "", revision: NameQuery = DEFAULT_REVISION
) -> Response:
    return render_page(request, "pool_upload.html", dataset_name=dataset, revision_name=revision)


@router.post("/upload/preview")
async def preview_upload(
    request: Request, query: Annotated[PreviewQuery, Query()], context: ContextDependency
) -> FilePreview:
    async with spool_answer_file(request, query) as body:
        return await run_in_threadpool(
            preview_file,
            context.runner,
            context.snapshots,
            query.dataset,
            body,
            labelled=query.labelled,
        )
