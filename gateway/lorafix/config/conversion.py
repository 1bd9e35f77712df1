"""From the config's tables to a Site: degrees become metres, and floor ids become indices."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from lorafix.config.site import Degrees, Drawn, FloorSettings, NodeSettings, SiteSettings, ZoneSettings
from lorafix.errors import SiteError
from lorafix.limits import MAX_ORIGIN_DISTANCE_M
from lorafix.site.geodesy import Origin
from lorafix.site.model import STOREY_M, Floor, FloorPlan, Point, Polygon, Site, SiteNode, Zone
from lorafix.site.validation import Where, check_polygon, floor_ids, no_floor, too_far, validate

Corners = Sequence[Point | Degrees]


@lru_cache(maxsize=2)  # a reload holds the old site against the new
def build_site(
    table: SiteSettings,
    floors: tuple[FloorSettings, ...],
    nodes: tuple[NodeSettings, ...],
    zones: tuple[ZoneSettings, ...],
) -> Site:
    for name, entries in ("floors", floors), ("nodes", nodes), ("zones", zones):
        _refuse_repeats(name, [entry.id for entry in entries])
    shapes = [corners for t in (table, *floors) for corners in (t.outline, t.floor_plan_corners) if corners]
    projection = _Projection(table, nodes, [*shapes, *(zone.polygon for zone in zones)])
    shared = projection.drawn(table, ("site",), Floor())
    own = [
        projection.drawn(floor, ("floors", k), replace(shared, id=floor.id, name=floor.name, elevation=level))
        for k, (floor, level) in enumerate(zip(floors, _elevations(floors), strict=True))
    ]
    site = Site(floors=tuple(own or [shared]), origin=projection.origin, id=table.id)
    if floors and shared.outline:
        check_polygon(shared.outline, ("site", "outline"))
    site_nodes, site_zones = {}, []
    for k, node in enumerate(nodes):
        place = node.degrees or node.position
        position = projection.metres([place], ("nodes", k))[0] if place else None
        floor = _floor_index(site, node.floor, ("nodes", k, "floor"))
        site_nodes[node.id] = SiteNode(node.name, position, floor, node.height)
    for k, zone in enumerate(zones):
        floor = _floor_index(site, zone.floor, ("zones", k, "floor"))
        if floor is None and len(floors) > 1:
            raise SiteError(f"zone {zone.id!r} {no_floor(site)}", ("zones", k, "floor"))
        polygon = projection.metres(zone.polygon, ("zones", k, "polygon"))
        site_zones.append(Zone(zone.id, polygon, zone.name, floor or 0))
    return validate(replace(site, nodes=site_nodes, zones=tuple(site_zones)))


def _refuse_repeats(table: str, ids: list[str]) -> None:
    first: dict[str, int] = {}
    for k, name in enumerate(ids):
        if first.setdefault(name, k) != k:
            problem = f"{ids.count(name)} [[{table}]] tables have the id {name!r}; give each its own"
            raise SiteError(problem, (table, k, "id"))


def _elevations(floors: Sequence[FloorSettings]) -> list[float]:
    """Those left out lie evenly between the given ones, and a usual storey apart beyond them."""
    given = {k: floor.elevation for k, floor in enumerate(floors) if floor.elevation is not None} or {0: 0.0}
    levels = np.arange(len(floors))
    beyond = levels - levels.clip(min(given), max(given))
    return list(map(float, np.interp(levels, list(given), list(given.values())) + beyond * STOREY_M))


def _floor_index(site: Site, name: str | None, where: Where) -> int | None:
    indices = {floor.id: k for k, floor in enumerate(site.floors)} | {None: None}
    if name in indices:
        return indices[name]
    fix = f"the floors are {floor_ids(site)}" if site.has_floors else "add a [[floors]] table for each floor"
    raise SiteError(f"there is no floor {name!r}; {fix}", where)


class _Projection:
    """The site's origin, given or chosen, and what a corner means with it."""

    def __init__(self, table: SiteSettings, nodes: Sequence[NodeSettings], shapes: Sequence[Corners]) -> None:
        anchors = [place for node in nodes if (place := node.degrees)]
        places = anchors or [corner for shape in shapes for corner in shape if isinstance(corner, Degrees)]
        self.origin: Origin | None = None
        # Metres mean nothing beside an origin that the user did not choose, so pairs are degrees there.
        self._all_in_degrees = bool(places) and not table.degrees
        if given := table.degrees:
            self.origin = Origin(given.latitude, given.longitude, table.bearing)
        elif places:
            self.origin = Origin.near((place.latitude, place.longitude) for place in places)

    def drawn(self, table: Drawn, where: Where, floor: Floor) -> Floor:
        if table.outline:
            floor = replace(floor, outline=self.metres(table.outline, (*where, "outline")))
        if table.floor_plan and table.floor_plan_corners:
            where = (*where, "floor_plan_corners")
            low, high = self.metres(table.floor_plan_corners, where)
            if low[0] >= high[0] or low[1] >= high[1]:
                raise SiteError("give the lower left corner, then the upper right", where)
            floor = replace(floor, plan=FloorPlan(table.floor_plan, (low, high)))
        return floor

    def metres(self, corners: Corners, where: Where) -> Polygon:
        pairs = [(c.latitude, c.longitude) if isinstance(c, Degrees) else c for c in corners]
        named = [isinstance(corner, Degrees) for corner in corners]
        if not self.origin or not (self._all_in_degrees or any(named)):
            return tuple(pairs)
        points, in_degrees = np.array(pairs), np.array(named) | self._all_in_degrees
        latitude, longitude = points[in_degrees].T
        distance_m = self.origin.distance_m(latitude.clip(-90, 90), longitude).max()
        if distance_m > MAX_ORIGIN_DISTANCE_M and not all(named):
            raise SiteError(
                "other places are in degrees, so give this one as latitude and then longitude too; or, to "
                "use metres, say where x = y = 0 is on Earth with latitude and longitude under [site]",
                where,
            )
        if distance_m > MAX_ORIGIN_DISTANCE_M:
            raise SiteError(too_far(distance_m), where)
        points[in_degrees] = self.origin.to_metres(latitude, longitude)
        return tuple((x, y) for x, y in points.tolist())
