from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from calibrant import __version__
from calibrant.storage.database import Database
from calibrant.storage.schema import migrate_database
from calibrant.storage.tables import metadata
from calibrant.storage.urls import UnusableDatabaseError
from tests.conftest import create_test_client
from tests.support.http import (
    CONFIDENT_ANSWER,
    DatasetClient,
    assert_problem_response,
    simulate_two_option_answers,
)


def execute_statements(url, *statements):
    with closing(Database(url)) as database, database.begin_write() as connection:
        for statement in statements:
            connection.execute(text(statement))


def simulate_newer_migration(url, oldest_release):
    execute_statements(
        url,
        "ALTER TABLE datasets ADD COLUMN later TEXT",
        "UPDATE alembic_version SET version_num = 'later'",
        f"UPDATE compatibility SET oldest_release = '{oldest_release}'",
    )


def test_the_migrations_build_exactly_the_tables_that_the_code_uses(create_database):
    with closing(Database(create_database())) as database:
        migrate_database(database)
        migrate_database(database)
        with database.begin_read() as connection:
            assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_release_runs_and_restarts_on_a_compatible_newer_schema(create_database):
    url = create_database()
    with create_test_client(url) as client:
        DatasetClient(client, "tickets").fit(simulate_two_option_answers(2000))
        simulate_newer_migration(url, __version__)
        execute_statements(
            url, """UPDATE datasets SET settings = '{"later": 1}', stamp = 'later'"""
        )
        DatasetClient(client, "tickets").fit()
    with create_test_client(url) as client:
        decision = DatasetClient(client, "tickets").decide({"id": 1, **CONFIDENT_ANSWER})
    assert (decision["calibrator"], decision["recorded"]) == (2, True)


def test_incompatible_schema_error_names_the_required_release(create_database):
    with closing(Database(create_database())) as database:
        migrate_database(database)
        simulate_newer_migration(database.url, "0.10.0")
        with pytest.raises(UnusableDatabaseError, match=r"needs release 0\.10\.0"):
            migrate_database(database)


def test_unloadable_dataset_does_not_affect_others(create_database):
    url = create_database()
    with create_test_client(url) as client:
        for name in ("later", "usual"):
            DatasetClient(client, name).fit(simulate_two_option_answers(20))
    execute_statements(url, "UPDATE calibrators SET method = 'later' WHERE dataset_id = 1")
    with create_test_client(url) as client:
        assert_problem_response(
            DatasetClient(client, "later").request("POST", "/decisions", CONFIDENT_ANSWER), 503
        )
        assert DatasetClient(client, "usual").decide(CONFIDENT_ANSWER)["calibrator"] == 1


def test_creation_of_a_database_is_logged_once(create_database, caplog):
    caplog.set_level("INFO", "calibrant")
    with closing(Database(create_database())) as database:
        migrate_database(database)
        migrate_database(database)
    assert caplog.messages.count("created a new, empty database") == 1


def test_file_that_is_not_a_database_gets_one_line(tmp_path):
    (tmp_path / "answers.csv").write_text("confidence,correct\n" * 100)
    with (
        closing(Database(f"sqlite:///{tmp_path}/answers.csv")) as database,
        pytest.raises(UnusableDatabaseError, match=r"^Cannot .*: file is not a database\.$"),
    ):
        migrate_database(database)


def test_postgres_url_scheme_is_accepted(cluster):
    with create_test_client(
        cluster.create_database().replace("postgresql:", "postgres:")
    ) as client:
        assert DatasetClient(client, "tickets").update_settings()["name"] == "tickets"
