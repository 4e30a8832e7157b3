"""The long-lived components of one worker process."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Self

from calibrant.config import Config, split_keys
from calibrant.errors import UnavailableError
from calibrant.services.background import leases, retention
from calibrant.services.background.periodic_tasks import PeriodicTasks
from calibrant.services.background.process_runner import ProcessRunner, start_forkserver
from calibrant.services.decisions.micro_batcher import MicroBatcher
from calibrant.services.decisions.pipeline import PipelineCache
from calibrant.services.decisions.writer import DecisionWriter
from calibrant.services.events import sender, subscriptions
from calibrant.services.monitoring import tracking
from calibrant.services.refitting import scheduler
from calibrant.services.snapshots.cache import POLL_INTERVAL_SECONDS, SnapshotCache
from calibrant.storage.database import Database

JOB_QUEUE_COUNT = 3
_MAINTENANCE_LEASE = "maintenance"  # Each webhook URL has its own, named by its digest.


class ServiceContext:
    """Creates, starts and stops the components. Use cases take only the ones that they need."""

    def __init__(self, database: Database, config: Config) -> None:
        self.database = database
        self.snapshots = SnapshotCache(database)
        self.pipelines = PipelineCache(self.snapshots)
        self.writer = DecisionWriter(database)
        self.micro_batcher = MicroBatcher(self.writer)
        # Separate queues, so that decisions and labelling never wait for a fit.
        self.runner = ProcessRunner(database)
        self.batch_runner = ProcessRunner(database, "batch files")
        self.labelling_runner = ProcessRunner(database, "labelling jobs")
        self._periodic_tasks = PeriodicTasks()
        secret = config.webhook_secret.get_secret_value().strip()
        senders = (
            sender.WebhookSender(database, url, number, secret)
            for number, url in enumerate(split_keys(config.webhook_urls), start=1)
        )
        self._senders_by_digest = {item.url_digest: item for item in senders}
        self._leases = leases.LeaseManager(database, [_MAINTENANCE_LEASE, *self._senders_by_digest])

    def __enter__(self) -> Self:
        self.snapshots.refresh_snapshots()
        self.writer.start()
        start_forkserver()
        with suppress(UnavailableError):  # A worker must serve decisions even on a full disk.
            self._renew_subscriptions()
            self._leases.renew_leases()
        self._start_periodic_tasks()
        return self

    def __exit__(self, *_: object) -> None:
        self._leases.stop_work()
        self.writer.stop()
        self._periodic_tasks.stop_tasks()
        self._leases.release_leases()
        subscriptions.cancel_subscriptions(self.database, self._leases.worker_id)
        self.database.close()

    def _start_periodic_tasks(self) -> None:
        start_task = self._periodic_tasks.start_task
        start_task(self.snapshots.refresh_snapshots, POLL_INTERVAL_SECONDS)
        start_task(self._leases.renew_leases, leases.RENEWAL_INTERVAL_SECONDS)
        start_task(self._renew_subscriptions, subscriptions.RENEWAL_INTERVAL_SECONDS)
        is_held = partial(self._leases.is_held, _MAINTENANCE_LEASE)
        refits = scheduler.RefitScheduler(self.runner, self.snapshots)
        start_task(self._purge_deleted_data, retention.PURGE_INTERVAL_SECONDS, is_held)
        start_task(self._expire_data, retention.EXPIRY_INTERVAL_SECONDS, is_held)
        refresh_statuses = partial(tracking.refresh_statuses, self.database, self.snapshots)
        self._start_leased_task(refresh_statuses, tracking.POLL_INTERVAL_SECONDS)
        self._start_leased_task(refits.run_due_refits, scheduler.POLL_INTERVAL_SECONDS)
        for digest, item in self._senders_by_digest.items():
            self._start_leased_task(item.send_due_events, sender.POLL_INTERVAL_SECONDS, digest)

    def _start_leased_task(
        self,
        task: Callable[[Callable[[], bool]], None],
        interval_seconds: float,
        lease_name: str = _MAINTENANCE_LEASE,
    ) -> None:
        """`task` takes a function that returns whether this worker still holds the lease."""
        is_held = partial(self._leases.is_held, lease_name)
        self._periodic_tasks.start_task(partial(task, is_held), interval_seconds, is_held)

    def _renew_subscriptions(self) -> None:
        url_digests = list(self._senders_by_digest)
        subscriptions.renew_subscriptions(self.database, self._leases.worker_id, url_digests)

    def _purge_deleted_data(self) -> None:
        retention.purge_deleted_data(self.database)

    def _expire_data(self) -> None:
        retention.expire_data(self.database, self.snapshots.by_name.values())
