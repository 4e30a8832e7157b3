"""Routes that upload and export labelled answers."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated, BinaryIO

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import Field

from calibrant import limits
from calibrant.api.bodies import spool_answer_file
from calibrant.api.dependencies import ContextDependency, DatasetNamePath
from calibrant.api.openapi import document
from calibrant.parsing.files import ColumnNames
from calibrant.runtime.settings import RevisionQuery, Settings
from calibrant.runtime.validation import translate_validation_errors
from calibrant.services.context import ServiceContext
from calibrant.services.spooling import create_temporary_file
from calibrant.services.uploads import export, ingestion
from calibrant.services.uploads.ingestion import UploadRequest
from calibrant.views.uploads import Stored

ANSWERS_PATH = "/v1/datasets/{name}/answers"

router = APIRouter(tags=["Answers"])


class UploadQuery(ColumnNames, RevisionQuery):
    activate: bool = Field(
        default=True,
        description="If false, the upload is stored and numbered, but the revision's answers stay. "
        "Fit it by its number, or restore it.",
    )
    settings: str = Field(
        default="{}",
        description="Settings, as JSON, to parse this upload with. They are not saved.",
    )


class JsonLinesResponse(StreamingResponse):
    media_type = "application/x-ndjson"


@router.put(ANSWERS_PATH, openapi_extra=document.describe_answer_file(labelled=True))
async def replace_answers(
    name: DatasetNamePath,
    query: Annotated[UploadQuery, Query()],
    context: ContextDependency,
    request: Request,
) -> Stored:
    """Replace the revision's labelled answers, which must be a random sample of its traffic.
    Creates the dataset if it does not exist. The earlier answers can be restored. Later fits
    exclude audits that precede this upload, unless `since` reaches back to them.
    """
    return await _upload_answers(context, name, query, request, replace=True)


@router.post(ANSWERS_PATH, openapi_extra=document.describe_answer_file(labelled=True))
async def add_answers(
    name: DatasetNamePath,
    query: Annotated[UploadQuery, Query()],
    context: ContextDependency,
    request: Request,
) -> Stored:
    """Add labelled answers. One with a known `id` replaces the stored answer. Sending the same body
    again adds nothing.
    """
    return await _upload_answers(context, name, query, request, replace=False)


@router.get(ANSWERS_PATH, response_class=JsonLinesResponse)
def export_answers(
    name: DatasetNamePath, query: Annotated[export.ExportQuery, Query()], context: ContextDependency
) -> JsonLinesResponse:
    """Export the uploaded answers as JSON Lines, which can be uploaded again unchanged."""
    with create_temporary_file() as path:
        export.export_answers(context.runner, name, query, path)
        # The open file remains readable after the context exits.
        return JsonLinesResponse(_iter_chunks(path.open("rb")))


async def _upload_answers(
    context: ServiceContext, name: str, query: UploadQuery, request: Request, *, replace: bool
) -> Stored:
    with translate_validation_errors():
        settings = Settings.model_validate_json(query.settings)
    upload = UploadRequest(name, query.revision_name, replace, query.activate, settings)
    async with spool_answer_file(request, query) as body:
        return await run_in_threadpool(
            ingestion.upload_answers, context.runner, context.snapshots, upload, body
        )


def _iter_chunks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        yield from iter(partial(file.read, limits.MIB), b"")
