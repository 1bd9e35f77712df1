"""Geometry, worked out once: the nodes and links to use, the grid, and each pixel's nearness to each link."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lorafix.arrays import Flags, Floats, Indices
from lorafix.readings.columns import Readings
from lorafix.site.geometry import inside

MAX_LINK_M = 60.0  # beyond this the first Fresnel zone at 868 MHz is over 4 m wide, and a body hides little
MIN_PIXEL_M = 0.25
MARGIN_M = 0.5  # of grid beyond the outermost nodes
RADIUS_LIMIT_SHARE = 0.25  # a located node is used if its radius is below this share of the site's diagonal
RADIUS_LIMITS_M = (1.5, 6.0)  # the bounds of that limit
RADIUS_HYSTERESIS = 1.5  # a node in use is kept until its radius is this many times the limit
JITTER_M, JITTER_SHARE = 0.5, 0.4  # a shift within this distance, or this share of the radius, is ignored
BLUR_SHARE = 0.6  # of the nodes' radius that a person's inherits: several nodes' errors partly cancel

# A body's effect on a link depends on the excess path length, tx to body to rx less tx to rx. Pixels are
# sorted into bands of it, each twice as wide as the last. One band more, NOBODY, stands for the empty site.
BAND_EXCESS_M = 0.0125 * 2.0 ** np.arange(12)
NOBODY = len(BAND_EXCESS_M)
CROSSING_BAND = 4  # up to here a body stands in the link's way
BLOCKING_M = 1.5  # where those bands are wider than this, a body in them blocks the link only at times
NEAR_BAND = 6  # up to here it may well change the link
MAX_PAIR_PIXELS = 1 << 20  # a byte each; networks this large are too slow on air to use a finer grid
CHUNK = 1 << 15  # pair-pixels handled at once, which bounds temporary arrays


class PlacedNode(NamedTuple):
    x: float
    y: float
    radius_m: float  # radius95; 0 for an anchor


def choose_nodes(
    in_use: Mapping[str, PlacedNode], placed: Mapping[str, PlacedNode], max_nodes: int
) -> dict[str, PlacedNode]:
    """The nodes that are placed well enough. One that has hardly shifted keeps its entry in `in_use`."""
    if not placed:
        return {}
    diagonal_m = math.hypot(*np.ptp([node[:2] for node in placed.values()], axis=0))
    limit_m = float(np.clip(RADIUS_LIMIT_SHARE * diagonal_m, *RADIUS_LIMITS_M))
    chosen = {}
    for name, new in placed.items():
        if new.radius_m <= limit_m * (RADIUS_HYSTERESIS if name in in_use else 1):
            old = in_use.get(name, new)
            change_m = max(math.dist(old[:2], new[:2]), abs(new.radius_m - old.radius_m))
            chosen[name] = old if change_m <= max(JITTER_M, JITTER_SHARE * new.radius_m) else new
    return chosen if len(chosen) <= max_nodes else _spread(chosen, in_use, max_nodes)


def _spread(nodes: Mapping[str, PlacedNode], in_use: Collection[str], count: int) -> dict[str, PlacedNode]:
    """Those in use, then each time the node that is surely furthest from the ones taken."""
    names = sorted(nodes)
    x, y, radius_m = np.array([nodes[name] for name in names]).T
    waiting = [k for k, name in enumerate(names) if name in in_use]
    gap_m, taken = np.full(len(names), MAX_LINK_M), {}
    for _ in range(count):
        k = waiting.pop() if waiting else int((gap_m - radius_m).argmax())
        taken[names[k]] = nodes[names[k]]
        gap_m = np.minimum(gap_m, np.hypot(x - x[k], y - y[k]))
        gap_m[k] = -np.inf
    return taken


@dataclass(frozen=True)
class PixelGrid:
    x0: float
    y0: float
    pixel_m: float
    rows: int
    cols: int

    @classmethod
    def around(cls, points: Floats, max_pixels: int) -> "PixelGrid":
        low, size = points.min(axis=0) - MARGIN_M, np.ptp(points, axis=0) + 2 * MARGIN_M
        longest_side = 4 * math.sqrt(max_pixels)  # a corridor must not make the motion kernels large
        pixel_m = float(max(MIN_PIXEL_M, math.sqrt(size.prod() / max_pixels), size.max() / longest_side))
        cols, rows = np.ceil(size / pixel_m).astype(int).tolist()
        return cls(float(low[0]), float(low[1]), pixel_m, rows, cols)

    def centres(self) -> Floats:
        """(pixels, 2), row by row."""
        row, col = np.divmod(np.arange(self.rows * self.cols), self.cols)
        return np.column_stack([self.x0 + (col + 0.5) * self.pixel_m, self.y0 + (row + 0.5) * self.pixel_m])

    def pixel_at(self, points: Floats) -> Indices:
        """The pixel nearest to each of the (n, 2) points."""
        col, row = ((points - (self.x0, self.y0)) // self.pixel_m).astype(np.intp).T
        pixel: Indices = row.clip(0, self.rows - 1) * self.cols + col.clip(0, self.cols - 1)
        return pixel


class Layout:
    """Pair `p` of nodes has two links, one each way, numbered 2p and 2p + 1."""

    def __init__(self, nodes: Mapping[str, PlacedNode], outline: Floats | None, max_pixels: int):
        self.names = sorted(nodes)
        table = np.array([nodes[name] for name in self.names], dtype=float).reshape(-1, 3)
        self.xy = table[:, :2]
        self.blur_m = BLUR_SHARE * float(table[:, 2].mean()) if nodes else 0.0
        ends = np.column_stack(np.triu_indices(len(nodes), 1))
        length_m = np.linalg.norm(self.xy[ends[:, 0]] - self.xy[ends[:, 1]], axis=1)
        useful = (length_m >= MIN_PIXEL_M) & (length_m <= MAX_LINK_M)
        self.ends: Indices = ends[useful]
        self.length_m: Floats = length_m[useful]
        self.links = 2 * len(self.ends)
        self._link = np.full((len(nodes) + 1, len(nodes) + 1), -1)  # the last row and column: other nodes
        self._link[tuple(self.ends.T)] = 2 * np.arange(len(self.ends))
        self._link[tuple(self.ends.T[::-1])] = 2 * np.arange(len(self.ends)) + 1
        self._numbering: tuple[tuple[str, ...], Indices] = (), np.zeros(0, np.intp)

        max_pixels = min(max_pixels, MAX_PAIR_PIXELS // max(len(self.ends), 1))
        linked = self.xy[self.ends.ravel()] if self.links else np.zeros((1, 2))
        self.grid = PixelGrid.around(linked, max_pixels)
        self.centres = self.grid.centres()
        self._slack_m = max(0.0, self.grid.pixel_m / 2 - MIN_PIXEL_M)
        self.walkable: Flags = np.ones(len(self.centres), dtype=bool)  # where a person can be
        if outline is not None and (within := inside(outline, self.centres)).any():
            self.walkable = within
        self.bands = np.empty((len(self.ends), len(self.centres)), dtype=np.uint8)
        for pairs in self.chunks(len(self.ends)):
            octaves = np.log2(np.maximum(self.excess_m(pairs) / BAND_EXCESS_M[0], 1))
            self.bands[pairs] = np.minimum(np.rint(octaves), NOBODY - 1)

    def links_of(self, readings: Readings) -> Indices:
        """Each reading's link, or -1."""
        if readings.nodes != self._numbering[0]:
            self._numbering = readings.nodes, self._indices(readings.nodes)
        node = self._numbering[1]
        link: Indices = self._link[node[readings.tx], node[readings.rx]]
        return link

    def shared_pairs(self, old: "Layout") -> tuple[Indices, Indices]:
        """The pairs that an earlier layout has too: their numbers here, and there."""
        link = old._link[tuple(old._indices(self.names)[self.ends.T])]
        return np.flatnonzero(link >= 0), link[link >= 0] // 2

    def _indices(self, names: Sequence[str]) -> Indices:
        """-1 for a node that is not in the layout."""
        index = {name: k for k, name in enumerate(self.names)}
        return np.array([index.get(name, -1) for name in names], np.intp)

    def named(self, names: Collection[str]) -> Flags:
        return np.array([name in names for name in self.names], dtype=bool)

    def excess_m(self, pairs: slice) -> Floats:
        """(pairs, pixels). A pixel wider than a body counts from its part nearest to the link."""
        start, end = self.xy[self.ends[pairs, 0]], self.xy[self.ends[pairs, 1]]
        length_m = self.length_m[pairs, None]
        cos, sin = np.hsplit((end - start) / length_m, 2)
        dx, dy = self.centres[:, 0] - start[:, :1], self.centres[:, 1] - start[:, 1:]
        along = dx * cos + dy * sin
        across2 = np.maximum(np.abs(dy * cos - dx * sin) - self._slack_m, 0) ** 2
        excess: Floats = np.sqrt(along**2 + across2) + np.sqrt((length_m - along) ** 2 + across2) - length_m
        return excess

    def distance_m(self, point: Floats) -> Floats:
        """From the point to each pixel."""
        return np.asarray(
            np.sqrt((self.centres[:, 0] - point[0]) ** 2 + (self.centres[:, 1] - point[1]) ** 2)
        )

    def back_project(self, pairs: Indices, table: Floats) -> Floats:
        """For each pixel, the sum over `pairs` of its band's entry in `table` (pairs, bands)."""
        flat = table.astype(np.float32).ravel()
        offsets = np.arange(0, table.size, table.shape[1])[:, None]
        total = np.zeros(len(self.centres))
        for part in self.chunks(len(pairs)):
            total += flat.take(self.bands[pairs[part]] + offsets[part], mode="wrap").sum(axis=0)
        return total

    def crossings(self, pairs: Indices) -> Floats:
        """For each pixel, how many of `pairs` a person there can be expected to block."""
        width_m = np.sqrt(2 * self.length_m[pairs] * BAND_EXCESS_M[CROSSING_BAND]) + 2 * self._slack_m
        blocked = np.outer(np.minimum(BLOCKING_M / width_m, 1), np.arange(NOBODY) <= CROSSING_BAND)
        return self.back_project(pairs, blocked)

    def per_node(self, per_pair: Floats | Flags) -> Floats:
        """The sum over each node's pairs."""
        return np.bincount(self.ends.ravel(), np.repeat(per_pair, 2), len(self.names)).astype(float)

    def touching(self, nodes: Flags) -> Flags:
        """Which pairs have one of `nodes` at either end."""
        return nodes[self.ends[:, 0]] | nodes[self.ends[:, 1]]

    def chunks(self, count: int) -> list[slice]:
        step = max(1, CHUNK // len(self.centres))
        return [slice(start, start + step) for start in range(0, count, step)]
