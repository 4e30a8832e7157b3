"""Claims on items, so that concurrent labellers get different ones. A claim blocks no label."""

from collections.abc import Sequence
from hashlib import sha256
from itertools import islice

from calibrant.storage import lookup
from calibrant.storage.database import Database
from calibrant.storage.queries import leases

CLAIM_DURATION_SECONDS = 120


def claim_items(
    database: Database,
    name: str,
    revision_name: str,
    labeller_id: str,
    answer_ids: Sequence[str],
    max_count: int,
) -> list[str]:
    """Claim or renew the first `max_count` of `answer_ids` that no other labeller holds."""
    with database.begin_write(durable=False) as connection:
        prefix = f"item:{lookup.get_dataset(connection, name, lock=True).id}:"
        leases.delete_expired_leases(connection, prefix)

        def acquire_claim(answer_id: str) -> bool:
            lease_name = prefix + sha256(f"{revision_name}\0{answer_id}".encode()).hexdigest()
            return leases.acquire_lease(connection, lease_name, labeller_id, CLAIM_DURATION_SECONDS)

        return list(islice(filter(acquire_claim, answer_ids), max_count))
