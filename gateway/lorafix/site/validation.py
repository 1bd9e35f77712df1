"""The rules that every site must meet, whether it comes from a config, from CSV files or from the page."""

import math
import re
from itertools import pairwise

import numpy as np

from lorafix.arrays import Floats
from lorafix.errors import SiteError
from lorafix.limits import FEWEST_ANCHORS
from lorafix.site.model import Polygon, Site

LEAST_ANCHOR_SPAN_M = 0.3  # about a wavelength, within which signal strength says nothing of distance
LEAST_POLYGON_SPAN_M = 0.1  # anything smaller was written in degrees
SAME_ZONE_OVERLAP = 0.95  # shared area over joint area
IN_ORDER = "list the corners in order round the shape"

Where = tuple[str | int, ...]


def validate(site: Site) -> Site:
    """The site itself, or a SiteError for its first mistake. It may have any number of anchors."""
    _check_floors(site)
    anchors = np.array(list(site.anchors.values()))
    enough = len(anchors) >= FEWEST_ANCHORS
    if enough and (span_m := _span_m(anchors)) < LEAST_ANCHOR_SPAN_M:
        raise SiteError(
            f"the anchors all lie within {span_m:.2g} m of each other; give their x and y in metres, "
            "not in degrees or kilometres, or name latitude and longitude as such",
            ("nodes",),
        )
    for k, floor in enumerate(site.floors):
        if floor.outline:
            where = ("floors", k, "outline") if site.has_floors else ("site", "outline")
            check_polygon(floor.outline, where)
            if enough:
                _check_near(anchors, np.array(floor.outline), where)
    for k, zone in enumerate(site.zones):
        check_polygon(zone.polygon, ("zones", k, "polygon"))
    if len(site.zones) > 1:
        _check_zones_differ(site)
    return site


def check_polygon(corners: Polygon, where: Where) -> None:
    import shapely  # only sites with polygons pay for its import

    points = np.array(corners)
    span_m = _span_m(points)
    shape = shapely.Polygon(points if len(points) > 2 else None)
    if (enclosed := shapely.make_valid(shape).area) <= 1e-9 * span_m**2:
        raise SiteError(f"the corners enclose no area; {IN_ORDER}, not in a line", where)
    if span_m < LEAST_POLYGON_SPAN_M:
        fix = "give x and y in metres, or name latitude and longitude"
        raise SiteError(f"it is only {span_m:.2g} m across; {fix}", where)
    # A ring may touch itself, as one that runs round a courtyard does. Only a crossing changes its area.
    if not math.isclose(enclosed, shape.area, rel_tol=1e-6):
        crossing = np.array(re.findall(r"-?[\d.]+(?:e[-+]?\d+)?", shapely.is_valid_reason(shape)), float)
        ends = np.stack([points, np.roll(points, -1, axis=0)], axis=1)
        apart_m = shapely.distance(shapely.linestrings(ends), shapely.points(crossing))
        first, second = np.sort(apart_m.argsort()[:2]) + 1
        raise SiteError(f"the sides that start at corners {first} and {second} cross; {IN_ORDER}", where)


def _check_floors(site: Site) -> None:
    for k, (below, floor) in enumerate(pairwise(site.floors), 1):
        if floor.elevation <= below.elevation:
            problem = f"floor {floor.id!r} is no higher than {below.id!r}; list the floors from the bottom up"
            raise SiteError(problem, ("floors", k, "elevation"))
    for k, (name, node) in enumerate(site.nodes.items()):
        if len(site.floors) > 1 and node.position is not None and node.floor is None:
            raise SiteError(f"anchor {name!r} {no_floor(site)}", ("nodes", k, "floor"))


def floor_ids(site: Site) -> str:
    """The floors as a message lists them."""
    return ", ".join(repr(floor.id) for floor in site.floors[:10]) + ", ..." * (len(site.floors) > 10)


def no_floor(site: Site) -> str:
    return f"has no floor; give it one of {floor_ids(site)}"


def too_far(distance_m: float) -> str:
    """What to say of a place in degrees that is beyond the limit."""
    return (
        f"it lies {distance_m / 1000:,.0f} km from the rest of the site; check that latitude and "
        "longitude are not swapped, and that south and west have a minus sign"
    )


def _span_m(points: Floats) -> float:
    return math.hypot(*np.ptp(points, axis=0))


def _check_near(anchors: Floats, outline: Floats, where: Where) -> None:
    low, high = outline.min(axis=0), outline.max(axis=0)
    gap_m = math.hypot(*np.maximum(low - anchors.max(axis=0), anchors.min(axis=0) - high).clip(0))
    if gap_m > max(_span_m(anchors), _span_m(outline)):
        raise SiteError(
            f"the outline lies {gap_m:,.0f} m from the anchors; measure both from one origin, "
            "in metres and with x first",
            where,
        )


def _check_zones_differ(site: Site) -> None:
    """Each zone is compared with the one most like it in extent and centre, so that many stay cheap."""
    import shapely

    shapes = shapely.make_valid(np.array([shapely.Polygon(np.array(zone.polygon)) for zone in site.zones]))
    centres, floors = shapely.get_coordinates(shapely.centroid(shapes)), [zone.floor for zone in site.zones]
    traits = np.c_[shapely.bounds(shapes), centres, np.sqrt(shapely.area(shapes))]
    for k, zone in enumerate(site.zones[1:], 1):
        unlike = np.abs(traits[:k] - traits[k]).max(axis=1)
        unlike[np.not_equal(floors[:k], zone.floor)] = np.inf
        other = int(unlike.argmin())
        if unlike[other] > traits[k, -1] / 2:
            continue
        shared = shapes[k].intersection(shapes[other]).area
        if shared >= SAME_ZONE_OVERLAP * (shapes[k].area + shapes[other].area - shared):
            fix = "check its floor" if site.has_floors else "add [[floors]] and give each zone its floor"
            raise SiteError(
                f"zones {site.zones[other].id!r} and {zone.id!r} coincide; if one is above the other, {fix}; "
                "otherwise remove one",
                ("zones", k, "polygon"),
            )
