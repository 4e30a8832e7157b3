import time

from sqlalchemy import update

from calibrant.services.background import retention
from calibrant.storage import tables
from calibrant.storage.queries import answers
from calibrant.storage.queries.traffic import SECONDS_PER_DAY
from tests.conftest import create_test_client
from tests.services.uploads.helpers import count_stored_answers
from tests.support.http import (
    DatasetClient,
    assert_problem_response,
    extract_labels,
    simulate_two_option_answers,
)


def test_erased_rejected_deleted_and_abandoned_uploads_are_purged(create_database):
    with create_test_client(create_database()) as client:
        database = client.app.api.state.context.database
        dataset = DatasetClient(client, "tickets")
        dataset.upload(simulate_two_option_answers(7000))
        dataset.upload(simulate_two_option_answers(3))
        assert count_stored_answers(client) == 7003
        dataset.request("DELETE", "/uploads/1")
        invalid_body = [*simulate_two_option_answers(7000), {}]
        assert_problem_response(dataset.request("PUT", "/answers", invalid_body), 422)
        assert count_stored_answers(client) == 3
        dataset.request("DELETE")
        assert count_stored_answers(client) == 0

        with database.begin_write() as connection:
            answers.stage_answers(connection, answers.create_upload(connection), 0, [None], ["{}"])
        assert count_stored_answers(client) == 1  # The upload may still be in progress.
        with database.begin_write() as connection:
            connection.execute(update(tables.uploads).values(created_at=0))
        assert count_stored_answers(client) == 0


def test_expiry_deletes_unlabelled_records_and_preserves_the_response_rate(fitted_dataset):
    fitted_dataset.update_settings(audit_rate=0.5, retention_days=2)
    traffic = simulate_two_option_answers(200, seed=1)
    fitted_dataset.decide_batch(traffic)
    fitted_dataset.submit_labels(extract_labels(traffic[::4]))
    monitor_before = fitted_dataset.get("/monitor")
    context = fitted_dataset.client.app.api.state.context
    snapshot = context.snapshots.get_snapshot(fitted_dataset.name)
    for elapsed_days, expected_count in [(1.9, 200), (2.1, 50)]:
        now = time.time() + elapsed_days * SECONDS_PER_DAY
        retention.expire_data(context.database, [snapshot], now)
        assert len(fitted_dataset.get("/decisions", limit=500)["decisions"]) == expected_count
    assert fitted_dataset.get("/monitor") == monitor_before
