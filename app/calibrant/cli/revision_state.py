"""A revision's active upload, calibrator and settings, and the commands that restore them."""

import json
import shlex
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import click
from click.core import ParameterSource

from calibrant.cli.assignments import PARSING_SETTINGS
from calibrant.cli.options import format_flag
from calibrant.cli.output import print_line
from calibrant.errors import NotFoundError
lazy from calibrant.client import Client

DEFAULT_REVISION = "default"

_TARGET_SETTINGS = ("target_accuracy", "assurance")
_MAX_PRINTED_VALUE_LENGTH = 200


@dataclass(frozen=True)
class RevisionState:
    dataset: str
    revision: str
    upload: int | None
    calibrator: int | None
    settings: dict[str, Any]  # empty if the dataset does not exist


def fetch_revision_state(client: Client, dataset: str, revision: str | None) -> RevisionState:
    """The dataset and the revision need not exist."""
    revision = DEFAULT_REVISION if revision is None else revision
    try:
        view = client.get_dataset(dataset)
    except NotFoundError as error:
        if error.code != "unknown_dataset":
            raise
        return RevisionState(dataset, revision, None, None, {})
    calibrators = {row.revision: row.calibrator for row in view.revisions}
    upload = fetch_active_upload(client, dataset, revision) if revision in calibrators else None
    settings = view.model_dump(mode="json", exclude={"revisions"})
    return RevisionState(dataset, revision, upload, calibrators.get(revision), settings)


def fetch_active_upload(client: Client, dataset: str, revision: str) -> int | None:
    uploads = client.list_uploads(dataset, revision=revision)
    return next((upload.number for upload in uploads if upload.active), None)


def print_setting_changes(before: RevisionState, saved_settings: dict[str, Any]) -> None:
    for name, value in saved_settings.items():
        previous = before.settings.get(name)
        if isinstance(previous, dict):  # The service fills in the defaults of omitted fields.
            previous = {key: field for key, field in previous.items() if field or key in value}
        if value != previous:
            suffix = "" if previous in (None, {}) else f" (was {_format_value(previous)})"
            print_line(f"Set {name} to {_format_value(value)}{suffix}.")


def _format_value(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False)
    is_long = len(text) > _MAX_PRINTED_VALUE_LENGTH
    return f"{text[:_MAX_PRINTED_VALUE_LENGTH]}..." if is_long else text


def print_transition(heading: str, current: RevisionState, target: RevisionState) -> None:
    """Print the commands, if any, that set the upload, calibrator and settings of `target`."""
    commands = []
    if target.upload not in (None, current.upload):
        revision_flag = (
            () if target.revision == DEFAULT_REVISION else ("--revision", target.revision)
        )
        commands.append(["uploads", target.dataset, *revision_flag, "--restore", target.upload])
    if assignments := [
        f"{name}={json.dumps(value, ensure_ascii=False)}"
        for name, value in target.settings.items()
        if name not in (*_TARGET_SETTINGS, *PARSING_SETTINGS)
        and value != current.settings.get(name)
    ]:
        commands.append(["settings", target.dataset, *assignments])
    target_flags = [
        argument
        for name in _TARGET_SETTINGS
        if (value := target.settings.get(name)) != current.settings.get(name)
        for argument in (format_flag(name), value)
    ]
    if target.calibrator and (target.calibrator != current.calibrator or target_flags):
        commands.append(["activate", target.dataset, target.calibrator, *target_flags])
    if commands:
        print_line(heading)
    for command in commands:
        print_line("  " + shlex.join(["calibrant", *map(str, command), *_get_url_flag()]))


def _get_url_flag() -> list[str]:
    """Return the current command's `--url`, without credentials, if it was given as a flag."""
    context = click.get_current_context()
    if context.get_parameter_source("url") is not ParameterSource.COMMANDLINE:
        return []
    url = urlsplit(context.params["url"])
    return ["--url", url._replace(netloc=url.netloc.rpartition("@")[2]).geturl()]
