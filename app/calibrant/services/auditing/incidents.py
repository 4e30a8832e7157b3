"""Which labelled answers a breach invalidates.

While a breach stands, the traffic has changed, so everything up to its trigger is stale. Clearing
it says that the change was undone: the earlier answers are valid again, and the incident's are not.
"""

from typing import NamedTuple

from sqlalchemy import Connection

from calibrant.storage.queries import revisions
from calibrant.storage.rows import AuditRow, MonitoredAuditRow, RevisionRow


class Incident(NamedTuple):
    """The field names are stored keys."""

    breached_at: float  # equal to that of the breached calibrators
    changed_at: float  # when the triggering decision was made
    after_seq: int  # the last decision that surely preceded the change
    trigger_seq: int
    cleared_seq: int | None = None  # the last decision before the breach was cleared


def decode_incidents(revision: RevisionRow) -> list[Incident]:
    return [Incident(**values) for values in revision.incidents or ()]


def add_incident(revision: RevisionRow, incident: Incident) -> RevisionRow:
    return _replace_incidents(revision, [*decode_incidents(revision), incident])


def clear_incident(revision: RevisionRow, breached_at: float, last_seq: int) -> RevisionRow:
    """Return `revision` with the incident of `breached_at` ended at decision `last_seq`."""
    incidents = [
        incident._replace(cleared_seq=last_seq) if incident.breached_at == breached_at else incident
        for incident in decode_incidents(revision)
    ]
    return _replace_incidents(revision, incidents)


def store_incidents(connection: Connection, revision: RevisionRow) -> None:
    revisions.update_revision(
        connection,
        revision.id,
        incidents=revision.incidents,
        changed_at=revision.changed_at,
        breaches=revision.breaches,
    )


def exclude_cleared_incidents[A: (AuditRow, MonitoredAuditRow)](
    audits: list[A], revision: RevisionRow
) -> list[A]:
    for incident in decode_incidents(revision):
        if incident.cleared_seq is not None:
            audits = [a for a in audits if not incident.after_seq < a.seq <= incident.cleared_seq]
    return audits


def get_last_stale_seq(revision: RevisionRow) -> int:
    incidents = decode_incidents(revision)
    return max(
        (incident.trigger_seq for incident in incidents if incident.cleared_seq is None), default=0
    )


def _replace_incidents(revision: RevisionRow, incidents: list[Incident]) -> RevisionRow:
    open_times = [incident.changed_at for incident in incidents if incident.cleared_seq is None]
    return revision._replace(
        incidents=[incident._asdict() for incident in incidents],
        changed_at=max(open_times, default=None),
    )
