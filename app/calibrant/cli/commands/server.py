"""`calibrant serve` and `calibrant migrate`.

The service is imported lazily, so that the other commands start quickly and `serve` can limit the
BLAS threads before NumPy loads.
"""

import os
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager

import click

from calibrant.client.environment import LOOPBACK_HOSTS
lazy from calibrant.config import Config, ConfigError, split_keys
lazy from calibrant.errors import UnavailableError
lazy from calibrant.logs import configure_logging, log_warning
lazy from calibrant.server.supervisor import run_workers
lazy from calibrant.services.demo.seed import create_demo
lazy from calibrant.storage.database import Database
lazy from calibrant.storage.schema import migrate_database
lazy from calibrant.storage.transfer import copy_database
lazy from calibrant.storage.urls import UnusableDatabaseError

_MIN_KEY_LENGTH = 16
# Segments of characters that need no escaping in a URL, a cookie or a page.
_ROOT_PATH_PATTERN = re.compile(r"(/(?!\.)[A-Za-z0-9._~-]+)*")


def _parse_root_path(_context: click.Context, _option: click.Parameter, value: str) -> str:
    root_path = value.removesuffix("/")
    if not _ROOT_PATH_PATTERN.fullmatch(root_path):
        raise click.BadParameter(
            f"Expected a path such as /calibrant, of letters, digits and `-._~`; got {value!r}."
        )
    return root_path


@click.command("serve")
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="Address to bind. A non-loopback address requires keys of 16 or more characters.",
)
@click.option("--port", default=8000, show_default=True, type=click.IntRange(0, 65535))
@click.option("--workers", default=1, show_default=True, type=click.IntRange(1))
@click.option(
    "--root-path",
    default="",
    metavar="PREFIX",
    envvar="CALIBRANT_ROOT_PATH",
    show_envvar=True,
    callback=_parse_root_path,
    help="Path prefix that a reverse proxy strips from requests, such as /calibrant.",
)
@click.option("--demo", is_flag=True, help="Create a dataset of simulated answers, named demo.")
def run_server(host: str, port: int, workers: int, root_path: str, demo: bool) -> None:
    """Migrate the database and run the service."""
    _limit_blas_threads()  # Must precede the first use of a lazy import.
    config = _load_config()
    configure_logging()
    _check_keys(config, host)
    with _open_migrated_database(config.database_url.get_secret_value()) as database:
        if demo:
            create_demo(database)
    if not run_workers(host, port, workers, root_path):
        raise click.ClickException("A worker failed. The log above gives the cause.")


@click.command("migrate")
@click.option("--copy-from", metavar="URL", help="Then copy all data from the database at URL.")
def run_migrations(copy_from: str | None) -> None:
    """Migrate the database to this release's schema."""
    with _open_migrated_database(_load_config().database_url.get_secret_value()) as database:
        if copy_from:
            with _open_migrated_database(copy_from, must_exist=True) as source:
                copy_database(source, database)
    click.echo("The database is up to date.")


def _check_keys(config: Config, host: str) -> None:
    admin_keys, client_keys = split_keys(config.admin_keys), split_keys(config.client_keys)
    if host not in LOOPBACK_HOSTS:
        if not admin_keys and not client_keys:
            raise click.ClickException(f"--host {host} requires a key. Set CALIBRANT_ADMIN_KEYS.")
        for role, keys in (("ADMIN", admin_keys), ("CLIENT", client_keys)):
            for number, key in enumerate(keys, start=1):
                if len(key) < _MIN_KEY_LENGTH:
                    raise click.ClickException(
                        f"--host {host} requires keys of at least {_MIN_KEY_LENGTH} characters, "
                        f"and key {number} of CALIBRANT_{role}_KEYS is shorter. Generate one with "
                        "`openssl rand -hex 24`."
                    )
    if client_keys and not admin_keys:
        log_warning(
            "CALIBRANT_ADMIN_KEYS is not set, so no one can sign in as an administrator, upload or "
            "fit. A client key can only request decisions and label."
        )


def _load_config() -> Config:
    try:
        return Config()
    except ConfigError as error:
        raise click.ClickException(str(error)) from None


@contextmanager
def _open_migrated_database(url: str, *, must_exist: bool = False) -> Iterator[Database]:
    configure_logging()
    try:
        with closing(Database(url)) as database:
            migrate_database(database, must_exist=must_exist)
            yield database
    except (UnusableDatabaseError, UnavailableError) as error:
        raise click.ClickException(str(error)) from None


def _limit_blas_threads() -> None:
    """Default to one thread, so that a fit leaves cores for decisions. Read when NumPy loads."""
    for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
