"""Labelling a queue with a function, then fitting."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, Unpack

from calibrant.client.effects import Await, Effects, call_blocking, operation
from calibrant.client.operations.fitting import FitOperations
from calibrant.client.operations.keywords import RevisionKeywords
from calibrant.client.operations.labels import LabelOperations
from calibrant.client.operations.pools import PoolOperations
from calibrant.errors import CalibrantError, ConflictError
from calibrant.inputs.label_functions import BATCH_SIZE, build_label, validate_budget
lazy from calibrant.views.calibrators import CalibratorView
lazy from calibrant.views.queue import QueueItem


class LabellingOperations(FitOperations, LabelOperations, PoolOperations):
    @operation
    def label_and_fit(
        self,
        dataset: str,
        function: Callable[[QueueItem], Any],
        *,
        budget: int,
        **query: Unpack[RevisionKeywords],
    ) -> Effects[CalibratorView]:
        """Call `function` on the queue's items, at most `budget` times, then fit and activate.

        `function` takes an item, with `id`, `prediction` and `url`, and returns its true option or
        a mapping such as `{"correct": False}`. `AsyncClient` also takes a coroutine function.

        Each label is stored before the next call, so after a failure this method resumes.
        """
        validate_budget(budget)
        # Without a revision, a label would apply to the same id in every revision.
        revision, label_count = query.get("revision") or "default", 0
        with self._show_progress("Labelling", " labels", budget) as record_progress:
            while label_count < budget:
                limit = min(BATCH_SIZE, budget - label_count)
                queue = yield from self._fetch_queue(dataset, revision, limit)
                if not queue.items and not queue.labelled:
                    raise ConflictError("nothing_to_fit", queue.message)
                if not queue.items:
                    break
                for item in queue.items:
                    value = yield from call_blocking(partial(function, item))
                    if inspect.isawaitable(value):
                        value = yield Await(value)
                    label = build_label(item.id, value)
                    try:
                        yield from self._send_labels(dataset, [label], revision, is_quick=True)
                    except CalibrantError as error:
                        error.add_note(f"Every earlier label is stored. This one is not: {label!r}")
                        raise
                    label_count += 1
                    record_progress(1)
        return (yield from self._request_fit(dataset, revision, source="queue"))
