"""The options of a fit. They are validated before any request is sent."""

from __future__ import annotations  # Evaluating a field's type would trigger its lazy import.

import math
from typing import Any, NamedTuple, Self

import click
lazy import msgspec

from calibrant.cli import options
from calibrant.cli.assignments import PARSING_SETTINGS, set_option
lazy from calibrant.core.calibration.methods import Method

# A test keeps this equal to the core's list, whose import would load NumPy.
METHODS = ("auto", "temperature", "isotonic", "platt", "isotonic_per_option", "smooth")

_SETTINGS = (
    *PARSING_SETTINGS,
    "target_accuracy",
    "assurance",
    "max_weight",
    "item_url",
    "auto_refit",
)


class FitOptions(NamedTuple):
    method: Method
    min_coverage: float | None
    activate: bool
    settings: dict[str, Any]  # only those that were given

    @classmethod
    def pop_from(cls, arguments: dict[str, Any]) -> Self:
        """Remove the values of `add_fit_options` from a command's keyword `arguments`."""
        flags = options.omit_null_values({name: arguments.pop(name) for name in _SETTINGS})
        return cls(
            method=arguments.pop("method"),
            min_coverage=arguments.pop("min_coverage"),
            activate=not arguments.pop("no_activate"),
            settings=arguments.pop("assignments") | flags,
        )

    @property
    def parsing_settings(self) -> dict[str, Any]:
        return {name: self.settings[name] for name in PARSING_SETTINGS if name in self.settings}


def _parse_responses(_context: click.Context, _option: click.Parameter, text: str | None) -> Any:
    try:
        return None if text is None else msgspec.json.decode(text, type=dict)
    except ValueError as error:
        raise click.BadParameter(f"expected a JSON object ({error}).") from None


def _parse_names(
    _context: click.Context, _option: click.Parameter, text: str | None
) -> list[str] | None:
    if text is None:
        return None
    names = [name.strip() for name in text.split(",")]
    if "" in names or len(set(names)) < len(names):
        raise click.BadParameter(f"expected distinct, nonempty names, as in a,b,c; got {text!r}.")
    return names


def _validate_max_weight(
    _context: click.Context, _option: click.Parameter, weight: float | None
) -> float | None:
    if weight is not None and not 0 < weight < math.inf:
        raise click.BadParameter(f"expected a finite number above 0; got {weight}.")
    return weight


parsing_setting_options = options.combine_decorators(
    click.option(
        "--options",
        callback=_parse_names,
        help="Set the dataset's options (classes), as in a,b,c.",
    ),
    click.option(
        "--responses",
        metavar="JSON",
        callback=_parse_responses,
        help="Set the dataset's settings for parsing vendor responses.",
    ),
    click.option("--segment-field", help="Set the field or column that holds each segment."),
    click.option(
        "--feature-fields",
        callback=_parse_names,
        help="Set the fields or columns with further numbers for the auto method, as in a,b.",
    ),
    click.option(
        "--positive-option", help="Set the option that a score or margin is the probability of."
    ),
)
add_fit_options = options.combine_decorators(
    options.risk_target_options,
    click.option(
        "--max-weight",
        type=float,
        callback=_validate_max_weight,
        help="Largest sample weight in the traffic. Required if the weights are unequal.",
    ),
    options.min_coverage_option,
    click.option(
        "--method",
        type=click.Choice(METHODS),
        default="auto",
        help="Calibration method. Default: auto.",
    ),
    click.option(
        "--no-activate", is_flag=True, help="Keep the active calibrator, answers and target."
    ),
    options.automation_options,
    parsing_setting_options,
    set_option,
)
