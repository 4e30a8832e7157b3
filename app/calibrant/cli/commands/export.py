"""`calibrant export` and `calibrant export-calibrator`."""

import sys
from typing import Any

import click

from calibrant.cli import options
from calibrant.cli.session import open_client


@click.command("export")
@click.argument("dataset")
@options.revision_option
@click.option("--include-audits", is_flag=True, help="Append every labelled decision.")
@click.option(
    "--upload",
    metavar="N",
    type=options.POSITIVE_INTEGER,
    help="Export upload N. Default: the active upload.",
)
@options.url_option
def export_answers(
    *, dataset: str, revision: str | None, include_audits: bool, upload: int | None, url: str
) -> None:
    """Write a revision's labelled answers as JSON Lines."""
    with open_client(url) as client:
        client.export_answers(
            dataset,
            sys.stdout.buffer,
            revision=revision,
            upload=upload,
            include_audits=include_audits,
        )


@click.command("export-calibrator")
@click.argument("dataset")
@click.argument("version", type=options.POSITIVE_INTEGER, required=False)
@options.revision_option
@options.risk_target_options
@options.url_option
def export_calibrator(*, dataset: str, version: int | None, url: str, **query: Any) -> None:
    """Write a calibrator as JSON, for `calibrant.load_calibrator`.

    VERSION defaults to the revision's active calibrator.
    """
    with open_client(url) as client:
        client.export_calibrator(dataset, sys.stdout.buffer, version, **query)
