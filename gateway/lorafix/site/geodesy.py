"""Site coordinates and WGS 84 latitude and longitude, on the plane that touches the site's origin."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from lorafix.arrays import Floats


@dataclass(frozen=True)
class Origin:
    """Where x = y = 0 is. `bearing` is that of the y axis, in degrees clockwise from north."""

    latitude: float
    longitude: float
    bearing: float = 0.0

    def __post_init__(self) -> None:
        if not (abs(self.latitude) <= 90 and abs(self.longitude) <= 180 and abs(self.bearing) <= 360):
            raise ValueError(f"{self} is not on Earth")

    @classmethod
    def near(cls, places: Iterable[tuple[float, float]]) -> Self:
        """An origin for places given as latitude and longitude, whatever their order.

        It is their median, rounded to about a kilometre so that a small edit seldom moves it.
        """
        return cls(*(round(sorted(axis)[(len(axis) - 1) // 2], 2) for axis in zip(*places, strict=True)))

    def distance_m(self, latitude: ArrayLike, longitude: ArrayLike) -> Floats:
        """In a straight line, which unlike x and y holds for the far side of the Earth too."""
        distance_m: Floats = np.linalg.norm(self._east_north_up(latitude, longitude), axis=-1)
        return distance_m

    def to_metres(self, latitude: ArrayLike, longitude: ArrayLike) -> Floats:
        """(..., 2): x and y."""
        return self._east_north_up(latitude, longitude)[..., :2] @ self._turn()

    def to_degrees(self, xy: ArrayLike) -> Floats:
        """(..., 2): latitude and longitude."""
        import pymap3d

        east, north = np.moveaxis(np.asarray(xy, dtype=float) @ self._turn().T, -1, 0)
        origin = self.latitude, self.longitude, 0.0
        # The ground falls away from the plane, so step down to it; this inverts `to_metres`.
        above_ground_m = pymap3d.enu2geodetic(east, north, 0 * east, *origin)[2]
        return np.stack(pymap3d.enu2geodetic(east, north, -above_ground_m, *origin)[:2], axis=-1)

    def _east_north_up(self, latitude: ArrayLike, longitude: ArrayLike) -> Floats:
        import pymap3d  # only geographic sites pay for its import

        offsets_m = pymap3d.geodetic2enu(latitude, longitude, 0.0, self.latitude, self.longitude, 0.0)
        return np.stack(offsets_m, axis=-1)

    def _turn(self) -> Floats:
        cos, sin = math.cos(math.radians(self.bearing)), math.sin(math.radians(self.bearing))
        return np.array([[cos, sin], [-sin, cos]])
