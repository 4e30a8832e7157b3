"""Storing a revision's monitor status, with an event if it has changed."""

import time

from sqlalchemy import Connection

from calibrant.core.monitoring.guarantees import describe_guarantee
from calibrant.services.events.outbox import publish_event, quote_name
from calibrant.storage.breaches import BreachRecord
from calibrant.storage.queries import statuses
from calibrant.storage.rows import RevisionRow
from calibrant.views.monitoring import Breach, MonitorStatus

# A status that oscillates around its limit is published this often, and then at the window's end.
MAX_EVENTS_PER_WINDOW = 3  # of one type, for one revision
RATE_WINDOW_SECONDS = 3600

_RECOVERED = "recovered"
_UNKNOWN = "unknown"  # set by the migration that began to store statuses

STATUS_MESSAGES: dict[MonitorStatus, str] = {
    "no_data": "The active calibrator has served no decisions since its activation.",
    "unmonitored": "Too few audits have a label for a breach to be detected.",
    "not_acting": "The active calibrator has no threshold, so every answer is deferred.",
    "drift": "The distribution of raw confidence differs from that of the calibration answers. "
    "Accuracy may be unchanged: label the audits, and refit if the prompt or the model changed.",
    "at_risk": "Audits give early evidence that the target is being missed. Label the rest, and "
    "check whether the prompt, the model or the traffic changed.",
}


def describe_breach(guarantee_text: str | None) -> str:
    target = f"the target of {guarantee_text}" if guarantee_text else "the target"
    return (
        f"Audits show that {target} was missed. Label the audits that follow and refit, or clear "
        "the breach if its cause is gone."
    )


def store_status(
    connection: Connection,
    dataset_name: str,
    revision: RevisionRow,
    status: MonitorStatus,
    *,
    breach: BreachRecord | None = None,
    is_known_change: bool = False,
) -> None:
    """Store `status` and publish its change. The caller must have locked the dataset.

    With `is_known_change`, publish even if the status that it replaces was never stored.
    """
    state, now = statuses.get_notification_state(connection, revision.id), time.time()
    event_type = _RECOVERED if status in ("ok", "no_data") else status
    notified_status, expires_at = state.notified_status or _RECOVERED, None
    recent = [item for item in state.notifications or () if item[1] > now - RATE_WINDOW_SECONDS]
    sent_times = [sent_at for sent_type, sent_at in recent if sent_type == event_type]
    if notified_status in (event_type, _UNKNOWN) and not is_known_change:
        notified_status = event_type
    elif len(sent_times) >= MAX_EVENTS_PER_WINDOW and event_type not in ("breached", _RECOVERED):
        expires_at = sent_times[0] + RATE_WINDOW_SECONDS
    else:
        details: dict[str, Breach | None] = {}
        if event_type == _RECOVERED:
            message = f"The status is no longer `{notified_status}`."
        elif status == "breached":
            message = describe_breach(breach and describe_guarantee(breach.guarantee, quote_name))
            details["breach"] = breach and Breach.from_guarantee(breach.guarantee)
        else:
            message = STATUS_MESSAGES[status]
        publish_event(
            connection,
            event_type,
            dataset_name=dataset_name,
            revision_name=revision.name,
            calibrator=revision.active_version,
            message=message,
            **details,
        )
        notified_status, recent = event_type, [*recent, (event_type, now)]
    statuses.update_status(
        connection,
        revision.id,
        status=status,
        status_expires_at=expires_at,
        notified_status=notified_status,
        notifications=recent,
    )
