"""Reading the queue. An item that it has listed stays at its head until it is labelled."""

from typing import NamedTuple

import numpy as np
from pydantic import Field
from sqlalchemy import Connection

from calibrant import limits
from calibrant.core.labelling.planning import QueuePlan
from calibrant.runtime.settings import RevisionQuery, Settings
from calibrant.services.background.process_runner import ProcessRunner
from calibrant.services.labels.pool_state import PoolLabels, StoredPool, get_pool
from calibrant.services.snapshots.cache import SnapshotCache
from calibrant.services.transactions import begin_dataset_write
from calibrant.storage import lookup
from calibrant.storage.database import Database
from calibrant.storage.queries import datasets, pool_labels, pools, revisions
from calibrant.storage.rows import PoolLabelRow
from calibrant.views.queue import PoolView, Queue


class QueueQuery(RevisionQuery):
    limit: int = Field(
        default=20,
        ge=0,
        le=limits.MAX_LABELS_PER_REQUEST,
        description="The number of items. Small batches waste the fewest labels.",
    )


class QueueState(NamedTuple):
    stored: StoredPool
    labels: PoolLabels
    settings: Settings
    plan: QueuePlan


def read_queue_state(connection: Connection, name: str, revision_name: str) -> QueueState:
    dataset = lookup.get_dataset(connection, name)
    stored = get_pool(connection, dataset, revision_name)
    labels = PoolLabels.from_storage(connection, stored)
    settings = Settings.from_stored(dataset.settings)
    return QueueState(stored, labels, settings, stored.pool.plan_queue(labels.outcomes, settings))


def get_queue(runner: ProcessRunner, name: str, query: QueueQuery) -> Queue:
    while True:
        with runner.database.begin_read() as connection:
            state = read_queue_state(connection, name, query.revision_name)
        if state.plan.is_round_due:
            runner.run(add_round, name, query.revision_name)
        elif (positions := _request_items(runner.database, name, state, query)) is not None:
            stored, labels, settings, plan = state
            return Queue.from_plan(
                stored.pool, plan, settings, positions, labels.labelled_at, labels.count_skipped()
            )


def get_pool_view(database: Database, name: str, revision_name: str) -> PoolView:
    with database.begin_read() as connection:
        dataset = lookup.get_dataset(connection, name)
        stored = get_pool(connection, dataset, revision_name)
        size = lookup.get_revision(connection, dataset, revision_name).pool_size or 0
        label_count = pool_labels.count_labels(connection, stored.row.revision_id)
    options, settings = stored.pool.known_options, Settings.from_stored(dataset.settings)
    if not stored.pool.shape[-1].kind.is_binary:
        options = settings.options or options
    elif binary_options := settings.build_parsing_settings().binary_options:
        options = list(binary_options)
    return PoolView(size, label_count, options[: limits.MAX_OPTIONS_PER_STEP])


def delete_pool(
    database: Database, snapshots: SnapshotCache, name: str, revision_name: str
) -> None:
    with begin_dataset_write(database, snapshots, name, use_reserve=True) as (connection, dataset):
        revision_id = get_pool(connection, dataset, revision_name).row.revision_id
        rows = pool_labels.list_labels(connection, revision_id)
        pool_labels.delete_labels(connection, revision_id, [row.answer_id for row in rows])
        kept = [row._replace(position=None, request_number=None) for row in rows if row.label]
        pool_labels.upsert_labels(connection, revision_id, kept)
        pools.detach_uploads(connection, revision_id)
        pools.delete_pool(connection, revision_id)
        revisions.update_revision(connection, revision_id, pool_size=None)
        datasets.invalidate_snapshots(connection, dataset.id)


def add_round(database: Database, name: str, revision_name: str) -> None:
    with database.begin_read() as connection:
        stored, _, settings, plan = read_queue_state(connection, name, revision_name)
        if not plan.is_round_due:
            return
        answers = stored.read_answers(
            connection, settings.answer_type, np.arange(len(stored.pool.ids)), labelled=False
        )
        training_set = stored.read_answers(
            connection, settings.answer_type, plan.training_positions, labelled=True
        )
    state = stored.pool.add_round(answers, training_set).to_bytes()
    with database.begin_write() as connection:
        if _lock_unchanged_pool(connection, name, revision_name, stored):
            pools.store_pool(connection, stored.row.revision_id, stored.row.started_at, state)


def _request_items(
    database: Database, name: str, state: QueueState, query: QueueQuery
) -> list[int] | None:
    """Return the positions to list, or None if another writer has changed `state`."""
    stored, labels, _, plan = state
    if plan.stop_reason:
        return []
    pending = labels.pending_positions
    if len(pending) >= query.limit:
        return pending[: query.limit]
    selected = plan.select_positions(query.limit + len(pending))
    positions = list(dict.fromkeys([*pending, *selected]))[: query.limit]
    first_number = (labels.requests[-1].request_number or 0) + 1 if labels.requests else 1
    rows = [
        PoolLabelRow(stored.pool.ids[position], position, number)
        for number, position in enumerate(positions[len(pending) :], first_number)
    ]
    if not rows:
        return positions
    with database.begin_write(durable=False) as connection:
        if not _lock_unchanged_pool(connection, name, query.revision_name, stored):
            return None
        revision_id = stored.row.revision_id
        earlier = pool_labels.find_labels(connection, revision_id, [row.answer_id for row in rows])
        if any(row.position is not None for row in earlier.values()):
            return None
        # An earlier row holds a label for another answer with this id, until it is labelled again.
        rows = [
            row._replace(label=old.label, answer=old.answer)
            if (old := earlier.get(row.answer_id))
            else row
            for row in rows
        ]
        pool_labels.upsert_labels(connection, revision_id, rows)
    return positions


def _lock_unchanged_pool(
    connection: Connection, name: str, revision_name: str, stored: StoredPool
) -> bool:
    dataset = lookup.get_dataset(connection, name, lock=True)
    return stored.row in pools.list_pools(connection, dataset.id, revision_name)
