"""Leases, which give each kind of periodic work to one worker among all replicas."""

import time
import uuid
from collections.abc import Iterable
from contextlib import suppress

from calibrant.errors import UnavailableError
from calibrant.storage.database import Database
from calibrant.storage.queries import leases

RENEWAL_INTERVAL_SECONDS = 1
LEASE_DURATION_SECONDS = 5  # the time until another worker replaces one that has crashed


class LeaseManager:
    """Holds this worker's leases. Renewal has its own thread, so long work keeps its lease."""

    def __init__(self, database: Database, names: Iterable[str]) -> None:
        self.worker_id = uuid.uuid4().hex
        self._database = database
        self._names = sorted(names)  # A common lock order prevents deadlocks.
        self._deadlines: dict[str, float] = {}
        self._is_stopping = False

    def is_held(self, name: str) -> bool:
        return not self._is_stopping and time.monotonic() < self._deadlines.get(name, 0)

    def renew_leases(self) -> None:
        with self._database.begin_write(durable=False) as connection:
            deadline = time.monotonic() + LEASE_DURATION_SECONDS
            deadlines = {
                name: deadline
                for name in self._names
                if leases.acquire_lease(connection, name, self.worker_id, LEASE_DURATION_SECONDS)
            }
        self._deadlines = deadlines

    def stop_work(self) -> None:
        """Make `is_held` false, so that work stops before the leases are released."""
        self._is_stopping = True

    def release_leases(self) -> None:
        with suppress(UnavailableError), self._database.begin_write(durable=False) as connection:
            for name in self._names:
                leases.release_lease(connection, name, self.worker_id)
