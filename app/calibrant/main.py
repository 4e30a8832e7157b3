"""Assemble the ASGI application."""

import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache, partial

from anyio import to_thread
from fastapi import Depends, FastAPI

from calibrant import __version__, limits, logs
from calibrant.api.auth import AccessControl
from calibrant.api.error_handlers import register_error_handlers
from calibrant.api.metrics import Metrics
from calibrant.api.middleware.fast_path import FastPathMiddleware
from calibrant.api.openapi.document import ERROR_RESPONSES, build_document
from calibrant.api.openapi.swagger_ui import register_swagger_ui
from calibrant.api.query_parsing import reject_conflicting_parameters
from calibrant.api.routes import (
    answers,
    calibrators,
    datasets,
    decisions,
    labels,
    monitoring,
    operations,
    queue,
    uploads,
)
from calibrant.config import Config
from calibrant.services import eager_imports  # noqa: F401
from calibrant.services.context import JOB_QUEUE_COUNT, ServiceContext
from calibrant.storage.database import Database
from calibrant.storage.schema import migrate_database
from calibrant.web import register_dashboard

API_DESCRIPTION = """
Upload labelled answers from any classifier and fit a calibrator. Each new answer then gets a
calibrated confidence and a decision, `act` or `defer`, such that the answers acted on meet your
target accuracy. The guarantee requires the labelled answers to be a random sample of the traffic.
"""

API_ROUTERS = (
    decisions.fast_path_router,
    decisions.router,
    datasets.router,
    answers.router,
    uploads.router,
    queue.router,
    labels.router,
    calibrators.router,
    monitoring.router,
    operations.router,
)

# Most batches are freed before they reach this many containers, so no collection scans them.
_YOUNG_GENERATION_SIZE = 20_000


def create_app(config: Config | None = None) -> FastPathMiddleware:
    config = config or Config()

    @asynccontextmanager
    async def manage_lifespan(api: FastAPI) -> AsyncIterator[None]:
        logs.configure_logging()
        database = Database(config.database_url.get_secret_value())
        migrate_database(database)
        # Each job blocks a thread, so enlarge the pool that the other routes share.
        job_count = JOB_QUEUE_COUNT * (limits.MAX_RUNNING_JOBS + limits.MAX_QUEUED_JOBS)
        to_thread.current_default_thread_limiter().total_tokens += job_count
        with ServiceContext(database, config) as api.state.context:
            gc.freeze()  # A full collection that scans the imported modules would stall decisions.
            gc.set_threshold(_YOUNG_GENERATION_SIZE)
            yield

    api = FastAPI(
        title="Calibrant",
        version=__version__,
        description=API_DESCRIPTION,
        lifespan=manage_lifespan,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,  # the public `operationId`
    )
    api.state.access_control, api.state.metrics = AccessControl(config), Metrics()
    for router in API_ROUTERS:
        api.include_router(
            router, responses=ERROR_RESPONSES, dependencies=[Depends(reject_conflicting_parameters)]
        )
    api.openapi = cache(partial(build_document, api))  # type: ignore[method-assign]
    register_swagger_ui(api)
    register_error_handlers(api)
    register_dashboard(api)
    return FastPathMiddleware(api, decisions.fast_path_router)


app = create_app()
