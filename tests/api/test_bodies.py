import asyncio

import pytest
from starlette.requests import ClientDisconnect

from calibrant.api.bodies import read_body, spool_body
from calibrant.errors import LimitExceededError
from calibrant.limits import MIB
from calibrant.parsing.files import ColumnNames


async def read_spooled_body(headers, receive, max_bytes):
    async with spool_body(headers, receive, max_bytes, ColumnNames()) as body:
        return body.path.read_bytes()


pytestmark = pytest.mark.parametrize("reader", [read_body, read_spooled_body])


def build_message(size_bytes, *, more_body=True):
    return {"type": "http.request", "body": b"x" * size_bytes, "more_body": more_body}


def read_messages(reader, messages, headers=None):
    """Run `reader` with a limit of 1 MiB. Reading past the last message raises IndexError."""

    async def receive_message():
        return messages.pop(0)

    return asyncio.run(reader(headers or {}, receive_message, MIB))


def test_body_at_limit_is_accepted(reader):
    messages = [build_message(MIB - 1), build_message(1, more_body=False)]
    assert read_messages(reader, messages, {b"content-length": b"%d" % MIB}) == b"x" * MIB


def test_content_length_over_limit_is_rejected_before_reading(reader):
    with pytest.raises(LimitExceededError, match="1 MiB") as raised:
        read_messages(reader, [], {b"content-length": b"%d" % (MIB + 1)})
    assert raised.value.code == "body_too_large"


def test_chunked_body_is_rejected_at_first_byte_over_limit(reader):
    with pytest.raises(LimitExceededError, match="1 MiB") as raised:
        read_messages(reader, [build_message(MIB), build_message(1)])
    assert raised.value.code == "body_too_large"


def test_disconnect_before_end_of_body_raises(reader):
    with pytest.raises(ClientDisconnect):
        read_messages(reader, [build_message(1), {"type": "http.disconnect"}])
