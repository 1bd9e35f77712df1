"""A file's readings through the daemon's own stages, on the file's clock."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from lorafix.locate.references.pacing import Lessons
from lorafix.locate.references.survey import Survey
from lorafix.locate.types import Notice, Options
from lorafix.readings.columns import Readings
from lorafix.site.model import Site
from lorafix.track.events import Event
from lorafix.track.pipeline import INTERVAL_S, LONGEST_PAUSE_S, TICK_S, Pipeline

QUIET_SHARE = 0.1  # while nothing is heard, each tick lasts this share of the silence so far


class TrackReplay:
    """Iterate once, for the events. Each rests only on readings from up to its own time."""

    def __init__(
        self,
        readings: Readings,
        site: Site,
        options: Options | None = None,
        survey: Survey | None = None,
        progress: Callable[[float], None] | None = None,
        interval_s: float = INTERVAL_S,
    ) -> None:
        in_order = bool((np.diff(readings.time_s) >= 0).all())
        self._readings = readings if in_order else readings.rows(np.argsort(readings.time_s, kind="stable"))
        self._progress, self._interval_s = progress, interval_s
        self._now_s = float(readings.time_s.min()) if len(readings) else 0.0
        self._solved_s = -math.inf
        self._events: list[Event] = []
        self._warnings: dict[tuple[str, str | None], Notice] = {}
        clock, emit = lambda: self._now_s, self._events.append
        self.pipeline = Pipeline(site, clock, emit, options=options, interval_s=interval_s)
        self._lessons = Lessons(self._readings, survey.references if survey else ())

    @property
    def warnings(self) -> list[Notice]:
        """All that have stood at any time."""
        return list(self._warnings.values())

    def __iter__(self) -> Iterator[Event]:
        times_s, done = self._readings.time_s, 0
        while done < len(times_s):
            next_s = math.ceil(times_s[done] / TICK_S) * TICK_S
            if done:
                quiet_s = QUIET_SHARE * (self._now_s - times_s[done - 1])
                pause_s = TICK_S if self.pipeline.waiting else max(quiet_s, self._interval_s)
                next_s = min(next_s, self._now_s + math.ceil(pause_s / TICK_S) * TICK_S)
            until = int(np.searchsorted(times_s, next_s, side="right"))
            for reading in self._readings.rows(slice(done, until)).one_by_one():
                self._now_s = reading.time_s or 0.0
                self.pipeline.ingest.reading(reading)
            done = until
            yield from self._step(next_s)
            if self._progress:
                self._progress(done / len(times_s))
        # What the next solve would make of the last readings, if they are a large part of all.
        young = len(times_s) > 0 and self._solved_s < times_s[len(times_s) // 2]
        yield from self._step(self._now_s + max(self._interval_s, LONGEST_PAUSE_S), forced=bool(young))

    def _step(self, now_s: float, forced: bool = False) -> Iterator[Event]:
        self._now_s, pipeline = now_s, self.pipeline
        pipeline.tick()
        if (survey := self._lessons.due(now_s)) is not None:
            pipeline.teach(survey)
        if job := pipeline.prepare(forced):
            self._solved_s = now_s
            pipeline.finish(job, *job.run())
        self._warnings.update({(notice.code, notice.node): notice for notice in pipeline.notices.current()})
        yield from self._events
        self._events.clear()
