"""What every radio on a serial port does: open it, serve it, and start again after a fault."""

import asyncio
import logging
import time
from abc import ABC, abstractmethod

from lorafix.sources.base import RadioStatus, Sink
from lorafix.sources.port import Port, RadioError, open_port
from lorafix.system.backoff import Backoff

LONGEST_RETRY_S = 4.0
STABLE_S = 60.0  # this long after the last connection, a fault that the log has already named is news again

log = logging.getLogger(__name__)


class WiredRadio(ABC):
    def __init__(self, kind: str, path: str, baud: int) -> None:
        self.status = RadioStatus(kind, path)
        self._baud = baud
        self._connected_at_s: float | None = None
        self._logged: set[str | None] = set()  # in this spell of faults; None stands for the recovery

    async def run(self, sink: Sink) -> None:
        backoff = Backoff(longest_s=LONGEST_RETRY_S)
        while True:
            try:
                async with open_port(self.status.source, self._baud) as port:
                    await self._serve(port, sink)
            except RadioError as error:
                if self.status.connected:
                    backoff.reset()
                self._note_fault(str(error))
            finally:
                self.status.connected = False
            await asyncio.sleep(backoff.next_s())

    @abstractmethod
    async def _serve(self, port: Port, sink: Sink) -> None:
        """Set the device up, call `_note_connected`, then deliver until RadioError."""

    def _note_connected(self) -> None:
        if self._connected_at_s is not None:
            self.status.reconnects += 1
        self._connected_at_s = time.monotonic()
        self.status.connected, self.status.problem = True, None
        if None not in self._logged:
            self._logged.add(None)
            log.info("radio connected", extra={"kind": self.status.kind, "port": self.status.source})

    def _note_fault(self, problem: str) -> None:
        if None in self._logged and time.monotonic() - (self._connected_at_s or 0.0) > STABLE_S:
            self._logged.clear()
        self.status.connected, self.status.problem = False, problem
        if problem not in self._logged:
            self._logged.add(problem)
            self._logged.discard(None)
            log.warning(
                "radio fault",
                extra={"kind": self.status.kind, "port": self.status.source, "problem": problem},
            )
