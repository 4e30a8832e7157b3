"""`calibrant evaluate`."""

from typing import Any, BinaryIO

import click

from calibrant.cli import options
from calibrant.cli.checks import check_minimum, raise_on_failure
from calibrant.cli.output import (
    format_estimate,
    print_column_mapping,
    print_json,
    print_line,
    print_metrics,
)
from calibrant.cli.policy_tables import print_breakdown
from calibrant.cli.session import open_client
from calibrant.formatting import format_count, format_exact_percent, format_percent
lazy from calibrant.views.calibrators import Evaluation


@click.command("evaluate")
@options.dataset_and_file_arguments
@options.revision_option
@click.option("--calibrator", type=int, help="Calibrator version. Default: the active version.")
@options.risk_target_options
@options.min_coverage_option
@click.option(
    "--min-accuracy",
    type=options.Proportion(),
    help="Exit with 1 if the accuracy of the answers acted on is lower.",
)
@options.client_options
@options.file_options
def evaluate_calibrator(
    *,
    dataset: str,
    file: BinaryIO,
    min_coverage: float | None,
    min_accuracy: float | None,
    as_json: bool,
    url: str,
    file_format: str | None,
    **query: Any,
) -> None:
    """Evaluate a calibrator on held-out labelled answers.

    Nothing is stored. FILE should contain no answer that the calibrator was fitted on.
    """
    with open_client(url) as client:
        evaluation = client.evaluate(dataset, file, file_format=file_format, **query)
    if as_json:
        print_json(evaluation)
    else:
        _print_evaluation(evaluation)
    raise_on_failure(
        check_minimum("coverage", evaluation.coverage, min_coverage),
        check_minimum("accuracy", evaluation.accuracy, min_accuracy),
    )


def _print_evaluation(evaluation: Evaluation) -> None:
    print_line(
        f"Scored calibrator {evaluation.calibrator} of revision {evaluation.revision} on "
        f"{format_count(evaluation.answers, 'answer')}."
    )
    print_column_mapping(evaluation.columns)
    print_metrics({"raw": evaluation.raw, "calibrated": evaluation.calibrated})
    threshold = evaluation.threshold
    if threshold.threshold is None:
        print_line(f"It acts on none of them. {threshold.message}")
    elif evaluation.accuracy is None:
        print_line("It acts on none of them.")
    else:
        coverage = format_percent(evaluation.coverage)
        kind = "target" if threshold.objective == "accuracy" else "target for overall accuracy"
        accuracy = format_estimate(evaluation.accuracy, evaluation.accuracy_interval)
        print_line(
            f"It acts on {coverage} of them, and {accuracy} of those are correct. "
            f"The {kind} is {format_exact_percent(threshold.target_accuracy)}."
        )
    print_breakdown(evaluation)
