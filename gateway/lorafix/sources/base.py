"""What every radio hands on, and the shape that every radio has."""

from dataclasses import dataclass
from typing import Protocol

from lorafix.readings.reading import Packet, Reading, Uplink


class Sink(Protocol):
    """Called on the event loop. No call blocks or raises."""

    def packet(self, packet: Packet) -> None: ...

    def reading(self, reading: Reading) -> None: ...

    def rejected(self, reason: str) -> None:
        """Count one piece of bad input. `reason` is a snake_case word from a fixed set."""


class UplinkSink(Sink, Protocol):
    def uplink(self, uplink: Uplink) -> None: ...


@dataclass
class RadioStatus:
    kind: str
    source: str  # a port, file or topic
    connected: bool = False
    problem: str | None = None  # why it is not connected, and what to do
    reconnects: int = 0


class Radio(Protocol):
    status: RadioStatus

    async def run(self, sink: Sink) -> None:
        """Deliver until cancelled. A fault is noted in `status`, logged once and retried."""
