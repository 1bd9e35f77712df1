"""The maps of `lorafix locate --plot` and `lorafix track --plot`, and the marks that all maps share."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import cycle, groupby
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.patches import Circle

from lorafix.cli.plots import figure
from lorafix.files.text import printable
from lorafix.locate.position import Position
from lorafix.site.model import Site

INK, GREY = "#22262e", "#7b8290"
COLOURS = {"located": "#1f6fb5", "ambiguous": "#d9730d"}
TRACK_COLOURS = [f"C{k}" for k in range(10)]
MOST_LABELS = 80  # more would hide the map
LABEL_CHARS = 20


def _short(name: str) -> str:
    """Cut in the middle, since long ids often differ only at the end."""
    half = LABEL_CHARS // 2
    return printable(name if len(name) <= LABEL_CHARS else f"{name[: half - 1]}…{name[-half:]}")


def _label(axes: Axes, points: Mapping[str, Iterable[float]], colour: str = INK) -> None:
    for name, (x, y) in points.items() if len(points) <= MOST_LABELS else ():
        axes.annotate(_short(name), (x, y), (5, 4), textcoords="offset points", fontsize=7.5, color=colour)


def draw_site(axes: Axes, site: Site, floor: int = 0) -> None:
    """The outline, zones and anchors of one floor, on axes in metres."""
    if outline := site.floors[floor].outline:
        axes.fill(*np.transpose(outline), fill=False, edgecolor=GREY, linewidth=1.2, zorder=2)
    zones = [zone for zone in site.zones if zone.floor == floor]
    for zone in zones:
        axes.fill(*np.transpose(zone.polygon), fill=False, edgecolor=GREY, linewidth=0.5, zorder=2)
        if len(zones) <= MOST_LABELS:
            x, y = np.mean(zone.polygon, axis=0)
            axes.text(x, y, _short(zone.name or zone.id), color=GREY, fontsize=7, ha="center", style="italic")
    anchors = {name: xy for name, xy in site.anchors.items() if (site.nodes[name].floor or 0) == floor}
    x, y = np.reshape(list(anchors.values()), (-1, 2)).T
    size = 55 if len(x) <= MOST_LABELS else 20
    axes.scatter(x, y, size, INK, marker="^", edgecolors="white", label="anchor", zorder=4)
    _label(axes, {site.nodes[name].name or name: xy for name, xy in anchors.items()})
    axes.set(xlabel="x (m)", ylabel="y (m)", aspect="equal")
    axes.ticklabel_format(useOffset=False, style="plain")


@contextmanager
def floor_maps(path: Path, site: Site, title: str) -> Iterator[dict[str | None, Axes]]:
    """A map for each floor's id, all at one scale."""
    columns = math.ceil(math.sqrt(len(site.floors)))
    rows = math.ceil(len(site.floors) / columns)
    scale = 1 if columns == 1 else min(0.75, 4 / columns)
    with figure(path, (8 * columns * scale, 6 * rows * scale)) as drawing:
        maps: dict[str | None, Axes] = {}
        for k, floor in enumerate(site.floors):
            first = next(iter(maps.values()), None)
            axes = maps[floor.id] = drawing.add_subplot(rows, columns, k + 1, sharex=first, sharey=first)
            draw_site(axes, site, k)
            axes.set_title(printable(floor.name or (f"Floor {floor.id}" if floor.id else "")), loc="left")
            axes.margins(0.1)
        yield maps
        drawing.suptitle(title)
        marks: dict[str, Any] = {}
        for axes in maps.values():
            handles, names = axes.get_legend_handles_labels()
            marks.update(zip(names, handles, strict=True))
        drawing.legend(marks.values(), marks.keys(), loc="outside lower center", ncols=3)


def _dots(axes: Axes, site: Site, positions: Sequence[Position], colour: str, meaning: str) -> None:
    x, y, radius_m = np.array([(each.x, each.y, each.radius95) for each in positions], float).T
    circles = list(map(Circle, zip(x, y, strict=True), radius_m))
    patches = PatchCollection(circles, facecolor=(colour, 0.05), edgecolor=(colour, 0.35), linewidth=0.6)
    axes.add_collection(patches, autolim=False)  # one huge circle must not shrink the site to a dot
    axes.scatter(x, y, 16 if len(x) <= MOST_LABELS else 5, colour, label=meaning, zorder=3)
    names = [getattr(site.nodes.get(each.node), "name", None) or each.node for each in positions]
    _label(axes, dict(zip(names, zip(x, y, strict=True), strict=True)), colour)


def _draw_last(maps: Mapping[str | None, Axes], site: Site, positions: Sequence[Position]) -> None:
    for floor, axes in maps.items():
        for status, colour in COLOURS.items():
            if here := [each for each in positions if (each.floor, each.status) == (floor, status)]:
                _dots(axes, site, here, colour, f"{status}, with 95 % circle")


def draw_positions(path: Path, positions: Sequence[Position], site: Site) -> None:
    counts = Counter(position.status for position in positions)
    others = [f"{count} {status}" for status, count in sorted(counts.items()) if status != "anchor"]
    with floor_maps(path, site, ", ".join([f"{len(site.anchors)} anchors", *others])) as maps:
        _draw_last(maps, site, positions)


def draw_tracks(path: Path, positions: Iterable[Position], site: Site) -> None:
    """A line for each node, broken where it changed floor or had no place, and its last position."""
    tracks = defaultdict[str, list[Position]](list)
    for position in positions:
        if position.status != "anchor":
            tracks[position.node].append(position)
    with floor_maps(path, site, "Tracks, and where each ended") as maps:
        for track, colour in zip(tracks.values(), cycle(TRACK_COLOURS)):
            for (floor, placed), leg in groupby(track, lambda each: (each.floor, each.x is not None)):
                if placed:
                    x, y = np.array([(each.x, each.y) for each in leg], float).T
                    maps[floor].plot(x, y, ".-", color=colour, linewidth=0.8, markersize=2, alpha=0.7)
        _draw_last(maps, site, [track[-1] for track in tracks.values()])
