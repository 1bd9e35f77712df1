"""Reconciling the daemon with what an earlier run left on the broker."""

import asyncio
import contextlib
import time
from collections.abc import Sequence

from lorafix.broker.client import Broker
from lorafix.broker.session import Message
from lorafix.broker.topics import Topics
from lorafix.daemon.state import are_of_another
from lorafix.limits import MAX_MESSAGE_BYTES
from lorafix.outputs.messages import SavedPosition
from lorafix.site.ids import is_id
from lorafix.track.events import Event, NodeForgotten, Output, PositionChanged
from lorafix.track.pipeline import Pipeline

RETAINED_WITHIN_S = 1.5  # of connecting, the broker has sent what it holds


class Reconciler:
    """After a crash the broker is ahead of the state file; after its own restart it may hold nothing."""

    def __init__(
        self, broker: Broker, topics: Topics, pipeline: Pipeline, publishers: Sequence[Output]
    ) -> None:
        self._broker, self._topics, self._pipeline, self._publishers = broker, topics, pipeline, publishers
        self._left: dict[str, SavedPosition | None] = {}
        self._found = asyncio.Event()
        self.done = asyncio.Event()  # with the first connection's messages
        for leaf in ("availability", "position"):
            broker.subscribe(topics.every("nodes", leaf), self._note)
        for stale in (topics.presence, topics.every("zones", "occupancy")):
            broker.subscribe(stale, self._clear_unless_ours)

    async def run(self) -> None:
        await self._broker.connected.wait()
        await asyncio.sleep(RETAINED_WITHIN_S)
        self._adopt()
        self._publish_last_positions()
        self.done.set()
        while await self._found.wait():  # a slow broker, or a later connection
            await asyncio.sleep(RETAINED_WITHIN_S)
            self._adopt()

    def _publish_last_positions(self) -> None:
        """Those that this run has not yet replaced."""
        anchors = self._pipeline.site.anchors
        for node in self._pipeline.nodes():
            anchor = node.position.status == "anchor" or node.id in anchors  # the site says where those are
            if not (node.time_s is None or anchor or self._broker.holds(self._topics.position(node.id))):
                self._publish(PositionChanged(time.time(), node))

    def _note(self, message: Message) -> None:
        """A node that an earlier run left on the broker."""
        if message.retained and is_id(node_id := Topics.id_in(message.topic)):
            self._left.setdefault(node_id, None)
            if message.topic.endswith("/position") and len(message.payload) <= MAX_MESSAGE_BYTES:
                with contextlib.suppress(ValueError):
                    self._left[node_id] = SavedPosition.model_validate_json(message.payload)
            self._found.set()

    def _adopt(self) -> None:
        """Take up those nodes with any later position, unless their metres are another site's."""
        left, self._left = self._left, {}
        self._found.clear()
        site, roster = self._pipeline.site, self._pipeline.roster
        foreign = are_of_another(site, {name: fix for name, fix in left.items() if fix})
        for node_id, fix in left.items():
            from_lost_origin = fix and fix.latitude is not None and site.origin is None
            if foreign or from_lost_origin:
                if node_id not in roster.by_id:
                    self._publish(NodeForgotten(time.time(), node_id, requested=False))
            elif node_id in roster.by_id or not roster.full:
                node = roster.add(node_id, self._pipeline.clock())
                if fix:
                    self._pipeline.reports.restore(node, fix.state(node_id))

    def _publish(self, event: Event) -> None:
        for publisher in self._publishers:
            publisher.handle(event)

    def _clear_unless_ours(self, message: Message) -> None:
        """What an earlier run said of people must not outlive its zone, or the switch."""
        if message.retained and not self._broker.holds(message.topic):
            self._broker.clear(message.topic)
