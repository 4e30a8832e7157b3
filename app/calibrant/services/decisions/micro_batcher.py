"""Decisions on the event loop.

A NumPy pass costs about the same for 1 answer as for 30, so concurrent single answers are decided
as one batch. There is no timer: a batch closes at the first loop iteration that adds no answer.
If the previous batch had one answer, the first answer of the next is decided immediately.
"""

import asyncio
from collections.abc import Callable
from copy import copy

from calibrant.parsing.schema import Answer
from calibrant.runtime.decision import Decision
from calibrant.services.decisions.pipeline import DecisionPipeline
from calibrant.services.decisions.record_builder import PendingBatch, RevisionKey, WriteResult
from calibrant.services.decisions.writer import WRITE_TIMEOUT_SECONDS, DecisionWriter

_TARGET_BATCH_SIZE = 32  # A larger batch saves little more.

type _QueuedAnswer = tuple[Answer, asyncio.Future[Decision]]


class MicroBatcher:
    def __init__(self, writer: DecisionWriter) -> None:
        self._writer = writer
        self._queues: dict[DecisionPipeline, list[_QueuedAnswer]] = {}
        self._batch_size = self._previous_batch_size = 0

    async def decide_answer(self, pipeline: DecisionPipeline, row: Answer) -> Decision:
        self._batch_size += 1
        if self._batch_size == 1:
            asyncio.get_running_loop().call_soon(self._close_batch_if_idle, 1)
            if self._previous_batch_size <= 1:
                batch = pipeline.decide_rows([row])
                await self.store_batch(pipeline.revision_key, batch)
                return batch.decisions[0]
        future: asyncio.Future[Decision] = asyncio.Future()
        self._queues.setdefault(pipeline, []).append((row, future))
        return await future

    async def store_batch(self, key: RevisionKey, batch: PendingBatch) -> None:
        """Count and record a batch's decisions, and update their `recorded` and `audit`."""
        self._writer.add_anonymous_traffic(key, batch.anonymous)
        if batch.records:
            written = asyncio.Event()
            self._write_records(key, batch, written.set)
            await written.wait()

    def _close_batch_if_idle(self, last_checked_size: int) -> None:
        if last_checked_size < self._batch_size < _TARGET_BATCH_SIZE:
            asyncio.get_running_loop().call_soon(self._close_batch_if_idle, self._batch_size)
            return
        self._previous_batch_size, self._batch_size = self._batch_size, 0
        queues, self._queues = self._queues, {}
        for pipeline, queue in queues.items():
            try:
                self._decide_queue(pipeline, queue)
            except Exception as error:  # This is a callback, so no caller would receive it.
                _fail_queue(queue, error)

    def _decide_queue(self, pipeline: DecisionPipeline, queue: list[_QueuedAnswer]) -> None:
        try:
            # Parsing rewrites a vendor's response in place, and the retry below needs the original.
            rows = [copy(row) if row.format or row.custom_id else row for row, _ in queue]
            batch = pipeline.decide_rows(rows)
        except Exception as error:
            if len(queue) > 1:  # One caller's invalid answer must not fail the others.
                for queued_answer in queue:
                    self._decide_queue(pipeline, [queued_answer])
            else:
                _fail_queue(queue, error)
            return

        def resolve_futures(*, anonymous_only: bool = False) -> None:
            for (_, future), decision in zip(queue, batch.decisions, strict=True):
                if (not anonymous_only or decision.id is None) and not future.done():
                    future.set_result(decision)

        self._writer.add_anonymous_traffic(pipeline.revision_key, batch.anonymous)
        if not batch.records:
            resolve_futures()
            return
        if len(batch.records) < len(queue):
            resolve_futures(anonymous_only=True)
        self._write_records(pipeline.revision_key, batch, resolve_futures)

    def _write_records(
        self, key: RevisionKey, batch: PendingBatch, on_complete: Callable[[], object]
    ) -> None:
        """Call `on_complete` once the write has committed, failed or timed out."""

        def complete_write(write: asyncio.Future[WriteResult]) -> None:
            timeout.cancel()
            batch.apply_write_result(None if write.cancelled() else write.result())
            on_complete()

        write = asyncio.wrap_future(self._writer.submit_records(key, batch.records))
        timeout = asyncio.get_running_loop().call_later(WRITE_TIMEOUT_SECONDS, write.cancel)
        write.add_done_callback(complete_write)


def _fail_queue(queue: list[_QueuedAnswer], error: Exception) -> None:
    for _, future in queue:
        if not future.done():
            future.set_exception(error)
