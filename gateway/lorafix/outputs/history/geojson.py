"""History as GeoJSON features (RFC 7946), for a site that has an origin."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from lorafix.outputs.history.archive import HistoryEntry
from lorafix.outputs.history.visits import Visit, ZoneTime
from lorafix.outputs.payloads import DEGREE_DIGITS, point_feature
from lorafix.site.geodesy import Origin
from lorafix.site.model import Site

Feature = dict[str, Any]


def track_features(entries: Sequence[HistoryEntry], origin: Origin) -> list[Feature]:
    """A point for each entry, and then a line for each node's way between gaps and changes of floor."""
    rows = [entry.row() for entry in entries]
    if unmapped := [row for row in rows if row["x"] is not None and row["latitude"] is None]:
        metres = [(row["x"], row["y"]) for row in unmapped]  # recorded before the site had an origin
        for row, degrees in zip(unmapped, _degrees(origin, metres), strict=True):
            row["longitude"], row["latitude"] = degrees
    features = [point_feature(row) for row in rows]
    for (node, floor, placed), group in groupby(rows, lambda r: (r["node"], r["floor"], r["x"] is not None)):
        if placed and len(way := list(group)) > 1:
            line = {"type": "LineString", "coordinates": [[row["longitude"], row["latitude"]] for row in way]}
            about = {"node": node, "floor": floor, "time": way[0]["time"], "until": way[-1]["until"]}
            features.append({"type": "Feature", "geometry": line, "properties": about})
    return features


def zone_features(stays: Iterable[Visit | ZoneTime], site: Site, origin: Origin) -> Iterator[Feature]:
    """Each visit or total, with its zone's polygon as it is today, if there is one."""
    polygons = {}
    for zone in site.zones:
        x, y = np.transpose(zone.polygon)
        clockwise = x @ np.roll(y, -1) < y @ np.roll(x, -1)  # the standard wants the other way round
        ring = _degrees(origin, zone.polygon[:: -1 if clockwise else 1])
        polygons[zone.id] = {"type": "Polygon", "coordinates": [[*ring, ring[0]]]}
    for stay in stays:
        yield {"type": "Feature", "geometry": polygons.get(stay.zone or ""), "properties": stay._asdict()}


def _degrees(origin: Origin, points: Sequence[tuple[float, float]]) -> list[list[float]]:
    """Longitude first."""
    degrees: list[list[float]] = origin.to_degrees(points)[:, ::-1].round(DEGREE_DIGITS).tolist()
    return degrees
