"""Packets from other gateways, by way of the broker."""

import asyncio

from firmware_protocol import ProtocolError, decode_envelope
from lorafix.broker.client import Broker
from lorafix.broker.session import Message
from lorafix.broker.topics import Topics
from lorafix.readings.reading import Packet, measurable
from lorafix.site.ids import is_id
from lorafix.sources.base import RadioStatus, Sink

STATUS_POLL_S = 0.5


class Forwarded:
    def __init__(self, broker: Broker, topics: Topics, key: bytes) -> None:
        self.status = RadioStatus("mqtt", topics.every("gateways", "frames"))
        self._broker, self._key = broker, key
        self._sink: Sink | None = None
        broker.subscribe(self.status.source, self._receive)

    async def run(self, sink: Sink) -> None:
        self._sink = sink
        while True:
            upstream = self._broker.status
            self.status.connected, self.status.problem = upstream.connected, upstream.problem
            self.status.reconnects = upstream.reconnects
            await asyncio.sleep(STATUS_POLL_S)

    def _receive(self, message: Message) -> None:
        if self._sink is None:
            return
        try:
            envelope = decode_envelope(message.payload, self._key)
        except ProtocolError as error:
            self._sink.rejected(error.reason)
            return
        if message.retained:
            self._sink.rejected("replay")
        elif not is_id(envelope.receiver):
            self._sink.rejected("bad_id")
        elif not measurable(envelope.rssi_dbm, envelope.snr_db):
            self._sink.rejected("out_of_range")
        else:
            self._sink.packet(Packet(*envelope))
