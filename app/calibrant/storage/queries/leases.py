"""Leases: named locks that expire unless their worker renews them."""

import time

from sqlalchemy import Connection, delete, extract, func, select, text

from calibrant.storage.tables import leases

_UPSERT_LEASE = text("""
    INSERT INTO leases (name, worker_id, expires_at) VALUES (:name, :worker_id, :expires_at)
    ON CONFLICT (name) DO UPDATE
    SET worker_id = excluded.worker_id, expires_at = excluded.expires_at
    WHERE leases.worker_id = excluded.worker_id OR leases.expires_at <= :now
""")


def read_database_time(connection: Connection) -> float:
    """Return seconds since the epoch, by a clock that all replicas share."""
    if connection.dialect.name == "sqlite":
        return time.time()
    return float(connection.execute(select(extract("epoch", func.clock_timestamp()))).scalar_one())


def acquire_lease(
    connection: Connection, name: str, worker_id: str, duration_seconds: float
) -> bool:
    """Take or renew a lease. Return False if another worker holds it."""
    now = read_database_time(connection)
    values = {"name": name, "worker_id": worker_id, "expires_at": now + duration_seconds}
    return connection.execute(_UPSERT_LEASE, values | {"now": now}).rowcount == 1


def has_lease(connection: Connection, name: str) -> bool:
    """Return whether the lease exists, even if it has expired."""
    return connection.scalar(select(leases.c.name).where(leases.c.name == name)) is not None


def release_lease(connection: Connection, name: str, worker_id: str) -> None:
    connection.execute(delete(leases).where(leases.c.name == name, leases.c.worker_id == worker_id))


def delete_expired_leases(connection: Connection, name_prefix: str) -> None:
    is_expired = leases.c.expires_at <= read_database_time(connection)
    connection.execute(delete(leases).where(leases.c.name.startswith(name_prefix), is_expired))
