from collections import Counter
from contextlib import closing

import numpy as np
import pytest
from sqlalchemy import event, func, select

from calibrant.services.background import retention
from calibrant.services.decisions.counters import AnonymousTraffic
from calibrant.services.decisions.record_builder import RevisionKey
from calibrant.services.decisions.writer import MAX_LOCK_WAITERS, DecisionWriter
from calibrant.storage import tables
from calibrant.storage.database import Database
from calibrant.storage.queries import datasets, deletion, revisions
from calibrant.storage.rows import NewDecisionRow
from calibrant.storage.schema import migrate_database

RECORD = NewDecisionRow._make([None] * len(NewDecisionRow._fields))._replace(
    answer_id="t",
    digest=1,
    calibrator=0,
    raw_confidence=0.9,
    decided_at=0.0,
    **dict.fromkeys(["is_binary", "acted", "all_deferred", "audit"], False),
)
TRAFFIC = AnonymousTraffic(np.array([0.6, 0.9]), 1)


@pytest.fixture
def database(create_database):
    with closing(Database(create_database())) as empty_database:
        migrate_database(empty_database)
        yield empty_database


def create_revisions(database, count):
    """Create `count` datasets with one revision each, and return the revisions' keys."""
    with database.begin_write() as connection:
        rows = [datasets.lock_or_create_dataset(connection, f"d{i}", {}) for i in range(count)]
        return [
            RevisionKey(
                row.id, row.name, "r", revisions.create_revision(connection, row.id, "r").id
            )
            for row in rows
        ]


def query_scalar(database, query):
    with database.begin_read() as connection:
        return connection.scalar(query)


def count_logged_drops(caplog):
    fields = [r.fields for r in caplog.records if r.message == "decisions were not recorded"]
    counts = Counter()
    for entry in fields:
        counts.update({(entry["cause"], name): n for name, n in entry["datasets"].items()})
    return counts


def test_flush_statement_count_is_independent_of_the_dataset_count(database):
    writer, statements = DecisionWriter(database), []
    for key in create_revisions(database, 50):
        writer.add_anonymous_traffic(key, TRAFFIC)
    event.listen(database.engine, "before_cursor_execute", lambda *args: statements.append(args[2]))
    writer.start()
    writer.stop()
    assert len(statements) == 4
    assert query_scalar(database, select(func.sum(tables.traffic.c.decisions))) == 100
    assert query_scalar(database, select(func.sum(tables.revisions.c.change_count))) == 50
    assert sum(query_scalar(database, select(tables.revisions.c.recent_confidence))) == 2


def test_failure_or_deletion_drops_only_that_datasets_records(database, caplog):
    first, failing, deleted, last = keys = create_revisions(database, 4)
    with database.begin_write() as connection:
        deletion.delete_dataset(connection, deleted.dataset_id)
    writer, invalid_record = DecisionWriter(database), RECORD._replace(digest=None)
    futures = {
        key: writer.submit_records(key, [invalid_record if key == failing else RECORD])
        for key in keys
    }
    writer.add_anonymous_traffic(first, TRAFFIC)
    writer.start()
    writer.stop()
    assert [key for key in keys if futures[key].result() is not None] == [first, last]
    assert query_scalar(database, select(func.sum(tables.traffic.c.decisions))) == 4
    expected_drops = {("internal_error", "d1"): 1, ("revision_unavailable", "d2"): 1}
    assert count_logged_drops(caplog) == expected_drops


@pytest.mark.parametrize("create_database", ["postgresql"], indirect=True)
def test_locked_datasets_delay_no_other(database, caplog):
    *locked_keys, unlocked_key = create_revisions(database, MAX_LOCK_WAITERS + 3)
    writer = DecisionWriter(database)
    writer.start()
    with database.begin_write() as connection:
        datasets.lock_datasets(connection, [key.dataset_id for key in locked_keys])
        writer.add_anonymous_traffic(locked_keys[0], TRAFFIC)
        timed_out, *waiting = [writer.submit_records(key, [RECORD]) for key in locked_keys]
        assert writer.submit_records(unlocked_key, [RECORD]).result(30) == set()
        assert timed_out.cancel()
        assert not any(future.done() for future in waiting)
    assert all(future.result(30) == set() for future in waiting)
    writer.stop()
    expected_count = len(waiting) + 1 + len(TRAFFIC.raw_confidence)
    assert query_scalar(database, select(func.sum(tables.traffic.c.decisions))) == expected_count
    assert count_logged_drops(caplog) == {("timeout", "d0"): 1}


def test_deleted_rows_are_hidden_at_once_and_purged_in_batches(database):
    deleted_dataset, deleted_revision, _ = keys = create_revisions(database, 3)
    writer = DecisionWriter(database)
    for key in keys:
        writer.submit_records(key, [RECORD._replace(answer_id=str(i)) for i in range(600)])
    writer.start()
    writer.stop()
    with database.begin_write() as connection:
        deletion.delete_dataset(connection, deleted_dataset.dataset_id)
        assert deletion.purge_tombstone_batch(connection, deleted_dataset.dataset_id)
        deletion.delete_revision(connection, deleted_revision.revision_id)
        assert sorted(datasets.get_stamps_by_name(connection)) == ["d1", "d2"]
        assert revisions.list_revisions(connection, deleted_revision.dataset_id) == []
    count_decisions = select(func.count()).select_from(tables.decisions)
    assert query_scalar(database, count_decisions) == 1300
    retention.purge_deleted_data(database)
    assert query_scalar(database, count_decisions) == 600
    assert query_scalar(database, select(func.count()).select_from(tables.datasets)) == 2
