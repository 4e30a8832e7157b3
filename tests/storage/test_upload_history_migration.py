"""Migration 0002 on each backend.

Release 0.1.0 wrote `migrations/0001.sqlite`, and gave the responses in `0001.json`. Revisions
`breached` and `cleared` each have an upload, two additions that relabel its first id, two fits on
those 150 answers, and a breach from 20 audits. Revision `anonymous` has 10 answers without ids.
"""

import json
from contextlib import closing
from pathlib import Path

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, create_engine, func, select

from calibrant.storage.database import Database
from tests.conftest import create_test_client
from tests.services.uploads.helpers import (
    count_stored_answers,
    export_answers,
    list_uploads,
    restore_upload,
)
from tests.storage.test_releases import assert_compatible
from tests.support.http import (
    CONFIDENT_ANSWER,
    DatasetClient,
    assert_success,
    simulate_two_option_answers,
)

FIXTURE_PATH = Path(__file__).with_name("migrations") / "0001.sqlite"
RESPONSES = json.loads(FIXTURE_PATH.with_suffix(".json").read_text())


def load_fixture(url):
    """Create schema 0001 at `url`, and copy the fixture's rows into it."""
    source, metadata = create_engine(f"sqlite:///{FIXTURE_PATH}"), MetaData()
    with (
        closing(Database(url)) as target,
        target.begin_write() as writer,
        source.connect() as reader,
    ):
        config = Config(attributes={"connection": writer})
        config.set_main_option("script_location", str(Path(__file__).parents[2] / "migrations"))
        command.upgrade(config, "0001")
        metadata.reflect(
            writer, only=lambda name, _: name not in ("alembic_version", "compatibility")
        )
        for table in metadata.sorted_tables:
            writer.execute(
                table.insert(), list(map(dict, reader.execute(select(table)).mappings()))
            )
            if writer.dialect.name == "postgresql" and table.autoincrement_column is not None:
                key = table.autoincrement_column
                sequence = func.pg_get_serial_sequence(table.name, key.name)
                writer.execute(select(func.setval(sequence, func.max(key))))
    source.dispose()


@pytest.fixture
def dataset(create_database):
    load_fixture(url := create_database())
    with create_test_client(url) as client:
        yield DatasetClient(client, "tickets")


def test_answers_and_decisions_are_unchanged_and_restorable(dataset):
    for revision, expected in RESPONSES.items():
        assert export_answers(dataset, revision=revision) == expected["export"]
        assert_compatible(dataset.decide(CONFIDENT_ANSWER, revision=revision), expected["decision"])
        assert_compatible(dataset.get("/decisions", revision=revision), expected["records"])
        assert list_uploads(dataset, revision=revision) == [(1, len(expected["export"]), True)]
        dataset.upload(simulate_two_option_answers(3, seed=9), revision=revision)
        count_stored_answers(dataset.client)
        restore_upload(dataset, 1, revision=revision)
        assert export_answers(dataset, revision=revision) == expected["export"]


def test_migrated_answers_are_recognized_when_sent_again(dataset):
    for revision, method in [("anonymous", "PUT"), ("anonymous", "POST"), ("cleared", "POST")]:
        answers = RESPONSES[revision]["export"]
        assert dataset.upload(answers, method, revision=revision)["total"] == len(answers)
    assert list_uploads(dataset, revision="anonymous") == [(1, 10, True)]


def test_breach_survives_a_refit_on_the_same_file_until_it_is_cleared(dataset):
    refit = dataset.fit(RESPONSES["breached"]["export"], "breached", method="temperature")
    assert refit["not_activated"]["code"] == "sample_breached"
    assert dataset.decide(CONFIDENT_ANSWER, revision="breached")["reason"] == "breached"
    assert_success(dataset.request("DELETE", "/breach", revision="breached"))
    assert dataset.decide(CONFIDENT_ANSWER, revision="breached")["decision"] == "act"
    restore_upload(dataset, 1, revision="breached")
    refit = dataset.fit(revision="breached", method="temperature")
    assert (refit["answers"], refit["audits"], refit["breached"]) == (150, 0, False)


def test_breach_that_was_cleared_before_the_migration_stays_cleared(dataset):
    refit = dataset.fit(revision="cleared", method="temperature")
    assert (refit["answers"], refit["audits"], refit["breached"]) == (150, 0, False)
