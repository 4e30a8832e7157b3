import subprocess

import pytest
from click.testing import CliRunner

from calibrant.cli import main
from tests.conftest import create_test_client
from tests.support.http import (
    CONFIDENT_ANSWER,
    DatasetClient,
    extract_labels,
    simulate_two_option_answers,
)
from tests.support.server import CLI_COMMAND, build_environment

ROUTES = ["", "/answers", "/calibrators/1", "/calibrators/2", "/decisions", "/monitor"]


def populate_database(client):
    """Return the response bodies that a restored copy must reproduce."""
    dataset = DatasetClient(client, "tickets")
    dataset.update_settings(audit_rate=0.5)
    dataset.fit(simulate_two_option_answers(2000))
    dataset.fit(simulate_two_option_answers(50), "v2", method="isotonic")
    dataset.decide_batch(simulate_two_option_answers(80, seed=1))
    dataset.submit_labels(extract_labels(simulate_two_option_answers(40, seed=1)))
    return read_dataset(client)


def read_dataset(client):
    return [DatasetClient(client, "tickets").request("GET", route).text for route in ROUTES]


def assert_restored_and_writable(url, expected):
    with create_test_client(url) as client:
        assert read_dataset(client) == expected
        dataset = DatasetClient(client, "tickets")
        assert dataset.decide({"id": "new", **CONFIDENT_ANSWER})["recorded"]
        assert dataset.fit(simulate_two_option_answers(50), "v3")["version"] == 3
        DatasetClient(client, "another").update_settings()


def run_migrate(url, *arguments):
    command, environment = [*CLI_COMMAND, "migrate"], build_environment(CALIBRANT_DATABASE_URL=url)
    return subprocess.run([*command, *arguments], env=environment, capture_output=True, text=True)


def run_backup(url, path):
    return CliRunner().invoke(main, ["backup", str(path)], env={"CALIBRANT_DATABASE_URL": url})


def test_online_backup_is_repeatable_and_restores_to_both_backends(
    create_database, cluster, tmp_path
):
    live_url, path = create_database(), tmp_path / "backup.db"
    with create_test_client(live_url) as client:
        assert run_backup(live_url, path).exit_code == 0
        expected = populate_database(client)
        assert run_backup(live_url, path).exit_code == 0
    assert list(tmp_path.iterdir()) == [path]
    source_url, target_url = f"sqlite:///{path}", cluster.create_database()
    assert run_migrate(target_url, "--copy-from", source_url).returncode == 0
    repeated_copy = run_migrate(target_url, "--copy-from", source_url)
    assert repeated_copy.returncode != 0
    assert "already holds" in repeated_copy.stderr
    assert_restored_and_writable(source_url, expected)
    assert_restored_and_writable(target_url, expected)


@pytest.mark.parametrize(
    ("source", "destination", "expected_message"),
    [
        ("misspelt.db", "backup.db", "no database at"),
        ("empty.db", "backup.db", "no Calibrant schema"),
        ("open.db-wal", "backup.db", "not a database"),
        ("empty.db", "empty.db", "belongs to the database"),
        ("empty.db", "open.db", "is an open database"),
        ("empty.db", "missing/backup.db", "No such file"),
    ],
)
def test_failed_backup_keeps_the_previous_one(tmp_path, source, destination, expected_message):
    files = {"backup.db": "previous", "empty.db": "", "open.db-wal": "frames" * 100}
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    result = run_backup(f"sqlite:///{tmp_path / source}", tmp_path / destination)
    assert result.exit_code == 1
    assert expected_message in result.stderr
    assert {path.name for path in tmp_path.iterdir()} == set(files)
    assert (tmp_path / "backup.db").read_text() == "previous"


def test_postgresql_dump_restores(cluster, tmp_path):
    source_url, target_url = cluster.create_database(), cluster.create_database()
    dump_path = tmp_path / "backup.dump"
    with create_test_client(source_url) as client:
        expected = populate_database(client)
        subprocess.run(
            [cluster.binary_directory / "pg_dump", "-Fc", "-f", dump_path, source_url], check=True
        )
    subprocess.run(
        [cluster.binary_directory / "pg_restore", "-d", target_url, dump_path], check=True
    )
    assert_restored_and_writable(target_url, expected)


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["serve", "--host", "0.0.0.0", "--port", "0"], "requires a key"),
        (["migrate", "--copy-from", "sqlite:///misspelt.db"], "no Calibrant schema"),
    ],
)
def test_misconfigured_command_fails_with_the_cause(tmp_path, arguments, expected_message):
    result = subprocess.run(
        [*CLI_COMMAND, *arguments],
        cwd=tmp_path,
        env=build_environment(),
        capture_output=True,
        text=True,
    )
    assert result.returncode != 0
    assert expected_message in result.stderr


def test_new_backup_is_private_and_replaced_backup_keeps_its_mode(tmp_path):
    url, path = f"sqlite:///{tmp_path}/live.db", tmp_path / "backup.db"
    assert CliRunner().invoke(main, ["migrate"], env={"CALIBRANT_DATABASE_URL": url}).exit_code == 0
    assert run_backup(url, path).exit_code == 0
    assert path.stat().st_mode & 0o777 == 0o600
    path.chmod(0o640)
    assert run_backup(url, path).exit_code == 0
    assert path.stat().st_mode & 0o777 == 0o640
