"""`calibrant settings`."""

import json

import click

from calibrant.cli import options
from calibrant.cli.assignments import parse_assignments
from calibrant.cli.output import print_json, print_line, print_table
from calibrant.cli.policy_tables import print_threshold
from calibrant.cli.revision_state import fetch_revision_state, print_setting_changes
from calibrant.cli.session import open_client
lazy from calibrant.runtime.settings import Settings


@click.command("settings")
@click.argument("dataset")
@click.argument("assignments", metavar="[NAME=VALUE]...", nargs=-1)
@options.client_options
def manage_settings(*, dataset: str, assignments: tuple[str, ...], as_json: bool, url: str) -> None:
    """Show a dataset's settings, or change some. A change applies at once, with no refit.

    VALUE is JSON, or else text. `null` restores a setting's default. For example:

    \b
      calibrant settings tickets 'never_act=["fraud"]' objective=overall_accuracy
    """
    changes = parse_assignments(assignments)
    with open_client(url) as client:
        if changes:
            before = fetch_revision_state(client, dataset, revision=None)
            view = client.put_dataset(dataset, **changes)
        else:
            view = client.get_dataset(dataset)
        if as_json:
            print_json(view)
        elif changes:
            print_setting_changes(before, changes)
            for revision in view.revisions:
                if revision.calibrator:
                    print_threshold(client.get_calibrator(dataset, revision.calibrator))
        else:
            values = view.model_dump(mode="json", include=set(Settings.model_fields))
            print_line(f"Settings of {dataset}:")
            print_table([(k, json.dumps(v, ensure_ascii=False)) for k, v in values.items()])
