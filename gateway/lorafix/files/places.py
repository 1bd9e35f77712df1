"""Tables whose rows are places: anchors, corners, references and true positions."""

import unicodedata
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np

from lorafix import limits
from lorafix.arrays import Floats
from lorafix.errors import InputError
from lorafix.files.blocks import Block, ColumnSpec
from lorafix.files.cells import DecimalMarks, Labels, numbers
from lorafix.files.frames import Tabular, block_of, path_of
from lorafix.files.names import as_heard
from lorafix.files.table import read_blocks
from lorafix.files.text import quoted
from lorafix.files.times import TimeColumn
from lorafix.locate.references.survey import Reference
from lorafix.readings.columns import Readings
from lorafix.site.geodesy import Origin
from lorafix.site.model import Site
from lorafix.site.validation import floor_ids, too_far

TOTALS = ("total", "totals", "sum")  # what a spreadsheet calls the row that it adds
METRES, DEGREES = ("x", "y"), ("latitude", "longitude")
RANGES = {
    **dict.fromkeys("xyz", (-limits.MAX_COORDINATE_M, limits.MAX_COORDINATE_M)),
    "latitude": (-89.0, 89.0),
    "longitude": (-180.0, 180.0),
}
UNKNOWN_FLOOR = -1
SITE_SPAN_DEGREES = 0.5
EARLIEST_UNIX_S = 1e8  # 1973; fewer seconds are counted from the start of a recording


class PlaceTable(Block):
    """A whole table, which is small enough to hold as text."""

    @classmethod
    def read(cls, source: Tabular, name: str, spec: ColumnSpec, most: int) -> "PlaceTable":
        if "node" in spec.forms[0]:
            source = _rows_by_node(source)
        blocks, rows, path = [], 0, path_of(source)
        for block in read_blocks([path], spec) if path else [block_of(source, name, spec)]:
            if (rows := rows + len(block.lines)) > most:
                raise InputError(f"{block.source}: more than the limit of {most:,} rows; remove some")
            blocks.append(block)
        columns = {key: [cell for each in blocks for cell in each.columns[key]] for key in block.columns}
        lines = [line for each in blocks for line in each.lines]
        if "node" in columns and columns["node"][-1].casefold().strip(": ") in TOTALS:
            raise block.error(-1, "this is a row of totals; delete it")
        return cls(block.source, lines, columns, block.values, block.units, block.delimiter)

    @property
    def axes(self) -> tuple[str, str]:
        return METRES if "x" in self else DEGREES

    def coordinates(self, *, needed: bool) -> Floats:
        """(rows, 3): the two axes as the table has them, and z. NaN for a blank cell or an absent z."""
        points, marks = np.full((len(self.lines), 3), np.nan), DecimalMarks()
        for k, axis in enumerate((*self.axes, "z")):
            if axis in self:
                points[:, k] = numbers(self, axis, RANGES[axis], needed=needed)
            if axis not in DEGREES:  # no angle has thousands
                marks.add(self, axis)
        marks.check()
        return points

    def in_metres(self, points: Floats, origin: Origin | None) -> Floats:
        """(rows, 2), from `coordinates`."""
        if self.axes == METRES:
            if origin and _are_degrees(points[:, :2], origin):
                problem = "x and y seem to be degrees; name them latitude and longitude"
                raise InputError(f"{self.source}: {problem}")
            return points[:, :2]
        if origin is None:
            raise InputError(
                f"{self.source}: it is in degrees, but the site is in metres; give x and y, or give "
                "the anchors in degrees too, or put latitude and longitude under [site] in a config"
            )
        distance_m = np.nan_to_num(origin.distance_m(points[:, 0], points[:, 1]))
        if distance_m.max() > limits.MAX_ORIGIN_DISTANCE_M:
            raise self.error(int(distance_m.argmax()), too_far(distance_m.max()))
        return origin.to_metres(points[:, 0], points[:, 1])

    def labels(self, name: str) -> list[str]:
        """Each row's node or floor. Only a floor may be blank. Without the column, all are."""
        if name not in self:
            return [""] * len(self.lines)
        column = Labels(
            name, limits.MAX_NODES if name == "node" else limits.MAX_FLOORS, needed=name == "node"
        )
        codes, labels = column.codes(self), column.labels()
        return [labels[code] for code in codes.tolist()]

    def floors(self, site: Site) -> list[int | None]:
        """Each row's floor, as an index into the site's. None where it is blank."""
        labels = self.labels("floor")
        if not site.has_floors and len(set(labels) - {""}) <= 1:
            return [None] * len(labels)
        ids = {floor.id or "": k for k, floor in enumerate(site.floors)}
        loosely = {floor_key(name): k for name, k in ids.items()}
        found = {
            label: ids.get(label, loosely.get(floor_key(label))) for label in dict.fromkeys(labels) if label
        }
        for label in [label for label, index in found.items() if index is None][:1]:
            fix = f"give one of {floor_ids(site)}" if site.has_floors else "give the anchors floors too"
            raise self.error(labels.index(label), f"there is no floor {quoted(label)}; {fix}")
        return list(map(found.get, labels))


def floor_key(label: str) -> str:
    """The same for 'Ground', 'ground' and 'ground.'."""
    return unicodedata.normalize("NFKC", label).casefold().rstrip(".")


def axes_for(site: Site) -> tuple[tuple[str, str], ...]:
    """Degrees come first where they can be used, since x and y beside them may be on another grid."""
    return (DEGREES, METRES) if site.origin else (METRES, DEGREES)


def _are_degrees(xy: Floats, origin: Origin) -> bool:
    """A GIS exports longitude and latitude as X and Y. They are near the origin's, with many digits."""
    here = np.array([origin.longitude, origin.latitude])
    near = [np.abs(xy - each).max() < SITE_SPAN_DEGREES for each in (here, here[::-1])]
    return any(near) and bool((xy != xy.round(2)).any())


def _rows_by_node(source: Tabular) -> Tabular:
    """In Python, a dict may lead from each node to its x, y and perhaps z, or to a dict of its columns."""
    if not isinstance(source, Mapping) or "node" in (str(key).casefold() for key in source):
        return source
    if all(isinstance(place, Mapping) for place in source.values()):
        return [{"node": node, **place} for node, place in source.items()]
    if all(np.shape(place) in ((2,), (3,)) for place in source.values()):
        return [dict(zip(("node", *"xyz"), (node, *place), strict=False)) for node, place in source.items()]
    return source


def read_known_places(
    source: Tabular,
    name: Literal["references", "truth"],
    site: Site,
    readings: Readings,
    *,
    named: bool = True,
) -> list[Reference]:
    """A blank time means throughout. The truth may leave its floors out, and unless `named`, its nodes."""
    forms = [("node",) * named + axes for axes in axes_for(site)]
    most = limits.MAX_TRUTH_ROWS if name == "truth" else limits.MAX_REFERENCES
    places = PlaceTable.read(source, name, ColumnSpec(forms, ("time", "floor")), most)
    nodes, xy = places.labels("node"), places.in_metres(places.coordinates(needed=True), site.origin)
    heard = set(readings.nodes)
    spelled = {node: as_heard(node, heard) for node in set(nodes)}
    nodes = [spelled[node] for node in nodes]
    floors = _floors(places, nodes, site, needed=name == "references")
    return list(map(Reference, _times(places, readings), nodes, *xy.T.tolist(), floors))


def _times(places: PlaceTable, readings: Readings) -> list[float | None]:
    times = TimeColumn()
    times.add(places)
    time_s = times.seconds()
    if time_s is None:
        return [None] * len(places.lines)
    unix = [np.nanmin(seconds) > EARLIEST_UNIX_S for seconds in (time_s, readings.time_s)]
    if readings.timed and times.dated != readings.dated and unix[0] != unix[1]:
        kinds = ("dates", "seconds") if times.dated else ("seconds", "dates")
        raise InputError(
            f"{places.source}: its times are {kinds[0]}, but those of the readings are {kinds[1]}; "
            "write both alike"
        )
    return [None if np.isnan(each) else each for each in time_s.tolist()]


def _floors(places: PlaceTable, nodes: Sequence[str], site: Site, *, needed: bool) -> list[int]:
    """A blank floor is the site's only one, or the one to which the site pins that node."""
    pinned = {node: given.floor for node, given in site.nodes.items() if given.floor is not None}
    otherwise = 0 if len(site.floors) == 1 else UNKNOWN_FLOOR
    floors = [
        pinned.get(node, otherwise) if floor is None else floor
        for node, floor in zip(nodes, places.floors(site), strict=True)
    ]
    if needed and UNKNOWN_FLOOR in floors:
        raise places.error(floors.index(UNKNOWN_FLOOR), f"it has no floor; give one of {floor_ids(site)}")
    return floors
