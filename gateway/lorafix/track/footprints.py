"""The places that a mesh's moving nodes have left, as further nodes of a solve.

A still link has one draw of multipath however long it is heard, so a small mesh soon knows all that it can.
Each place that a mover sent from is a new draw towards every listener. Its position and gain are unknown,
but it has far more links than those use up, and the rest tell where the listeners are.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lorafix.arrays import Flags, Floats
from lorafix.readings.columns import Readings
from lorafix.readings.roster import Roster
from lorafix.track.changes import LONGEST_STAY_S

MOST_NODES = 48  # real ones and footprints together: a larger solve gains too little for its time
PER_LISTENER = 2  # footprints for each listener that is to be located
HEARD_BY = 0.7  # the least share of the listeners; with fewer, only the lucky links are seen


class _Footprint(NamedTuple):
    sent: Readings  # by one node from one place
    fewest_links: float

    @property
    def usable(self) -> bool:
        return len(np.unique(self.sent.rx)) >= self.fewest_links

    def level_dbm(self, size: int) -> Floats:
        """The mean at each of so many indices; NaN where it was not heard."""
        count, total_dbm = (np.bincount(self.sent.rx, values, size) for values in (None, self.sent.level_dbm))
        return np.where(count > 0, total_dbm / count.clip(1), np.nan)


class Footprints:
    """Nodes go by their roster indices."""

    def __init__(self, roster: Roster) -> None:
        self._roster = roster
        self._kept: list[_Footprint] = []  # oldest first

    def add(self, sent: Readings, listeners: Flags, anchors: Flags) -> None:
        """What one node sent from the place that it has left. The `listeners` were there to hear it."""
        room = min(self._room, PER_LISTENER * int((listeners & ~anchors).sum()))
        if room <= 0:
            return
        sent = sent.rows(listeners[sent.rx])
        if (new := _Footprint(sent, HEARD_BY * np.count_nonzero(listeners))).usable:
            self._kept.append(new)
        while len(self._kept) > room:
            del self._kept[self._most_alike()]

    def current(self, since_s: Floats, now_s: float) -> list[Readings]:
        """Each footprint, as heard by the listeners since their times in `since_s`."""
        since_s = since_s.clip(now_s - LONGEST_STAY_S)
        self._keep([each.sent.time_s >= since_s[each.sent.rx] for each in self._kept])
        return [each.sent for each in self._kept[: self._room]]

    def forget(self, node: int) -> None:
        self._keep([(each.sent.tx != node) & (each.sent.rx != node) for each in self._kept])

    @property
    def _room(self) -> int:
        return max(MOST_NODES - len(self._roster.by_id), 0)

    def _keep(self, rows: list[Flags]) -> None:
        cut = (each._replace(sent=each.sent.rows(own)) for each, own in zip(self._kept, rows, strict=True))
        self._kept = [each for each in cut if each.usable]

    def _most_alike(self) -> int:
        """The older of the two with the nearest levels. Places close together share their obstacles."""
        level_dbm = np.array([each.level_dbm(len(self._roster.by_index)) for each in self._kept])
        squares = (level_dbm[:, None] - level_dbm) ** 2
        apart = np.nansum(squares, axis=2) / np.isfinite(squares).sum(axis=2).clip(1)
        apart[np.tril_indices(len(apart))] = np.inf
        return int(apart.min(axis=1).argmin())


def with_footprints(readings: Readings, footprints: list[Readings]) -> Readings:
    """With a further sender for each, under a name that no id can have."""
    first = len(readings.nodes)
    nodes = (*readings.nodes, *(f"\0footprint {k}" for k in range(len(footprints))))
    parts = [
        replace(each, nodes=nodes, tx=np.full(len(each), first + k)) for k, each in enumerate(footprints)
    ]
    return Readings.joined([readings, *parts])
