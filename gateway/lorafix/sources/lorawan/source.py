"""The `chirpstack` and `things-stack` radios: a network server's uplink events, over MQTT."""

import asyncio
import logging
from functools import partial
from typing import cast

from lorafix.broker.client import Broker
from lorafix.broker.session import Message
from lorafix.config.radios import LorawanRadio
from lorafix.config.services import Mqtt
from lorafix.readings.lorawan.events import parse_event
from lorafix.sources.base import RadioStatus, Sink, UplinkSink

STATUS_POLL_S = 0.5

log = logging.getLogger(__name__)


class NetworkServer:
    """It has a connection of its own even to our broker, on which it only subscribes."""

    def __init__(self, config: LorawanRadio, ours: Mqtt) -> None:
        self.status = RadioStatus(config.kind, config.topic_filter)
        self._config = config
        self._logged: set[str | None] = set()  # None stands for being connected
        table = f"[[radios]] ({config.kind})" if config.model_fields_set & {"host", "username"} else "[mqtt]"
        self._broker = Broker(config.broker(ours), None, table)

    async def run(self, sink: Sink) -> None:
        self._broker.subscribe(self.status.source, partial(self._receive, cast(UplinkSink, sink)))
        async with asyncio.TaskGroup() as group:
            group.create_task(self._broker.run(), name=f"{self._config.kind} broker")
            while True:
                self._follow_broker()
                await asyncio.sleep(STATUS_POLL_S)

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
