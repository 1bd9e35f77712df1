"""Device-free presence in the daemon: fed on the event loop, and worked out on a thread."""

import asyncio
import math
from collections.abc import Callable
from functools import partial

from lorafix.presence.events import PresenceReports
from lorafix.presence.monitor import Monitor, Step
from lorafix.presence.types import Image, Method, Presence
from lorafix.readings.columns import Readings
from lorafix.site.model import Site
from lorafix.system.problems import Problems
from lorafix.system.threads import in_thread
from lorafix.track.events import (
    Event,
    Output,
    SiteChanged,
)

PERIOD_S, TRACKING_PERIOD_S = 1.0, 0.5
# An update takes 3 kB for each reading. A radio gives far fewer, but a fast replay or a backlog may not.
MAX_WAITING = 10_000  # readings; the oldest are dropped
STARTING = Presence("none", "no readings yet", None, None)
FAILED = Presence("none", "the tracker failed and is starting again", None, None)


class Sensing(Output):
    """An output, which in turn emits the events of presence/events.py. Its times are those of `clock`."""

    def __init__(
        self, method: Method, emit: Callable[[Event], None], problems: Problems, clock: Callable[[], float]
    ) -> None:
        self.latest = STARTING
        self._emit, self._problems, self._clock = emit, problems, clock
        self._site, self._reports = Site(), PresenceReports()
        self._monitor = Monitor(self._site, method)
        self._lock = asyncio.Lock()  # the monitor is used by one thread at a time
        self._events: list[Event] = []
        self._readings: list[Readings] = []
        self._emptied = False
        self._busy_since_s = math.inf

    @property
    def period_s(self) -> float:
        """How often it can use new readings."""
        return TRACKING_PERIOD_S if self.latest.capability == "tracking" else PERIOD_S

    def busy_for_s(self) -> float:
        return max(0.0, self._clock() - self._busy_since_s)

    def handle(self, event: Event) -> None:
        self._events.append(event)
        if isinstance(event, SiteChanged):
            self._site = event.site

    def add(self, readings: Readings) -> None:
        if len(readings):
            self._readings.append(readings.rows(slice(-MAX_WAITING, None)))
            while sum(map(len, self._readings)) > MAX_WAITING:
                del self._readings[0]

    def mark_empty(self) -> None:
        self._emptied = True

    async def run(self) -> None:
        self._publish(self.latest, {})  # replaces what an earlier run left on the broker
        while True:
            await asyncio.sleep(self.period_s)
            await self.update()

    async def update(self) -> None:
        async with self._lock:
            self._busy_since_s = now_s = self._clock()
            for event in self._events:
                self._monitor.handle(event)
            work = partial(self._step, now_s, self._readings, self._emptied)
            self._events, self._readings, self._emptied = [], [], False
            try:
                step = await in_thread(work)
            except Exception as error:  # noqa: BLE001 - positions must carry on
                problem = f"the presence tracker failed ({error!r}) and starts again"
                self._problems.set("presence", problem, error)
                self._monitor.restart()
                self._publish(FAILED, {})
            else:
                self._problems.set("presence", None)
                self._publish(step.presence, step.occupancy)
            finally:
                self._busy_since_s = math.inf

    async def image(self, floor: int = 0) -> Image | None:
        async def locked() -> Image | None:
            async with self._lock:
                trackers = self._monitor.trackers
                return await in_thread(trackers[floor].image) if 0 <= floor < len(trackers) else None

        return await asyncio.shield(locked())  # a client that leaves must not release the lock early

    def _step(self, now_s: float, batches: list[Readings], emptied: bool) -> Step:
        if emptied:
            self._monitor.mark_empty()
        for readings in batches:
            self._monitor.add(readings)
        return self._monitor.update(now_s)

    def _publish(self, presence: Presence, occupancy: dict[str, float | None]) -> None:
        self.latest = presence
        zones = {zone.id: occupancy.get(zone.id) for zone in self._site.zones}  # it may just have changed
        for event in self._reports.events(self._clock(), presence, zones):
            self._emit(event)
