"""The names that `calibrant` exports, and the libraries that using them loads."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import calibrant
from tests.support.server import build_environment


def list_loaded_modules(script):
    command = [sys.executable, "-c", f"{script}\nimport sys; print(*sys.modules)"]
    return set(subprocess.check_output(command, env=build_environment(), text=True).split())


def test_every_exported_name_resolves():
    assert [getattr(calibrant, name).__name__ for name in calibrant.__all__] == calibrant.__all__


def test_import_loads_no_other_module():
    loaded_modules = list_loaded_modules("import calibrant") - list_loaded_modules("")
    assert loaded_modules == {"calibrant"}


def test_client_results_do_not_load_scipy():
    script = "from calibrant.views import calibrators, comparison, datasets, monitoring, queue"
    assert "scipy" not in list_loaded_modules(script)


@pytest.mark.parametrize("module", ["calibrant.main", "calibrant.services.preload"])
def test_server_process_loads_scipy_but_not_pyarrow_at_startup(module):
    lazy_modules = {
        name
        for path in Path(calibrant.__file__).parent.rglob("*.py")
        for name in re.findall(r"^lazy \w+ (scipy\S*)", path.read_text("utf-8"), re.MULTILINE)
    }
    loaded_modules = list_loaded_modules(f"import {module}")
    assert "scipy.special" in lazy_modules
    assert lazy_modules <= loaded_modules
    assert "pyarrow" not in loaded_modules


def test_local_fit_and_decision_load_no_server_or_optional_library():
    script = """
import calibrant

answers = [{"confidence": index / 50, "correct": index % 3 > 0} for index in range(50)]
calibrator = calibrant.fit_calibrator(answers)
calibrator.decide(answers[0]), calibrator.decide_batch(answers), calibrator.evaluate(answers)
"""
    server_modules = {
        "alembic",
        "fastapi",
        "jinja2",
        "psycopg",
        "sqlalchemy",
        "sqlite3",
        "starlette",
    }
    assert not list_loaded_modules(script) & {*server_modules, "pandas", "polars", "sklearn"}


def test_only_the_estimator_requires_scikit_learn():
    script = """
import sys
sys.modules["sklearn"] = None
from calibrant import *
print("imported")
from calibrant import CalibrantClassifier
"""
    command = [sys.executable, "-c", script]
    result = subprocess.run(command, env=build_environment(), capture_output=True, text=True)
    assert result.stdout == "imported\n"
    assert result.stderr.endswith("requires scikit-learn. Run `pip install scikit-learn`.\n")
