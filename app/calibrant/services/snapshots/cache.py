"""Keeps one worker's snapshots synchronized with the database."""

import threading
import time
from contextlib import suppress

from sqlalchemy import Connection

from calibrant.errors import UnavailableError
from calibrant.logs import log_exception, log_info
from calibrant.services.snapshots.loading import load_snapshot
from calibrant.services.snapshots.models import DatasetSnapshot
from calibrant.storage import lookup
from calibrant.storage.database import Database
from calibrant.storage.queries import datasets

POLL_INTERVAL_SECONDS = 0.25


class SnapshotCache:
    def __init__(self, database: Database) -> None:
        self.by_name: dict[str, DatasetSnapshot] = {}  # Replaced whole, so readers need no lock.
        self._database = database
        self._refresh_lock = threading.Lock()
        self._refreshed_at = -float("inf")
        self._unloadable_stamps: dict[str, str] = {}  # by dataset name

    @property
    def staleness_seconds(self) -> float:
        """The time since the snapshots were last known to match the database."""
        return time.monotonic() - self._refreshed_at

    def get_snapshot(self, name: str) -> DatasetSnapshot:
        """Return the cached snapshot. Only a cache miss queries the database."""
        if name not in self.by_name:
            self.refresh_if_available()  # Another worker may just have created the dataset.
        if (snapshot := self.by_name.get(name)) is None:
            if name in self._unloadable_stamps:
                raise UnavailableError(
                    "dataset_unreadable", f"This replica cannot load dataset {name!r}. See its log."
                )
            raise lookup.build_unknown_dataset_error(name)
        return snapshot

    def get_fresh_snapshot(self, name: str) -> DatasetSnapshot:
        self.refresh_if_available()
        return self.get_snapshot(name)

    def refresh_if_available(self) -> None:
        """Load every change committed before this call, unless the database is unavailable."""
        if not self._database.is_down:
            with suppress(UnavailableError):
                self.refresh_snapshots(ignore_outage=False)

    def refresh_snapshots(self, *, ignore_outage: bool = True) -> None:
        """Reload the changed datasets, and update `Database.is_down` with the outcome."""
        requested_at = time.monotonic()
        with self._refresh_lock:
            if self._refreshed_at > requested_at:
                return
            started_at, was_down = time.monotonic(), self._database.is_down
            try:
                with self._database.begin_read(ignore_outage=ignore_outage) as connection:
                    self.by_name = self._load_snapshots(connection)
            except UnavailableError:
                self._database.is_down = True
                raise
            self._refreshed_at, self._database.is_down = started_at, False
            if was_down:
                log_info("database is back")

    def _load_snapshots(self, connection: Connection) -> dict[str, DatasetSnapshot]:
        stamps = datasets.get_stamps_by_name(connection)
        self._unloadable_stamps = dict(self._unloadable_stamps.items() & stamps.items())
        snapshots = {
            name: snapshot
            for name, snapshot in self.by_name.items()
            if snapshot.stamp == stamps.get(name)
        }
        changed_names = [name for name in stamps if name not in snapshots]
        for row in datasets.find_datasets(connection, changed_names):
            if row.stamp == self._unloadable_stamps.get(row.name):
                continue
            try:
                snapshots[row.name] = load_snapshot(connection, row, self.by_name.get(row.name))
            except KeyError, TypeError, ValueError:
                # For example, a method from a newer release. Other datasets must still refresh.
                log_exception(f"dataset {row.name} cannot be loaded, and is not served")
                self._unloadable_stamps[row.name] = row.stamp
        return snapshots
