"""What the modems that speak in lines of text share."""

import re
from collections.abc import Callable

from lorafix.sources.modems.modem import REPLY_S, Modem
from lorafix.sources.port import LineSplitter

SIGNAL = r"(-?\d{1,3})"  # whole dBm or dB


def command_bytes(command: str) -> bytes:
    return command.encode() + b"\r\n"


def matching(pattern: str) -> Callable[[str], object]:
    """Noise from a reset or a loose wire may precede a message, so a pattern need not start the line."""
    return re.compile(pattern).search


class LineModem(Modem[str]):
    _ERRORS: str  # a pattern for the replies that refuse a command

    def _splitter(self) -> Callable[[bytes], list[str]]:
        splitter = LineSplitter()
        return lambda data: [line.decode("ascii", "replace").strip() for line in splitter.feed(data)]

    async def _try(self, command: str, success: str, timeout_s: float = REPLY_S) -> str:
        """The reply, be it `success` or an error; empty if there is none."""
        wanted = matching(f"{success}|{self._ERRORS}")
        return await self._ask(command_bytes(command), wanted, timeout_s) or ""

    async def _require(self, command: str, success: str) -> str:
        reply = await self._try(command, success)
        if not reply:
            raise self._silent()
        if error := re.search(self._ERRORS, reply):  # without the noise round it, which would reach the log
            raise self._refused(f"`{command}`", f"`{error[0]}`")
        return reply

    def _payload(self, hexadecimal: str) -> bytes | None:
        try:
            return bytes.fromhex(hexadecimal)
        except ValueError:
            self._sink.rejected("garbled_reception")
            return None
