"""The places that moving nodes have left, as further nodes of a solve.

A still link has one draw of multipath however long it is heard, so a small site soon knows all that it can.
Each place that a mover sent from is a new draw towards every listener. Its position and gain are unknown, but
its other links tell where a mesh's listeners are, or the gain and reach of anchors that no tag is near now.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lorafix.arrays import Flags, Floats
from lorafix.readings.columns import Readings
from lorafix.readings.roster import Roster
from lorafix.track.changes import LONGEST_STAY_S

MOST_NODES = 42  # footprints and real ones, but for anchors: a larger solve gains too little for its time
# In a mesh, whose listeners move too, a footprint's silence means nothing.
PER_LISTENER = 2  # footprints for each listener that is to be located
HEARD_BY = 0.7  # the least share of the listeners; with fewer, only the lucky links are seen


class Footprint(NamedTuple):
    sent: Readings  # by one node from one place
    fewest_links: float
    complete: bool  # every anchor that missed it was too far away

    @property
    def usable(self) -> bool:
        return len(np.unique(self.sent.rx)) >= self.fewest_links

    def since(self, listening_s: float) -> "Footprint":
        """Its silence means nothing if it is older than the place of one of the listeners."""
        return self._replace(complete=self.complete and bool(self.sent.time_s.max() >= listening_s))


class Footprints:
    """Nodes go by their roster indices."""

    def __init__(self, roster: Roster) -> None:
        self._roster = roster
        self._kept: list[Footprint] = []  # oldest first

    def add(self, sent: Readings, listeners: Flags, anchors: Flags) -> None:
        """What nodes sent from the places that they have left. The `listeners` were there to hear it."""
        room, fewest_links = self._room(anchors), 1.0
        if meshed := int((listeners & ~anchors).sum()):
            room, fewest_links = min(room, PER_LISTENER * meshed), HEARD_BY * int(listeners.sum())
        for node in np.unique(sent.tx)[:room]:
            new = Footprint(sent.rows((sent.tx == node) & listeners[sent.rx]), fewest_links, not meshed)
            self._kept += [new] * new.usable
            while len(self._kept) > room:
                del self._kept[self._most_alike()]

    def current(self, since_s: Floats, anchors: Flags, now_s: float) -> list[Footprint]:
        """Each footprint, as heard by the listeners since their times in `since_s`."""
        since_s = since_s.clip(now_s - LONGEST_STAY_S)
        self._keep([each.sent.time_s >= since_s[each.sent.rx] for each in self._kept])
        return self._kept[: self._room(anchors)]

    def forget(self, node: int) -> None:
        self._keep([(each.sent.tx != node) & (each.sent.rx != node) for each in self._kept])

    def _room(self, anchors: Flags) -> int:
        return max(MOST_NODES - len(self._roster.by_id) + int(anchors.sum()), 0)

    def _keep(self, rows: list[Flags]) -> None:
        cut = (each._replace(sent=each.sent.rows(own)) for each, own in zip(self._kept, rows, strict=True))
        self._kept = [each for each in cut if each.usable]

    def _most_alike(self) -> int:
        """The older of the two with the nearest levels. Places close together share their obstacles."""
        sent = [each.sent for each in self._kept]
        listeners = np.unique(np.concatenate([each.rx for each in sent]))
        level_dbm = np.full((len(sent), len(listeners)), min(each.level_dbm.min() for each in sent))
        for row, each in zip(level_dbm, sent, strict=True):
            heard, link, count = np.unique(each.rx, return_inverse=True, return_counts=True)
            row[np.searchsorted(listeners, heard)] = np.bincount(link, each.level_dbm) / count
        apart = ((level_dbm[:, None] - level_dbm) ** 2).sum(axis=2)
        apart[np.tril_indices(len(apart))] = np.inf
        return int(apart.min(axis=1).argmin())


def with_footprints(readings: Readings, footprints: list[Footprint]) -> Readings:
    """With a further sender for each, under a name that no id can have."""
    first = len(readings.nodes)
    nodes = (*readings.nodes, *(f"\0footprint {k}" for k in range(len(footprints))))
    parts = [
        replace(each.sent, nodes=nodes, tx=np.full(len(each.sent), first + k))
        for k, each in enumerate(footprints)
    ]
    return Readings.joined([readings, *parts])
