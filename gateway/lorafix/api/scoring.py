"""Holding positions against true ones."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from lorafix.errors import InputError
from lorafix.files.places import UNKNOWN_FLOOR
from lorafix.files.text import quoted
from lorafix.locate.areas import areas_of
from lorafix.locate.position import Position
from lorafix.locate.references.survey import Reference
from lorafix.site.model import Site

_T = TypeVar("_T")
Pair = tuple[Reference, Position | None]  # the truth, and what was said of it


@dataclass(frozen=True, slots=True)
class Score:
    """Errors are in metres and shares from 0 to 1, over the true places that had a position."""

    scored: int
    missed: int  # true places that had none
    mean_error: float | None = None
    median_error: float | None = None
    p95_error: float | None = None
    coverage: float | None = None  # the share within radius95
    median_radius95: float | None = None
    right_floor: float | None = None  # None on a site without floors
    right_zone: float | None = None  # and on the right floor; None on a site without zones


def last_places(truth: Sequence[Reference], positions: Iterable[Position], site: Site) -> list[Pair]:
    """Each node's latest true place, with its position."""
    said = {position.node: position for position in positions}
    latest = {each.node: each for each in sorted(truth, key=lambda each: (each.time is not None, each.time))}
    return [(each, said.get(each.node)) for each in _scorable(latest.values(), said, site)]


def moments(truth: Sequence[Reference], track: Iterable[tuple[float, Position]], site: Site) -> list[Pair]:
    """Each true place with the position that stood then. One without a time meets each of its node's."""
    times, said = defaultdict[str, list[float]](list), defaultdict[str, list[Position]](list)
    for time_s, position in track:
        times[position.node].append(time_s)
        said[position.node].append(position)
    pairs: list[Pair] = []
    for each in _scorable(truth, said, site):
        stood = standing(said[each.node], times[each.node], each.time)
        pairs += [(each, position) for position in stood] or [(each, None)]
    return pairs


def standing(rows: Sequence[_T], times: Sequence[float], time_s: float | None) -> Sequence[_T]:
    """The row that stood at this time, if any did. Without a time, all of them."""
    if time_s is None:
        return rows
    end = bisect_right(times, time_s)
    return rows[max(end - 1, 0) : end]


def _scorable(truth: Iterable[Reference], nodes: Iterable[str], site: Site) -> list[Reference]:
    others = [each for each in truth if each.node not in site.anchors]
    if not others:
        raise InputError("the truth names only anchors, whose places were given; add the other nodes")
    if {each.node for each in others}.isdisjoint(nodes):
        raise InputError(
            f"no node of the truth is in the readings; check ids such as {quoted(others[0].node)}"
        )
    return others


def score(pairs: Sequence[Pair], site: Site) -> Score:
    placed = [(true, said) for true, said in pairs if said and said.x is not None]
    if not placed:
        return Score(0, len(pairs))
    true_xy = np.array([(true.x, true.y) for true, _ in placed])
    found = np.array([(said.x, said.y, said.radius95) for _, said in placed], float)
    error_m = np.hypot(*(found[:, :2] - true_xy).T)
    floor = np.array([true.floor for true, _ in placed])
    known = floor != UNKNOWN_FLOOR
    on_floor = np.array([site.floors[true.floor].id == said.floor for true, said in placed])
    zone_ids = np.array([*(zone.id for zone in site.zones), None], object)  # NO_ZONE picks the last
    true_zone = zone_ids[areas_of(site.floors, site.zones).zone_or_edge(true_xy, floor)]
    in_zone = on_floor & (true_zone == np.array([said.zone for _, said in placed], object))
    return Score(
        scored=len(placed),
        missed=len(pairs) - len(placed),
        mean_error=float(error_m.mean()),
        median_error=float(np.median(error_m)),
        p95_error=float(np.quantile(error_m, 0.95)),
        coverage=float(np.mean(error_m <= found[:, 2])),
        median_radius95=float(np.median(found[:, 2])),
        right_floor=float(on_floor[known].mean()) if site.has_floors and known.any() else None,
        right_zone=float(in_zone[known].mean()) if site.zones and known.any() else None,
    )
