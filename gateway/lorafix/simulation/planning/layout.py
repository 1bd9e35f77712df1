"""A site on paper, and places within it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely

from firmware_protocol import AirProfile
from lorafix.arrays import Flags, Floats
from lorafix.simulation.building import Building
from lorafix.simulation.channel import Conditions
from lorafix.site.geometry import area, inside
from lorafix.site.model import Polygon, Site, rectangle

LEAST_FILL = 0.01  # of its box, that an outline must cover
MOST_ELONGATED = 1_000


@dataclass(frozen=True)
class Design:
    """Places are (n, 3) arrays of x, y and the floor's index."""

    site: Site  # with an outline on every floor
    nodes: int  # the anchors, and others that may be anywhere in the outlines
    profile: AirProfile
    conditions: Conditions
    tags: int = 0  # how many of them only send; they come last

    @cached_property
    def anchors(self) -> Floats:
        rows = [(*xy, self.site.nodes[name].floor or 0) for name, xy in self.site.anchors.items()]
        return np.array(rows, float).reshape(-1, 3)

    @cached_property
    def outlines(self) -> list[Floats]:
        return [np.array(floor.outline, float) for floor in self.site.floors]

    @cached_property
    def building(self) -> Building:
        return Building(self.site)

    @property
    def listens(self) -> Flags:
        return np.arange(self.nodes) < self.nodes - self.tags

    def margin_db(self, first: Floats, second: Floats) -> Floats:
        """How far above the receiver's floor an average link arrives. The places broadcast."""
        return self._budget_db - self.conditions.loss_db(self.building, first, second)

    @property
    def range_m(self) -> float:
        """The length at which half of all unobstructed links are heard."""
        margin_db = self._budget_db - self.conditions.loss_at_1m_db
        return math.pow(10, margin_db / (10 * self.conditions.exponent))

    @property
    def _budget_db(self) -> float:
        return self.profile.tx_power_dbm - self.profile.sensitivity_dbm

    def layout(self, random: np.random.Generator) -> Floats:
        """The anchors, then the other nodes, drawn evenly from the floors' area."""
        corners, others = np.vstack(self.outlines), self.nodes - len(self.anchors)
        found = np.empty((0, 3))
        while len(found) < others:
            xy = random.uniform(corners.min(axis=0), corners.max(axis=0), (max(4 * others, 1_000), 2))
            floor = random.integers(len(self.outlines), size=len(xy))
            within = np.array([inside(outline, xy) for outline in self.outlines])[floor, np.arange(len(xy))]
            found = np.concatenate([found, np.c_[xy, floor][within]])
        return np.concatenate([self.anchors, found[:others]])

    def cells(self, count: int, floors: Iterable[int]) -> tuple[Floats, Floats]:
        """About this many cells on each of these floors, and for every floor its cells' width and depth."""
        places, cell_m = [], np.zeros((len(self.outlines), 2))
        for floor in floors:
            xy, cell_m[floor] = grid(self.outlines[floor], count)
            places.append(np.insert(xy, 2, floor, axis=1))
        return np.vstack(places), cell_m


@dataclass(frozen=True)
class Accuracy:
    mean_error_m: float
    places: Floats  # (k, 3): the centres of the map's cells
    cell_m: Floats  # (floors, 2)
    error_m: Floats  # (k,): the mean error of a node at each place
    next_anchor: Floats  # (3,)
    mean_error_with_next_m: float

    def smoothed(self, xy: Floats, floor: int) -> Floats:
        """The error at (..., 2) points, from the cells round each."""
        here, cell_m = self.places[:, 2] == floor, self.cell_m[floor]
        apart = squared_ranges(xy.reshape(-1, 2) / cell_m, self.places[here, :2] / cell_m)
        weight = np.exp(-np.minimum(apart - apart.min(axis=1, keepdims=True), 40))
        error_m: Floats = (weight @ self.error_m[here] / weight.sum(axis=1)).reshape(xy.shape[:-1])
        return error_m


def _is_thin(outline: Polygon) -> bool:
    short_m, long_m = np.sort(np.ptp(outline, axis=0))
    return bool(long_m >= MOST_ELONGATED * short_m or area(np.array(outline)) < LEAST_FILL * short_m * long_m)


def outlined(site: Site) -> Site | None:
    """A floor without an outline gets the box round the zones and anchors. None if any has no real area."""
    points = [*site.anchors.values(), *(corner for zone in site.zones for corner in zone.polygon)]
    points += [corner for floor in site.floors for corner in floor.outline or ()]
    if not points:
        return None
    around = rectangle(*np.min(points, axis=0).tolist(), *np.max(points, axis=0).tolist())
    if any(_is_thin(floor.outline or around) for floor in site.floors):
        return None
    floors = tuple(replace(floor, outline=floor.outline or around) for floor in site.floors)
    return replace(site, floors=floors)


def grid(outline: Floats, cells: int) -> tuple[Floats, Floats]:
    """The centres of about this many nearly square cells in the outline, and a cell's width and depth."""
    low, span = outline.min(axis=0), np.ptp(outline, axis=0)
    side_m = np.sqrt(span.prod() / cells)
    while True:
        counts = np.clip(np.rint(span / side_m), 2, None).astype(int)
        cell_m = span / counts
        centres = low + (np.indices(tuple(counts)).reshape(2, -1).T + 0.5) * cell_m
        centres = centres[inside(outline, centres)]
        if len(centres) >= 0.7 * cells:
            return centres, cell_m
        side_m /= 1.15


def round_the_edge(design: Design, floor: int, count: int) -> Floats:
    """Evenly spaced places on a floor's outline, and its corners if they are no more than that."""
    outline = design.outlines[floor]
    ring, shares = shapely.LinearRing(outline), np.arange(count) / count
    places = shapely.get_coordinates(shapely.line_interpolate_point(ring, shares, normalized=True))
    places = np.concatenate([outline, places]) if len(outline) <= count else places
    return np.insert(places, 2, floor, axis=1)


def squared_ranges(first: Floats, second: Floats) -> Floats:
    squared_m2: Floats = (first[:, :1] - second[:, 0]) ** 2 + (first[:, 1:2] - second[:, 1]) ** 2
    return squared_m2


def spread_anchors(outline: Floats, count: int) -> Floats:
    """Places as an installer would choose them: each as far as it can be from those before."""
    places = np.concatenate(
        [outline, (outline + np.roll(outline, 1, axis=0)) / 2, grid(outline, 8 * count)[0]]
    )
    chosen = [int(squared_ranges(places, places.mean(axis=0, keepdims=True)).argmax())]
    gap_m2 = np.full(len(places), np.inf)
    while len(chosen) < count:
        gap_m2 = np.minimum(gap_m2, squared_ranges(places, places[chosen[-1:]])[:, 0])
        # Nodes are best placed among anchors, so the first four take corners even of a long, thin site.
        corners_first = len(chosen) < min(4, len(outline))
        chosen.append(int(gap_m2[: len(outline) if corners_first else None].argmax()))
    return places[chosen][np.lexsort(places[chosen].T)]
