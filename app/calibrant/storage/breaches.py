"""The guarantee behind each of a revision's breaches. It outlasts any change of the settings."""

from typing import NamedTuple

from calibrant.core.monitoring.guarantees import Guarantee
from calibrant.storage.rows import RevisionRow


class BreachRecord(NamedTuple):
    """The field names are stored keys."""

    breached_at: float  # equal to that of the breached calibrators
    last_seq: int  # the last decision before the breach was detected
    guarantee: Guarantee


def add_breach_record(revision: RevisionRow, record: BreachRecord) -> RevisionRow:
    values = record._asdict() | {"guarantee": record.guarantee._asdict()}
    return revision._replace(breaches=[*(revision.breaches or ()), values])


def find_breach_record(revision: RevisionRow, breached_at: float | None) -> BreachRecord | None:
    """Return None if there is no breach, or if it was stored without its guarantee."""
    for values in revision.breaches or ():
        if values["breached_at"] == breached_at:
            guarantee = Guarantee(**values["guarantee"])
            return BreachRecord(values["breached_at"], values["last_seq"], guarantee)
    return None
