"""Settings written as NAME=VALUE."""

import json
from collections.abc import Iterable
from typing import Any

import click

lazy from calibrant.runtime.settings import Settings

PARSING_SETTINGS = ("options", "responses", "segment_field", "feature_fields", "positive_option")


def parse_assignments(texts: Iterable[str]) -> dict[str, Any]:
    """A value is JSON, or else text. `null` becomes the setting's default."""
    return dict(map(_parse_assignment, texts))


set_option = click.option(
    "--set",
    "assignments",
    metavar="NAME=VALUE",
    multiple=True,
    callback=lambda _context, _option, texts: parse_assignments(texts),
    help="Set any setting, such as a policy: min_recall=0.95. VALUE is JSON or text. Repeatable.",
)


def _parse_assignment(text: str) -> tuple[str, Any]:
    name, separator, value_text = text.partition("=")
    name = name.replace("-", "_")
    if not separator or name not in Settings.model_fields:
        raise click.UsageError(
            f"Expected NAME=VALUE; got {text!r}. The names are {', '.join(Settings.model_fields)}."
        )
    try:
        value = json.loads(value_text)
    except ValueError as error:
        if value_text.lstrip().startswith(("[", "{")):
            raise click.UsageError(f"The value of {name} is not valid JSON: {error}.") from None
        return name, value_text
    return name, Settings().model_dump(mode="json")[name] if value is None else value
