"""`calibrant uploads`."""

import click

from calibrant.cli import options
from calibrant.cli.output import print_json, print_line, print_table
from calibrant.cli.session import open_client
from calibrant.formatting import format_count
lazy from calibrant.views.uploads import UploadView


@click.command("uploads")
@click.argument("dataset")
@options.revision_option
@click.option(
    "--restore",
    metavar="N",
    type=options.POSITIVE_INTEGER,
    help="Make upload N the revision's answers. The active calibrator does not change.",
)
@click.option(
    "--delete",
    metavar="N",
    type=options.POSITIVE_INTEGER,
    help="Permanently delete upload N, which must be inactive.",
)
@options.client_options
def manage_uploads(
    *,
    dataset: str,
    revision: str | None,
    restore: int | None,
    delete: int | None,
    as_json: bool,
    url: str,
) -> None:
    """List, restore or delete a revision's uploads."""
    if restore and delete:
        raise click.UsageError("--restore and --delete are mutually exclusive.")
    with open_client(url) as client:
        response: object = {}
        if restore:
            response = upload = client.restore_upload(dataset, restore, revision=revision)
        elif delete:
            client.delete_upload(dataset, delete, revision=revision)
        else:
            uploads = client.list_uploads(dataset, revision=revision)
            response = {"uploads": uploads}

    if as_json:
        print_json(response)
    elif restore:
        answers = format_count(upload.answers, "answer")
        print_line(f"Upload {restore} is active, with {answers}. The calibrator is unchanged.")
    elif delete:
        print_line(f"Deleted upload {delete}.")
    elif uploads:
        headings = ("upload", "answers", "created (UTC)", "state")
        print_table([headings, *map(_format_row, uploads)])
    else:
        print_line("There are no uploads yet. Create one with `calibrant fit DATASET FILE`.")


def _format_row(upload: UploadView) -> list[object]:
    return [
        upload.number,
        format_count(upload.answers),
        f"{upload.created_at:%Y-%m-%d %H:%M:%S}",
        "active" if upload.active else "inactive",
    ]
