"""A paho client that takes a burst off the socket before it parses any of it.

A broker drops what a subscriber is slow to take: Mosquitto, anything beyond 1,000 messages that do not fit
the socket. paho alone makes four system calls for each message, and after each one waits for the
interpreter's lock if a solve is running.
"""

import contextlib

import paho.mqtt.client as paho

from lorafix.limits import MAX_UNREAD_BYTES

CHUNK_BYTES = 4 << 20  # about what a socket can hold
PACKETS_AT_ONCE = 100  # then other tasks have their turn


class ReadAheadClient(paho.Client):
    _unread = bytearray()  # replaced before anything is added
    _look_at_socket = False

    @property
    def has_unread(self) -> bool:
        """If so, call `read_some` again without waiting for the socket."""
        return bool(self._unread) and self.socket() is not None

    def read_some(self) -> None:
        """Empty the socket, and handle the next few packets."""
        self._look_at_socket = True
        for _ in range(PACKETS_AT_ONCE):
            self.loop_read()
            if not self.has_unread:
                return

    def _sock_recv(self, bufsize: int) -> bytes:
        """paho reads through this alone."""
        if not self._unread:
            self._unread = bytearray(super()._sock_recv(CHUNK_BYTES))
            self._look_at_socket = True
        if self._look_at_socket:
            self._look_at_socket = False
            # An error or the stream's end comes again once what came before it has been read.
            with contextlib.suppress(OSError):
                while 0 < len(self._unread) < MAX_UNREAD_BYTES and (more := super()._sock_recv(CHUNK_BYTES)):
                    self._unread += more
        data = bytes(self._unread[:bufsize])
        del self._unread[:bufsize]
        return data
