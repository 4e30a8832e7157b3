import os
import subprocess

import pytest
from click.testing import CliRunner

from calibrant.cli import main
from tests.support.server import CLI_COMMAND, build_environment


def run_serve(directory, *arguments, **environment):
    """Return the error output. The database URL is invalid, so that no server starts."""
    result = subprocess.run(
        [*CLI_COMMAND, "serve", "--port", "0", *arguments],
        cwd=directory,
        env=build_environment(CALIBRANT_DATABASE_URL=os.devnull, **environment),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1
    return result.stderr


def test_key_under_16_characters_is_rejected_on_another_host(tmp_path):
    short_key = "s" * 15
    keys = {"CALIBRANT_ADMIN_KEYS": "a" * 16, "CALIBRANT_CLIENT_KEYS": f"{'c' * 16},{short_key}"}
    output = run_serve(tmp_path, "--host", "127.0.0.2", **keys)
    assert "key 2 of CALIBRANT_CLIENT_KEYS is shorter" in output
    assert short_key not in output


def test_short_client_key_alone_is_accepted_on_loopback_with_a_warning(tmp_path):
    output = run_serve(tmp_path, CALIBRANT_CLIENT_KEYS="short")
    assert "no one can sign in as an administrator" in output
    assert "database URL" in output


@pytest.mark.parametrize("root_path", ["calibrant", "//host", "/a/../b", "/a;b", "/é"])
def test_invalid_root_path_is_a_usage_error(root_path):
    environment = {"CALIBRANT_DATABASE_URL": os.devnull}
    result = CliRunner().invoke(main, ["serve", "--root-path", root_path], env=environment)
    assert result.exit_code == 2
    assert "such as /calibrant" in result.stderr
