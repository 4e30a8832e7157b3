"""Revoked dashboard sessions. Each is stored as a lease that outlasts its cookie."""

from calibrant.errors import UnauthorizedError
from calibrant.storage.database import Database
from calibrant.storage.queries import leases

_LEASE_PREFIX = "revoked-session:"


def revoke_session(database: Database, session_id: str, duration_seconds: float) -> None:
    with database.begin_write() as connection:
        leases.delete_expired_leases(connection, _LEASE_PREFIX)
        leases.acquire_lease(connection, _LEASE_PREFIX + session_id, "", duration_seconds)


def require_unrevoked_session(database: Database, session_id: str) -> None:
    with database.begin_read() as connection:
        is_revoked = leases.has_lease(connection, _LEASE_PREFIX + session_id)
    if is_revoked:
        raise UnauthorizedError("key_required", "This session has been signed out. Sign in again.")
