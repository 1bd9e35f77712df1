"""A pseudo-terminal that can be unplugged, and a way to run a radio on it."""

import asyncio
import collections
import contextlib
import os
import pty
import time
import tty


class Terminal:
    """The device's end of a serial port. The host opens `path`, a link like those in /dev/serial/by-id/."""

    def __init__(self, path):
        self.path = path
        self.fd = None

    def plug(self):
        self.fd, self._host_fd = pty.openpty()
        tty.setraw(self._host_fd)
        os.set_blocking(self.fd, False)
        self.path.symlink_to(os.ttyname(self._host_fd))

    def unplug(self):
        if self.fd is not None:
            self.path.unlink()
            os.close(self.fd)
            os.close(self._host_fd)
            self.fd = None

    def __enter__(self):
        self.plug()
        return self

    def __exit__(self, *exception):
        self.unplug()

    async def send(self, data):
        """Write all of `data`, as fast as the host takes it."""
        while data:
            with contextlib.suppress(BlockingIOError):
                data = data[os.write(self.fd, data) :]
            await asyncio.sleep(0.001)


class Collector:
    """A sink that keeps what it is given."""

    def __init__(self):
        self.packets, self.readings, self.rejections = [], [], collections.Counter()
        self.packet, self.reading = self.packets.append, self.readings.append

    def rejected(self, reason):
        self.rejections[reason] += 1


@contextlib.asynccontextmanager
async def background(coroutine):
    """Run `coroutine` for the length of the block; its failure fails the test."""
    task = asyncio.create_task(coroutine)
    try:
        yield task
    finally:
        task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await task


@contextlib.asynccontextmanager
async def running(radio):
    sink = Collector()
    async with background(radio.run(sink)):
        yield sink


async def until(condition, timeout_s=30):
    deadline_s = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline_s, "the condition never came true"
        await asyncio.sleep(0.005)
