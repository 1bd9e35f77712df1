"""The `chirpstack` and `things-stack` radios: a network server's uplink events, over MQTT."""

import asyncio
import logging
from collections import deque
from typing import cast

from lorafix.broker.client import Broker
from lorafix.broker.session import Message
from lorafix.config.radios import LorawanRadio
from lorafix.config.services import Mqtt
from lorafix.limits import MAX_UNREAD_BYTES
from lorafix.readings.lorawan.events import parse_event
from lorafix.sources.base import RadioStatus, Sink, UplinkSink
from lorafix.system.threads import on_own_loop

POLL_S = 0.1
MESSAGES_AT_ONCE = 200  # then other tasks have their turn

log = logging.getLogger(__name__)


class NetworkServer:
    """It has a connection of its own even to our broker, on which it only subscribes.

    A broker silently drops what a subscriber is slow to take, and one step of tracking thousands of devices
    is slow enough. So the connection has a thread of its own, which queues the messages.
    """

    def __init__(self, config: LorawanRadio, ours: Mqtt) -> None:
        self.status = RadioStatus(config.kind, config.topic_filter)
        self._config = config
        self._logged: set[str | None] = set()  # None stands for being connected
        table = f"[[radios]] ({config.kind})" if config.model_fields_set & {"host", "username"} else "[mqtt]"
        self._broker = Broker(config.broker(ours), None, table)
        self._waiting: deque[Message] = deque()
        # Running totals, so that each is written by one thread only.
        self._queued_bytes = self._taken_bytes = self._dropped = self._dropped_told = 0

    async def run(self, sink: Sink) -> None:
        self._broker.subscribe(self.status.source, self._queue)
        async with asyncio.TaskGroup() as group:
            group.create_task(on_own_loop(self._broker.run()), name=f"{self._config.kind} broker")
            while True:
                self._follow_broker()
                self._deliver_some(cast(UplinkSink, sink))
                await asyncio.sleep(0 if self._waiting else POLL_S)

    def _queue(self, message: Message) -> None:
        """On the connection's thread."""
        if self._queued_bytes - self._taken_bytes + _size(message) > MAX_UNREAD_BYTES:
            self._dropped += 1
        else:
            self._queued_bytes += _size(message)
            self._waiting.append(message)

    def _deliver_some(self, sink: UplinkSink) -> None:
        for _ in range(min(len(self._waiting), MESSAGES_AT_ONCE)):
            message = self._waiting.popleft()
            self._taken_bytes += _size(message)
            self._receive(sink, message)
        for _ in range(self._dropped - self._dropped_told):
            self._dropped_told += 1
            sink.rejected("overrun")

    def _follow_broker(self) -> None:
        status, broker = self.status, self._broker
        problem = next(
            (f"no uplinks from {status.kind}: {found.message}" for found in broker.problems()), None
        )
        status.connected, status.problem = broker.status.connected and not problem, problem
        status.reconnects = broker.status.reconnects
        if problem and problem not in self._logged:
            self._logged.add(problem)
            self._logged.discard(None)
            log.warning(
                "radio fault", extra={"kind": status.kind, "topic": status.source, "problem": problem}
            )
        elif status.connected and None not in self._logged:
            self._logged.add(None)
            log.info("radio connected", extra={"kind": status.kind, "topic": status.source})

    def _receive(self, sink: UplinkSink, message: Message) -> None:
        outcome = "retained" if message.retained else parse_event(message.payload, self._config.kind)
        if isinstance(outcome, str):
            sink.rejected(outcome)
        else:
            self._logged &= {None}  # it works, so the next fault is news
            sink.uplink(outcome if self._config.gps_references else outcome._replace(fix=None))


def _size(message: Message) -> int:
    return len(message.topic) + len(message.payload)
