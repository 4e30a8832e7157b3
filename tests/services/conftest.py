import pytest

from calibrant.services.events import sender
from calibrant.services.monitoring import tracking
from calibrant.services.refitting import scheduler
from tests.support.webhooks import WebhookReceiver


@pytest.fixture
def receiver(monkeypatch):
    """A webhook receiver. Applications that start after it poll more often."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for module in (sender, tracking, scheduler):
        monkeypatch.setattr(module, "POLL_INTERVAL_SECONDS", 0.05)
    with WebhookReceiver() as webhook_receiver:
        yield webhook_receiver
