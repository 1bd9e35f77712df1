"""Where things are. Each route is a function of time, so any moment can be asked for in any order."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from lorafix.arrays import Floats
from lorafix.site.geometry import area, inside
from lorafix.site.model import Point

FloorPoint = tuple[float, ...]  # x, y and the floor's index, which may be left out if it is 0

_WALKING_M_S = 1.2


def scatter(outline: Floats, count: int, seed: int | tuple[int, ...]) -> list[Point]:
    """Points spread uniformly over a polygon."""
    if len(outline) < 3 or not area(outline) > 0:
        raise ValueError("the outline encloses no area")
    random = np.random.default_rng(seed)
    points: list[Point] = []
    while len(points) < count:
        tries = random.uniform(outline.min(axis=0), outline.max(axis=0), (count + 64, 2))
        points += [(x, y) for x, y in tries[inside(outline, tries)].tolist()]
    return points[:count]


def on_floor(place: FloorPoint) -> tuple[float, float, float]:
    return place[0], place[1], place[2] if len(place) > 2 else 0


def _between(start: FloorPoint, end: FloorPoint, fraction: float) -> Point:
    return start[0] + fraction * (end[0] - start[0]), start[1] + fraction * (end[1] - start[1])


def _waypoints(outlines: Sequence[Floats], seed: tuple[int, ...]) -> Callable[[float], FloorPoint]:
    """An endless series of random places, by number."""

    @lru_cache(maxsize=4)
    def waypoint(number: float) -> FloorPoint:
        floor = int(np.random.default_rng((*seed, int(number), 1)).integers(len(outlines)))
        xy = scatter(outlines[floor], 1, (*seed, int(number)))[0]
        return (*xy, floor) if len(outlines) > 1 else xy

    return waypoint


class Carried:
    """A node that rests, and at the end of every `period_s` is carried elsewhere at a walk."""

    def __init__(
        self, outline: Floats, period_s: float, seed: tuple[int, ...], above: Sequence[Floats] = ()
    ) -> None:
        """`above` has the outlines of any further floors. It changes floor halfway through a carry."""
        self._waypoint, self._period_s = _waypoints([outline, *above], seed), period_s

    def __call__(self, time_s: float) -> FloorPoint:
        number, into_s = divmod(time_s, self._period_s)
        start, end = self._waypoint(number), self._waypoint(number + 1)
        travel_s = min(math.dist(start, end) / _WALKING_M_S, self._period_s / 4)
        left_s = self._period_s - into_s
        if left_s >= travel_s:
            return start
        return _between(end, start, left_s / travel_s) + (start if left_s > travel_s / 2 else end)[2:]


class Touring:
    """Something that never rests, and never exceeds `speed_m_s`."""

    def __init__(self, outline: Floats, speed_m_s: float, seed: tuple[int, ...]) -> None:
        self._waypoint = _waypoints([outline], seed)
        self._leg_s = math.hypot(*np.ptp(outline, axis=0)) / speed_m_s

    def __call__(self, time_s: float) -> Point:
        number, fraction = divmod(time_s / self._leg_s, 1)
        return _between(self._waypoint(number), self._waypoint(number + 1), fraction)


class Walker:
    """A person who is away (None) for `away_s`, walks the lowest floor for `present_s`, and so on."""

    def __init__(self, outline: Floats, away_s: float, present_s: float, seed: tuple[int, ...]) -> None:
        self._tour, self._away_s, self._present_s = Touring(outline, _WALKING_M_S, seed), away_s, present_s

    def __call__(self, time_s: float) -> Point | None:
        return None if time_s % (self._away_s + self._present_s) < self._away_s else self._tour(time_s)
