import pytest

from calibrant.storage.urls import UnusableDatabaseError, parse_database_url


@pytest.mark.parametrize(
    ("address", "expected_host", "expected_port"),
    [
        ("a:1/d", "a", "1"),
        ("a:1,b:2/d", "a,b", "1,2"),
        ("[::1]:1,b/d", "::1,b", "1,"),
        ("%2Frun%2Fpostgresql/d", "/run/postgresql", None),
        ("/d?host=a,b&port=1,2", "a,b", "1,2"),
    ],
)
def test_libpq_addresses_are_accepted(address, expected_host, expected_port):
    url = parse_database_url(f"postgresql://u:p/%40?@{address}")
    assert (url.username, url.password, url.database) == ("u", "p/@?", "d")
    assert (url.query["host"], url.query.get("port")) == (expected_host, expected_port)


@pytest.mark.parametrize(
    ("url", "expected_message"),
    [
        ("mysql://u:secret@h/d", "must be sqlite"),
        ("sqlite://", "must be sqlite"),
        ("secret", "malformed"),
        ("postgres://u:secret/d", "malformed"),
        ("postgres://u:secret@[::1/d", "malformed"),
        ("postgres://u:x@secret@h/d", "encode @"),
        ("postgres://u:x@secret/x@h/d", "encode @"),
        ("postgres://u:secret@h/d?pgbouncer=true", "unknown parameter 'pgbouncer'"),
        ("postgres://h/d?password=x&secret=x", "unknown parameter"),
    ],
)
def test_invalid_url_error_omits_the_password(url, expected_message):
    with pytest.raises(UnusableDatabaseError, match=expected_message) as raised:
        parse_database_url(url)
    assert "secret" not in str(raised.value)
