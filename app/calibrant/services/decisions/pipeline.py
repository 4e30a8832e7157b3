"""The engine and the record builder for one query on one snapshot."""

import asyncio
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Self
from weakref import WeakKeyDictionary

from calibrant import limits
from calibrant.core.policies.policy import Policy
from calibrant.errors import InvalidInputError
from calibrant.parsing.matrix import UniformAnswers
from calibrant.parsing.schema import Answer
from calibrant.runtime.engine import DecisionEngine
from calibrant.runtime.settings import DEFAULT_REVISION, DecisionQuery, Settings
from calibrant.runtime.unreadable import complete_decisions, decide_readable_rows
from calibrant.services.decisions.counters import AnonymousTraffic, concatenate_traffic
from calibrant.services.decisions.record_builder import PendingBatch, RecordBuilder, RevisionKey
from calibrant.services.revision_limits import check_empty_revision_limit
from calibrant.services.snapshots.cache import SnapshotCache
from calibrant.services.snapshots.models import DatasetSnapshot
from calibrant.storage import lookup
from calibrant.storage.rows import NewDecisionRow

_NO_TRAFFIC = concatenate_traffic([])


@dataclass(frozen=True, eq=False)
class DecisionPipeline:
    revision_key: RevisionKey
    settings: Settings
    engine: DecisionEngine
    record_builder: RecordBuilder
    is_dry_run: bool

    @classmethod
    def from_snapshot(cls, dataset: DatasetSnapshot, query: DecisionQuery) -> Self:
        _validate_revision(dataset, query)
        settings, revision = dataset.settings, dataset.revisions.get(query.revision_name)
        calibrator, query_threshold, dataset_threshold, is_suspended = None, None, None, False
        if revision and (active := revision.active):
            calibrator, dataset_threshold = active.calibrator, active.threshold
            query_threshold = active.get_threshold(query.resolve_target(settings))
            is_suspended = active.is_breached and settings.on_breach == "defer"
        dataset_policy = Policy(dataset_threshold)
        return cls(
            RevisionKey(
                dataset.id, dataset.name, query.revision_name, revision.id if revision else None
            ),
            settings,
            DecisionEngine(
                calibrator,
                Policy(query_threshold),
                parsing=settings.build_parsing_settings(
                    calibrator.feature_names if calibrator else ()
                ),
                is_suspended=is_suspended,
                detail=query.detail,
            ),
            RecordBuilder(
                settings,
                audit_salt=dataset.salt.encode(),
                dataset_policy=dataset_policy,
                defers_all=is_suspended or dataset_policy.lowest_threshold is None,
            ),
            query.dry_run,
        )

    def decide_rows(
        self, rows: Sequence[Answer] | UniformAnswers, first_row: int = 0
    ) -> PendingBatch:
        if isinstance(rows, UniformAnswers):  # They have no ids, so there is nothing to record.
            answers, columns = self.engine.decide_uniform_rows(rows, first_row)
            traffic = AnonymousTraffic(answers.confidence, int(columns.is_action.sum()))
            return PendingBatch([], [], _NO_TRAFFIC if self.is_dry_run else traffic, columns)
        batch, deferrals = decide_readable_rows(self.engine, rows, first_row)
        records: list[NewDecisionRow] = []
        anonymous = _NO_TRAFFIC
        if batch and not self.is_dry_run:  # before the detail is added, so that it is not stored
            records, anonymous = self.record_builder.build_records(batch)
        return PendingBatch(complete_decisions(batch, deferrals), records, anonymous)


class PipelineCache:
    """Pipelines by snapshot and query. Call it from the event loop only."""

    def __init__(self, snapshots: SnapshotCache) -> None:
        self._snapshots = snapshots
        self._pipelines = WeakKeyDictionary[DatasetSnapshot, dict[Hashable, DecisionPipeline]]()

    async def get_pipeline(self, name: str, query: DecisionQuery) -> DecisionPipeline:
        dataset = self._snapshots.by_name.get(name)
        if dataset is None:
            dataset = await asyncio.to_thread(self._snapshots.get_snapshot, name)
        if (pipelines := self._pipelines.get(dataset)) is None:
            pipelines = self._pipelines[dataset] = {}
        # Hashing a tuple is several times faster than hashing the model.
        key = query.revision, query.target_accuracy, query.assurance, query.detail, query.dry_run
        if (pipeline := pipelines.get(key)) is None:
            if query.resolve_target(dataset.settings) == dataset.settings.risk_target:
                pipeline = DecisionPipeline.from_snapshot(dataset, query)
            else:  # Computing a new threshold would block the event loop.
                pipeline = await asyncio.to_thread(DecisionPipeline.from_snapshot, dataset, query)
            if len(pipelines) >= limits.MAX_CACHED_QUERIES:
                del pipelines[next(iter(pipelines))]
            pipelines[key] = pipeline
        return pipeline


def _validate_revision(dataset: DatasetSnapshot, query: DecisionQuery) -> None:
    fitted_names = dataset.active_calibrators
    if query.revision is None and fitted_names and DEFAULT_REVISION not in fitted_names:
        raise InvalidInputError(
            "revision_required",
            f"Revision {DEFAULT_REVISION!r} has no calibrator. Set the `revision` parameter to the "
            f"revision that produced this answer: {lookup.format_names(fitted_names)}.",
            parameters=("revision",),
        )
    if query.revision_name not in dataset.revisions:
        check_empty_revision_limit(
            [bool(r.answer_count or r.active) for r in dataset.revisions.values()]
        )
