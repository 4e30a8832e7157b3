"""Liveness and readiness probes, and Prometheus metrics."""

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse

from calibrant.api.dependencies import ContextDependency, MetricsDependency
from calibrant.views.health import Alive, Ready

router = APIRouter(tags=["Operations"])


@router.get("/healthz", name="alive", openapi_extra={"security": []})
async def get_liveness() -> Alive:
    return Alive("ok")


@router.get("/readyz", name="ready", openapi_extra={"security": []})
async def get_readiness(context: ContextDependency) -> Ready:
    """Always 200: a worker accepts requests only once it can serve decisions, and continues to
    serve them during a database outage.
    """
    return Ready("ok", "unreachable" if context.database.is_down else "ok")


@router.get("/metrics", name="metrics", response_class=PlainTextResponse)
def get_metrics(context: ContextDependency, metrics: MetricsDependency) -> PlainTextResponse:
    exposition = metrics.render_exposition(context)
    return PlainTextResponse(exposition, media_type="text/plain; version=0.0.4")
