"""A gateway that only forwards what it hears. It keeps off the site's own topics, `status` included."""

import logging
import time
from collections import Counter

from firmware_protocol import ProtocolError, decode_beacon
from lorafix.broker.client import Broker
from lorafix.broker.topics import Topics
from lorafix.config import Settings
from lorafix.config.radios import PacketRadio
from lorafix.daemon.health import Health
from lorafix.daemon.receivers import Receivers
from lorafix.daemon.reception import SHORTEST_WAIT_S, WAIT_INTERVALS, SilenceCheck
from lorafix.readings.reading import Packet
from lorafix.site.ids import loose_id
from lorafix.system.lifetime import on_hangup, run_until_stopped
from lorafix.system.problems import Problem, Problems

log = logging.getLogger(__name__)


class Forwarder:
    """It is its radios' sink, and only counts."""

    def __init__(self, settings: Settings) -> None:
        self._name = next(radio.node for radio in settings.radios if isinstance(radio, PacketRadio))
        self._key, topics = settings.network.key_bytes or b"", Topics(settings.site.id)
        self.frames: Counter[str] = Counter(accepted=0)
        self._broker = Broker(settings.mqtt, topics.gateway(self._name, "status"))
        self._receivers = Receivers(settings, self._key, self._broker, self)
        radios, problems = self._receivers.statuses, Problems(time.monotonic)
        self._health = Health(
            topics.gateway(self._name, "health"),
            self._broker,
            radios,
            problems,
            lambda: {"frames": dict(self.frames)},
            lambda: None if self.frames["accepted"] else "the first beacon",
        )
        self._silence = SilenceCheck(self.frames, radios, settings)
        self._next_beacon_by_s = time.monotonic() + self._silence.first_wait_s
        problems.watch(self._receivers.problems, logged=True)
        problems.watch(self._silence_problems)
        problems.watch(self._broker.problems)

    async def run(self) -> None:
        on_hangup(lambda: log.info("a forwarder has nothing to reload"))
        jobs = {"broker": self._broker.run, "health": self._health.run, **self._receivers.jobs()}
        await run_until_stopped(jobs, {"node": self._name})

    def packet(self, packet: Packet) -> None:
        try:
            beacon = decode_beacon(packet.payload, self._key)
        except ProtocolError as error:
            self.rejected(error.reason)
            return
        if str(beacon.node) != loose_id(packet.receiver):  # our own beacons say nothing of whether we hear
            self.frames["accepted"] += 1
            wait_s = max(SHORTEST_WAIT_S, WAIT_INTERVALS * beacon.interval_s)
            self._next_beacon_by_s = max(self._next_beacon_by_s, time.monotonic() + wait_s)

    def reading(self, reading: object) -> None:
        self.rejected("not_a_packet")

    uplink = reading

    def rejected(self, reason: str) -> None:
        self.frames[reason] += 1

    def _silence_problems(self) -> list[Problem]:
        problem = self._silence.problem(overdue=time.monotonic() > self._next_beacon_by_s)
        return [problem] if problem else []
