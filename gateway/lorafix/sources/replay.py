"""A links file played as if a radio were hearing it."""

import asyncio

import numpy as np

from lorafix.arrays import Floats, Indices
from lorafix.config.radios import ReplayRadio
from lorafix.files import read_links
from lorafix.readings.columns import Readings
from lorafix.sources.base import RadioStatus, Sink

UNTIMED_ROUND_S = 1.0  # without times, each link is heard about this often
BATCH = 256  # readings between turns of the event loop


def _schedule(recording: Readings) -> tuple[Indices, Floats, float]:
    """The rows in order of play, their seconds from the start, and the length of one pass."""
    time_s = recording.time_s
    if not recording.timed:
        time_s = np.arange(len(recording)) * UNTIMED_ROUND_S / recording.count_links()
    order = np.argsort(time_s, kind="stable")
    due_s = time_s[order] - time_s[order[0]]
    gaps_s = np.diff(np.unique(due_s))
    return order, due_s, due_s[-1] + (float(np.median(gaps_s)) if len(gaps_s) else UNTIMED_ROUND_S)


class FileReplay:
    """Reads the whole file when made, so that a bad one is an InputError at start-up."""

    def __init__(self, config: ReplayRadio) -> None:
        self.status = RadioStatus(config.kind, str(config.file))
        self._config = config
        self._recording = read_links(config.file)
        self._order, self._due_s, self._pass_s = _schedule(self._recording)

    async def run(self, sink: Sink) -> None:
        self.status.connected = True
        await self._play(sink)
        while self._config.repeat:
            await self._play(sink)
        self.status.connected = False
        self.status.problem = "the file has ended; set repeat = true to play it again"
        await asyncio.Event().wait()

    async def _play(self, sink: Sink) -> None:
        clock, speed = asyncio.get_running_loop().time, self._config.speed
        began, done = clock(), 0
        while done < len(self._order):
            await asyncio.sleep(began + self._due_s[done] / speed - clock())
            due = int(np.searchsorted(self._due_s, (clock() - began) * speed, side="right"))
            rows = self._order[done : min(due, done + BATCH)]
            for reading in self._recording.rows(rows).one_by_one():
                sink.reading(reading._replace(time_s=None))
            done += len(rows)
        await asyncio.sleep(began + self._pass_s / speed - clock())
