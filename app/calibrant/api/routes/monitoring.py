"""Routes that monitor live traffic and compare revisions."""

from typing import Annotated

from fastapi import APIRouter, Query

from calibrant.api.dependencies import ContextDependency, DatasetNamePath, RevisionParameters
from calibrant.services.auditing import breaches
from calibrant.services.calibrators import comparison
from calibrant.services.calibrators.comparison import ComparisonQuery
from calibrant.services.monitoring import status
from calibrant.views.comparison import Comparison
from calibrant.views.monitoring import Monitor

router = APIRouter(tags=["Monitoring"])


@router.get("/v1/datasets/{name}/monitor")
def get_monitor(
    name: DatasetNamePath, query: RevisionParameters, context: ContextDependency
) -> Monitor:
    """Return decision counts, coverage, audited accuracy and drift."""
    return status.get_monitor(
        context.database, context.snapshots, context.writer, name, query.revision_name
    )


@router.delete("/v1/datasets/{name}/breach", status_code=204)
def clear_breach(
    name: DatasetNamePath, query: RevisionParameters, context: ContextDependency
) -> None:
    """Let the active calibrator act again. Fits use the earlier answers again, and exclude the
    incident's audits. Only subsequent audits count towards a new breach.
    """
    breaches.clear_breach(context.database, context.snapshots, name, query.revision_name)


@router.get("/v1/datasets/{name}/comparison", name="compare")
def compare_revisions(
    name: DatasetNamePath, query: Annotated[ComparisonQuery, Query()], context: ContextDependency
) -> Comparison:
    """Compare two revisions, pairing the answers that have the same id."""
    return comparison.compare_revisions(context.runner, name, query)
