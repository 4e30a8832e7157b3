"""Parsing database URLs. No error message contains any part of a password."""

import re

from sqlalchemy import URL, exc, make_url
lazy import psycopg

# SQLAlchemy's grammar for the credentials, which unlike libpq's allows / and % in a password.
_POSTGRES_URL_PATTERN = re.compile(
    r"postgres(?:ql)?(?:\+\w+)?://(?P<credentials>[^:/]*(?::[^@]*)?@)?(?P<hosts>[^/?]*)(?P<rest>.*)"
)


class UnusableDatabaseError(Exception):
    """The service cannot start on this database. The message never contains the password."""


def parse_database_url(url: str) -> URL:
    try:
        if match := _POSTGRES_URL_PATTERN.fullmatch(url):
            return _parse_postgres_url(**match.groupdict(""))
        parsed_url = make_url(url)
    except exc.ArgumentError, ValueError:
        raise UnusableDatabaseError("The database URL is malformed.") from None
    if parsed_url.get_backend_name() != "sqlite" or parsed_url.database in (None, "", ":memory:"):
        raise UnusableDatabaseError("The database URL must be sqlite:///FILE or postgresql://...")
    return parsed_url


def _parse_postgres_url(credentials: str, hosts: str, rest: str) -> URL:
    """Move `hosts` to the query, the only position in which SQLAlchemy accepts several."""
    if "@" in hosts + rest.partition("=")[0]:  # Part of the password would be logged as the host.
        raise UnusableDatabaseError("In the database URL, encode @ in the password as %40.")
    url = make_url(f"postgresql+psycopg://{credentials}{rest}")
    known_names = {option.keyword.decode() for option in psycopg.pq.Conninfo.get_defaults()}
    if unknown_names := sorted(url.query.keys() - known_names):
        # After `password=`, the name may be the remainder of a password that contains &.
        name = "" if "password" in url.query else f" {unknown_names[0]!r}"
        raise UnusableDatabaseError(
            f"The database URL has an unknown parameter{name}. Only libpq's are accepted."
        )
    try:
        address = psycopg.conninfo.conninfo_to_dict(f"postgresql://{hosts}")
    except psycopg.ProgrammingError as error:
        raise ValueError from error
    query = {name: str(value) for name, value in address.items()} | dict(url.query)
    url = url.set(query=query)
    url.get_dialect()().create_connect_args(url)  # Validates the ports.
    return url
