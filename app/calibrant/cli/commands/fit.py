"""`calibrant fit`."""

from dataclasses import replace
from typing import Any, BinaryIO

import click

from calibrant.cli import options
from calibrant.cli.checks import raise_on_failure
from calibrant.cli.errors import CommandError, RequestRejectedError, translate_client_errors
from calibrant.cli.fitting.fit_options import FitOptions, add_fit_options
from calibrant.cli.fitting.report import print_fit_report
from calibrant.cli.fitting.request import request_fit
from calibrant.cli.output import convert_to_json, print_column_mapping, print_json, print_line
from calibrant.cli.revision_state import fetch_revision_state
from calibrant.cli.session import open_client
from calibrant.formatting import format_count
lazy from calibrant.views.uploads import Stored


@click.command("fit")
@options.dataset_and_file_arguments
@options.revision_option
@click.option(
    "--add", is_flag=True, help="Add to the revision's answers, replacing those with the same id."
)
@add_fit_options
@options.client_options
@options.file_options
def fit_calibrator(
    *,
    dataset: str,
    file: BinaryIO,
    revision: str | None,
    add: bool,
    as_json: bool,
    url: str,
    file_format: str | None,
    **arguments: Any,
) -> None:
    """Upload labelled answers and fit a calibrator.

    FILE is CSV, Parquet, xlsx, JSON or JSON Lines, optionally gzipped; - is standard input. It
    replaces the revision's answers, and should be a random sample of the revision's traffic.

    The answers, the settings and the calibrator take effect together. If FILE is rejected or the
    coverage is below --min-coverage, none of them does.
    """
    fit_options = FitOptions.pop_from(arguments)
    with open_client(url) as client:
        before = fetch_revision_state(client, dataset, revision)
        upload_answers = client.add_answers if add else client.replace_answers
        stored = upload_answers(
            dataset,
            file,
            revision=revision,
            activate=False,
            settings=fit_options.settings,
            file_format=file_format,
            **arguments,
        )
        try:
            with translate_client_errors():
                outcome = request_fit(client, dataset, revision, fit_options, stored.upload)
        except CommandError as error:
            message = f"{error.message} {_describe_failed_fit(error, stored, add=add)}"
            raise type(error)(message, error.code) from None

    if as_json:
        upload = replace(stored, active=stored.active or outcome.is_applied)
        print_json(convert_to_json(outcome.calibrator) | {"upload": upload})
    else:
        answers = format_count(stored.stored, "answer")
        print_line(f"Read {answers} for {dataset}, revision {before.revision}.")
        print_column_mapping(stored.columns)
        summary = _format_changes(stored) if outcome.is_applied else _format_kept_upload(stored)
        print_fit_report(outcome, replace(before, upload=stored.previous_upload), summary)
    raise_on_failure(outcome.failure)


def _describe_failed_fit(error: CommandError, stored: Stored, *, add: bool) -> str:
    if not isinstance(error, RequestRejectedError):  # The service may have completed the fit.
        return f"{_format_kept_upload(stored)} Check the result with `calibrant status`."
    if add and error.code == "changed_during_fit":
        # Restoring this upload instead would drop the answers of a concurrent addition.
        return "This file's answers were not added; the same command adds them to the current ones."
    return f"Nothing changed. {_format_kept_upload(stored)}"


def _format_kept_upload(stored: Stored) -> str:
    return f"The file is kept as upload {stored.upload}."


def _format_changes(stored: Stored) -> str:
    number, total = stored.upload, format_count(stored.total, "answer")
    if number == stored.previous_upload:
        return f"The answers are unchanged: upload {number} ({total}) already contains this file."
    replaced = format_count(stored.replaced, "answer")
    if stored.audits_replaced:
        replaced += f" and {format_count(stored.audits_replaced, 'labelled audit')}"
    changes = f"Added {format_count(stored.added, 'answer')}"
    if stored.previous_upload:
        changes += f", and replaced {replaced}"
    return f"{changes}. Upload {number} is active, with {total}."
