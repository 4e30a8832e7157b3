"""Writing responses to a connection."""

import asyncio
import fcntl
import sys
import termios
from typing import Any

from uvicorn.protocols.http.httptools_impl import STATUS_LINE

_SUCCESS_STATUS_LINE = STATUS_LINE[200]


class CoalescingTransport:
    """Holds the headers of a 200 response until the next `write`, `flush` or `close`.

    uvicorn writes the headers and the body separately, which would cost two packets.
    """

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._headers = b""
        # Every response calls these, and `__getattr__` is slow.
        self.is_closing, self.writelines = transport.is_closing, transport.writelines

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if self._headers:
            headers, self._headers = self._headers, b""
            self._transport.writelines((headers, data))
        elif data[: len(_SUCCESS_STATUS_LINE)] == _SUCCESS_STATUS_LINE:
            self._headers = data
        else:
            self._transport.write(data)

    def flush(self) -> None:
        if self._headers and not self.is_closing():
            self.write(b"")

    def close(self) -> None:
        self.flush()
        self._transport.close()


def count_unsent_bytes(transport: asyncio.Transport) -> int:
    """Include the kernel's buffer, which a slow client can take many seconds to drain."""
    byte_count = transport.get_write_buffer_size()
    if byte_count and sys.platform == "linux":
        queued = fcntl.ioctl(transport.get_extra_info("socket"), termios.TIOCOUTQ, bytes(4))
        byte_count += int.from_bytes(queued, sys.byteorder)
    return byte_count
