"""A history on clocks that the caller sets."""

import asyncio
import time

from lorafix.config.services import HistorySettings
from lorafix.locate.position import Position
from lorafix.outputs.history.output import History
from lorafix.outputs.history.timeline import Clocks
from lorafix.system.problems import Problems
from lorafix.track.events import AvailabilityChanged, NodeForgotten, PositionChanged
from lorafix.track.state import NodeState

NOON_S = 1_772_366_400.0  # 2026-03-01 12:00 UTC, a Sunday
HOUR_S, DAY_S = 3600, 86_400
STEP_S = 50  # the longest that passes between flushes, short of what counts as sleep


class Rig:
    """`now_s` is the true time. The wall clock is `error_s` ahead of it."""

    def __init__(self, path, now_s=NOON_S, **settings):
        self.path, self.now_s, self.error_s = path, now_s, 0.0
        self._loop = asyncio.new_event_loop()
        self.start(**settings)

    def start(self, **settings):
        booted_s = self.now_s - 20
        clocks = Clocks(lambda: self.now_s + self.error_s, lambda: self.now_s - booted_s)
        self.problems = Problems(time.monotonic)
        self.history = History(HistorySettings(**settings), self.path, self.problems, clocks)
        self.archive = self.history.archive

    def flush(self, last=False):
        self._loop.run_until_complete(self.history.flush(last))

    def wait(self, seconds):
        while seconds > 0:
            self.now_s += min(seconds, STEP_S)
            seconds -= STEP_S
            self.flush()

    def until(self, condition):
        """For work on other threads."""
        while not condition():
            self._loop.run_until_complete(asyncio.sleep(0.01))
            self.wait(1)

    def stop(self):
        self.flush(last=True)
        self._finish_tasks()

    def restart(self, after_s, **settings):
        self.stop()
        self.now_s += after_s
        self.start(**settings)

    def close(self):
        self.stop()
        self._loop.close()

    def place(self, node, x, zone=None, *, name=None, age_s=0, online=True, **more):
        position = Position(node, x, 2.0, 1.0, **{"status": "located"} | more, zone=zone)
        state = NodeState(position, name or node, self.now_s - age_s, online)
        self.history.handle(PositionChanged(self.now_s, state))

    def lose(self, node, silent_s):
        state = NodeState(Position(node), node, online=False, last_seen_s=self.now_s - silent_s)
        self.history.handle(AvailabilityChanged(self.now_s, state))

    def forget(self, node, requested=True):
        self.history.handle(NodeForgotten(self.now_s, node, requested))

    def story(self, node, from_s=NOON_S):
        """(seconds from `from_s`, x or the kind of gap) for each entry up to now."""
        entries = self.archive.track(node, from_s, self.now_s)
        return [(round(entry.time_s - from_s), entry.gap or entry.position.x) for entry in entries]

    def _finish_tasks(self):
        if tasks := asyncio.all_tasks(self._loop):
            self._loop.run_until_complete(asyncio.wait(tasks))
