"""Whether the anchors were put round the edge of the site, as far as their own places show it."""

import math

import numpy as np

from lorafix.arrays import Floats, Indices

SPACING = 0.62  # the closest two anchors, over √(area / count); those dropped at random are closer
SIGN_LOG_ODDS = 14.0  # what a sign of the edge is worth, for each factor of e beyond its usual value


def by_spacing(anchors_xy: Floats, floor: Indices | None = None) -> float:
    """Log odds, from (k, 2) places. Whoever goes round the edge keeps the anchors of a floor apart."""
    points, floor = anchors_xy @ [1, 1j], np.zeros(len(anchors_xy), np.intp) if floor is None else floor
    closest_m = min(
        np.abs(points[:k] - points[k]).min(where=floor[:k] == floor[k], initial=np.inf)
        for k in range(len(points))
    )
    area_m2 = np.ptp(anchors_xy, axis=0).prod() * len(np.unique(floor)) + 1e-9
    return SIGN_LOG_ODDS * math.log(closest_m * math.sqrt(len(points) / area_m2) / SPACING + 1e-9)
