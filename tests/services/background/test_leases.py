from contextlib import closing

from calibrant.services.background import leases
from calibrant.services.background.leases import LeaseManager
from calibrant.storage.database import Database
from calibrant.storage.schema import migrate_database


def test_lease_passes_on_only_when_released_or_expired(create_database, monkeypatch):
    with closing(Database(create_database())) as database:
        migrate_database(database)
        first, second = LeaseManager(database, ["work"]), LeaseManager(database, ["work"])
        for manager in (first, second, first):
            manager.renew_leases()
        assert (first.is_held("work"), second.is_held("work")) == (True, False)

        first.release_leases()
        second.renew_leases()
        first.renew_leases()
        assert (first.is_held("work"), second.is_held("work")) == (False, True)

        with monkeypatch.context() as patch:
            patch.setattr(leases, "LEASE_DURATION_SECONDS", 0)
            second.renew_leases()
        first.renew_leases()
        assert (first.is_held("work"), second.is_held("work")) == (True, False)
