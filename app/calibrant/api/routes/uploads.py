"""Routes for the sets of answers that a revision has had."""

from dataclasses import dataclass

from fastapi import APIRouter

from calibrant.api.dependencies import (
    ContextDependency,
    DatasetNamePath,
    RevisionParameters,
    VersionPath,
)
from calibrant.services.uploads import history
from calibrant.views.uploads import UploadView

UPLOADS_PATH = "/v1/datasets/{name}/uploads"

router = APIRouter(tags=["Answers"])


@dataclass(frozen=True)
class UploadList:
    uploads: list[UploadView]


@router.get(UPLOADS_PATH)
def list_uploads(
    name: DatasetNamePath, query: RevisionParameters, context: ContextDependency
) -> UploadList:
    """List uploads, oldest first. Inactive ones are kept for `retention_days`, and the last five
    always.
    """
    return UploadList(history.list_uploads(context.database, name, query.revision_name))


@router.post(UPLOADS_PATH + "/{number}/restore")
def restore_upload(
    name: DatasetNamePath,
    number: VersionPath,
    query: RevisionParameters,
    context: ContextDependency,
) -> UploadView:
    """Make this upload the revision's answers again. The active calibrator does not change."""
    return history.restore_upload(
        context.database, context.snapshots, name, query.revision_name, number
    )


@router.delete(UPLOADS_PATH + "/{number}", status_code=204)
def delete_upload(
    name: DatasetNamePath,
    number: VersionPath,
    query: RevisionParameters,
    context: ContextDependency,
) -> None:
    """Erase an inactive upload. Rows that a later upload builds on stay as part of that one."""
    history.delete_upload(context.database, context.snapshots, name, query.revision_name, number)
