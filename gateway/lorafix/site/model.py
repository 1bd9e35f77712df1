"""The one description of a site, in metres, whichever way it came in."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

from lorafix.site.geodesy import Origin

Point = tuple[float, float]
Polygon = tuple[Point, ...]

STOREY_M = 3.0  # from one floor to the next, where the user gives no elevation


def rectangle(left: float, bottom: float, right: float, top: float) -> Polygon:
    return (left, bottom), (right, bottom), (right, top), (left, top)


@dataclass(frozen=True)
class FloorPlan:
    path: Path
    corners: tuple[Point, Point]  # lower left, upper right


@dataclass(frozen=True)
class Floor:
    id: str | None = None  # None on a site that lists no floors
    name: str | None = None
    elevation: float = 0.0  # filled in from the usual storey where the user gave none
    outline: Polygon | None = None  # its own, or else the site's
    plan: FloorPlan | None = None


@dataclass(frozen=True)
class Zone:
    id: str
    polygon: Polygon
    name: str | None = None
    floor: int = 0  # an index into `Site.floors`


@dataclass(frozen=True)
class SiteNode:
    """What the user has said about one node. One with a position is an anchor."""

    name: str | None = None
    position: Point | None = None
    floor: int | None = None  # an index into `Site.floors`; None if it may be on any
    height: float | None = None  # above its floor
    surveyed: bool = False  # the position is a reference's: it is a usual node, wherever that happened to be


@dataclass(frozen=True)
class Site:
    nodes: Mapping[str, SiteNode] = field(default_factory=dict)
    floors: tuple[Floor, ...] = (Floor(),)  # from the bottom up; never empty
    zones: tuple[Zone, ...] = ()
    origin: Origin | None = None
    id: str = "home"

    @classmethod
    def flat(
        cls,
        anchors: Mapping[str, Point],
        heights: Mapping[str, float] | None = None,
        outline: Polygon | None = None,
    ) -> Self:
        """A site of one floor, without zones."""
        heights = heights or {}
        nodes = {
            node: SiteNode(position=anchors.get(node), height=heights.get(node))
            for node in {**anchors, **heights}
        }
        return cls(nodes, (Floor(outline=outline),))

    @cached_property
    def anchors(self) -> Mapping[str, Point]:
        return {name: node.position for name, node in self.nodes.items() if node.position is not None}

    @cached_property
    def heights(self) -> Mapping[str, float]:
        return {name: node.height for name, node in self.nodes.items() if node.height is not None}

    @property
    def outline(self) -> Polygon | None:
        """That of the lowest floor."""
        return self.floors[0].outline

    @property
    def has_floors(self) -> bool:
        return self.floors[0].id is not None
