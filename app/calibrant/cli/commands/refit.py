"""`calibrant refit`."""

from datetime import datetime
from typing import Any

import click

from calibrant.cli import options
from calibrant.cli.checks import raise_on_failure
from calibrant.cli.fitting.fit_options import FitOptions, add_fit_options
from calibrant.cli.fitting.report import print_fit_report
from calibrant.cli.fitting.request import request_fit
from calibrant.cli.output import print_json
from calibrant.cli.revision_state import fetch_revision_state
from calibrant.cli.session import open_client


def _parse_time(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    try:
        return None if text is None else datetime.fromisoformat(text).isoformat()
    except ValueError:
        raise click.BadParameter(f"expected an ISO 8601 date or time; got {text!r}.") from None


@click.command("refit")
@click.argument("dataset")
@options.revision_option
@click.option(
    "--since",
    metavar="TIME",
    callback=_parse_time,
    help="Use the answers uploaded or decided from this ISO 8601 date or time on, including audits "
    "that precede the upload. Default zone: UTC.",
)
@click.option(
    "--upload",
    metavar="N",
    type=options.POSITIVE_INTEGER,
    help="Fit upload N, and activate it with the calibrator. Default: the active upload.",
)
@add_fit_options
@options.client_options
def refit_calibrator(
    *,
    dataset: str,
    revision: str | None,
    since: str | None,
    upload: int | None,
    as_json: bool,
    url: str,
    **arguments: Any,
) -> None:
    """Fit on the stored answers and labelled audits.

    The settings and the calibrator take effect together. If the coverage is below --min-coverage,
    neither does.
    """
    fit_options = FitOptions.pop_from(arguments)
    with open_client(url) as client:
        before = fetch_revision_state(client, dataset, revision)
        outcome = request_fit(client, dataset, revision, fit_options, upload, since)
    if as_json:
        print_json(outcome.calibrator)
    else:
        has_new_upload = outcome.is_applied and upload not in (None, before.upload)
        print_fit_report(outcome, before, f"Upload {upload} is active." if has_new_upload else "")
    raise_on_failure(outcome.failure)
