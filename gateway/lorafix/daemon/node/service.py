"""A process that is only a node."""

import logging

from lorafix.config import Settings
from lorafix.config.radios import PacketRadio
from lorafix.daemon.node.beaconer import Beaconer
from lorafix.readings.reading import Packet, Reading
from lorafix.sources import serial_radios
from lorafix.system.lifetime import run_until_stopped

log = logging.getLogger(__name__)


class NodeService:
    """It is its radio's sink. With nobody to count bad input, it names each kind once."""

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
        self._named: set[str] = set()

    async def run(self) -> None:
        """Until SIGTERM or SIGINT."""
        jobs = {"radio": lambda: self._radio.run(self), "beacons": self._beaconer.run}
        await run_until_stopped(jobs, {"node": self._config.node})

    def packet(self, packet: Packet) -> None:
        if reason := self._beaconer.hear(packet):
            self.rejected(reason)

    def reading(self, reading: Reading) -> None:
        self.rejected("not_a_packet")

    def rejected(self, reason: str) -> None:
        if reason not in self._named:
            self._named.add(reason)
            log.info("ignoring some of what the radio hears", extra={"reason": reason})
