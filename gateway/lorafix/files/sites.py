"""A site from a table of anchors and a table of the outline's corners."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lorafix.errors import SiteError
from lorafix.files.blocks import ColumnSpec, Warn, ignore
from lorafix.files.cells import NO_VALUE
from lorafix.files.frames import Tabular, path_of
from lorafix.files.places import DEGREES, METRES, PlaceTable, axes_for, floor_key
from lorafix.files.text import quoted
from lorafix.limits import MAX_CORNERS, MAX_NODES
from lorafix.site.geodesy import Origin
from lorafix.site.model import STOREY_M, Floor, Point, Site, SiteNode
from lorafix.site.validation import validate

ANCHORS = ColumnSpec([("node", *METRES), ("node", *DEGREES)], ("z", "floor", "latitude"))

# Usual names of floors, from the bottom up.
FLOOR_WORDS = {
    **dict.fromkeys(("basement", "cellar", "b"), -1.0),
    **dict.fromkeys(("ground", "g", "gf", "lower", "down", "downstairs", "bottom"), 0.0),
    **dict.fromkeys(("mezzanine", "middle"), 0.5),
    **{word: k + 1.0 for k, word in enumerate(("first", "second", "third", "fourth", "fifth"))},
    **dict.fromkeys(("upper", "up", "upstairs"), 1e3),
    **dict.fromkeys(("top", "attic", "loft", "roof"), 2e3),
}


def read_site(anchors: Tabular, outline: Tabular | None = None, warn: Warn = ignore) -> Site:
    """The validated site."""
    site = _validated(read_anchors(anchors, warn), path_of(anchors) or "anchors")
    return site if outline is None else with_outline(site, outline)


def with_outline(site: Site, source: Tabular) -> Site:
    """Corners without a floor serve each floor that has none of its own. The first may come again last."""
    spec = ColumnSpec(axes_for(site), ["floor"])
    places = PlaceTable.read(_named_corners(source), "outline", spec, MAX_CORNERS * len(site.floors))
    xy = places.in_metres(places.coordinates(needed=True), site.origin).tolist()
    rings: dict[int | None, list[Point]] = {}
    for row, (floor, (x, y)) in enumerate(zip(places.floors(site), xy, strict=True)):
        rings.setdefault(floor, []).append((x, y))
        if len(rings[floor]) > MAX_CORNERS:
            raise places.error(row, f"an outline may have {MAX_CORNERS} corners; remove some")
    outlines = {
        k: tuple(ring[:-1] if ring[1:] and ring[0] == ring[-1] else ring) for k, ring in rings.items()
    }
    floors = [
        replace(each, outline=outlines.get(k, outlines.get(None))) for k, each in enumerate(site.floors)
    ]
    return _validated(replace(site, floors=tuple(floors)), places.source)


def _validated(site: Site, source: object) -> Site:
    try:
        return validate(site)
    except SiteError as error:
        raise SiteError(error.problem, source=source) from None


def read_anchors(source: Tabular, warn: Warn = ignore, origin: Origin | None = None) -> Site:
    """A row with a place is an anchor. One without gives the height or floor of a node to be located.

    Degrees become metres from `origin`, or else from one near them.
    """
    table = PlaceTable.read(source, "anchors", ANCHORS, MAX_NODES)
    points = table.coordinates(needed=False)
    names, labels, placed = table.labels("node"), table.labels("floor"), ~np.isnan(points[:, :2])
    for row in np.flatnonzero(placed[:, 0] != placed[:, 1])[:1]:
        problem = f"has only one of {' and '.join(table.axes)}; give both or neither"
        raise table.error(row, f"node {quoted(names[row])} {problem}")
    # Where a table has both, x and y are read. A row with degrees alone must not pass for no anchor.
    for row, cell in enumerate(table.columns.get("latitude", ())):
        if not placed[row, 0] and cell.strip().casefold() not in NO_VALUE:
            problem = "has a latitude but no x; fill in x and y, or remove their columns"
            raise table.error(row, f"node {quoted(names[row])} {problem}")
    if table.axes == DEGREES and placed.any():
        origin = origin or Origin.near(points[placed[:, 0], :2].tolist())
        points[:, :2] = table.in_metres(points, origin)
    spellings: dict[str, str] = {}  # the first of each floor
    for label in filter(None, labels):
        spellings.setdefault(floor_key(label), label)
    site = Site(floors=_floors(list(spellings.values()), warn), origin=origin)
    nodes: dict[str, SiteNode] = {}
    for row, (name, floor, (x, y, z)) in enumerate(
        zip(names, table.floors(site), points.tolist(), strict=True)
    ):
        position, height = None if math.isnan(x) else (x, y), None if math.isnan(z) else z
        node = SiteNode(position=position, floor=floor, height=height)
        if nodes.setdefault(name, node) != node:
            earlier = table.place(names.index(name))
            raise table.error(row, f"node {quoted(name)} has another position on {earlier}; keep one")
    return replace(site, nodes={name: node for name, node in nodes.items() if node != SiteNode()})


def _floors(labels: list[str], warn: Warn) -> tuple[Floor, ...]:
    """From the bottom up, a usual storey apart. Numbered floors keep their gaps."""
    levels = [_level(label) for label in labels]
    if len(labels) > 1 and len(set(levels) - {None}) < len(labels):
        warn(
            f"the floors are taken to be {', '.join(map(quoted, labels))} from the bottom up, as the anchors "
            "list them; if they are not, number them."
        )
    else:
        labels.sort(key=lambda label: _level(label) or 0)
    numbered = all(re.fullmatch(r"-?[1-9]\d{0,2}|0", label) for label in labels)
    floors = [
        Floor(label, elevation=STOREY_M * (int(label) if numbered else k)) for k, label in enumerate(labels)
    ]
    return tuple(floors or [Floor()])


def _level(label: str) -> float | None:
    """Of a name such as 2, -1, B2, L3, 2nd or ground floor."""
    text = re.sub("floor|level|storey|[ _]", "", label.casefold())
    if match := re.fullmatch(r"(\D*?)(-?\d+(?:\.\d+)?)\D*", text):
        number = float(match[2])
        return -abs(number) if FLOOR_WORDS.get(match[1]) == -1 else abs(number) if match[1] else number
    return FLOOR_WORDS.get(text.strip("-"))


def _named_corners(source: Tabular) -> Tabular:
    """Corners may also be pairs of x and y."""
    listed = isinstance(source, Sequence | np.ndarray) and not isinstance(source, str)
    if listed and all(np.shape(corner) == (2,) and not hasattr(corner, "_fields") for corner in source):  # type: ignore[union-attr]
        return [dict(zip(METRES, corner, strict=True)) for corner in source]  # type: ignore[union-attr]
    return source
