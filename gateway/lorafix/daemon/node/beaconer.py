"""firmware_protocol's Node, joined to a radio, the monotonic clock and the state directory."""

import asyncio
import contextlib
import logging
import random
from collections.abc import Callable
from typing import Any

from firmware_protocol import Node, ProtocolError
from lorafix.config import Settings
from lorafix.config.radios import PacketRadio
from lorafix.daemon.node.state import BeaconState, StateError, state_path
from lorafix.readings.reading import Packet
from lorafix.sources.modems.modem import Modem
from lorafix.system.backoff import Backoff
from lorafix.system.storage import state_directory

RADIO_POLL_S = 0.25  # while it is not connected
LONGEST_RETRY_S = 60.0  # of the state file
FAILURES_WORTH_NAMING = 3  # transmissions in a row

log = logging.getLogger(__name__)


def _now_s() -> float:
    """Monotonic."""
    return asyncio.get_running_loop().time()


class _NotReservedError(Exception):
    """Interrupts the making of a beacon, so that its counters can be stored off the event loop."""

    def __init__(self, counter: int) -> None:
        self.counter = counter


class Beaconer:
    """Give `hear` every packet from `radio`, and run both. `on_sent` gets each beacon that has gone out.

    Settings that forbid beaconing are a ValueError; loading has refused them if `config.beacon` is set.
    """

    def __init__(
        self,
        settings: Settings,
        config: PacketRadio,
        radio: Modem[Any],
        on_sent: Callable[[Packet], None] = lambda packet: None,
    ) -> None:
        self.problem: str | None = None  # why nothing is sent although the radio is connected
        self._config = config.node_config(settings.air, settings.beacon, settings.network.key_bytes or b"")
        self._name, self._radio, self._on_sent = config.node, radio, on_sent
        self._path = state_path(state_directory(), self._config.node)
        self._node: Node | None = None
        self._stored_counter = 0
        self._failures = 0
        self._schedule_moved = asyncio.Event()

    def hear(self, packet: Packet) -> str | None:
        """Note a neighbour. If the packet is no fresh beacon of this site, the result is the reason."""
        if self._node:
            try:
                self._node.hear(packet.payload, packet.rssi_dbm, packet.snr_db, _now_s())
            except ProtocolError as error:
                return error.reason
            self._schedule_moved.set()
        return None

    async def run(self) -> None:
        """Beacon until cancelled. While the state cannot be read or written, nothing is sent."""
        backoff = Backoff(longest_s=LONGEST_RETRY_S)
        while True:
            try:
                await self._beacon()
            except StateError as error:
                self._name_problem(str(error))
            await asyncio.sleep(backoff.next_s())

    async def _beacon(self) -> None:
        state = await asyncio.to_thread(BeaconState.load, self._path)
        started_s, self._stored_counter = _now_s(), state.counter
        self._node = node = Node(
            self._config,
            counter=state.counter,
            reserve=self._require_stored,
            now_s=started_s,
            seed=random.getrandbits(32),
        )
        # The last run may have transmitted a moment ago. Node allows for that, but only for today's settings.
        silent_until_s = started_s + state.silence_s
        while True:
            await self._wait_for_turn(node, silent_until_s)
            try:
                payload = node.beacon(_now_s())
            except _NotReservedError as needed:
                await self._store(needed.counter)
                continue
            if payload:
                await self._transmit(payload)
                # Node counts from when it made the beacon, but a modem may have been slow to send it.
                silent_until_s = _now_s() + self._silence_s(len(payload))

    async def _wait_for_turn(self, node: Node, silent_until_s: float) -> None:
        while True:
            wait_s = max(node.due_s, silent_until_s) - _now_s()
            if wait_s <= 0 and self._radio.status.connected:
                return
            self._schedule_moved.clear()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(wait_s if wait_s > 0 else RADIO_POLL_S):
                    await self._schedule_moved.wait()

    def _silence_s(self, size: int) -> float:
        """What the duty cycle demands after the end of a beacon of this size."""
        profile = self._config.profile
        return profile.spacing_ms(size, self._config.largest_bytes) / 1000 - profile.airtime_s(size)

    def _require_stored(self, counter: int) -> None:
        if counter > self._stored_counter:
            raise _NotReservedError(counter)

    async def _store(self, counter: int) -> None:
        state = BeaconState(version=1, counter=counter, silence_s=self._silence_s(self._config.largest_bytes))
        await asyncio.to_thread(state.save, self._path)
        self._stored_counter = counter

    async def _transmit(self, payload: bytes) -> None:
        if await self._radio.transmit(payload):
            log.debug("beacon sent", extra={"node": self._config.node, "bytes": len(payload)})
            if self.problem:
                log.info("beaconing again", extra={"node": self._config.node})
            self._failures, self.problem = 0, None
            self._on_sent(Packet(payload, self._name, 0.0, None))
            return
        self._failures += 1
        if self._failures >= FAILURES_WORTH_NAMING:
            self._name_problem(
                f"{self._radio.status.source} does not transmit: check its power supply, that its "
                "firmware can send, and that nothing keeps the channel busy"
            )

    def _name_problem(self, problem: str) -> None:
        if problem != self.problem:
            log.error("not beaconing", extra={"node": self._config.node, "problem": problem})
        self.problem = problem
