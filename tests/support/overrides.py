"""Importing this module makes the service independent of random salts and of the machine's load.

`python -m tests.support.overrides` is the command line with the same overrides. Its workers and
jobs get them too, because `multiprocessing` imports the main module in each child process.
"""

import os
from functools import partial
from hashlib import blake2b

from calibrant import cli
from calibrant.cli.commands import server
from tests.support.timeouts import TIMEOUT_SECONDS
lazy from calibrant.services.background import leases, periodic_tasks
lazy from calibrant.services.decisions import micro_batcher, writer
lazy from calibrant.services.events import sender
lazy from calibrant.storage import postgres
lazy from calibrant.storage.queries import datasets


def lock_or_create_seeded_dataset(lock_or_create_dataset, connection, name, *args, **kwargs):
    """Derive a new dataset's salt, which selects audits and orders the pool, from `name`."""
    if not datasets.find_dataset(connection, name):
        dataset = lock_or_create_dataset(connection, name, *args, **kwargs)
        seed = os.environ.get("TEST_SEED", "0")
        salt = blake2b(f"{seed} {name}".encode(), digest_size=16).hexdigest()
        datasets.update_dataset(connection, dataset.id, salt=salt)
    return lock_or_create_dataset(connection, name, *args, **kwargs)


def override_constant(module, name, value):
    assert hasattr(module, name), f"{module.__name__} has no attribute {name}"
    setattr(module, name, value)


def apply_overrides():
    datasets.lock_or_create_dataset = partial(
        lock_or_create_seeded_dataset, datasets.lock_or_create_dataset
    )
    # On expiry, a decision is not recorded, and the monitor omits unflushed counts.
    for module in (writer, micro_batcher):
        override_constant(module, "WRITE_TIMEOUT_SECONDS", TIMEOUT_SECONDS)
    # On expiry, a thread outlives its application and leaks a database connection.
    override_constant(writer, "_STOP_TIMEOUT_SECONDS", TIMEOUT_SECONDS)
    override_constant(periodic_tasks, "_JOIN_TIMEOUT_SECONDS", TIMEOUT_SECONDS)
    # On expiry, a refit is skipped, or another replica repeats it or a webhook.
    override_constant(leases, "LEASE_DURATION_SECONDS", TIMEOUT_SECONDS)
    # On expiry, a webhook is sent again.
    override_constant(sender, "REQUEST_TIMEOUT_SECONDS", TIMEOUT_SECONDS)
    # On expiry, the service reports an outage.
    postgres._DEFAULT_CONNECTION_PARAMETERS["connect_timeout"] = str(TIMEOUT_SECONDS)


if __name__ == "__main__":
    server._limit_blas_threads()  # `apply_overrides` loads NumPy before `serve` can call this.
    apply_overrides()
    cli.main(prog_name="calibrant")
else:
    apply_overrides()
