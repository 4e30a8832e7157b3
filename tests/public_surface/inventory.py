"""List the names that programs and stored databases depend on, one per line.

`python -m tests.public_surface.inventory` adds new names to the pinned files. It never removes one.
"""

import io
import json
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from prometheus_client.parser import text_string_to_metric_families

from calibrant.cli import main
from calibrant.config import Config
from tests.conftest import create_test_client
from tests.storage.write_release import write_release_database
from tests.support.http import CONFIDENT_ANSWER, DatasetClient

PINNED_DIRECTORY = Path(__file__).with_name("pinned")

# Objects under these keys are indexed by the user's names, not by field names.
OPTION_MAPS = {"probabilities", "by_option", "options", "groups"}


def collect_names(directory):
    """Return the current names by category. `directory` receives a temporary database."""
    database_path = Path(directory, "inventory.db")
    write_release_database(database_path)
    stored_keys = set(iter_stored_keys(database_path))
    with create_test_client(f"sqlite:///{database_path}") as client:
        DatasetClient(client, "tickets").decide_batch([CONFIDENT_ANSWER], revision="auto")
        return {
            "openapi": set(iter_openapi_names(client.get("/openapi.json").json())),
            "stored_keys": stored_keys,
            "command_line": set(iter_command_line_names()),
            "metrics": set(iter_metric_names(client.get("/metrics").text)),
        }


def read_pinned_names(category):
    return set((PINNED_DIRECTORY / f"{category}.txt").read_text().splitlines())


def iter_openapi_names(document):
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            prefix = f"operation {operation['operationId']}"
            yield f"{prefix} {method.upper()} {path}"
            for parameter in operation.get("parameters", []):
                yield f"{prefix} {parameter['in']} {parameter['name']}"
            for role, body in {
                "request": operation.get("requestBody", {}),
                **operation["responses"],
            }.items():
                for media_type, content in body.get("content", {"": {}}).items():
                    references = iter_type_names(content.get("schema", {}))
                    yield " ".join([prefix, role, media_type, *references]).strip()
    for name, schema in document["components"]["schemas"].items():
        yield f"component {name}"
        for field, field_schema in schema.get("properties", {}).items():
            yield f"component {name}.{field}"
            for type_name in iter_type_names(field_schema):
                yield f"component {name}.{field} {type_name}"


def iter_type_names(schema):
    """Yield the component references and enumeration values in a JSON schema."""
    if "$ref" in schema:
        yield schema["$ref"].rpartition("/")[2]
    yield from map(json.dumps, schema.get("enum", []))
    for child in [*schema.get("anyOf", []), schema.get("items")]:
        if child:
            yield from iter_type_names(child)


def iter_stored_keys(database_path):
    with closing(sqlite3.connect(database_path)) as connection:
        connection.row_factory = sqlite3.Row
        tables = connection.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")
        for (table,) in tables.fetchall():
            for row in connection.execute(f"SELECT * FROM {table}"):
                for column, value in dict(row).items():
                    yield from iter_column_keys(f"{table}.{column}", value)


def iter_column_keys(column, value):
    yield column
    if isinstance(value, bytes) and zipfile.is_zipfile(io.BytesIO(value)):
        yield from (f"{column}.{name}" for name in zipfile.ZipFile(io.BytesIO(value)).namelist())
    elif isinstance(value, str) and value.startswith(("{", "[")):
        yield from iter_json_keys(column, json.loads(value))


def iter_json_keys(path, value):
    if isinstance(value, list):
        for item in value:
            yield from iter_json_keys(f"{path}[]", item)
    elif isinstance(value, dict):
        for key, item in value.items():
            child_path = f"{path}.{'*' if path.rpartition('.')[2] in OPTION_MAPS else key}"
            yield child_path
            yield from iter_json_keys(child_path, item)


def iter_command_line_names():
    yield from (f"variable CALIBRANT_{name.upper()}" for name in Config.model_fields)
    for name, command in main.commands.items():
        yield f"command {name}"
        arguments = [each for each in command.params if isinstance(each, click.Argument)]
        for index, argument in enumerate(arguments):
            yield f"command {name} argument {index} {argument.name}"
        for option in (each for each in command.params if isinstance(each, click.Option)):
            yield from (f"command {name} {flag}" for flag in option.opts + option.secondary_opts)
            if option.envvar:
                yield f"variable {option.envvar}"


def iter_metric_names(exposition):
    for family in text_string_to_metric_families(exposition):
        for sample in family.samples:
            yield " ".join([family.type, sample.name, *sorted(sample.labels)])


if __name__ == "__main__":
    with TemporaryDirectory() as temporary_directory:
        for category, names in collect_names(temporary_directory).items():
            lines = sorted(names | read_pinned_names(category))
            (PINNED_DIRECTORY / f"{category}.txt").write_text("".join(f"{n}\n" for n in lines))
