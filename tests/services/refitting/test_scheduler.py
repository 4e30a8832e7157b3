import pytest

from calibrant.services.refitting.scheduler import RefitScheduler
from tests.conftest import create_test_client
from tests.services.samples import decide_and_label, fit_temperature, label_queue_items
from tests.support.http import (
    CONFIDENT_ANSWER,
    DatasetClient,
    assert_success,
    simulate_two_option_answers,
)
from tests.support.server import wait_until
from tests.support.webhooks import build_webhook_config

ANSWERS = simulate_two_option_answers(4000)


@pytest.fixture
def wait_for_poll(receiver, monkeypatch):
    """A function that returns once the scheduler has seen every earlier change."""
    polls, run_due_refits = [], RefitScheduler.run_due_refits

    def run_and_count(*arguments):
        run_due_refits(*arguments)
        polls.append(None)

    def wait():
        expected_count = len(polls) + 2
        wait_until(lambda: len(polls) >= expected_count)

    monkeypatch.setattr(RefitScheduler, "run_due_refits", run_and_count)
    return wait


@pytest.fixture
def tickets(tmp_path, wait_for_poll):
    with create_test_client(f"sqlite:///{tmp_path}/calibrant.db") as client:
        dataset = DatasetClient(client, "tickets")
        dataset.update_settings(auto_refit=True, audit_rate=1)
        yield dataset


def list_fits(dataset):
    """Return the sample size of each calibrator, and whether it is active."""
    return [
        (item["answers"], item["active"]) for item in dataset.get("/calibrators")["calibrators"]
    ]


def test_breach_is_repaired_once_by_two_replicas(create_database, receiver):
    url, config = create_database(), build_webhook_config(receiver)
    with create_test_client(url, **config), create_test_client(url, **config) as client:
        dataset = DatasetClient(client, "tickets")
        fit_temperature(dataset, ANSWERS[:2000])
        dataset.update_settings(auto_refit=True, audit_rate=1)
        errors = [{"id": f"e{index}", "label": "b", **CONFIDENT_ANSWER} for index in range(7)]
        decide_and_label(dataset, errors)
        assert dataset.decide(CONFIDENT_ANSWER)["reason"] == "breached"
        decide_and_label(dataset, simulate_two_option_answers(1500, seed=5, error_rate=0))
        assert receiver.wait_for_types(4) == [
            "calibrator_activated",
            "breached",
            "calibrator_activated",
            "recovered",
        ]
        wait_until(lambda: dataset.decide(CONFIDENT_ANSWER)["decision"] == "act")
        calibrators = dataset.get("/calibrators")["calibrators"]
        assert [item["method"] for item in calibrators] == ["temperature", "temperature"]


def test_first_fit_is_automatic_and_the_next_waits_for_answers_needed(tickets, wait_for_poll):
    tickets.upload(ANSWERS[:148])
    wait_for_poll()
    assert list_fits(tickets) == []
    tickets.upload(ANSWERS[148:149], "POST")
    wait_for_poll()
    assert list_fits(tickets) == [(149, True)]
    next_size = min(tickets.get("/threshold")["answers_needed"], 2 * 149)
    decide_and_label(tickets, ANSWERS[149:next_size])
    wait_for_poll()
    assert [size for size, _ in list_fits(tickets)] == [149, next_size]


def test_refit_is_made_after_the_lease_lapses_during_a_check(tmp_path, monkeypatch):
    run_due_refits = RefitScheduler.run_due_refits
    monkeypatch.setattr(RefitScheduler, "run_due_refits", lambda *_: None)  # the periodic task
    with create_test_client(f"sqlite:///{tmp_path}/calibrant.db") as client:
        dataset, context = DatasetClient(client, "tickets"), client.app.api.state.context
        dataset.update_settings(auto_refit=True)
        dataset.upload(ANSWERS[:200])
        scheduler = RefitScheduler(context.runner, context.snapshots)
        run_due_refits(scheduler, iter([True, False]).__next__)
        assert list_fits(dataset) == []
        run_due_refits(scheduler, lambda: True)
        assert list_fits(dataset) == [(200, True)]


def test_refit_waits_for_a_doubling_and_pauses_after_a_rollback(tickets, wait_for_poll):
    tickets.update_settings(auto_refit=False, target_accuracy=0.9)
    tickets.fit(ANSWERS[:500], method="isotonic", interpolation="nearest")
    tickets.update_settings(auto_refit=True)
    tickets.upload(ANSWERS[500:999], "POST")
    wait_for_poll()
    assert len(list_fits(tickets)) == 1
    tickets.upload(ANSWERS[999:1000], "POST")
    wait_for_poll()
    assert tickets.get("/calibrators/2")["parameters"]["interpolation"] == "nearest"

    for version in (2, 1):
        assert_success(tickets.request("POST", f"/calibrators/{version}/activate"))
    tickets.upload(ANSWERS[1000:], "POST")
    wait_for_poll()
    assert list_fits(tickets) == [(500, True), (1000, False)]


def test_fit_without_a_threshold_is_neither_activated_nor_repeated(tickets, wait_for_poll):
    tickets.update_settings(auto_refit=False, target_accuracy=0.9)
    fit_temperature(tickets, ANSWERS[:500])
    tickets.update_settings(auto_refit=True)
    tickets.upload(simulate_two_option_answers(1000, seed=3, error_rate=0.4))
    wait_for_poll()
    decide_and_label(tickets, ANSWERS[500:520])
    wait_for_poll()
    assert list_fits(tickets) == [(500, True), (1000, False)]


def test_failed_fit_is_retried_only_after_a_change(tickets, wait_for_poll, caplog):
    tickets.upload([answer | {"weight": 1 + i % 2} for i, answer in enumerate(ANSWERS[:200])])
    wait_for_poll()
    tickets.decide(ANSWERS[200])
    wait_for_poll()
    assert caplog.messages.count("automatic refit failed") == 1
    assert list_fits(tickets) == []
    tickets.update_settings(max_weight=2)
    wait_for_poll()
    assert list_fits(tickets) == [(200, True)]


def test_queue_is_fitted_only_when_it_certifies_more_coverage(tickets, wait_for_poll):
    pool = simulate_two_option_answers(2000, error_rate=0)
    tickets.update_settings(target_accuracy=0.9)
    assert_success(tickets.request("PUT", "/pool", {"answers": pool}))
    expected_count, fitted_coverage, status = 0, 0, "labelling"
    while status != "done":
        queue = label_queue_items(tickets, pool, 5)
        status, gain = queue["status"], queue["coverage"] - fitted_coverage
        if gain >= 0.05 or (gain and status == "done"):
            expected_count, fitted_coverage = expected_count + 1, queue["coverage"]
        wait_for_poll()
        assert len(list_fits(tickets)) == expected_count
    assert tickets.get("/threshold")["coverage"] == fitted_coverage == 1
