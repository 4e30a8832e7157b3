"""`calibrant status`."""

from __future__ import annotations  # Evaluating a field's type would trigger its lazy import.

from typing import NamedTuple

import click

from calibrant.cli import options
from calibrant.cli.checks import raise_on_failure
from calibrant.cli.errors import RequestRejectedError
from calibrant.cli.output import (
    MISSING_VALUE,
    convert_to_json,
    format_estimate,
    format_optional_percent,
    print_json,
    print_line,
    print_table,
)
from calibrant.cli.session import open_client
from calibrant.formatting import format_count
lazy from calibrant.client import Client
lazy from calibrant.views.datasets import DatasetView, RevisionView
lazy from calibrant.views.monitoring import GuaranteeHealth, Monitor

_FAILING_STATUSES = ("breached", "not_acting", "at_risk", "unmonitored")
_HEADINGS = ("dataset", "revision", "answers", "calibrator", "coverage", "decisions", "status")
_GUARANTEE_HEADINGS = ("guarantee", "status", "recent audits", "labelled", "errors", "estimate")


class DatasetStatus(NamedTuple):
    view: DatasetView
    revisions: list[tuple[RevisionView, Monitor]]


@click.command("status")
@click.argument("dataset", required=False)
@click.option("--revision", "revision_name", help="Show only this revision.")
@click.option(
    "--check", is_flag=True, help=f"Exit with 1 on any of: {', '.join(_FAILING_STATUSES)}."
)
@options.client_options
def show_status(
    *, dataset: str | None, revision_name: str | None, check: bool, as_json: bool, url: str
) -> None:
    """Show each revision's status on live traffic.

    Without DATASET, lists the revisions of every dataset.
    """
    if revision_name and not dataset:
        raise click.UsageError("--revision requires a DATASET.")
    with open_client(url) as client:
        views = client.list_datasets() if dataset is None else [client.get_dataset(dataset)]
        statuses = [_fetch_status(client, view, revision_name) for view in views]
    if as_json:
        bodies = list(map(_build_json, statuses))
        print_json(bodies[0] if dataset else {"datasets": bodies})
    elif dataset:
        _print_dataset(statuses[0])
    else:
        _print_dataset_table(statuses)
    if check:
        raise_on_failure(
            *(
                _check_monitor(status.view, monitor)
                for status in statuses
                for _, monitor in status.revisions
            )
        )


def _fetch_status(client: Client, view: DatasetView, revision_name: str | None) -> DatasetStatus:
    rows = [row for row in view.revisions if not revision_name or row.revision == revision_name]
    if revision_name and not rows:
        raise RequestRejectedError(f"{view.name} has no revision {revision_name!r}.")
    return DatasetStatus(
        view, [(row, client.get_monitor(view.name, revision=row.revision)) for row in rows]
    )


def _build_json(status: DatasetStatus) -> dict[str, object]:
    revisions = [convert_to_json(row) | {"monitor": monitor} for row, monitor in status.revisions]
    return dict(status.view) | {"revisions": revisions}


def _check_monitor(dataset: DatasetView, monitor: Monitor) -> str | None:
    if monitor.status in _FAILING_STATUSES:
        return f"{_format_status(dataset, monitor)}."
    return None if monitor.monitored else f"{_format_status(dataset, monitor)}, and unmonitored."


def _format_status(dataset: DatasetView, monitor: Monitor) -> str:
    cause = f" ({monitor.breach.description})" if monitor.breach else ""
    return f"{dataset.name}, revision {monitor.revision}: {monitor.status}{cause}"


def _print_dataset_table(statuses: list[DatasetStatus]) -> None:
    if not statuses:
        print_line("There are no datasets yet. Create one with `calibrant fit DATASET FILE`.")
        return
    rows = []
    for dataset, revisions in statuses:
        rows += [
            [
                dataset.name,
                revision.revision,
                format_count(revision.answers),
                revision.calibrator or "none",
                format_optional_percent(
                    revision.threshold.coverage if revision.threshold else None
                ),
                format_count(monitor.decisions),
                monitor.status,
            ]
            for revision, monitor in revisions
        ]
        if not revisions:
            rows.append([dataset.name, *(MISSING_VALUE for _ in _HEADINGS[1:])])
    print_table([_HEADINGS, *rows])
    for dataset, revisions in statuses:
        for _, monitor in revisions:
            if monitor.breach:
                print_line(_format_status(dataset, monitor))


def _print_dataset(status: DatasetStatus) -> None:
    if not status.revisions:
        print_line(f"{status.view.name} has no answers yet.")
    for index, (revision, monitor) in enumerate(status.revisions):
        if index:
            print_line()
        print_line(_format_status(status.view, monitor))
        _print_calibrator(revision, monitor)
        _print_monitor(monitor)


def _print_calibrator(revision: RevisionView, monitor: Monitor) -> None:
    answers, version = format_count(revision.answers, "labelled answer"), revision.calibrator
    if version is None:
        print_line(f"  {answers}, and no calibrator, so every answer is deferred.")
    else:
        print_line(f"  {answers}; calibrator {version} ({revision.method}) is in use.")
        # A breach voids the threshold's message, and the message of `not_acting` includes it.
        if revision.threshold and monitor.status not in ("breached", "not_acting"):
            print_line(f"  {revision.threshold.message}")


def _print_monitor(monitor: Monitor) -> None:
    if monitor.decisions:
        print_line(
            f"  {format_count(monitor.decisions, 'decision')}, "
            f"{format_optional_percent(monitor.coverage)} acted on; "
            f"{format_count(monitor.audits, 'audit')}, "
            f"{format_count(monitor.labelled)} labelled."
        )
    if (active := monitor.active) and active.decisions != monitor.decisions:
        coverage = f", {format_optional_percent(active.coverage)} acted on" * bool(active.decisions)
        print_line(
            f"  Calibrator {monitor.calibrator}, since {active.since:%Y-%m-%d %H:%M} UTC: "
            f"{format_count(active.decisions, 'decision')}{coverage}."
        )
    if monitor.accuracy is not None:
        actions = format_count(monitor.labelled_actions, "recent audited action")
        accuracy = format_estimate(monitor.accuracy, monitor.accuracy_interval)
        print_line(f"  Of {actions}, {accuracy} are correct.")
    guarantees = monitor.guarantees
    if len(guarantees) > 1 or any(guarantee.kind != "accuracy" for guarantee in guarantees):
        print_table([_GUARANTEE_HEADINGS, *map(_format_guarantee, guarantees)])
    print_line(f"  {monitor.message}")


def _format_guarantee(guarantee: GuaranteeHealth) -> list[str]:
    estimate = guarantee.estimate
    return [
        guarantee.description,
        guarantee.status,
        *map(format_count, (guarantee.audits, guarantee.labelled, guarantee.errors)),
        MISSING_VALUE if estimate is None else format_estimate(estimate, guarantee.interval),
    ]
