from calibrant.services.events import sender
from tests.conftest import create_test_client
from tests.services.samples import decide_and_label, fit_temperature, get_status
from tests.support.http import (
    CONFIDENT_ANSWER,
    DatasetClient,
    assert_success,
    simulate_two_option_answers,
)
from tests.support.server import wait_until
from tests.support.webhooks import URL_TOKEN, WebhookReceiver, build_webhook_config

ANSWERS = simulate_two_option_answers(2000)


def test_events_survive_a_restart_and_two_replicas_send_each_once(create_database, receiver):
    url, config = create_database(), build_webhook_config(receiver)
    receiver.status = 503
    with create_test_client(url, **config) as client:
        dataset = DatasetClient(client, "tickets")
        dataset.update_settings(audit_rate=1)
        fit_temperature(dataset, ANSWERS)
        # With 30 or more audits, a poll before their labels would publish `unmonitored`.
        decide_and_label(dataset, [{"id": i, "label": "b", **CONFIDENT_ANSWER} for i in range(7)])
        assert get_status(dataset) == "breached"
        wait_until(lambda: receiver.attempt_ids)
    receiver.status = 204
    with create_test_client(url, **config) as second:
        with create_test_client(url, **config) as third:
            assert_success(DatasetClient(third, "tickets").request("DELETE", "/breach"))
            assert receiver.wait_for_types(3) == ["calibrator_activated", "breached", "recovered"]
        fit_temperature(DatasetClient(second, "tickets"))
        assert receiver.wait_for_types(4)[3:] == ["calibrator_activated"]
    assert receiver.attempt_ids[0] == receiver.attempt_ids[1]
    assert len(set(receiver.attempt_ids)) == 4
    expected = {"dataset": "tickets", "revision": "default", "calibrator": 1}
    assert receiver.events[1].items() >= expected.items()


def get_abandonment_causes(caplog):
    records = [r for r in caplog.records if r.getMessage() == "webhook abandoned"]
    return {record.fields["url_number"]: record.fields["cause"] for record in records}


def test_endless_response_times_out(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(sender, "REQUEST_TIMEOUT_SECONDS", 1)
    monkeypatch.setattr(sender, "MAX_ATTEMPTS", 1)
    url = f"sqlite:///{tmp_path}/calibrant.db"
    with (
        WebhookReceiver(None) as slow,
        create_test_client(url, **build_webhook_config(slow)) as client,
    ):
        fit_temperature(DatasetClient(client, "tickets"), ANSWERS)
        assert wait_until(lambda: get_abandonment_causes(caplog)) == {1: "TimeoutError"}
    assert not any(URL_TOKEN in str(vars(record)) for record in caplog.records)


def test_failing_urls_are_abandoned_and_do_not_block_another(
    tmp_path, receiver, monkeypatch, caplog
):
    monkeypatch.setattr(sender, "REQUEST_TIMEOUT_SECONDS", 3600)
    monkeypatch.setattr(sender, "MAX_ATTEMPTS", 2)
    monkeypatch.setattr(sender, "MAX_RETRY_DELAY_SECONDS", 0)
    with WebhookReceiver(None) as slow, WebhookReceiver(307, receiver.url) as redirecting:
        config = build_webhook_config(slow, redirecting, receiver)
        with create_test_client(f"sqlite:///{tmp_path}/calibrant.db", **config) as client:
            revision = "<!channel> `@everyone` [a](https://b)"
            fit_temperature(DatasetClient(client, "tickets"), ANSWERS, revision=revision)
            wait_until(lambda: slow.attempt_ids and receiver.events)
            assert wait_until(lambda: get_abandonment_causes(caplog)) == {2: "HTTP 307"}
            slow.closed.set()
            wait_until(lambda: 1 in get_abandonment_causes(caplog))
            assert URL_TOKEN not in client.get("/metrics").text
    assert len(slow.attempt_ids) == len(redirecting.attempt_ids) == 2
    (event,) = receiver.events
    assert event["revision"] == revision
    assert not set(event["text"]) & set("<>@[]/")
    assert not any(URL_TOKEN in str(vars(record)) for record in caplog.records)
    assert not any(URL_TOKEN.encode() in path.read_bytes() for path in tmp_path.iterdir())


def test_turning_webhooks_on_replays_nothing(tmp_path, receiver):
    url = f"sqlite:///{tmp_path}/calibrant.db"
    with create_test_client(url) as client:
        fit_temperature(DatasetClient(client, "earlier"), ANSWERS[:50])
        sample = (
            'calibrant_monitor_status{dataset="earlier",revision="default",status="not_acting"} 1'
        )
        wait_until(lambda: sample in client.get("/metrics").text)
    with create_test_client(url, **build_webhook_config(receiver)) as client:
        fit_temperature(DatasetClient(client, "later"), ANSWERS[:50])
        assert receiver.wait_for_types(2) == ["calibrator_activated", "not_acting"]
    assert {event["dataset"] for event in receiver.events} == {"later"}
