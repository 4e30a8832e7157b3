"""`calibrant pool`, `calibrant queue` and `calibrant label`."""

from typing import Any, BinaryIO

import click

from calibrant import limits
from calibrant.cli import options
from calibrant.cli.assignments import PARSING_SETTINGS, set_option
from calibrant.cli.errors import CheckFailedError
from calibrant.cli.fitting.fit_options import parsing_setting_options
from calibrant.cli.labelling.prompt import run_prompt
from calibrant.cli.labelling.sources import ItemSource, format_queue_status
from calibrant.cli.output import print_column_mapping, print_csv, print_json, print_line
from calibrant.cli.revision_state import DEFAULT_REVISION
from calibrant.cli.session import open_client
from calibrant.formatting import format_count
lazy from calibrant.parsing.tables.escaping import escape_cell

_QUEUE_SETTINGS = ("target_accuracy", "assurance", "item_url", "auto_refit")
_CSV_FIELDS = ("id", "prediction", "label", "correct", "undecidable", "url")
_MAX_LISTED_IDS = 5

_dataset_and_optional_file_arguments = options.combine_decorators(
    click.argument("dataset"), click.argument("file", type=click.File("rb"), required=False)
)
_audits_option = click.option(
    "--audits", is_flag=True, help="Take the unlabelled audits, newest first, instead of the queue."
)


@click.command("pool")
@_dataset_and_optional_file_arguments
@options.revision_option
@click.option("--add", is_flag=True, help="Add to the pool, replacing answers with the same id.")
@click.option("--from-decisions", is_flag=True, help="Take the recorded decisions instead of FILE.")
@options.risk_target_options
@options.automation_options
@parsing_setting_options
@set_option
@options.client_options
@options.file_options
def upload_pool(
    *,
    dataset: str,
    file: BinaryIO | None,
    revision: str | None,
    add: bool,
    from_decisions: bool,
    assignments: dict[str, Any],
    as_json: bool,
    url: str,
    **arguments: Any,
) -> None:
    """Upload unlabelled answers, for the queue to choose from.

    FILE replaces the revision's pool, and must be a random sample of its traffic. Each answer needs
    an id. Labels are kept.
    """
    if from_decisions == (file is not None):
        raise click.UsageError("Pass either FILE or --from-decisions.")
    flags = {name: arguments.pop(name) for name in (*PARSING_SETTINGS, *_QUEUE_SETTINGS)}
    queue_settings = assignments | options.omit_null_values(flags)
    parsing_settings = {n: queue_settings.pop(n) for n in PARSING_SETTINGS if n in queue_settings}
    with open_client(url) as client:
        if parsing_settings:
            client.put_dataset(dataset, **parsing_settings)
        send_pool = client.extend_pool if add else client.replace_pool
        stored = send_pool(
            dataset, file, from_decisions=from_decisions, revision=revision, **arguments
        )
        if queue_settings:
            client.put_dataset(dataset, **queue_settings)
    if as_json:
        print_json(stored)
        return
    print_line(
        f"Read {format_count(stored.stored, 'answer')}. The pool has "
        f"{format_count(stored.total, 'answer')} and {format_count(stored.labelled, 'label')}."
    )
    print_column_mapping(stored.columns)
    if stored.restarted:
        print_line("The pool differs from the earlier one, so its coverage is certified anew.")
    print_line("Next, run `calibrant label` for a prompt, or `calibrant queue` for a CSV file.")


@click.command("queue")
@click.argument("dataset")
@options.revision_option
@click.option(
    "--limit",
    type=click.IntRange(0, limits.MAX_LABELS_PER_REQUEST),
    default=100,
    show_default=True,
    help="Number of items. 0 prints only the queue's status.",
)
@_audits_option
@options.client_options
def list_queue(
    *, dataset: str, revision: str | None, limit: int, audits: bool, as_json: bool, url: str
) -> None:
    """Write the items to label next as CSV, and print the certified coverage.

    Fill in `label`, `correct` or `undecidable`, and pass the file to `calibrant label`.
    """
    with open_client(url) as client:
        if as_json and not audits:
            print_json(client.get_queue(dataset, revision=revision, limit=limit))
            return
        source = ItemSource(client, dataset, revision or DEFAULT_REVISION, audits)
        items, status = source.fetch_batch(limit)
    if as_json:
        print_json({"items": items})
        return
    rows = [
        {"id": escape_cell(i.id), "prediction": escape_cell(i.prediction or ""), "url": i.url}
        for i in items
    ]
    if limit:
        print_csv(_CSV_FIELDS, rows)
    print_line(status, to_stderr=limit > 0)


@click.command("label")
@_dataset_and_optional_file_arguments
@options.revision_option
@_audits_option
@options.client_options
@options.label_file_options
def add_labels(
    *,
    dataset: str,
    file: BinaryIO | None,
    revision: str | None,
    audits: bool,
    as_json: bool,
    url: str,
    **arguments: Any,
) -> None:
    """Store the labels in FILE, or prompt for labels.

    FILE has the column `id`, and `label`, `correct` or `undecidable`. Rows in which those are blank
    are skipped. Exits with 1 if an id is unknown.
    """
    with open_client(url) as client:
        if file is None:
            revision = revision or DEFAULT_REVISION
            label_count = run_prompt(ItemSource(client, dataset, revision, audits))
            print_line(f"Stored {format_count(label_count, 'label')}.")
            if not audits:
                queue = client.get_queue(dataset, revision=revision, limit=0)
                print_line(format_queue_status(queue))
            return
        result = client.add_labels(dataset, file, revision=revision, **arguments)
    if as_json:
        print_json(result)
    else:
        print_line(f"Stored {format_count(result.matched, 'label')}.")
    if result.unknown:
        raise CheckFailedError(
            f"No pool answer or decision matches {format_count(len(result.unknown), 'id')}, such "
            f"as {', '.join(map(repr, result.unknown[:_MAX_LISTED_IDS]))}. Their labels are "
            "pending. Check --revision, and whether a spreadsheet has altered the ids."
        )
