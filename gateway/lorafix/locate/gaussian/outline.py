"""Where nodes may be: inside the user's polygon, or else inside a box around the anchors that can grow."""

import math
from dataclasses import dataclass

import numpy as np

from lorafix.arrays import Floats
from lorafix.locate.priors import CHUNK
from lorafix.site import geometry

# Shares of the site's span:
WALL = 0.003  # each step of this size beyond a wall makes a position e times less likely
LOOSE_MARGIN = 0.1  # the usual room beyond anchors that were not put round the edge; otherwise it is WALL
NORMALS = np.vstack([np.eye(2), -np.eye(2)])  # outward; walls k and k + 2 face each other


@dataclass(frozen=True)
class Box:
    """Four walls. Each stands a learned margin outside the outermost anchor."""

    span_m: float
    offsets_m: Floats
    usual_m: float  # the mean of a margin's exponential prior

    @classmethod
    def around(cls, anchors_xy: Floats, span_m: float, margin: float) -> "Box":
        return cls(span_m, (NORMALS @ anchors_xy).max(axis=1), margin * span_m)

    def beyond(self, xy: Floats, margins_m: Floats | float) -> tuple[Floats, Floats]:
        """How far each of the (2, n) points lies outside each wall, and the (2, walls, n or 1) normals."""
        return NORMALS @ xy - (self.offsets_m + margins_m)[:, None], NORMALS.T[:, :, None]

    def first_margins_m(self, xy: Floats) -> Floats:
        """Room for every node of a layout."""
        margins_m: Floats = self.beyond(xy, 0)[0].max(axis=1).clip(0) + WALL * self.span_m
        return margins_m

    def moved_in(self, xy: Floats) -> Floats:
        inside: Floats = xy - NORMALS.T @ self.beyond(xy, self.usual_m)[0].clip(0)
        return inside

    def cost(self, margins_m: Floats, count: int) -> tuple[float, Floats]:
        """Of the margins and of spreading so many nodes over the area, and its gradient in ln(margin)."""
        reach_m, scaled = self.offsets_m + margins_m + WALL * self.span_m, margins_m / self.usual_m
        sides_m = np.abs(NORMALS @ NORMALS.T) @ reach_m
        energy = (count / 2 * np.log(sides_m) + scaled - np.log(scaled)).sum()
        return float(energy), count * margins_m / sides_m + scaled - 1


@dataclass(frozen=True)
class Polygon:
    """Walls that stay where the user drew them, and so have no margins."""

    points: Floats  # (k, 2)

    @property
    def span_m(self) -> float:
        return max(math.hypot(*np.ptp(self.points, axis=0)), 1.0)

    def beyond(self, xy: Floats, margins_m: Floats | float) -> tuple[Floats, Floats]:
        """For the two edges nearest to each point, so that a corner holds from both sides."""
        start = self.points[:, 0] + 1j * self.points[:, 1]
        edge, points = np.diff(start, append=start[:1])[:, None], xy[0] + 1j * xy[1]
        nearest = np.empty((2, len(points)), dtype=complex)
        for low in range(0, len(points), rows := CHUNK // len(edge) + 1):
            away = points[low : low + rows] - start[:, None]
            away -= edge * (away * (edge.conj() / (np.abs(edge) ** 2 + 1e-30))).real.clip(0, 1)
            two = np.abs(away).argpartition(1, axis=0)[:2]
            nearest[:, low : low + rows] = np.take_along_axis(away, two, axis=0)
        outside_m = -1e-15 - np.abs(nearest)
        outside_m[0, ~geometry.inside(self.points, xy.T)] *= -1
        return outside_m, np.stack([nearest.real, nearest.imag]) / outside_m

    def first_margins_m(self, xy: Floats) -> Floats:
        return np.zeros(0)

    def moved_in(self, xy: Floats) -> Floats:
        outside_m, normals = self.beyond(xy, 0)
        inside: Floats = xy - normals[:, 0] * (outside_m[0] + WALL * self.span_m).clip(0)
        return inside

    def cost(self, margins_m: Floats, count: int) -> tuple[float, Floats]:
        return 0.0, margins_m


Outline = Box | Polygon
