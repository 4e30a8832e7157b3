"""Options that several commands share. Most set the query parameter of the same name."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import click

from calibrant.client.environment import DEFAULT_URL, URL_VARIABLE
from calibrant.inputs.formats import MEDIA_TYPE_BY_FORMAT

POSITIVE_INTEGER = click.IntRange(min=1)

TABLE_PARAMETER_HELP = {
    "id_column": "Column of answer ids.",
    "label_column": "Column of true options.",
    "prediction_column": "Column of predicted options.",
    "correct_column": "Column that marks each prediction correct or incorrect.",
    "confidence_column": "Column of the predicted option's confidence.",
    "score_column": "Column of the positive option's probability.",
    "margin_column": "Column of any score that increases with that probability.",
    "weight_column": "Column of sample weights.",
    "option_columns": "One column per option, as in a,b,c.",
    "top_columns": "Alternating option and value columns, as in top1,p1,top2,p2.",
    "ignore_columns": "Columns to ignore, as in a,b,c.",
    "numbers": "Values in the option columns: probabilities, logprobs or logits.",
    "sheet": "Name of the worksheet to read.",
    "encoding": "Text encoding of FILE, such as cp1252. Default: UTF-8.",
    "decimal": "Decimal separator: a point or a comma.",
    "quotes": "Quotes in delimited text: csv, or literal if they are ordinary text.",
}


class Proportion(click.ParamType[float]):
    """A number from 0 to 1, written as 0.98 or 98%."""

    name = "proportion"

    def __init__(self, *, excluded_values: tuple[float, ...] = ()) -> None:
        self._excluded_values = excluded_values

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        try:
            # An exponent gives the same float as the decimal form; dividing by 100 may not.
            proportion = float(str(value).replace("%", "e-2"))
        except ValueError:
            proportion = None
        if proportion is None or not 0 <= proportion <= 1:
            self.fail(f"expected a proportion such as 0.95 or 95%; got {value!r}.", param, ctx)
        if proportion in self._excluded_values:
            self.fail(f"must not be exactly {value}.", param, ctx)
        return proportion


def format_flag(parameter: str) -> str:
    return "--" + parameter.replace("_", "-")


def omit_null_values[V](values: Mapping[str, V | None]) -> dict[str, V]:
    return {name: value for name, value in values.items() if value is not None}


def combine_decorators[F: Callable[..., Any]](
    *decorators: Callable[[Any], Any],
) -> Callable[[F], F]:
    def apply_decorators(command: F) -> F:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply_decorators


dataset_and_file_arguments = combine_decorators(
    click.argument("dataset"), click.argument("file", type=click.File("rb"))
)
revision_option = click.option(
    "--revision", help="Revision (prompt or model version) that produced the answers."
)
risk_target_options = combine_decorators(
    click.option(
        "--target-accuracy",
        type=Proportion(excluded_values=(0, 1)),
        help="Target selective accuracy. Default: the dataset's setting.",
    ),
    click.option(
        "--assurance",
        type=Proportion(excluded_values=(1,)),
        help="Confidence level of the guarantee. Default: the dataset's setting.",
    ),
)
min_coverage_option = click.option(
    "--min-coverage",
    type=Proportion(),
    help="Exit with 1 if a smaller proportion of the answers is acted on.",
)
url_option = click.option(
    "--url",
    envvar=URL_VARIABLE,
    default=DEFAULT_URL,
    show_default=True,
    show_envvar=True,
    help="Base URL of the service.",
)
client_options = combine_decorators(
    click.option("--json", "as_json", is_flag=True, help="Print the service's response as JSON."),
    url_option,
)
automation_options = combine_decorators(
    click.option(
        "--auto-refit/--no-auto-refit",
        default=None,
        help="Set whether the service refits as labels arrive.",
    ),
    click.option(
        "--item-url",
        metavar="URL",
        help="Set where a labeller can read an item, as in https://helpdesk.example/{id}.",
    ),
)


def _build_file_options(parameters: Iterable[str]) -> Callable[[Any], Any]:
    return combine_decorators(
        click.option(
            "--format",
            "file_format",
            type=click.Choice(list(MEDIA_TYPE_BY_FORMAT)),
            help="Format of FILE. Default: detected from its first bytes.",
        ),
        *(click.option(format_flag(name), help=TABLE_PARAMETER_HELP[name]) for name in parameters),
    )


file_options = _build_file_options(TABLE_PARAMETER_HELP)
label_file_options = _build_file_options(
    ("id_column", "label_column", "correct_column", "sheet", "encoding", "quotes")
)
