"""A process that is only a node."""

import asyncio
import signal

import structlog

from gateway.node.beaconer import Beaconer
from gateway.radios import serial_radios
from gateway.radios.base import Packet, Reading
from gateway.settings import Settings
from gateway.settings.radios import PacketRadio
from gateway.systemd import Notifier

log = structlog.get_logger()


class _Ear:
    """The sink of a node's radio. With nobody to count bad input, it names each kind once."""

    def __init__(self, beaconer: Beaconer) -> None:
        self._beaconer = beaconer
        self._named: set[str] = set()

    def packet(self, packet: Packet) -> None:
        if reason := self._beaconer.hear(packet):
            self.rejected(reason)

    def reading(self, reading: Reading) -> None:
        self.rejected("not_a_packet")

    def rejected(self, reason: str) -> None:
        if reason not in self._named:
            self._named.add(reason)
            log.info("ignoring some of what the radio hears", reason=reason)


class NodeService:
    def __init__(self, settings: Settings) -> None:
        """A ValueError says why these settings make no node."""
        configs = [radio for radio in settings.radios if isinstance(radio, PacketRadio)]
        if len(configs) != 1:
            raise ValueError(
                f"a node needs one [[radios]] table with a modem or a framed bridge, not {len(configs)}"
            )
        [self._config] = configs
        if "beacon" in self._config.model_fields_set and not self._config.beacon:
            raise ValueError("a node always beacons: remove beacon = false from [[radios]]")
        self._radio = serial_radios.create(self._config, settings.air, settings.network.key_bytes)
        self._beaconer = Beaconer(settings, self._config, self._radio)

    async def run(self) -> None:
        """Until SIGTERM or SIGINT."""
        stop, notifier = asyncio.Event(), Notifier()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        async with asyncio.TaskGroup() as group:
            tasks = [
                group.create_task(self._radio.run(_Ear(self._beaconer)), name="radio"),
                group.create_task(self._beaconer.run(), name="beacons"),
                # Either task's death ends the process and their waits are bounded: only the loop can hang.
                group.create_task(notifier.watchdog(lambda: True), name="watchdog"),
            ]
            notifier.ready()
            log.info("node started", node=self._config.node)
            await stop.wait()
            notifier.stopping()
            for task in tasks:
                task.cancel()
