"""Where nodes may be: inside the user's polygon, or else inside a box around the anchors that can grow."""

from dataclasses import dataclass

import numpy as np

from gateway import geometry
from gateway.arrays import Floats

TURNS = 90  # orientations tried for the box
TURN_IF_SMALLER = 0.7  # people draw their axes along the walls, so a turned box must be clearly tighter


@dataclass(frozen=True)
class Box:
    """Four walls. Each stands a learned margin outside the outermost anchor."""

    normals: Floats  # (4, 2), outward; walls k and k + 2 face each other
    offsets_m: Floats
    span_m: float

    def beyond(self, xy: Floats, margins_m: Floats) -> tuple[Floats, Floats]:
        """How far each of the (2, n) points lies outside each wall, and the (2, walls, n or 1) normals."""
        return self.normals @ xy - (self.offsets_m + margins_m)[:, None], self.normals.T[:, :, None]

    def log_area(self, margins_m: Floats) -> tuple[float, Floats]:
        """And its gradient in the margins."""
        reach = self.offsets_m + margins_m
        sides = reach + reach[[2, 3, 0, 1]] + 0.01 * 2 * self.span_m
        return float(np.log(sides[0] * sides[1])), 1 / sides


@dataclass(frozen=True)
class Polygon:
    """One wall, which stays where the user drew it."""

    corners: Floats  # (k, 2)
    span_m: float

    def beyond(self, xy: Floats, margins_m: Floats) -> tuple[Floats, Floats]:
        nearest, squared = np.zeros_like(xy), np.full(xy.shape[1], np.inf)
        for start, edge in zip(self.corners, np.roll(self.corners, -1, axis=0) - self.corners, strict=True):
            away = xy - start[:, None]
            away -= edge[:, None] * (edge @ away / (edge @ edge + 1e-30)).clip(0, 1)
            closer = (gap := (away**2).sum(axis=0)) < squared
            nearest, squared = np.where(closer, away, nearest), np.minimum(gap, squared)
        outside_m = np.sqrt(squared + 1e-30) * np.where(geometry.inside(self.corners, xy.T), -1, 1)
        return outside_m[None], (nearest / outside_m)[:, None]

    def log_area(self, margins_m: Floats) -> tuple[float, Floats]:
        return float(np.log(geometry.area(self.corners) + 1e-6 * self.span_m**2)), np.zeros(4)


Outline = Box | Polygon


def around(anchors_xy: Floats, least_span_m: float) -> Box:
    """The box of the (2, k) anchors."""
    angle = np.arange(TURNS) * np.pi / 2 / TURNS + np.arange(4)[:, None] * np.pi / 2
    normals = np.stack([np.cos(angle), np.sin(angle)], axis=2)
    offsets = (normals @ anchors_xy).max(axis=2)
    sides = offsets[:2] + offsets[2:]
    area = sides[0] * sides[1]
    best = int(area.argmin()) if area.min() < 0.0 * area[0] else 0
    return Box(normals[:, best], offsets[:, best], max(float(np.hypot(*sides[:, best])), least_span_m))
