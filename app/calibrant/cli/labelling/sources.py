"""The items that wait for a label: those of the queue, or audits."""

from __future__ import annotations  # Evaluating a field's type would trigger its lazy import.

from contextlib import suppress
from typing import NamedTuple

from calibrant.errors import ConflictError, ForbiddenError
from calibrant.formatting import format_count
lazy from calibrant.client import Client
lazy from calibrant.views.queue import Queue, QueueItem


class ItemBatch(NamedTuple):
    items: list[QueueItem]
    status: str


class ItemSource(NamedTuple):
    client: Client
    dataset: str
    revision: str
    is_audits: bool

    def fetch_batch(self, limit: int) -> ItemBatch:
        if not self.is_audits:
            queue = self.client.get_queue(self.dataset, revision=self.revision, limit=limit)
            return ItemBatch(queue.items, format_queue_status(queue))
        page = self.client.list_decisions(
            self.dataset, revision=self.revision, awaiting_label=True, order="newest", limit=limit
        )
        urls = {}
        with suppress(ForbiddenError):  # A client key cannot read `item_url`.
            settings = self.client.get_dataset(self.dataset)
            urls = {row.id: settings.build_item_url(row.id or "") for row in page.decisions}
        items = [QueueItem(r.id or "", r.prediction, urls.get(r.id)) for r in page.decisions]
        prefix = "More than " if page.next else ""
        return ItemBatch(items, f"{prefix}{format_count(len(items), 'audit')} to label.")

    def fetch_options(self) -> list[str]:
        with suppress(ConflictError):  # There is no pool.
            return self.client.get_pool(self.dataset, revision=self.revision).options
        return self.client.get_options(self.dataset) or []


def format_queue_status(queue: Queue) -> str:
    return f"{format_count(queue.labelled, 'label')} so far. {queue.message}"
