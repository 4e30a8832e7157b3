"""Publishing an event in the transaction of the change that it reports."""

import re
import uuid
from datetime import UTC, datetime

import msgspec
from sqlalchemy import Connection

from calibrant.storage.queries import webhooks

# Chat services read other characters as mentions, links or markup.
_UNSAFE_CHARACTER_PATTERN = re.compile(r"[^\w .+-]")


def quote_name(name: str) -> str:
    return f"`{_UNSAFE_CHARACTER_PATTERN.sub('?', name)}`"


def publish_event(
    connection: Connection,
    event_type: str,
    *,
    dataset_name: str,
    revision_name: str,
    calibrator: int | None,
    message: str,
    **details: object,
) -> None:
    """Add the event to the outbox of each subscribed URL. `details` are further fields.

    Any user input in `message` must have passed through `quote_name`.
    """
    payload = {
        "type": event_type,
        "timestamp": datetime.now(UTC),
        "dataset": dataset_name,
        "revision": revision_name,
        "calibrator": calibrator,
        "text": f"Dataset `{dataset_name}`, revision {quote_name(revision_name)}: {message}",
        **details,
    }
    event_id = f"msg_{uuid.uuid4().hex}"
    webhooks.insert_deliveries(connection, event_id, msgspec.json.encode(payload).decode())
