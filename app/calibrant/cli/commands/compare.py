"""`calibrant compare`."""

from typing import Any

import click

from calibrant.cli import options
from calibrant.cli.checks import check_minimum, raise_on_failure
from calibrant.cli.output import format_optional_percent, print_json, print_line, print_metrics
from calibrant.cli.session import open_client
from calibrant.formatting import format_count
lazy from calibrant.views.comparison import Comparison, Side


@click.command("compare")
@click.argument("dataset")
@click.argument("before")
@click.argument("after")
@options.risk_target_options
@options.min_coverage_option
@click.option("--check", is_flag=True, help="Exit with 1 unless it is safe to switch to AFTER.")
@options.client_options
def compare_revisions(
    *,
    dataset: str,
    min_coverage: float | None,
    check: bool,
    as_json: bool,
    url: str,
    **query: Any,
) -> None:
    """Compare two revisions.

    BEFORE is the revision in use, and AFTER is the candidate to replace it. --min-coverage applies
    to AFTER.
    """
    with open_client(url) as client:
        comparison = client.compare(dataset, **query)
    if as_json:
        print_json(comparison)
    else:
        _print_comparison(comparison)
    failures = [check_minimum("coverage", comparison.after.coverage, min_coverage)]
    if check and not comparison.may_switch:
        failures.append("The comparison advises against switching.")
    raise_on_failure(*failures)


def _print_comparison(comparison: Comparison) -> None:
    before, after = revisions = comparison.before, comparison.after
    if comparison.shared_ids:
        print_line(
            f"On {format_count(comparison.shared_ids, 'shared id')}, {after.revision} fixes "
            f"{format_count(comparison.fixed)} and breaks {format_count(comparison.broken)}."
        )
        if not comparison.paired:
            print_line("They cannot be paired by id, so they are compared as two separate samples.")
    else:
        print_line("The revisions share no ids, so they are compared as two separate samples.")
    confidence_kind, metrics = "raw", {"before": before.raw, "after": after.raw}
    if before.calibrated and after.calibrated:
        confidence_kind = "calibrated"
        metrics = {"before": before.calibrated, "after": after.calibrated}
    print_metrics(
        metrics,
        ["confidence is", confidence_kind, confidence_kind],
        ["revision", before.revision, after.revision],
        ["answers", *(format_count(revision.answers) for revision in revisions)],
        ["calibrator", *map(_format_calibrator, revisions)],
        ["coverage", *(format_optional_percent(revision.coverage) for revision in revisions)],
    )
    print_line(comparison.message)


def _format_calibrator(revision: Side) -> str:
    return f"{revision.calibrator or 'none'}{' (breached)' * revision.breached}"
