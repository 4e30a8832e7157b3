import json
import shutil
from contextlib import closing

import pytest

from calibrant import __version__
from calibrant.storage.database import Database
from calibrant.storage.schema import migrate_database
from calibrant.storage.transfer import copy_database
from tests.conftest import create_test_client
from tests.storage.write_release import RELEASE_DIRECTORY
from tests.support.http import DatasetClient, assert_success


def assert_compatible(actual, expected):
    """Allow added fields, reworded messages, and last-digit differences between machines."""
    if isinstance(expected, dict):
        for key in expected.keys() - {"message"}:
            assert_compatible(actual[key], expected[key])
    elif isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_compatible(*pair)
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, rel=1e-9)
    else:
        assert actual == expected


@pytest.mark.parametrize(
    "release", sorted({__version__, *(path.stem for path in RELEASE_DIRECTORY.glob("*.json"))})
)
def test_released_database_migrates_and_gives_the_same_responses(
    release, create_database, tmp_path
):
    copy_path, url = (
        shutil.copy(RELEASE_DIRECTORY / f"{release}.sqlite", tmp_path),
        create_database(),
    )
    with closing(Database(f"sqlite:///{copy_path}")) as source, closing(Database(url)) as target:
        migrate_database(source)
        migrate_database(target)
        copy_database(source, target)
    with create_test_client(url) as client:
        dataset = DatasetClient(client, "tickets")
        for exchange in json.loads((RELEASE_DIRECTORY / f"{release}.json").read_text()):
            *request, revision = exchange["call"]
            owner = DatasetClient(client, exchange.get("dataset", dataset.name))
            reply = assert_success(owner.request(*request, revision=revision))
            assert_compatible(reply, exchange["reply"])
        for name in ("auto", "platt"):
            records = dataset.get("/decisions", revision=name)["decisions"]
            audits = [record for record in records if record["audit"]]
            monitor = dataset.get("/monitor", revision=name)
            assert monitor["audits"] == len(audits) >= monitor["labelled"] > 0
            assert monitor["guarantees"][0]["audits"] == monitor["audited_actions"] > 0
        for revision in dataset.get()["revisions"]:
            assert revision["breached"] == (revision["revision"] == "platt")
            if not revision["breached"]:
                max_weight = 2 if revision["revision"] == "weighted" else None
                dataset.update_settings(max_weight=max_weight)
                refit = dataset.fit(revision=revision["revision"])
                assert refit["answers"] - refit["audits"] == 200
