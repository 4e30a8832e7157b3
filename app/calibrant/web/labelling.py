"""The Label page, and the route from which it gets items. A client key's session can use both."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response

from calibrant import limits
from calibrant.api.dependencies import ContextDependency
from calibrant.runtime.settings import TargetQuery
from calibrant.services.calibrators import registry
from calibrant.services.context import ServiceContext
from calibrant.services.decisions.queries import RecordQuery, list_records
from calibrant.services.demo.messages import get_message
from calibrant.services.queue import requests
from calibrant.services.queue.claims import claim_items
from calibrant.views.queue import Queue, QueueItem
from calibrant.web.page_context import PageContext, PageContextDependency
from calibrant.web.rendering import render_page

ITEMS_PER_CLAIM = 5  # The page shows one, and buffers the rest to hide the network's latency.

type ItemSource = Literal["queue", "audits"]

router = APIRouter(include_in_schema=False)


@dataclass(frozen=True)
class ClaimedItems:
    items: list[QueueItem]
    texts: list[str | None]  # by item; only the demo has any
    has_other_claims: bool  # whether other labellers hold items
    queue: Queue | None  # without its items; None for audits


@router.get("/datasets/{name}/label")
def show_labelling(
    request: Request,
    page_context: PageContextDependency,
    context: ContextDependency,
    source: ItemSource | None = None,
) -> Response:
    if source is None:
        source = "audits" if page_context.active_version and not page_context.pool_size else "queue"
    has_source = page_context.pool_size if source == "queue" else page_context.revision
    if not has_source:
        return render_page(request, "no_pool.html", page_context=page_context, source=source)
    options = _list_options(context, page_context)
    return render_page(
        request, "label.html", page_context=page_context, source=source, options=options
    )


@router.post("/datasets/{name}/label/claims")
def claim_next_items(
    page_context: PageContextDependency,
    context: ContextDependency,
    source: ItemSource,
    labeller: Annotated[str, Query(pattern="^[0-9a-f]{32}$")],
) -> ClaimedItems:
    name, revision_name = page_context.dataset.name, page_context.revision_name
    # The queue keeps requesting every item that it has listed, so `limit` grows only on demand.
    limit = ITEMS_PER_CLAIM
    while True:
        queue, listed = _list_items(context, page_context, source, limit)
        answer_ids = [item.id for item in listed]
        claimed_ids = claim_items(
            context.database, name, revision_name, labeller, answer_ids, ITEMS_PER_CLAIM
        )
        is_exhausted = len(listed) < limit or 2 * limit > limits.MAX_LABELS_PER_REQUEST
        if len(claimed_ids) == ITEMS_PER_CLAIM or is_exhausted:
            break
        limit *= 2
    items = [item for item in listed if item.id in claimed_ids]
    texts = [get_message(item.id) if page_context.dataset.simulated else None for item in items]
    return ClaimedItems(items, texts, len(items) < len(listed), queue and replace(queue, items=[]))


def _list_items(
    context: ServiceContext, page_context: PageContext, source: ItemSource, limit: int
) -> tuple[Queue | None, Sequence[QueueItem]]:
    dataset, revision_name = page_context.dataset, page_context.revision_name
    if source == "queue":
        queue_query = requests.QueueQuery(revision=revision_name, limit=limit)
        queue = requests.get_queue(context.labelling_runner, dataset.name, queue_query)
        return queue, queue.items
    query = RecordQuery(revision=revision_name, awaiting_label=True, order="newest", limit=limit)
    return None, [
        QueueItem(audit.id, audit.prediction, dataset.build_item_url(audit.id))
        for audit in list_records(context.database, dataset.name, query).decisions
        if audit.id is not None
    ]


def _list_options(context: ServiceContext, page_context: PageContext) -> list[str]:
    dataset = page_context.dataset
    if page_context.pool_size:
        pool = requests.get_pool_view(context.database, dataset.name, page_context.revision_name)
        return pool.options
    if dataset.options or page_context.active_version is None:
        return list(dataset.options or ())
    calibrator = registry.get_calibrator(
        context.database, dataset.name, page_context.active_version, TargetQuery()
    )
    return sorted(row.option for row in calibrator.acting.options if row.option)
