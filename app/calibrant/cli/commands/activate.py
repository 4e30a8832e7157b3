"""`calibrant activate`."""

from dataclasses import replace
from typing import Any

import click

from calibrant.cli import options
from calibrant.cli.output import print_json, print_line
from calibrant.cli.policy_tables import print_threshold
from calibrant.cli.revision_state import (
    fetch_active_upload,
    fetch_revision_state,
    print_setting_changes,
    print_transition,
)
from calibrant.cli.session import open_client


@click.command("activate")
@click.argument("dataset")
@click.argument("version", type=options.POSITIVE_INTEGER)
@click.option("--revision", help="Fail unless the calibrator belongs to this revision.")
@options.risk_target_options
@options.client_options
def activate_calibrator(
    *,
    dataset: str,
    version: int,
    revision: str | None,
    as_json: bool,
    url: str,
    **risk_target: Any,
) -> None:
    """Make a calibrator the active one of its revision.

    If its upload has never been active, as after `fit --no-activate`, that is activated too.
    --target-accuracy and --assurance are then saved as the dataset's settings.
    """
    with open_client(url) as client:
        revision_name = client.get_calibrator(dataset, version, revision=revision).revision
        before = fetch_revision_state(client, dataset, revision_name)
        calibrator = client.activate_calibrator(dataset, version)
        if settings := options.omit_null_values(risk_target):
            client.put_dataset(dataset, **settings)
            calibrator = client.get_calibrator(dataset, version)
        if as_json:
            print_json(calibrator)
            return
        upload = fetch_active_upload(client, dataset, revision_name)
    print_line(f"Calibrator {version} is in use for {dataset}, revision {revision_name}.")
    if upload != before.upload:
        print_line(f"Upload {upload} is active.")
    print_setting_changes(before, settings)
    print_threshold(calibrator)
    after = replace(before, upload=upload, calibrator=version, settings=before.settings | settings)
    print_transition("To undo:", after, before)
