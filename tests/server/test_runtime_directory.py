import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.support.server import build_environment

SCRIPT = """
import os, sys
from calibrant.server import runtime_directory

runtime_directory._SHARED_MEMORY_DIRECTORY = sys.argv[1]
runtime_directory.create_runtime_directory(share_metrics=True)
print(os.environ["PROMETHEUS_MULTIPROC_DIR"], flush=True)
sys.stdin.read()
"""


@contextmanager
def start_owner(parent_directory):
    """Yield a process that holds a runtime directory, and the directory."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [sys.executable, "-c", SCRIPT, parent_directory]
    with subprocess.Popen(command, env=build_environment(), **pipes) as process:
        yield process, Path(process.stdout.readline().strip())


def test_directory_is_removed_only_after_its_owner_exits(tmp_path):
    """In /dev/shm, another test's server could lock the stale directory first."""
    with start_owner(tmp_path) as (_, live_directory):
        assert live_directory.parent == tmp_path
        with start_owner(tmp_path) as (process, stale_directory):
            process.kill()
        with start_owner(tmp_path):
            assert not stale_directory.exists()
            assert live_directory.exists()
    assert not live_directory.exists()
