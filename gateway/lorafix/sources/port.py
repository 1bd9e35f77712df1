"""A serial port on the event loop, and the lines in what it delivers."""

import asyncio
import contextlib
import errno
import os
import termios
from collections.abc import AsyncIterator

import serial

from lorafix.limits import MAX_LINE_BYTES

READ_BYTES = 4_096  # all that the kernel buffers for a terminal
BREAK_S = 0.02


class RadioError(Exception):
    """The port or the device failed. The message says what the operator can do."""


class Port:
    def __init__(self, device: serial.Serial) -> None:
        self._device = device
        self._woken = asyncio.Event()

    async def read(self, timeout_s: float | None = None) -> bytes:
        """The next bytes, or none after `timeout_s` or `wake`."""
        loop = asyncio.get_running_loop()
        loop.add_reader(self._device.fileno(), self.wake)
        timer = None if timeout_s is None else loop.call_later(timeout_s, self.wake)
        try:
            await self._woken.wait()
        finally:
            self._woken.clear()
            loop.remove_reader(self._device.fileno())  # after a hang-up it would fire without pause
            if timer:
                timer.cancel()
        try:
            return self._device.read(READ_BYTES)
        except OSError as error:
            raise self._unplugged() from error

    def wake(self) -> None:
        self._woken.set()

    def write(self, data: bytes) -> None:
        """Hand a whole message to the kernel, which has room for it unless the device has stopped reading."""
        try:
            written = os.write(self._device.fileno(), data)
        except BlockingIOError:
            written = 0
        except OSError as error:
            raise self._unplugged() from error
        if written < len(data):
            raise RadioError(
                f"{self._device.port} takes no more data: unplug the device and plug it in again"
            )

    async def send_break(self) -> None:
        """Hold the line low for longer than a character, if the adapter can."""
        with contextlib.suppress(OSError):
            self._device.break_condition = True
            await asyncio.sleep(BREAK_S)
            self._device.break_condition = False

    def _unplugged(self) -> RadioError:
        return RadioError(f"{self._device.port} hung up: check the cable and the power supply")


@contextlib.asynccontextmanager
async def open_port(path: str, baud: int) -> AsyncIterator[Port]:
    try:
        device = await asyncio.to_thread(serial.Serial, path, baud, timeout=0, exclusive=True)
    except (OSError, ValueError, termios.error) as error:
        raise RadioError(_advice(path, error)) from error
    try:
        yield Port(device)
    finally:
        with contextlib.suppress(OSError, termios.error):
            device.reset_output_buffer()  # or closing may wait half a minute for a stuck device
        device.close()


def _advice(path: str, error: Exception) -> str:
    match getattr(error, "errno", None):
        case errno.ENOENT | errno.ENODEV | errno.ENXIO:
            return f"{path} is not there: plug the device in, or set `port` to a name in /dev/serial/by-id/"
        case errno.EACCES | errno.EPERM:
            return (
                f"no permission to open {path}: join the port's group with "
                "`sudo usermod -aG dialout $USER`, then log in again"
            )
        case errno.EAGAIN | errno.EBUSY:
            return f"{path} is in use: stop the other program (the lorafix service, a terminal, ModemManager)"
        case _:
            return f"{path} does not work as a serial port ({error}): check `port` and `baud`"


class LineSplitter:
    def __init__(self) -> None:
        self.unfinished = b""

    def feed(self, data: bytes) -> list[bytes]:
        """The non-empty lines that `data` completes, ended by CR or LF.

        A line over MAX_LINE_BYTES may lose its middle, but always comes out over that limit.
        """
        *lines, rest = (self.unfinished + data).replace(b"\r", b"\n").split(b"\n")
        self.unfinished = rest[: MAX_LINE_BYTES + 1]
        return [line for line in lines if line]
