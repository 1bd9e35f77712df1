"""The places where a node may be: a lattice of cells on each floor, and ever coarser frames around it."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from lorafix.arrays import Flags, Floats, Indices
from lorafix.locate.areas import Areas
from lorafix.locate.position import NO_ZONE
from lorafix.locate.priors import EXCEPTIONS
from lorafix.site.model import Point

CELLS_PER_LANDMARK = 45  # for each corner of a zone or, without zones, each anchor
FLOOR_CELLS = (700, 3000)  # the least, and the most on a single floor
STRAY = 4.0  # an anchor this many times as far from the middle as most are does not stretch the lattice
FRAME_GROWTH = 0.3  # the thickest frame, as a share of its distance from the middle
SHAPES = 10  # of the attenuation field


@dataclass(frozen=True, eq=False)
class Grid:
    """The first floors × rows × columns cells are the lattice, in that order. The frames follow."""

    areas: Areas
    outlined: bool  # every floor has an outline
    shape: tuple[int, int, int]  # floors, rows (y), columns (x)
    step_m: float
    half_diagonal_m: float  # of the outlines' box, or else the anchors'
    xy: Floats  # (cells, 2)
    floor: Indices
    size_m: Floats  # the side of a square of each cell's area
    zone: Indices  # into `Site.zones`, or NO_ZONE
    on_site: Flags  # inside its floor's outline; everywhere on a floor without one
    beyond: Floats  # how far it lies outside that box, in half diagonals

    def __len__(self) -> int:
        return len(self.xy)

    def column(self, xy: Floats) -> Indices:
        """For each (..., 2) point, the nearest cell of one floor's lattice."""
        x, y = np.moveaxis(np.rint((xy - self.xy[0]) / self.step_m), -1, 0)
        _, rows, columns = self.shape
        column: Indices = (y.clip(0, rows - 1) * columns + x.clip(0, columns - 1)).astype(np.intp)
        return column

    def column_in_zone(self, xy: Floats, floor: Indices) -> Indices:
        """The same for (n, 2) points, but on their own side of any wall that passes through their cell."""
        steps = np.array([(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (1, -1), (-1, 1), (-1, -1)])
        near = self.column(xy[:, None] + steps * self.step_m)
        zones = self.zone[near + floor[:, None] * self.shape[1] * self.shape[2]]
        chosen: Indices = near[
            np.arange(len(xy)), (zones == self.areas.zone_or_edge(xy, floor)[:, None]).argmax(axis=1)
        ]
        return chosen

    def interleaved(self) -> list[tuple[Indices, NDArray[np.float32]]]:
        """Four sets of every other row and column, with the frames, and how many cells each stands for."""
        _, y, x = np.unravel_index(np.arange(math.prod(self.shape)), self.shape)
        frames = np.arange(len(x), len(self))
        parts = [np.flatnonzero((x % 2 == i) & (y % 2 == j)) for i, j in ((0, 0), (1, 1), (0, 1), (1, 0))]
        worth = np.repeat(np.array([4, 1], np.float32), [len(x) // 4, len(frames)])
        return [(np.r_[part, frames], worth) for part in parts]

    @cached_property
    def zoned(self) -> float:
        """The share of the site that lies in zones."""
        zones = self.zone[self.on_site & (self.beyond == 0)]
        return np.count_nonzero(zones != NO_ZONE) / max(len(zones), 1)

    @cached_property
    def elevations(self) -> Floats:
        return np.array([floor.elevation for floor in self.areas.floors])

    @cached_property
    def shapes(self) -> NDArray[np.float32]:
        """(columns, SHAPES): the slowest cosine waves over the lattice, each weaker the faster it is."""
        _, rows, columns = self.shape
        waves = np.c_[np.divmod(np.arange(1, SHAPES**2), SHAPES)]
        frequency = np.hypot(*(waves / (rows, columns)).T) * max(rows, columns)
        slowest = np.argsort(frequency, kind="stable")[:SHAPES]
        phase = (np.c_[np.divmod(np.arange(rows * columns), columns)] + 0.5) / (rows, columns) * np.pi
        axes = np.cos(phase[:, None] * waves[slowest]) * np.where(waves[slowest], math.sqrt(2), 1)
        return np.asarray(axes.prod(axis=2) / frequency[slowest], np.float32)

    @cached_property
    def half_walls(self) -> NDArray[np.uint8] | None:
        """(floors, a, b): the zone edges between column a and the point halfway to column b.

        Each half of a path is two halves of its own, so a few doublings reach every length.
        """
        floors, rows, columns = self.shape
        zone = self.zone[: floors * rows * columns].reshape(floors, -1)
        if not self.areas.zones:
            return None
        y, x = (np.rint(np.add.outer(*[np.arange(n)] * 2) / 2).astype(np.int16) for n in (rows, columns))
        middle = (y[:, None, :, None] * columns + x[:, None, :]).reshape(rows * columns, -1)
        halves = np.empty((floors, *middle.shape), np.uint8)
        for half, labels in zip(halves, zone, strict=True):
            whole = (labels[:, None] != labels).astype(np.uint8)
            for _ in range(math.ceil(math.log2(max(rows, columns))) - 1):
                for a, row in enumerate(half):
                    whole[a].take(middle[a], out=row, mode="clip")
                whole = half + half.T
        return halves


def in_core(anchors_xy: Floats) -> Flags:
    """Which of the (k, 2) anchors do not lie far from all the rest."""
    away_m = np.hypot(*(anchors_xy - np.median(anchors_xy, axis=0)).T)
    near: Flags = away_m <= STRAY * np.quantile(away_m, 0.7, method="lower")
    return near if np.ptp(anchors_xy[near], axis=0).any() else np.ones_like(near)


@lru_cache(maxsize=1)
def lay(areas: Areas, anchors: tuple[Point, ...]) -> Grid:
    """The lattice covers the outlines; without them, the anchors and zones."""
    floors, zones = areas.floors, areas.zones
    outlined = all(floor.outline for floor in floors)
    polygons = [np.array(floor.outline) for floor in floors if floor.outline]
    if not outlined:
        polygons += [
            np.array(anchors)[in_core(np.array(anchors))],
            *(np.array(zone.polygon) for zone in zones),
        ]
    low, high = np.vstack(polygons).min(axis=0), np.vstack(polygons).max(axis=0)
    half_diagonal_m = max(math.dist(low, high) / 2, 0.5)

    wanted = CELLS_PER_LANDMARK * (4 * len(zones) or len(anchors)) / len(floors)
    count = min(
        max(wanted, FLOOR_CELLS[0]), FLOOR_CELLS[1] / math.sqrt(len(floors))
    )  # walls take count² bytes
    step_m = max(math.sqrt(np.prod(high - low) / count), 4 * (high - low).max() / count)
    # A rim is outside. The counts are even, so that a wall down the middle runs between cells.
    columns, rows = (2 * np.ceil((high - low) / step_m / 2).astype(int) + 2).tolist()
    middle, reach_m = (low + high) / 2, np.array([columns, rows]) * step_m / 2
    y, x = np.divmod(np.arange(rows * columns), columns)
    lattice = np.c_[(np.c_[x, y] + 0.5) * step_m - reach_m, np.full(len(x), step_m)]

    # A building may reach past its anchors on any floor, but what is far from it is on the ground.
    frames, ground = _frames(reach_m, step_m), np.argmin([abs(floor.elevation) for floor in floors])
    near = frames[(np.abs(frames[:, :2]) < reach_m + half_diagonal_m / 2).all(axis=1) & (not outlined)]
    parts = [lattice] * len(floors) + [frames if k == ground else near for k in range(len(floors))]
    floor = np.repeat(np.arange(len(parts)) % len(floors), [len(part) for part in parts])
    cells = np.vstack(parts)
    xy = cells[:, :2] + middle
    outside_m = np.maximum(low - xy, xy - high).max(axis=1).clip(0)
    return Grid(
        areas,
        outlined,
        (len(floors), rows, columns),
        step_m,
        half_diagonal_m,
        xy,
        floor,
        cells[:, 2],
        areas.zone(xy, floor),
        areas.on_site(xy, floor),
        outside_m / half_diagonal_m,
    )


def _frames(reach_m: Floats, step_m: float) -> Floats:
    """Centres and sizes of the cells in frames, each one cell thick, round a rectangle at the origin."""
    # The chance that a node off the site is past r falls as 1 / r, so few of those few are beyond the last.
    sides, thickness_m, farthest_m = [], step_m, math.hypot(*reach_m) / EXCEPTIONS
    while reach_m.max() < farthest_m:
        thickness_m = min(1.8 * thickness_m, FRAME_GROWTH * math.hypot(*reach_m))
        for axis in (0, 1):  # the sides across y take the corners
            length_m = 2 * (reach_m[1 - axis] + axis * thickness_m)
            count = max(round(length_m / thickness_m), 1)
            side = np.full((count, 3), math.sqrt(thickness_m * length_m / count))
            side[:, axis] = reach_m[axis] + thickness_m / 2
            side[:, 1 - axis] = ((np.arange(count) + 0.5) / count - 0.5) * length_m
            sides += [side, side * (-1, -1, 1)]
        reach_m = reach_m + thickness_m
    return np.vstack(sides)
