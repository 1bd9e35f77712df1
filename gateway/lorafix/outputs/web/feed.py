"""Server-sent events. Each is encoded once for all clients, who get only the latest of each kind."""

import asyncio
import json
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager

from lorafix.outputs.web import views
from lorafix.outputs.web.output import WebOutput

TICK_S = 0.5
NODES_PER_S = 500  # a larger site's table is sent less often, so that its cost stays the same
LAST_SEEN_S = 3.0  # the table is sent this often even without an event, for when each node was heard
FORMAT_VERSION = 2

log = logging.getLogger(__name__)


class Feed:
    """Reads the source only while somebody watches."""

    def __init__(self, output: WebOutput) -> None:
        self.clients = 0
        self._output, self._source = output, output.source
        self._events: dict[str, bytes] = {}
        self._watched, self._ticked = asyncio.Event(), asyncio.Event()
        self._forget_sent()

    async def run(self) -> None:
        """The image may wait for a worker, and must not hold up the rest."""
        async with asyncio.TaskGroup() as group:
            group.create_task(self._repeat(self._read_state), name="map state")
            group.create_task(self._repeat(self._read_image), name="map image")

    @contextmanager
    def watching(self) -> Iterator[None]:
        self.clients += 1
        self._watched.set()
        try:
            yield
        finally:
            self.clients -= 1
            if not self.clients:
                self._watched.clear()
                self._forget_sent()

    async def events(self) -> AsyncIterator[bytes]:
        """One client's stream, inside `watching`. Nothing queues: a client that falls behind skips ahead."""
        sent: dict[str, bytes] = {}
        while True:
            ticked = self._ticked
            for kind in list(self._events):
                if (event := self._events.get(kind)) and event != sent.get(kind):
                    sent[kind] = event
                    yield event
            await ticked.wait()

    async def _repeat(self, read: Callable[[], Awaitable[None]]) -> None:
        failing = False
        while True:
            await self._watched.wait()
            try:
                if self.clients:
                    await read()
                failing = False
            except Exception:
                if not failing:
                    log.exception("the map cannot read the daemon's state")
                failing = True
            await asyncio.sleep(TICK_S)

    def _forget_sent(self) -> None:
        self._events.clear()
        self._site_sent: object = None
        self._nodes_sent, self._nodes_due_s = -1, 0.0

    async def _read_state(self) -> None:
        output, source, now_s = self._output, self._source, time.monotonic()
        self._events.pop("tick", None)  # it vouches for the rest, so a failure below must leave none
        plans = output.check_plans()
        if (output.site_changes, plans) != self._site_sent:
            site = views.site(output.site, plans, output.web, has_history=source.history is not None)
            self._put("site", {"v": FORMAT_VERSION, "revision": output.site_changes, **site})
            self._site_sent, self._nodes_due_s = (output.site_changes, plans), 0.0
        if now_s >= self._nodes_due_s + LAST_SEEN_S * (output.node_changes == self._nodes_sent):
            nodes = source.nodes()
            self._put("nodes", views.node_table(nodes))
            self._nodes_sent, self._nodes_due_s = output.node_changes, now_s + len(nodes) / NODES_PER_S
        self._put("health", source.health())
        self._put("presence", source.presence())
        self._put("tick", {"clock_s": round(now_s, 2), "time_s": round(time.time(), 2)})
        self._ticked.set()
        self._ticked = asyncio.Event()

    async def _read_image(self) -> None:
        pictures = []
        try:
            for index, floor in enumerate(self._output.site.floors):
                if self._source.image and (image := await self._source.image(index)):
                    pictures.append({"floor": floor.id, **views.picture(image)})
        finally:  # after a failure the last image would pass for a live one
            if self.clients:
                self._put("image", pictures)

    def _put(self, kind: str, value: object) -> None:
        data = json.dumps(value, separators=(",", ":"), allow_nan=False)
        self._events[kind] = f"event: {kind}\ndata: {data}\n\n".encode()
