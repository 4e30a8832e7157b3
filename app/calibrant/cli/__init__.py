"""The `calibrant` command. Heavy modules are imported lazily, so that `--help` starts quickly."""

import click

from calibrant import __version__
from calibrant.cli.commands.activate import activate_calibrator
from calibrant.cli.commands.backup import back_up_database
from calibrant.cli.commands.compare import compare_revisions
from calibrant.cli.commands.decide import decide_answers
from calibrant.cli.commands.evaluate import evaluate_calibrator
from calibrant.cli.commands.export import export_answers, export_calibrator
from calibrant.cli.commands.fit import fit_calibrator
from calibrant.cli.commands.labelling import add_labels, list_queue, upload_pool
from calibrant.cli.commands.refit import refit_calibrator
from calibrant.cli.commands.server import run_migrations, run_server
from calibrant.cli.commands.settings import manage_settings
from calibrant.cli.commands.status import show_status
from calibrant.cli.commands.uploads import manage_uploads


@click.group(
    commands=[
        run_server,
        run_migrations,
        back_up_database,
        fit_calibrator,
        refit_calibrator,
        upload_pool,
        list_queue,
        add_labels,
        activate_calibrator,
        manage_uploads,
        export_answers,
        export_calibrator,
        decide_answers,
        evaluate_calibrator,
        compare_revisions,
        manage_settings,
        show_status,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Exit codes: 1 a check failed, 2 usage error, 3 the service rejected the request, "
    "4 the service is unavailable.",
)
@click.version_option(__version__, prog_name="calibrant")
def main() -> None:
    """Calibrated confidence and act-or-defer decisions for any classifier.

    Start a service with `calibrant serve`, then run `calibrant fit tickets answers.csv`.
    If the service requires a key, set CALIBRANT_KEY.
    """
