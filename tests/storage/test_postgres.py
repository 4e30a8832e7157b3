from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest
from sqlalchemy import make_url, text

from calibrant.storage.database import Database
from calibrant.storage.schema import migrate_database
from calibrant.storage.urls import UnusableDatabaseError
from tests.conftest import create_test_client
from tests.support.http import (
    CONFIDENT_ANSWER,
    DatasetClient,
    assert_problem_response,
    simulate_two_option_answers,
)
from tests.support.pgbouncer import find_pgbouncer, run_pgbouncer
from tests.support.server import find_free_port, wait_until


def migrate_url(url):
    with closing(Database(url)) as database:
        migrate_database(database)


@pytest.mark.skipif(not find_pgbouncer(), reason="PgBouncer is not installed")
def test_service_runs_behind_a_transaction_pooler(cluster):
    with run_pgbouncer(cluster) as url:
        with ThreadPoolExecutor() as pool:  # Without the lock, these would create the same tables.
            list(pool.map(migrate_url, [url] * 3))
        with create_test_client(url) as client:
            dataset = DatasetClient(client, "tickets")
            dataset.upload(simulate_two_option_answers(4000))
            assert [dataset.fit(method="temperature")["version"] for _ in range(2)] == [1, 2]
            decisions = [dataset.decide({"id": index, **CONFIDENT_ANSWER}) for index in range(20)]
            assert all(decision["recorded"] for decision in decisions)
            assert dataset.get("/monitor")["decisions"] == 20


def test_multi_host_url_skips_a_stopped_host_and_requires_a_primary(cluster):
    url = cluster.create_database().replace("@", f"@127.0.0.1:{find_free_port()},")
    with closing(Database(url)) as database, database.begin_read() as connection:
        assert connection.scalar(text("SELECT inet_server_port()")) == cluster.port
        parameters = connection.connection.driver_connection.info.get_parameters()
        assert parameters["target_session_attrs"] == "read-write"


def test_read_only_server_returns_503_and_recovers(cluster):
    url = cluster.create_database()
    alter_database = f"ALTER DATABASE {make_url(url).database} SET default_transaction_read_only"
    with create_test_client(url) as client:
        DatasetClient(client, "tickets").update_settings()
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute(f"{alter_database} = on")
        with create_test_client(url) as client:
            dataset = DatasetClient(client, "tickets")
            assert_problem_response(dataset.request("PUT", "", {}), 503, "database_read_only")
            assert not dataset.decide({"id": 1, **CONFIDENT_ANSWER})["recorded"]
            assert dataset.get("/decisions")["decisions"] == []
            admin.execute(f"{alter_database} = off")  # It applies only to new connections.
            wait_until(lambda: dataset.decide({"id": 1, **CONFIDENT_ANSWER})["recorded"])


def test_role_without_create_gets_one_line(cluster):
    url = cluster.create_database()
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute("CREATE ROLE restricted LOGIN PASSWORD 'se/cret'")
        admin.execute("REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    with pytest.raises(UnusableDatabaseError) as raised:
        migrate_url(f"postgresql://restricted:se/cret@{url.partition('@')[2]}")
    assert str(raised.value) == (
        "Cannot migrate the database: permission denied for schema public. "
        "The role needs CREATE and USAGE on the schema, and must own the tables."
    )
