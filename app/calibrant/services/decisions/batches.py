"""Batch decisions: JSON on the event loop, and other files in a child process."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from itertools import batched, chain
from math import ceil
from mmap import mmap
from pathlib import Path
from typing import NamedTuple, Self

import msgspec

from calibrant import limits
from calibrant.errors import InvalidInputError, LimitExceededError, UnavailableError
from calibrant.parsing.files import AnswerFile, FileSpec, decode_answers
from calibrant.parsing.files.json_chunks import IrregularDocumentError, iter_answer_chunks
from calibrant.parsing.files.streams import check_answer_count
from calibrant.parsing.files.uniform_json import decode_uniform_answers
from calibrant.runtime.column_encoding import encode_columns
from calibrant.runtime.decision import Decision, Reason
from calibrant.services.background.process_runner import ProcessRunner
from calibrant.services.decisions.counters import AnonymousTraffic, concatenate_traffic
from calibrant.services.decisions.micro_batcher import MicroBatcher
from calibrant.services.decisions.persistence import store_decisions
from calibrant.services.decisions.pipeline import DecisionPipeline
from calibrant.services.decisions.record_builder import PendingBatch, RevisionKey, WriteResult
from calibrant.services.decisions.write_queue import log_drops
from calibrant.services.decisions.writer import DecisionWriter
from calibrant.storage.database import Database

MAX_UNCHUNKED_BYTES = 512 * 1024  # about 5 ms of work on the event loop

_ROWS_PER_COMMIT = 1_000
_ENVELOPE = b'{"decisions":[%b]}'


class BatchResponse(NamedTuple):
    body: bytes  # JSON: 100,000 objects would be slow to pickle between processes
    reason_counts: Counter[Reason]
    unrecorded_count: int

    @classmethod
    def from_decisions(cls, decisions: list[Decision], **other_fields: object) -> Self:
        with_ids = [decision for decision in decisions if decision.id]  # saves a call per row
        return cls(
            msgspec.json.encode({"decisions": decisions, **other_fields}),
            Counter([decision.reason for decision in decisions]),
            sum(decision.is_record_lost for decision in with_ids),
        )

    @classmethod
    def from_batch(cls, batch: PendingBatch) -> Self:
        if batch.columns is None:
            return cls.from_decisions(batch.decisions)
        return cls(encode_columns(batch.columns), batch.columns.count_reasons(), 0)

    @classmethod
    def from_parts(cls, parts: Sequence[Self]) -> Self:
        """Join responses that each have at least one decision, and no other field."""
        start = _ENVELOPE.index(b"%b")
        return cls(
            _ENVELOPE % b",".join(memoryview(part.body)[start:-2] for part in parts),
            sum((part.reason_counts for part in parts), Counter()),
            sum(part.unrecorded_count for part in parts),
        )


async def decide_small_document(
    micro_batcher: MicroBatcher, pipeline: DecisionPipeline, document: bytes
) -> BatchResponse:
    """Decide JSON of less than `MAX_UNCHUNKED_BYTES` in one pass."""
    answer_type = pipeline.engine.parsing.answer_type
    rows = decode_uniform_answers(document) or decode_answers(document, answer_type)
    if not rows:
        return BatchResponse.from_decisions([])
    batch = pipeline.decide_rows(rows)
    await micro_batcher.store_batch(pipeline.revision_key, batch)
    return BatchResponse.from_batch(batch)


async def decide_document(
    micro_batcher: MicroBatcher, pipeline: DecisionPipeline, document: bytes | mmap
) -> BatchResponse | None:
    """Decide JSON of any size, and let other requests run between its chunks.

    Return None, with nothing recorded, if the document is invalid or irregular.
    """
    batches, row_count = [], 0
    try:
        for rows in iter_answer_chunks(document, pipeline.engine.parsing.answer_type):
            row_count += len(rows)
            check_answer_count(row_count, limits.MAX_ANSWERS_PER_BATCH)
            batches.append(pipeline.decide_rows(rows))
            del rows  # The next chunk reuses their memory, which is still in the CPU cache.
            await asyncio.sleep(0)
    except IrregularDocumentError, InvalidInputError, LimitExceededError:
        return None
    parts: list[BatchResponse] = []
    for group in batched(batches, ceil(_ROWS_PER_COMMIT * len(batches) / row_count), strict=False):
        await micro_batcher.store_batch(pipeline.revision_key, _merge_batches(group))
        parts += map(BatchResponse.from_batch, group)
        await asyncio.sleep(0)
    return BatchResponse.from_parts(parts)


def decide_file(
    runner: ProcessRunner,
    writer: DecisionWriter,
    pipeline: DecisionPipeline,
    source: Path | bytes,
    spec: FileSpec,
) -> BatchResponse:
    response, anonymous = runner.run(_decide_and_store, pipeline, source, spec)
    writer.add_anonymous_traffic(pipeline.revision_key, anonymous)
    return response


def _merge_batches(batches: Sequence[PendingBatch]) -> PendingBatch:
    """Return what `batches` store, for one commit. It shares their `Decision` objects."""
    return PendingBatch(
        list(chain.from_iterable(batch.decisions for batch in batches)),
        list(chain.from_iterable(batch.records for batch in batches)),
        concatenate_traffic([batch.anonymous for batch in batches]),
    )


def _decide_and_store(
    database: Database, pipeline: DecisionPipeline, source: Path | bytes, spec: FileSpec
) -> tuple[BatchResponse, AnonymousTraffic]:
    parsing = pipeline.engine.parsing
    file = AnswerFile(
        source, spec, parsing, labelled=False, max_answers=limits.MAX_ANSWERS_PER_BATCH
    )
    batches: list[PendingBatch] = []
    decisions: list[Decision] = []
    with file.locate_errors():
        for rows in file.iter_chunks():
            batches.append(pipeline.decide_rows(rows, first_row=len(decisions)))
            decisions += batches[-1].decisions

    # Writing starts after every row has been validated, so a rejected file records nothing.
    for batch in batches:
        if batch.records:
            batch.apply_write_result(_write_records(database, pipeline.revision_key, batch))
    return (
        BatchResponse.from_decisions(decisions, columns=file.columns),
        concatenate_traffic([batch.anonymous for batch in batches]),
    )


def _write_records(database: Database, key: RevisionKey, batch: PendingBatch) -> WriteResult:
    try:
        with database.begin_write() as connection:
            return store_decisions(connection, key, batch.records)
    except UnavailableError as error:
        log_drops(error.code, {key.dataset_name: len(batch.records)})
        database.is_down = True  # The remaining batches fail without waiting for a timeout.
        return None
