import multiprocessing
import os
import zlib

import pytest
from fastapi.testclient import TestClient
from hypothesis import HealthCheck, settings

from calibrant.config import Config
from calibrant.main import create_app
from tests.support import overrides
from tests.support.http import DatasetClient, simulate_two_option_answers
from tests.support.postgres import PostgresCluster, find_binary_directory
from tests.support.server import OVERRIDDEN_CLI_COMMAND, ServerProcess

settings.register_profile("quick", max_examples=200, derandomize=True, deadline=None, database=None)
settings.register_profile(
    "long",
    max_examples=3000,
    derandomize=False,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")

# Uploads create their dataset in a job, which forks from the forkserver.
multiprocessing.set_forkserver_preload(
    ["calibrant.services.preload", overrides.__name__], on_error="fail"
)


@pytest.hookimpl(tryfirst=True)  # before `-m` selects by marker
def pytest_collection_modifyitems(items):
    """Mark the tests of `make test-system`."""
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        if (
            item.nodeid.startswith(("tests/production/", "tests/server/"))
            or {"browser", "cluster"} & set(item.fixturenames)
            or parameters.get("create_database") == "postgresql"
        ):
            item.add_marker("system")


def pytest_sessionfinish(session):
    """Fail on any skipped test if NO_SKIPS is set, as in CI, which installs every dependency."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("NO_SKIPS") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def create_test_client(database_url, **config_fields):
    """Return a client of an in-process application. Its requests have a loopback address."""
    options = {"admin_keys": "", "client_keys": ""} | config_fields
    config = Config(database_url=database_url, **options)
    return TestClient(create_app(config), "http://localhost", client=("127.0.0.1", 50000))


@pytest.fixture(scope="session")
def cluster():
    if find_binary_directory() is None:
        pytest.skip("PostgreSQL's server binaries are not installed")
    with PostgresCluster() as postgres_cluster:
        yield postgres_cluster


@pytest.fixture(scope="module")
def outage_cluster(cluster):
    """A separate cluster to interrupt, since other tests' services use the shared one."""
    with PostgresCluster() as separate_cluster:
        yield separate_cluster


@pytest.fixture(scope="session", params=["sqlite", "postgresql"])
def create_database(request, tmp_path_factory):
    """A function that creates an empty database and returns its URL, for each backend."""
    if request.param == "postgresql":
        return request.getfixturevalue("cluster").create_database
    return lambda: f"sqlite:///{tmp_path_factory.mktemp('sqlite')}/calibrant.db"


@pytest.fixture(scope="session")
def client(create_database):
    """One application per backend. Tests share it, so each must use a unique `dataset_name`."""
    with create_test_client(create_database()) as test_client:
        yield test_client


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """A server subprocess on SQLite, with the demo dataset and no API keys."""
    directory = tmp_path_factory.mktemp("server")
    with ServerProcess(directory, "--demo", command=OVERRIDDEN_CLI_COMMAND) as server_process:
        yield server_process


@pytest.fixture
def dataset_name(request):
    """A name that no other test uses. It seeds the salt, so it is the same in every run."""
    return f"dataset-{zlib.crc32(request.node.nodeid.encode())}"


@pytest.fixture
def dataset(client, dataset_name):
    """A client for a dataset that does not exist yet."""
    return DatasetClient(client, dataset_name)


@pytest.fixture
def fitted_dataset(dataset):
    """A fitted dataset that acts on `CONFIDENT_ANSWER` and defers `UNCERTAIN_ANSWER`."""
    calibrator = dataset.fit(simulate_two_option_answers(2000), method="temperature")
    assert calibrator["threshold"]["status"] == "ok"
    return dataset
