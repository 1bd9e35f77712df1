"""The configured radios, each joined to whatever wants its packets."""

from collections.abc import Callable, Coroutine, Iterator, Sequence
from functools import partial
from typing import Any, Protocol

from firmware_protocol import ProtocolError, decode_beacon, encode_envelope
from lorafix.broker.client import Broker
from lorafix.broker.topics import Topics
from lorafix.config import Settings
from lorafix.config.radios import LorawanRadio, MqttRadio, PacketRadio, ReplayRadio, TextRadio
from lorafix.daemon.node import Beaconer
from lorafix.readings.reading import Packet, Reading
from lorafix.sources import serial_radios
from lorafix.sources.base import Radio, Sink
from lorafix.sources.forwarded import Forwarded
from lorafix.system.problems import Problem


class GatewaySink(Sink, Protocol):
    def sent(self, payload: bytes, node: str) -> None:
        """A beacon of the gateway's own."""


class _Junction:
    """The sink of one packet radio: its own neighbour table and the solving gateway get a copy."""

    def __init__(
        self, config: PacketRadio, sink: GatewaySink, key: bytes, forward: Callable[[bytes], None]
    ) -> None:
        self.beaconer: Beaconer | None = None
        self._config, self._sink, self._key, self._forward = config, sink, key, forward

    def packet(self, packet: Packet) -> None:
        if self.beaconer:
            self.beaconer.hear(packet)
        self._sink.packet(packet)
        self._pass_on(packet)

    def sent(self, payload: bytes) -> None:
        """Our own beacon gives no reading, but dates the readings that others took of it."""
        self._sink.sent(payload, self._config.node)
        self._pass_on(Packet(payload, self._config.node, 0.0, None))

    def reading(self, reading: Reading) -> None:
        self._sink.reading(reading)

    def rejected(self, reason: str) -> None:
        self._sink.rejected(reason)

    def _pass_on(self, packet: Packet) -> None:
        if self._config.forward:
            try:
                decode_beacon(packet.payload, self._key)
            except ProtocolError:
                return  # other people's traffic stays off the broker; the sink has counted it
            self._forward(encode_envelope(packet, self._key))


class Receivers:
    """`sinks` has one for each radio. Rarely used kinds are imported on demand, to start quickly."""

    def __init__(
        self,
        settings: Settings,
        key: bytes,
        broker: Broker,
        sinks: Sequence[GatewaySink],
        first_counter: int = 0,
    ) -> None:
        self.radios: list[Radio] = []
        self.beaconers: list[Beaconer] = []
        self._sinks: list[Sink] = []
        topics = Topics(settings.site.id)
        for config, sink in zip(settings.radios, sinks, strict=True):
            radio: Radio
            own_sink: Sink = sink
            if isinstance(config, TextRadio):
                radio = serial_radios.create(config, settings.air)
            elif isinstance(config, PacketRadio):
                radio = transceiver = serial_radios.create(config, settings.air, key)
                forward = partial(broker.send, topics.gateway(config.node, "frames"))
                own_sink = junction = _Junction(config, sink, key, forward)
                if config.beacon:
                    junction.beaconer = Beaconer(settings, config, transceiver, junction.sent)
                    self.beaconers.append(junction.beaconer)
            elif isinstance(config, MqttRadio):
                radio = Forwarded(broker, topics, key)
            elif isinstance(config, LorawanRadio):
                from lorafix.sources.lorawan.source import NetworkServer

                radio = NetworkServer(config, settings.mqtt)
            elif isinstance(config, ReplayRadio):
                from lorafix.sources.replay import FileReplay

                radio = FileReplay(config)
            else:
                from lorafix.sources.simulated import Simulated

                radio = Simulated(
                    config, settings.air, settings.beacon, key, settings.to_site(), first_counter
                )
            self.radios.append(radio)
            self._sinks.append(own_sink)
        self.statuses = [radio.status for radio in self.radios]

    def jobs(self) -> dict[str, Coroutine[Any, Any, None]]:
        """By task name."""
        pairs = enumerate(zip(self.radios, self._sinks, strict=True), 1)
        jobs = {f"radio {number}": radio.run(sink) for number, (radio, sink) in pairs}
        return jobs | {
            f"beacons {number}": beaconer.run() for number, beaconer in enumerate(self.beaconers, 1)
        }

    def problems(self) -> Iterator[Problem]:
        deaf = not any(status.connected for status in self.statuses)
        for status in self.statuses:
            if status.problem:
                yield Problem.of("radio_unavailable", status.problem, blocking=deaf, subject=status.source)
        for beaconer in self.beaconers:
            if beaconer.problem:
                yield Problem.of("not_beaconing", beaconer.problem)
