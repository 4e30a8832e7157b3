import ast
import sys
import tomllib
from importlib.metadata import packages_distributions

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import calibrant
from tests.support.server import REPOSITORY_ROOT

SERVICE = tomllib.loads((REPOSITORY_ROOT / "pyproject.toml").read_text())
CLIENT = tomllib.loads((REPOSITORY_ROOT / "packages/client/pyproject.toml").read_text())
SERVER_MODULES = set(CLIENT["tool"]["hatch"]["build"]["hooks"]["custom"]["server-modules"])
OPTIONAL_PACKAGES = {"pandas", "polars", "sklearn"}


def list_client_imports():
    """Return the dotted name of everything that the client's modules import."""
    package_directory, names = REPOSITORY_ROOT / "app/calibrant", set()
    for path in package_directory.rglob("*.py"):
        if path.relative_to(package_directory).parts[0].removesuffix(".py") in SERVER_MODULES:
            continue
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                names.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                names.update(f"{node.module}.{alias.name}" for alias in node.names)
    return names


def test_client_has_the_version_and_bounds_of_the_service():
    client, service = CLIENT["project"], SERVICE["project"]
    assert client["version"] == calibrant.__version__
    assert client["requires-python"] == service["requires-python"]
    assert set(client["dependencies"]) <= set(service["dependencies"])


def test_client_imports_no_server_module():
    prefixes = tuple(f"calibrant.{name}." for name in SERVER_MODULES)
    assert [name for name in list_client_imports() if f"{name}.".startswith(prefixes)] == []


def test_client_declares_every_library_that_it_imports():
    packages = {name.partition(".")[0] for name in list_client_imports()}
    packages -= {"calibrant", *sys.stdlib_module_names, *OPTIONAL_PACKAGES}
    distributions = packages_distributions()
    imported = {canonicalize_name(distributions[package][0]) for package in packages}
    declared = {Requirement(line).name for line in CLIENT["project"]["dependencies"]}

    assert imported - declared <= {"pydantic-core"}  # pydantic pins it.
