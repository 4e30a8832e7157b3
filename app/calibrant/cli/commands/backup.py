"""`calibrant backup`."""

from contextlib import closing
from pathlib import Path

import click

lazy from calibrant.config import Config, ConfigError
lazy from calibrant.errors import UnavailableError
lazy from calibrant.logs import configure_logging
lazy from calibrant.storage.backup import write_backup
lazy from calibrant.storage.database import Database
lazy from calibrant.storage.urls import UnusableDatabaseError


@click.command("backup")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def back_up_database(file: Path) -> None:
    """Copy the database to FILE, even while the service is running.

    FILE is a SQLite database. It is replaced only once the copy is complete.
    """
    configure_logging()
    try:
        with closing(Database(Config().database_url.get_secret_value())) as database:
            write_backup(database, file)
    except (ConfigError, UnusableDatabaseError, UnavailableError) as error:
        raise click.ClickException(str(error)) from None
    except OSError as error:
        raise click.ClickException(f"Cannot write {file}: {error.strerror}.") from None
    click.echo(f"Backed up the database to {file}.")
