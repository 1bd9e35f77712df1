"""The configured radios, each joined to whatever wants its packets."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Protocol, TypeVar

from firmware_protocol import Envelope, ProtocolError, decode_beacon, encode_envelope
from lorafix.broker.client import Broker
from lorafix.broker.topics import Topics
from lorafix.config import Settings
from lorafix.config.radios import AnyRadio, LorawanRadio, MqttRadio, PacketRadio, ReplayRadio, TextRadio
from lorafix.daemon.node.beaconer import Beaconer
from lorafix.daemon.reception import refusal_problem
from lorafix.readings.reading import Packet
from lorafix.sources import serial_radios
from lorafix.sources.base import Radio, UplinkSink
from lorafix.sources.forwarded import Forwarded
from lorafix.system.lifetime import Run
from lorafix.system.problems import Problem

_T = TypeVar("_T")


class GatewaySink(UplinkSink, Protocol):
    """It also gets the gateway's own beacons, which date the readings that others took of them."""

    frames: Counter[str]  # by outcome


class _RadioSink:
    """Hands what one radio delivers to the gateway, and counts the outcomes until one is accepted."""

    def __init__(self, gateway: GatewaySink) -> None:
        self.frames: Counter[str] = Counter()
        self.beaconer: Beaconer | None = None
        self.forward: Callable[[Packet], None] = lambda packet: None
        self._gateway = gateway
        self.reading = partial(self._counted, gateway.reading)
        self.uplink = partial(self._counted, gateway.uplink)
        self.rejected = partial(self._counted, gateway.rejected)

    def packet(self, packet: Packet) -> None:
        if self.beaconer:
            self.beaconer.hear(packet)
        self._counted(self._gateway.packet, packet)
        self.forward(packet)

    def sent(self, own_beacon: Packet) -> None:
        self._gateway.packet(own_beacon)
        self.forward(own_beacon)

    def _counted(self, take: Callable[[_T], None], item: _T) -> None:
        before = None if self.frames["accepted"] else self._gateway.frames.copy()
        take(item)
        if before is not None:
            self.frames += self._gateway.frames - before


class Receivers:
    def __init__(
        self, settings: Settings, key: bytes, broker: Broker, gateway: GatewaySink, first_counter: int = 0
    ) -> None:
        self._settings, self._key, self._broker, self._gateway = settings, key, broker, gateway
        self._topics, self._first_counter = Topics(settings.site.id), first_counter
        self._sinks = [_RadioSink(gateway) for _ in settings.radios]
        self.radios = list(map(self._radio, settings.radios, self._sinks))
        self.statuses = [radio.status for radio in self.radios]

    def jobs(self) -> dict[str, Run]:
        jobs: dict[str, Run] = {}
        for number, (radio, sink) in enumerate(zip(self.radios, self._sinks, strict=True), 1):
            jobs[f"radio {number}"] = partial(radio.run, sink)
            if sink.beaconer:
                jobs[f"beacons {number}"] = sink.beaconer.run
        return jobs

    def problems(self) -> Iterator[Problem]:
        deaf = not any(status.connected for status in self.statuses)
        for status in self.statuses:
            if status.problem:
                yield Problem.of("radio_unavailable", status.problem, blocking=deaf, subject=status.source)
        for sink in self._sinks:
            if sink.beaconer and sink.beaconer.problem:
                yield Problem.of("not_beaconing", sink.beaconer.problem)

    def refusals(self) -> Iterator[Problem]:
        """Of a radio that is set up wrongly, which the others would hide."""
        for number, (config, sink) in enumerate(zip(self._settings.radios, self._sinks, strict=True), 1):
            alone = self._gateway.frames["accepted"] and not sink.frames["accepted"]
            if alone and (found := refusal_problem(sink.frames, isinstance(config, LorawanRadio))):
                name = f"radio {number}"
                yield Problem(found.code, f"on {name}, {found.cause}", found.fix, subject=name)

    def _radio(self, config: AnyRadio, sink: _RadioSink) -> Radio:
        """Rarely used kinds are imported on demand, to start quickly."""
        settings, key = self._settings, self._key
        if isinstance(config, TextRadio):
            return serial_radios.create(config, settings.air)
        if isinstance(config, PacketRadio):
            radio = serial_radios.create(config, settings.air, key)
            if config.forward:
                sink.forward = self._forward
            if config.beacon:
                sink.beaconer = Beaconer(settings, config, radio, sink.sent)
            return radio
        if isinstance(config, MqttRadio):
            return Forwarded(self._broker, self._topics, key)
        if isinstance(config, LorawanRadio):
            from lorafix.sources.lorawan.source import NetworkServer

            return NetworkServer(config, settings.mqtt)
        if isinstance(config, ReplayRadio):
            from lorafix.sources.replay import FileReplay

            return FileReplay(config)
        from lorafix.sources.simulated import Simulated

        return Simulated(config, settings.air, settings.beacon, key, settings.to_site(), self._first_counter)

    def _forward(self, packet: Packet) -> None:
        try:
            decode_beacon(packet.payload, self._key)
        except ProtocolError:
            return  # other people's traffic stays off the broker; the sink has counted it
        envelope = encode_envelope(Envelope(*packet), self._key)
        self._broker.send(self._topics.gateway(packet.receiver, "frames"), envelope)
