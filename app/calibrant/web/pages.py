"""The dashboard's page routes. They are read-only: buttons and forms call the JSON API."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response

from calibrant.api.dependencies import ContextDependency
from calibrant.runtime.settings import (
    DEFAULT_REVISION,
    Assurance,
    TargetAccuracy,
    TargetQuery,
)
from calibrant.services.calibrators import registry
from calibrant.services.calibrators.explanation import (
    Explanation,
    explain_calibrator,
    is_fitted_on_other_upload,
)
from calibrant.services.context import ServiceContext
from calibrant.services.datasets import management
from calibrant.services.monitoring import status
from calibrant.services.uploads import history
from calibrant.views.calibrators import CalibratorView
from calibrant.views.monitoring import Monitor
from calibrant.web.option_order import OptionOrder, sort_options
from calibrant.web.page_context import NameQuery, PageContext, PageContextDependency
from calibrant.web.pagination import PageNumberQuery, paginate_rows
from calibrant.web.rendering import render_page

DATASETS_PER_PAGE = 20
OVERVIEW_OPTION_COUNT = 10
ROWS_PER_PAGE = 50
UPLOADS_PER_PAGE = 10

router = APIRouter(include_in_schema=False)


async def _build_target_query(
    page_context: PageContextDependency,
    target_accuracy: TargetAccuracy | None = None,
    assurance: Assurance | None = None,
) -> TargetQuery:
    return TargetQuery(
        revision=page_context.revision_name, target_accuracy=target_accuracy, assurance=assurance
    )


TargetQueryDependency = Annotated[TargetQuery, Depends(_build_target_query)]


def _load_calibrator(
    page_context: PageContextDependency,
    target_query: TargetQueryDependency,
    context: ContextDependency,
    version: Annotated[int | None, Query(ge=1, lt=2**31)] = None,
) -> CalibratorView | None:
    """Return calibrator `version`, which defaults to the active one, or None without either."""
    version = version or page_context.active_version
    if version is None:
        return None
    return registry.get_calibrator(
        context.database, page_context.dataset.name, version, target_query
    )


CalibratorDependency = Annotated[CalibratorView | None, Depends(_load_calibrator)]


@router.get("/")
def show_dataset_list(
    request: Request, context: ContextDependency, search: NameQuery = "", page: PageNumberQuery = 1
) -> Response:
    datasets = management.list_datasets(context.snapshots)
    if not datasets:
        return render_page(request, "welcome.html", dataset_name="", revision_name=DEFAULT_REVISION)
    search_term = search.strip().lower()
    matches = [dataset for dataset in datasets if search_term in dataset.name.lower()]
    pagination = paginate_rows(matches, page, DATASETS_PER_PAGE)
    return render_page(
        request,
        "dataset_list.html",
        pagination=pagination,
        search=search,
        has_search_box=len(datasets) > DATASETS_PER_PAGE,
        statuses=status.get_statuses(
            context.database,
            context.snapshots,
            context.writer,
            [dataset.name for dataset in pagination.rows],
        ),
        breached_revisions=[
            (dataset.name, revision.revision)
            for dataset in datasets
            for revision in dataset.revisions
            if revision.breached
        ],
    )


@router.get("/datasets/{name}")
def show_overview(
    request: Request,
    page_context: PageContextDependency,
    calibrator: CalibratorDependency,
    context: ContextDependency,
) -> Response:
    if calibrator is None:
        return render_page(request, "no_calibrator.html", page_context=page_context)
    explanation = _explain_calibrator(context, page_context, calibrator)
    is_outdated = calibrator.active and explanation.has_other_answers
    return render_page(
        request,
        "overview.html",
        page_context=page_context,
        calibrator=calibrator,
        explanation=explanation,
        refit_version=_find_refit_version(context, page_context) if is_outdated else None,
        monitor=_get_monitor(context, page_context) if calibrator.active else None,
        options=sort_options(calibrator.acting.options, "accuracy")[:OVERVIEW_OPTION_COUNT],
    )


@router.get("/datasets/{name}/options")
def show_options(
    request: Request,
    page_context: PageContextDependency,
    calibrator: CalibratorDependency,
    context: ContextDependency,
    order: OptionOrder = "accuracy",
    page: PageNumberQuery = 1,
) -> Response:
    if calibrator is None:
        return render_page(
            request, "no_calibrator.html", page_context=page_context, tab_path="/options"
        )
    options = sort_options(calibrator.acting.options, order)
    return render_page(
        request,
        "options.html",
        page_context=page_context,
        calibrator=calibrator,
        explanation=_explain_calibrator(context, page_context, calibrator),
        order=order,
        pagination=paginate_rows(options, page, ROWS_PER_PAGE),
    )


@router.get("/datasets/{name}/plan")
def show_plan(
    request: Request,
    page_context: PageContextDependency,
    target_query: TargetQueryDependency,
    context: ContextDependency,
) -> Response:
    if page_context.active_version is None:
        return render_page(
            request, "no_calibrator.html", page_context=page_context, tab_path="/plan"
        )
    plan = registry.get_plan(context.snapshots, page_context.dataset.name, target_query)
    return render_page(
        request,
        "plan.html",
        page_context=page_context,
        plan=plan,
        threshold=registry.get_threshold(
            context.snapshots, page_context.dataset.name, target_query
        ),
        is_from_queue=_is_certified_by_queue(context, page_context),
    )


@router.get("/datasets/{name}/versions")
def show_versions(
    request: Request,
    page_context: PageContextDependency,
    context: ContextDependency,
    page: PageNumberQuery = 1,
    upload_page: PageNumberQuery = 1,
) -> Response:
    revision_name = page_context.revision_name if page_context.revision else None
    oldest_first = registry.list_calibrators(
        context.database, page_context.dataset.name, revision_name
    )
    uploads = history.list_uploads(
        context.database, page_context.dataset.name, page_context.revision_name
    )
    return render_page(
        request,
        "versions.html",
        page_context=page_context,
        pagination=paginate_rows(oldest_first[::-1], page, ROWS_PER_PAGE),
        upload_pagination=paginate_rows(uploads[::-1], upload_page, UPLOADS_PER_PAGE),
    )


@router.get("/datasets/{name}/live")
def show_monitor(
    request: Request, page_context: PageContextDependency, context: ContextDependency
) -> Response:
    monitor, plan = _get_monitor(context, page_context), None
    if monitor.labels_needed:
        query = TargetQuery(revision=page_context.revision_name)
        plan = registry.get_plan(context.snapshots, page_context.dataset.name, query)
    return render_page(
        request,
        "monitor.html",
        page_context=page_context,
        monitor=monitor,
        plan=plan,
        is_from_queue=_is_certified_by_queue(context, page_context),
    )


@router.get("/datasets/{name}/settings")
def show_settings(request: Request, page_context: PageContextDependency) -> Response:
    return render_page(request, "settings.html", page_context=page_context)


def _explain_calibrator(
    context: ServiceContext, page_context: PageContext, calibrator: CalibratorView
) -> Explanation:
    name = page_context.dataset.name
    return explain_calibrator(context.database, context.snapshots, name, calibrator)


def _find_refit_version(context: ServiceContext, page_context: PageContext) -> int | None:
    """Return the revision's newest version if it was fitted on the active upload, or else None."""
    name, revision_name = page_context.dataset.name, page_context.revision_name
    version = registry.list_calibrators(context.database, name, revision_name)[-1].version
    query = TargetQuery(revision=revision_name)
    newest = registry.get_calibrator(context.database, name, version, query)
    if newest.source == "queue" or is_fitted_on_other_upload(context.database, name, newest):
        return None
    return version


def _get_monitor(context: ServiceContext, page_context: PageContext) -> Monitor:
    name, revision_name = page_context.dataset.name, page_context.revision_name
    return status.get_monitor(
        context.database, context.snapshots, context.writer, name, revision_name
    )


def _is_certified_by_queue(context: ServiceContext, page_context: PageContext) -> bool:
    snapshot = context.snapshots.get_snapshot(page_context.dataset.name)
    active = snapshot.active_calibrators.get(page_context.revision_name)
    return active is not None and active.calibrator.evidence.statistics.stream is not None
