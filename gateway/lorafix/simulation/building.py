"""What stands between two places on a site: its zones' edges are walls, and its floors are slabs."""

import numpy as np

from lorafix.arrays import Floats, Indices
from lorafix.site.geometry import area, inside
from lorafix.site.model import Site

PIXELS = 256  # along the longer side of the zones' box
STEPS = 48  # points along a path at which its zone is looked up
MOST_OBSTRUCTION_DB = 50.0  # beyond a few walls the signal finds a way round


class Building:
    """Places are (..., 3) arrays of x, y and the floor's index. Two such arguments broadcast."""

    def __init__(self, site: Site) -> None:
        self._elevations = np.array([floor.elevation for floor in site.floors])
        self._zones: Indices | None = None
        if not site.zones:
            return
        polygons = [np.array(zone.polygon) for zone in site.zones]
        corners = np.vstack(polygons)
        self._low, self._pixel_m = corners.min(axis=0), np.ptp(corners, axis=0).max() / PIXELS
        self._last = np.ceil(np.ptp(corners, axis=0) / self._pixel_m - 1e-6).astype(int) - 1
        self._zones = np.zeros((len(site.floors), *(self._last + 1)), np.intp)
        for k in sorted(range(len(polygons)), key=lambda k: -area(polygons[k])):  # the smallest ends on top
            (left, bottom), (right, top) = self._pixel(np.array([polygons[k].min(0), polygons[k].max(0)]))
            x, y = np.mgrid[left : right + 1, bottom : top + 1]
            covered = inside(polygons[k], self._low + (np.dstack([x, y]) + 0.5) * self._pixel_m)
            self._zones[site.zones[k].floor, x[covered], y[covered]] = k + 1

    def squared_m2(self, first: Floats, second: Floats) -> Floats:
        rise_m = self._elevations[first[..., 2].astype(int)] - self._elevations[second[..., 2].astype(int)]
        offset_m = first - second
        squared: Floats = offset_m[..., 0] ** 2 + offset_m[..., 1] ** 2 + rise_m**2
        return squared

    def obstruction_db(self, first: Floats, second: Floats, wall_db: float, floor_db: float) -> Floats:
        loss_db = floor_db * abs(first[..., 2] - second[..., 2])
        if wall_db and self._zones is not None:
            loss_db = loss_db + wall_db * self._walls(self._zones, first, second)
        return -MOST_OBSTRUCTION_DB * np.expm1(-loss_db / MOST_OBSTRUCTION_DB)

    def _walls(self, zones: Indices, first: Floats, second: Floats) -> Indices:
        start, end = np.broadcast_arrays(first, second)
        walls = np.zeros(start.shape[:-1], np.intp)
        shares = np.linspace(0, 1, STEPS)[:, None]
        for row in np.ndindex(walls.shape[:-1]):  # a row at a time, to bound the memory
            path = start[row][:, None] + shares * (end[row] - start[row])[:, None]
            floor, pixel = np.rint(path[..., 2]).astype(int), self._pixel(path[..., :2])
            crossed = np.diff(zones[floor, pixel[..., 0], pixel[..., 1]]) != 0
            walls[row] = (crossed & (np.diff(floor) == 0)).sum(axis=1)
        return walls

    def _pixel(self, xy: Floats) -> Indices:
        pixel: Indices = ((xy - self._low) / self._pixel_m).astype(np.intp).clip(0, self._last)
        return pixel
