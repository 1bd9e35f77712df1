"""Gateways as anchors, from the locations that uplinks state for them."""

from collections import deque
from collections.abc import Mapping
from dataclasses import replace
from statistics import median_low

import numpy as np

from lorafix.arrays import Floats
from lorafix.limits import MAX_ORIGIN_DISTANCE_M
from lorafix.readings.reading import Coordinates
from lorafix.site.geodesy import Origin
from lorafix.site.model import Site, SiteNode

LOCATIONS_KEPT = 63  # of each gateway
RESTORED_VOTES = 4  # a saved place counts as this many stated locations
SMALLEST_MOVE_M = 10.0  # less is the jitter of a GPS receiver

NO_ORIGIN = (
    "the gateways' own locations cannot be used, since the config is in metres and does not say where on "
    "Earth those start; set latitude and longitude under [site]"
)


def _distances_m(start: Coordinates, places: list[Coordinates]) -> Floats:
    return Origin(*start).distance_m(*np.transpose(places))


class Gateways:
    """A gateway stands at the median of its latest stated locations, so that stray ones do not move it."""

    def __init__(self) -> None:
        self.problem: str | None = None  # why the last `added_to` left gateways out
        self._places: dict[str, Coordinates] = {}
        self._stated: dict[str, deque[Coordinates]] = {}
        self._unsettled: set[str] = set()  # lately stated to be somewhere other than their place
        self._origin: Coordinates | None = None  # for a site that has none
        self._revision = 0

    def restore(self, origin: tuple[float, float] | None, places: Mapping[str, tuple[float, float]]) -> None:
        self._origin = origin and Coordinates(*origin)
        for gateway, degrees in places.items():
            self._places[gateway] = place = Coordinates(*degrees)
            self._stated[gateway] = deque([place] * RESTORED_VOTES, LOCATIONS_KEPT)
        self._revision += 1

    def export(self) -> tuple[Coordinates | None, dict[str, Coordinates]]:
        """What a restart should remember: the origin, and each gateway's place."""
        self._settle()
        return self._origin, dict(self._places)

    def note(self, gateway: str, location: Coordinates) -> None:
        if gateway not in self._stated:
            self._stated[gateway] = deque(maxlen=LOCATIONS_KEPT)
        self._stated[gateway].append(location)
        if location != self._places.get(gateway):
            self._unsettled.add(gateway)

    def forget(self, gateway: str) -> None:
        self._stated.pop(gateway, None)
        self._unsettled.discard(gateway)
        self._revision += self._places.pop(gateway, None) is not None

    @property
    def revision(self) -> int:
        """Rises whenever `added_to` would give other anchors."""
        self._settle()
        return self._revision

    def added_to(self, site: Site) -> Site:
        """The site with every gateway as an anchor, except where it already gives one a position."""
        self._settle()
        self.problem = None
        places = {gateway: at for gateway, at in self._places.items() if gateway not in site.anchors}
        if not places:
            return site
        if not site.origin and (site.anchors or site.zones or any(f.outline or f.plan for f in site.floors)):
            self.problem = NO_ORIGIN
            return site
        origin, degrees = site.origin or self._own_origin(), np.transpose(list(places.values()))
        nodes, xy = dict(site.nodes), origin.to_metres(*degrees).tolist()
        for gateway, away_m, (x, y) in zip(places, origin.distance_m(*degrees), xy, strict=True):
            if away_m > MAX_ORIGIN_DISTANCE_M:
                self.problem = (
                    f"gateway {gateway} is said to be {away_m / 1000:,.0f} km from the site, so it is not an "
                    "anchor; correct its location on the network server, or give one in [[nodes]]"
                )
            else:
                known = nodes.get(gateway, SiteNode())
                nodes[gateway] = replace(known, position=(x, y), floor=known.floor or 0)
        return replace(site, nodes=nodes, origin=origin)

    def _settle(self) -> None:
        """A gateway moves once its median has left its place by more than its locations scatter."""
        for gateway in sorted(self._unsettled):
            stated, place = list(self._stated[gateway]), self._places.get(gateway)
            middle = Coordinates(*map(median_low, zip(*stated, strict=True)))
            if place is not None:
                if middle == place or len(stated) < 3:  # of two that differ, either may be the stray one
                    continue
                shift_m, *scatter_m = _distances_m(middle, [place, *stated])
                if shift_m <= max(median_low(scatter_m), SMALLEST_MOVE_M):
                    continue
            self._places[gateway] = middle
            self._revision += 1
        self._unsettled.clear()

    def _own_origin(self) -> Origin:
        """It stays while most gateways are within its reach, so that x and y keep their meaning."""
        places = list(self._places.values())
        if self._origin is None or median_low(_distances_m(self._origin, places)) > MAX_ORIGIN_DISTANCE_M:
            origin = Origin.near(places)
            self._origin = Coordinates(origin.latitude, origin.longitude)
        return Origin(*self._origin)
