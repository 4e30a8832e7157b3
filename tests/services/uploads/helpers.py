"""Reading a dataset's uploads, and running the background tasks on demand."""

import json
import time

from sqlalchemy import func, select

from calibrant.services.background import retention
from calibrant.storage import tables
from calibrant.storage.queries.traffic import SECONDS_PER_DAY
from tests.support.http import assert_success, extract_labels, simulate_two_option_answers


def export_answers(dataset, **query):
    response = dataset.request("GET", "/answers", **query)
    assert response.is_success, response.text
    return [json.loads(line) for line in response.iter_lines()]


def list_uploads(dataset, **query):
    """Return the (number, answer count, whether active) of each upload."""
    uploads = dataset.get("/uploads", **query)["uploads"]
    return [(upload["number"], upload["answers"], upload["active"]) for upload in uploads]


def restore_upload(dataset, number, **query):
    return assert_success(dataset.request("POST", f"/uploads/{number}/restore", **query))


def remove_ids(answers):
    return [{key: value for key, value in answer.items() if key != "id"} for answer in answers]


def record_audits(dataset, count, seed):
    """Decide and label `count` answers, all of them audits. Return the answers."""
    dataset.update_settings(audit_rate=1)
    traffic = simulate_two_option_answers(count, seed=seed)
    dataset.decide_batch(traffic)
    dataset.submit_labels(extract_labels(traffic))
    return traffic


def expire_data(dataset, elapsed_days):
    context = dataset.client.app.api.state.context
    now = time.time() + elapsed_days * SECONDS_PER_DAY
    retention.expire_data(context.database, [context.snapshots.get_snapshot(dataset.name)], now)


def count_stored_answers(client):
    """Purge orphaned uploads, and return the row count of `answers` over all datasets."""
    database = client.app.api.state.context.database
    retention.purge_deleted_data(database)
    with database.begin_read() as connection:
        return connection.scalar(select(func.count()).select_from(tables.answers))
