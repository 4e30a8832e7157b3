"""The demo datasets: two fitted revisions with a week of audited traffic, and a pool to label."""

import time

import msgspec
from sqlalchemy import Connection

from calibrant.logs import log_info, log_warning
from calibrant.parsing.files import FileSpec
from calibrant.parsing.ground_truth import Label
from calibrant.parsing.schema import Answer
from calibrant.runtime.fit_request import FitRequest
from calibrant.runtime.settings import DEFAULT_REVISION, DecisionQuery, Settings
from calibrant.services.decisions.persistence import store_decisions
from calibrant.services.decisions.pipeline import DecisionPipeline
from calibrant.services.demo.messages import simulate_pool
from calibrant.services.demo.simulation import simulate_tickets
from calibrant.services.fitting.pipeline import fit_and_store
from calibrant.services.labels.submission import store_labels
from calibrant.services.queue.ingestion import store_pool
from calibrant.services.snapshots.loading import load_snapshot
from calibrant.services.spooling import SpooledBody, create_temporary_file
from calibrant.services.uploads.ingestion import (
    UploadRequest,
    lock_or_create_revision,
    store_answers,
)
from calibrant.storage import lookup
from calibrant.storage.database import Database
from calibrant.storage.queries import datasets, pools
from calibrant.storage.queries.traffic import SECONDS_PER_DAY
from calibrant.storage.rows import DatasetRow

DEMO_DATASET = "demo"
POOL_DATASET = "demo-unlabelled"

_SKILL_BY_REVISION = {DEFAULT_REVISION: 2.9, "with-examples": 3.2}
_TRAFFIC_DAYS = 7
_POOL_SETTINGS = Settings(target_accuracy=0.85)  # A few dozen labels certify some coverage.


def create_demo(database: Database) -> None:
    """Create each demo dataset, unless it is complete or a user's dataset has its name."""
    for name, create_dataset, is_complete in (
        (DEMO_DATASET, _create_fitted_dataset, _has_calibrators),
        (POOL_DATASET, _create_pool_dataset, _has_pool),
    ):
        with database.begin_read() as connection:
            existing = datasets.find_dataset(connection, name)
            is_needed = existing is None or not is_complete(connection, existing)
        if existing and not existing.simulated:
            log_warning("demo not created: another dataset has its name", dataset=name)
        elif is_needed:
            create_dataset(database)
            log_info("demo created from simulated answers", dataset=name)


def _has_calibrators(_connection: Connection, dataset: DatasetRow) -> bool:
    return dataset.last_version >= len(_SKILL_BY_REVISION)


def _has_pool(connection: Connection, dataset: DatasetRow) -> bool:
    return bool(pools.list_pools(connection, dataset.id, DEFAULT_REVISION))


def _create_pool_dataset(database: Database) -> None:
    request = UploadRequest(POOL_DATASET, DEFAULT_REVISION, replace=True, simulated=True)
    with database.begin_write() as connection:  # A fixed salt makes the pool's order reproducible.
        dataset, _ = lock_or_create_revision(connection, request)
        settings = _POOL_SETTINGS.merge_into(dataset.settings)
        datasets.update_dataset(connection, dataset.id, salt=POOL_DATASET, settings=settings)
    with create_temporary_file() as path:
        path.write_bytes(msgspec.json.encode(simulate_pool()))
        store_pool(database, request, SpooledBody(path, FileSpec()))


def _create_fitted_dataset(database: Database) -> None:
    for revision_name, skill in _SKILL_BY_REVISION.items():
        with create_temporary_file() as path:
            path.write_bytes(msgspec.json.encode(simulate_tickets(2_000, seed=1, skill=skill)))
            request = UploadRequest(DEMO_DATASET, revision_name, replace=True, simulated=True)
            store_answers(database, request, SpooledBody(path, FileSpec()))
        fit_and_store(database, DEMO_DATASET, revision_name, FitRequest())
    with database.begin_write() as connection:  # A fixed salt makes the audit sample reproducible.
        dataset = lookup.get_dataset(connection, DEMO_DATASET, lock=True)
        datasets.update_dataset(connection, dataset.id, salt=DEMO_DATASET)
    for days_ago in reversed(range(_TRAFFIC_DAYS)):
        _simulate_daily_traffic(database, days_ago)


def _simulate_daily_traffic(database: Database, days_ago: int) -> None:
    tickets = simulate_tickets(1_000, seed=2 + days_ago, skill=_SKILL_BY_REVISION[DEFAULT_REVISION])
    decided_at = time.time() - days_ago * SECONDS_PER_DAY
    with database.begin_write() as connection:
        dataset = lookup.get_dataset(connection, DEMO_DATASET, lock=True)
        snapshot = load_snapshot(connection, dataset)
        pipeline = DecisionPipeline.from_snapshot(snapshot, DecisionQuery())
        records = pipeline.decide_rows(msgspec.convert(tickets, list[Answer])).records
        backdated = [record._replace(decided_at=decided_at) for record in records]
        store_decisions(connection, pipeline.revision_key, backdated)
        audited = [ticket for ticket, record in zip(tickets, records, strict=True) if record.audit]
        store_labels(connection, dataset, DEFAULT_REVISION, msgspec.convert(audited, list[Label]))
