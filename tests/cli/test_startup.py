"""What the command imports, and when. Each test needs a new interpreter."""

import subprocess
import sys

from tests.support.server import build_environment

HEAVY_MODULES = {
    "numpy",
    "pydantic",
    "msgspec",
    "httpx2",
    "tqdm",
    "fastapi",
    "sqlalchemy",
    "uvicorn",
}

PRINT_MODULES_AFTER_HELP = """
import sys
from calibrant.cli import main

for arguments in [["--help"], *([command, "--help"] for command in main.commands)]:
    main(arguments, standalone_mode=False)
print(*sys.modules)
"""

PRINT_THREAD_LIMITS_AT_NUMPY_IMPORT = """
import os, sys

class NumpyImportHook:
    def find_spec(self, name, *_):
        if name == "numpy":
            print(os.getenv("OPENBLAS_NUM_THREADS"), os.getenv("OMP_NUM_THREADS"), flush=True)
            os._exit(0)

for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
    os.environ.pop(variable, None)
sys.meta_path.insert(0, NumpyImportHook())
from calibrant.cli import main

main(["serve", "--port", "0"])
"""


def run_script(script, directory):
    """Return the words on the last line of the script's output."""
    output = subprocess.check_output(
        [sys.executable, "-c", script],
        cwd=directory,
        env=build_environment(),
        text=True,
        timeout=120,
    )
    return output.splitlines()[-1].split()


def test_help_loads_no_heavy_module(tmp_path):
    loaded_modules = set(run_script(PRINT_MODULES_AFTER_HELP, tmp_path))
    assert "click" in loaded_modules
    assert not HEAVY_MODULES & loaded_modules


def test_serve_limits_blas_threads_before_numpy_loads(tmp_path):
    assert run_script(PRINT_THREAD_LIMITS_AT_NUMPY_IMPORT, tmp_path) == ["1", "1"]
