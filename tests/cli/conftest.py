import json

import pytest
from click.testing import CliRunner

from calibrant.cli import main
from tests.cli.samples import ACCURATE_ANSWERS
from tests.support.http import DatasetClient


@pytest.fixture
def dataset(server, dataset_name):
    return DatasetClient(server.client, dataset_name)


@pytest.fixture
def fitted_dataset(dataset):
    dataset.update_settings(target_accuracy=0.9)
    dataset.fit(ACCURATE_ANSWERS, method="temperature")
    return dataset


@pytest.fixture
def run_cli(server):
    """Run a command against the shared server and assert its exit code.

    A list passed as `stdin` is encoded as JSON.
    """

    def run_command(*arguments, stdin=None, exit_code=0, **environment):
        result = CliRunner().invoke(
            main,
            list(map(str, arguments)),
            json.dumps(stdin) if isinstance(stdin, list) else stdin,
            {"CALIBRANT_URL": server.url, "CALIBRANT_KEY": None} | environment,
            catch_exceptions=False,
        )
        assert result.exit_code == exit_code, result.output
        return result

    return run_command
