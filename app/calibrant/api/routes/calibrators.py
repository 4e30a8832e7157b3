"""Routes that fit, activate, inspect and evaluate calibrators."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from calibrant.api.bodies import spool_answer_file
from calibrant.api.dependencies import (
    ContextDependency,
    DatasetNamePath,
    RevisionParameters,
    TargetParameters,
    VersionPath,
    create_json_reader,
)
from calibrant.api.openapi import document
from calibrant.parsing.files import ColumnNames
from calibrant.runtime.fit_request import FitRequest
from calibrant.services.calibrators import evaluations, registry
from calibrant.services.calibrators.evaluations import EvaluationQuery
from calibrant.services.fitting import pipeline as fitting
from calibrant.views.calibrator_export import CalibratorExport
from calibrant.views.calibrators import (
    CalibratorSummary,
    CalibratorView,
    Evaluation,
    PlanView,
    ThresholdView,
)

DATASET_PATH = "/v1/datasets/{name}"

router = APIRouter(tags=["Calibrators"])


class EvaluationFileQuery(ColumnNames, EvaluationQuery):
    pass


@dataclass(frozen=True)
class CalibratorList:
    calibrators: list[CalibratorSummary]


@router.post(
    f"{DATASET_PATH}/calibrators",
    status_code=201,
    openapi_extra=document.describe_model_body(FitRequest),
)
def fit_calibrator(
    name: DatasetNamePath,
    query: RevisionParameters,
    context: ContextDependency,
    fit_request: Annotated[FitRequest, Depends(create_json_reader(FitRequest))],
) -> CalibratorView:
    """Fit a new version on the revision's uploaded answers and labelled audits."""
    return fitting.fit_calibrator(
        context.runner, context.snapshots, name, query.revision_name, fit_request
    )


@router.get(f"{DATASET_PATH}/calibrators")
def list_calibrators(
    name: DatasetNamePath, query: RevisionParameters, context: ContextDependency
) -> CalibratorList:
    """List calibrators, oldest first. If `revision` is omitted, all revisions are included."""
    return CalibratorList(registry.list_calibrators(context.database, name, query.revision))


@router.get(DATASET_PATH + "/calibrators/{version}")
def get_calibrator(
    name: DatasetNamePath, version: VersionPath, query: TargetParameters, context: ContextDependency
) -> CalibratorView:
    return registry.get_calibrator(context.database, name, version, query)


@router.get(DATASET_PATH + "/calibrators/{version}/export", response_model=CalibratorExport)
def export_calibrator(
    name: DatasetNamePath, version: VersionPath, query: TargetParameters, context: ContextDependency
) -> Response:
    """Export a calibrator and its threshold, for `calibrant.load_calibrator`. If a breach has
    suspended the calibrator, the export defers every answer too.
    """
    export = registry.export_calibrator(context.database, name, version, query)
    return Response(export.to_json(), media_type="application/json")


@router.post(DATASET_PATH + "/calibrators/{version}/activate")
def activate_calibrator(
    name: DatasetNamePath,
    version: VersionPath,
    query: RevisionParameters,
    context: ContextDependency,
) -> CalibratorView:
    """Make this version its revision's active calibrator. Other revisions are unaffected."""
    return registry.activate_calibrator(
        context.database, context.snapshots, name, version, query.revision
    )


@router.get(f"{DATASET_PATH}/threshold")
def get_threshold(
    name: DatasetNamePath, query: TargetParameters, context: ContextDependency
) -> ThresholdView:
    """Return the threshold for a target accuracy and assurance, or the reason there is none."""
    return registry.get_threshold(context.snapshots, name, query)


@router.get(f"{DATASET_PATH}/plan")
def get_plan(
    name: DatasetNamePath, query: TargetParameters, context: ContextDependency
) -> PlanView:
    """Estimate coverage for a range of target accuracies, assurances and sample sizes."""
    return registry.get_plan(context.snapshots, name, query)


@router.post(
    f"{DATASET_PATH}/evaluations",
    name="evaluate",
    openapi_extra=document.describe_answer_file(labelled=True),
)
async def evaluate_calibrator(
    name: DatasetNamePath,
    query: Annotated[EvaluationFileQuery, Query()],
    context: ContextDependency,
    request: Request,
) -> Evaluation:
    """Evaluate a calibrator on labelled answers. Nothing is stored."""
    async with spool_answer_file(request, query) as body:
        return await run_in_threadpool(
            evaluations.evaluate_calibrator, context.runner, context.snapshots, name, query, body
        )
