"""Which parts of the floor the links watch, and the chance that somebody is in a zone."""

import math

import numpy as np

from lorafix.arrays import Flags, Floats
from lorafix.limits import MAX_ZONES
from lorafix.presence.detection import Detector, chance
from lorafix.presence.layout import Layout
from lorafix.presence.person import PersonTrack
from lorafix.site.geometry import area, inside

WATCHING_PAIRS = 1.5  # that a person on a spot must block, on average, for it to be watched
WATCHED_SHARE = 0.25  # of a zone that links must cross before it is called empty
WHOLE_SITE_SHARE = 0.9  # a zone with this much of the watched floor holds whoever is about


class ZoneOccupancy:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._usable = np.zeros(len(layout.ends), dtype=bool)
        self._known: dict[bytes, tuple[Flags, float]] = {}
        self.crossings: Floats = np.zeros(len(layout.centres))  # usable pairs blocked from each pixel

    def cover(self, usable: Flags) -> None:
        for changed, sign in ((usable & ~self._usable, 1), (self._usable & ~usable, -1)):
            if changed.any():
                self.crossings += sign * self._layout.crossings(np.flatnonzero(changed))
        self._usable = usable

    def occupancy(
        self, polygon: Floats, detector: Detector, active: list[PersonTrack], motion: float | None
    ) -> float | None:
        """`motion` is the probability of somebody who moves too fast to be placed, if there is one."""
        zone, pixels = self._pixels(np.asarray(polygon, dtype=float))
        crossed = (self.crossings >= WATCHING_PAIRS) & self._layout.walkable
        watched = np.count_nonzero(crossed & zone)
        if not watched or watched < WATCHED_SHARE * pixels:
            return None
        if motion is not None and watched >= WHOLE_SITE_SHARE * np.count_nonzero(crossed):
            return max(motion, detector.probability)
        if motion is not None and not active:
            return None
        absent = {p: 1 - chance(p.evidence.total, True) * float(p.where[zone].sum()) for p in detector.people}
        nobody, nothing = (math.prod(absent[p] for p in group) for group in (active, detector.people))
        return None if nothing < 0.5 < nobody else min(1.0 - nobody, 1.0)  # what is there may be furniture

    def _pixels(self, polygon: Floats) -> tuple[Flags, float]:
        """The zone's pixels, and its area in pixels, counting any that lies off the grid."""
        key = polygon.tobytes()
        if key not in self._known:
            if len(self._known) >= MAX_ZONES:
                self._known.clear()
            layout = self._layout
            self._known[key] = inside(polygon, layout.centres), area(polygon) / layout.grid.pixel_m**2
        return self._known[key]
