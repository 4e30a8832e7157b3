import json
from contextlib import closing

import pytest
from sqlalchemy import select

from calibrant.core.monitoring.guarantees import Guarantee
from calibrant.services.events import status_changes
from calibrant.services.events.status_changes import store_status
from calibrant.services.events.subscriptions import renew_subscriptions
from calibrant.storage.breaches import BreachRecord
from calibrant.storage.database import Database
from calibrant.storage.queries import datasets, revisions, statuses
from calibrant.storage.schema import migrate_database
from calibrant.storage.tables import webhook_deliveries


@pytest.fixture
def connection(tmp_path):
    with closing(Database(f"sqlite:///{tmp_path}/calibrant.db")) as database:
        migrate_database(database)
        renew_subscriptions(database, "worker", ["digest"])
        with database.begin_write() as open_connection:
            yield open_connection


@pytest.fixture
def revision(connection):
    dataset = datasets.lock_or_create_dataset(connection, "tickets", {})
    return revisions.create_revision(connection, dataset.id, "default")


def store_statuses(connection, revision, sequence):
    """Return the types of all events in the outbox."""
    for status in sequence:
        store_status(connection, "tickets", revision, status)
    payloads = connection.scalars(select(webhook_deliveries.c.payload).order_by("id"))
    return [json.loads(payload)["type"] for payload in payloads]


def test_only_changes_are_published(connection, revision):
    sequence = ["no_data", "ok", "drift", "drift", "at_risk", "no_data", "ok"]
    assert store_statuses(connection, revision, sequence) == ["drift", "at_risk", "recovered"]


def test_oscillating_status_is_published_again_after_the_window(connection, revision, monkeypatch):
    types = store_statuses(connection, revision, ["drift", "ok"] * 10 + ["drift"])
    assert types == ["drift", "recovered"] * 3
    assert statuses.list_statuses(connection) == [("tickets", "default", "drift")]
    monkeypatch.setattr(status_changes, "RATE_WINDOW_SECONDS", 0)
    assert store_statuses(connection, revision, ["drift"]) == [*types, "drift"]


def test_breaches_are_never_rate_limited(connection, revision):
    types = store_statuses(connection, revision, ["breached", "ok"] * 5)
    assert types == ["breached", "recovered"] * 5


def test_breach_event_names_its_guarantee_without_markup(connection, revision):
    breach = BreachRecord(0.0, 0, Guarantee("recall", 0.9, option="<@all>"))
    store_status(connection, "tickets", revision, "breached", breach=breach)
    payload = json.loads(connection.scalar(select(webhook_deliveries.c.payload)))
    assert "the target of 90% recall of `??all?` was missed" in payload["text"]
    assert (payload["breach"]["option"], payload["breach"]["target"]) == ("<@all>", 0.9)


def test_first_status_after_an_upgrade_is_not_a_change(connection, revision):
    statuses.update_status(connection, revision.id, notified_status="unknown")
    assert store_statuses(connection, revision, ["drift", "ok"]) == ["recovered"]
