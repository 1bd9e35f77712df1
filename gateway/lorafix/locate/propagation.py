"""The level that a link should read between two places.

    level = LEVEL + gain_a + gain_b - SLOPE ln(distance) - obstruction(slabs, walls) + f(a)ᵀ W f(b)

The last term is the building's own attenuation field, in a few smooth shapes f.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lorafix.arrays import Flags, Floats, Indices
from lorafix.locate.grid import Grid

# Single precision, in which the tables over cells take half the time.
Table = NDArray[Any]

# HEIGHT is ln(metres) between anchors and other nodes, beyond what the user said. KIND is what an end gains
# by not being an anchor. The upper triangle of W follows.
LEVEL, SLOPE, HEIGHT, SLAB, WALL, KIND = range(6)
FIELD = slice(6, None)

MOST_OBSTRUCTION_DB = 50.0  # past a few walls or floors, the signal finds a way round
NEAR_FIELD_M2 = 0.03  # half a wavelength, squared


class Places(NamedTuple):
    """Arrays of one shape. Coordinates count from the grid's first cell."""

    x: Table
    y: Table
    z: Table
    floor: Indices
    column: Indices  # the cell of the lattice, on any floor
    blur_m2: Table  # mean squared distance of the true place from this one
    anchored: Table  # 1 or 0

    @classmethod
    def at(
        cls, grid: Grid, xy: Floats, floor: Indices, z: Floats, blur_m2: Floats, anchored: Flags
    ) -> "Places":
        """For (n, 2) points on the site. `z` is their height above their floors."""
        x, y = (xy - grid.xy[0]).T.astype(np.float32)
        column = grid.column_in_zone(xy, floor) if grid.areas.zones else grid.column(xy)
        up, blur, kind = (np.array(v, np.float32) for v in (z + grid.elevations[floor], blur_m2, anchored))
        return cls(x, y, up, floor.copy(), column, blur, kind)

    @classmethod
    def cells(cls, grid: Grid, height_m: float) -> "Places":
        x, y = (grid.xy - grid.xy[0]).T.astype(np.float32)
        z, blur_m2 = (
            v.astype(np.float32) for v in (grid.elevations[grid.floor] + height_m, grid.size_m**2 / 6)
        )
        return cls(x.copy(), y.copy(), z, grid.floor, grid.column(grid.xy), blur_m2, np.zeros_like(x))

    def rows(self, which: Any) -> "Places":
        return Places._make([column[which] for column in self])

    def put(self, which: Indices, others: "Places") -> None:
        for column, values in zip(self, others, strict=True):
            column[which] = values


class Path(NamedTuple):
    level_dbm: Table  # without the two ends' gains
    blur_db2: Table  # the variance that the two places' blur adds
    squared_m2: Table
    slabs: Table | float
    walls: Table | float
    unobstructed: Table | float  # the share of a further loss that would still count


@dataclass(frozen=True)
class Propagation:
    grid: Grid
    values: Floats

    @cached_property
    def shapes(self) -> int:
        return math.isqrt(2 * len(self.values[FIELD]))

    def path(self, a: Places, b: Places) -> Path:
        """Either pair by pair, or from a column of places to a row of them."""
        level, slope, height, slab_db, wall_db, kind_db = self.values[: FIELD.start].tolist()
        blur_m2 = a.blur_m2 + b.blur_m2
        squared = (a.x - b.x) ** 2 + (a.y - b.y) ** 2 + (a.z - b.z) ** 2 + blur_m2
        squared += np.abs(a.anchored - b.anchored) * math.exp(2 * height) + NEAR_FIELD_M2
        level_dbm = (
            np.log(squared) * (-slope / 2) + (level + kind_db * (1 - a.anchored)) - kind_db * b.anchored
        )
        slabs: Table | float = 0.0
        walls: Table | float = 0.0
        unobstructed: Table | float = 1.0
        if self.grid.shape[0] > 1:
            slabs = np.abs(a.floor.astype(np.float32) - b.floor.astype(np.float32))
        if (halves := self.grid.half_walls) is not None:
            count = halves.shape[1]
            first, second = ((p.floor * count + p.column) * count + q.column for p, q in ((a, b), (b, a)))
            walls = (halves.take(first) + halves.take(second)).astype(np.float32)
        if self.grid.shape[0] > 1 or halves is not None:
            unobstructed = np.exp((slabs * slab_db + walls * wall_db) / -MOST_OBSTRUCTION_DB)
            level_dbm += MOST_OBSTRUCTION_DB * (unobstructed - 1)
        if self.shapes:
            left, right = self._shapes_at(a) @ self._coupling, self._shapes_at(b)
            level_dbm += left[:, 0] @ right.T if left.ndim > 2 else np.einsum("pk,pk->p", left, right)
        return Path(level_dbm, blur_m2 * (slope**2 / 2) / squared, squared, slabs, walls, unobstructed)

    def jacobian(self, a: Places, b: Places, path: Path) -> Table:
        """(pairs, values): how each pair's level changes with each value."""
        slopes = np.empty((len(a.x), len(self.values)), np.float32)
        raised_m2 = np.abs(a.anchored - b.anchored) * math.exp(2 * self.values[HEIGHT])
        slopes[:, LEVEL], slopes[:, SLOPE] = 1, np.log(path.squared_m2) / -2
        slopes[:, HEIGHT] = -self.values[SLOPE] * raised_m2 / path.squared_m2
        slopes[:, SLAB], slopes[:, WALL] = -path.unobstructed * path.slabs, -path.unobstructed * path.walls
        slopes[:, KIND] = 1 - a.anchored - b.anchored
        if self.shapes:
            (i, j), left, right = np.triu_indices(self.shapes), self._shapes_at(a), self._shapes_at(b)
            slopes[:, FIELD] = left[:, i] * right[:, j] + left[:, j] * right[:, i]
        return slopes

    @cached_property
    def _coupling(self) -> Table:
        upper = np.zeros((self.shapes, self.shapes), np.float32)
        upper[np.triu_indices(self.shapes)] = self.values[FIELD]
        return upper + upper.T

    def _shapes_at(self, places: Places) -> Table:
        return self.grid.shapes[places.column]
