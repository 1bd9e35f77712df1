"""The conversation that every modem needs: take it over, listen, transmit, and notice when it fails.

One task does all the talking, so a reply always belongs to the last request. Receptions and other events may
arrive between the two, and `_handle_event` takes them out.
"""

import asyncio
import time
from abc import abstractmethod
from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

from firmware_protocol import MAX_PACKET_BYTES, signal_dbm
from lorafix.config.radios import Air, PacketRadio
from lorafix.readings.reading import Packet, measurable
from lorafix.sources.air_header import as_sent
from lorafix.sources.base import Sink
from lorafix.sources.port import Port, RadioError
from lorafix.sources.wired import WiredRadio

Unit = TypeVar("Unit")  # what a modem speaks in: a line, or a frame

REPLY_S = 2.0  # the longest reply takes 0.6 s at 9600 baud, and may queue behind a reception as long
OPTIONAL_REPLY_S = 0.5  # for a request that some firmware ignores
GREETINGS = 4  # a second apart: opening the port may reboot a board
GREETING_S = 1.0
SETTLE_S = 0.1  # for the answers to earlier greetings


class RebootError(RadioError):
    def __init__(self) -> None:
        super().__init__("the modem rebooted: if this repeats, give it a stronger power supply")


class Modem(WiredRadio, Generic[Unit]):
    _port: Port
    _sink: Sink

    def __init__(self, config: PacketRadio, air: Air, key: bytes | None) -> None:
        super().__init__(config.kind, config.port, config.baud or config.device.baud)
        self.quiet_s = 10.0  # without a packet, after which the device is asked whether it still listens
        self._config, self._profile, self._key = config, config.profile(air), key
        self._rssi_includes_noise = config.device.rssi_includes_noise
        self._inbox: deque[Unit] = deque()
        self._outgoing: tuple[bytes, asyncio.Future[bool]] | None = None
        self._greeted = False  # until then a boot message is no news
        self._stopped = False  # an event says that the receiver has stopped
        self._alive_at_s = 0.0

    @abstractmethod
    def _splitter(self) -> Callable[[bytes], list[Unit]]:
        """A fresh function from the next bytes to the messages that they complete."""

    @abstractmethod
    def _handle_event(self, message: Unit) -> bool:
        """Act on a message if it is an event, and say whether it was."""

    @abstractmethod
    async def _set_up(self) -> None:
        """From any state, `_greet` the modem and give it the air profile."""

    @abstractmethod
    async def _listen(self) -> None:
        """Start the receiver: after set-up, a transmission, or an event that set `_stopped`."""

    @abstractmethod
    async def _still_listening(self) -> bool:
        """False if in doubt, which costs only a new set-up."""

    @abstractmethod
    async def _send(self, payload: bytes) -> bool:
        """Leave the receiver, transmit, and wait for the end."""

    async def transmit(self, payload: bytes) -> bool:
        """Send one packet, and say whether the device took it. Even if not, it may have gone on air.

        One call at a time. It returns when the packet is over. The duty cycle is the caller's business.
        """
        if not self.status.connected:
            return False
        self._outgoing = (payload, asyncio.get_running_loop().create_future())
        self._port.wake()
        return await self._outgoing[1]

    async def _serve(self, port: Port, sink: Sink) -> None:
        self._port, self._sink, self._split = port, sink, self._splitter()
        self._inbox.clear()
        while True:
            try:
                await self._set_up()
                await self._resume()
                if not self.status.connected:
                    self._note_connected()
                await self._relay()
            except RebootError as error:
                if not self.status.connected:
                    raise
                self._note_fault(str(error))  # the port stays open, as opening may reboot the board again
            finally:
                self._finish_outgoing(sent=False)

    async def _relay(self) -> None:
        self._alive_at_s = time.monotonic()
        while True:
            self._drain_inbox()
            quiet_in_s = self._alive_at_s + self.quiet_s - time.monotonic()
            if self._stopped:
                await self._resume()
            elif self._outgoing:
                self._finish_outgoing(sent=await self._send(self._outgoing[0]))
                await self._resume()
            elif quiet_in_s > 0:
                await self._read(quiet_in_s)
            else:
                if not await self._still_listening():
                    await self._set_up()
                    await self._resume()
                self._alive_at_s = time.monotonic()

    async def _resume(self) -> None:
        self._stopped = False
        await self._listen()

    def _finish_outgoing(self, *, sent: bool) -> None:
        if self._outgoing and not self._outgoing[1].done():
            self._outgoing[1].set_result(sent)
        self._outgoing = None

    def _heard(self, payload: bytes, rssi_dbm: float, snr_db: float | None) -> None:
        """Hand on a packet as its sender made it, with the level of its signal alone."""
        self._alive_at_s, override = time.monotonic(), self._config.rssi_includes_noise
        if snr_db is not None and (self._rssi_includes_noise if override is None else override):
            rssi_dbm = signal_dbm(rssi_dbm, snr_db)
        if not 0 < len(payload) <= MAX_PACKET_BYTES:
            self._sink.rejected("garbled_reception")
        elif not measurable(rssi_dbm, snr_db):
            self._sink.rejected("out_of_range")
        else:
            if self._key:
                payload = as_sent(payload, self._key, through_rnode=self._config.kind == "rnode")
            self._sink.packet(Packet(payload, self._config.node, rssi_dbm, snr_db))

    def _sending_s(self, payload: bytes) -> float:
        """How long to wait for news that a transmission has ended."""
        return self._profile.airtime_s(len(payload)) + REPLY_S

    def _booted(self) -> None:
        if self._greeted:
            raise RebootError

    async def _read(self, timeout_s: float) -> None:
        self._inbox.extend(self._split(await self._port.read(timeout_s)))

    def _drain_inbox(self) -> None:
        """Act on the events read so far, and drop the replies that nobody waits for."""
        while self._inbox:
            self._handle_event(self._inbox.popleft())

    async def _expect(self, wanted: Callable[[Unit], object], timeout_s: float) -> Unit | None:
        deadline_s = time.monotonic() + timeout_s
        overdue = False
        while True:
            while self._inbox:
                message = self._inbox.popleft()
                if not self._handle_event(message) and wanted(message):
                    return message
            if overdue:
                return None
            overdue = time.monotonic() >= deadline_s  # one last look, in case it was we who stalled
            await self._read(deadline_s - time.monotonic())

    async def _ask(
        self, request: bytes, wanted: Callable[[Unit], object], timeout_s: float = REPLY_S
    ) -> Unit | None:
        self._drain_inbox()
        self._port.write(request)
        return await self._expect(wanted, timeout_s)

    async def _greet(self, request: bytes, wanted: Callable[[Unit], object]) -> Unit:
        """Repeat `request` through boot noise and half-typed commands until the modem answers it."""
        self._greeted = False
        for attempt in range(GREETINGS):
            if attempt:
                await self._wake()
            if attempt == GREETINGS // 2 and not self.status.connected:  # `lorafix check` need wait no longer
                self.status.problem = self.status.problem or str(self._silent())
            if (reply := await self._ask(request, wanted, GREETING_S)) is not None:
                await self._expect(lambda _: False, SETTLE_S)
                self._greeted = True
                return reply
        raise self._silent()

    async def _wake(self) -> None:
        """Wake a modem that ignored a greeting, if it takes more than another."""

    def _silent(self) -> RadioError:
        return RadioError(
            f"no {self.status.kind} answers on {self.status.source} at {self._baud} baud: check `kind` and "
            "`baud`, the modem's power, and that its TX goes to RX and its RX to TX"
        )

    def _refused(self, request: str, reply: str) -> RadioError:
        return RadioError(
            f"the modem answered {request} with {reply}: check that it is made for the frequency and power "
            "in [air], and update its firmware"
        )
