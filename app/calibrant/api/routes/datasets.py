"""Routes for datasets and their revisions."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, Path

from calibrant.api.dependencies import ContextDependency, DatasetNamePath, create_json_reader
from calibrant.api.openapi import document
from calibrant.api.query_parsing import reject_all_parameters
from calibrant.runtime.settings import RevisionName, Settings
from calibrant.services.datasets import management
from calibrant.views.datasets import DatasetView, RevisionView

router = APIRouter(tags=["Datasets"], dependencies=[Depends(reject_all_parameters)])


@dataclass(frozen=True)
class DatasetList:
    datasets: list[DatasetView]


@dataclass(frozen=True)
class RevisionList:
    revisions: list[RevisionView]


@router.get("/v1/datasets")
def list_datasets(context: ContextDependency) -> DatasetList:
    return DatasetList(management.list_datasets(context.snapshots))


@router.get("/v1/datasets/{name}")
def get_dataset(name: DatasetNamePath, context: ContextDependency) -> DatasetView:
    return management.get_dataset(context.snapshots, name)


@router.put("/v1/datasets/{name}", openapi_extra=document.describe_model_body(Settings))
def put_dataset(
    name: DatasetNamePath,
    context: ContextDependency,
    settings: Annotated[Settings, Depends(create_json_reader(Settings))],
) -> DatasetView:
    """Create a dataset, or update the settings in the body. A new target requires no refit."""
    return management.put_dataset(context.database, context.snapshots, name, settings)


@router.delete("/v1/datasets/{name}", status_code=204)
def delete_dataset(name: DatasetNamePath, context: ContextDependency) -> None:
    """Delete a dataset with all its answers, calibrators and decisions."""
    management.delete_dataset(context.database, context.snapshots, name)


@router.get("/v1/datasets/{name}/revisions")
def list_revisions(name: DatasetNamePath, context: ContextDependency) -> RevisionList:
    return RevisionList(management.get_dataset(context.snapshots, name).revisions)


@router.delete("/v1/datasets/{name}/revisions/{revision:path}", status_code=204)
def delete_revision(
    name: DatasetNamePath,
    revision: Annotated[RevisionName, Path(examples=["v2"])],
    context: ContextDependency,
) -> None:
    """Delete a revision with all its answers, calibrators and decisions."""
    management.delete_revision(context.database, context.snapshots, name, revision)
