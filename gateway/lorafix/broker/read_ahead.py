"""A socket for paho that takes a whole burst from the system before paho parses any of it.

A broker drops what a subscriber is slow to take: Mosquitto, anything beyond 1,000 messages that do not fit
the socket. On a bare socket paho makes four system calls for each message, and after each one waits for the
interpreter's lock if a solve is running.
"""

import contextlib
import socket
import ssl
from typing import Any

from lorafix.limits import MAX_UNREAD_BYTES

CHUNK_BYTES = 4 << 20  # about what a socket can hold


class ReadAheadSocket:
    """All but `recv` is the wrapped socket's own."""

    def __init__(self, wrapped: socket.socket) -> None:
        self.readable = False  # set it to have the next `recv` empty the wrapped socket
        self._wrapped, self._unread = wrapped, bytearray()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._wrapped, name)

    def do_handshake(self) -> None:
        if isinstance(self._wrapped, ssl.SSLSocket):
            self._wrapped.do_handshake()

    def pending(self) -> int:
        """The bytes that can be read without waiting for the system."""
        return len(self._unread)

    def recv(self, size: int) -> bytes:
        if not self._unread:
            self._unread += self._wrapped.recv(CHUNK_BYTES)
            self.readable = True
        if self.readable:
            self.readable = False
            # An error or the stream's end comes again once what came before it has been read.
            with contextlib.suppress(OSError):
                while 0 < len(self._unread) < MAX_UNREAD_BYTES and (more := self._wrapped.recv(CHUNK_BYTES)):
                    self._unread += more
        data = bytes(self._unread[:size])
        del self._unread[:size]
        return data


class ReadAheadContext:
    """For `tls_set_context`, paho's one public way to wrap its socket. Without `tls`, TCP stays plain."""

    check_hostname = True  # tells paho to leave that check to `tls`

    def __init__(self, tls: ssl.SSLContext | None) -> None:
        self._tls = tls

    def wrap_socket(self, plain: socket.socket, **options: Any) -> ReadAheadSocket:
        return ReadAheadSocket(self._tls.wrap_socket(plain, **options) if self._tls else plain)
