"""Saved uplink events of either server, as readings and a site, for the file commands."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from firmware_protocol import ReplayGuard
from lorafix.errors import InputError
from lorafix.files.blocks import Progress, ignore
from lorafix.limits import FEWEST_ANCHORS, MAX_NODES, MAX_ORIGIN_DISTANCE_M
from lorafix.locate.references.survey import Reference
from lorafix.readings.columns import Readings
from lorafix.readings.ingest import Ingest
from lorafix.readings.lorawan.events import SKIPPED
from lorafix.readings.lorawan.gateways import NO_ORIGIN, Gateways
from lorafix.readings.lorawan.gps import FreshFixes
from lorafix.readings.reading import Uplink
from lorafix.readings.roster import Roster
from lorafix.site.ids import as_eui
from lorafix.site.model import Site, SiteNode
from lorafix.sources.lorawan.event_file import events_in


class SavedEvents(NamedTuple):
    readings: Readings
    site: Site  # with the gateways as anchors, and the server's names
    references: list[Reference]  # from GPS trackers
    warnings: list[str]


def read_events(path: Path, site: Site | None = None, progress: Progress = ignore) -> SavedEvents:
    """Through the daemon's own Ingest. `site` is what the user has given, if anything. Raises InputError."""
    roster, fresh, time_s = Roster(), FreshFixes(), 0.0
    ingest = Ingest(roster, b"", ReplayGuard(), clock=lambda: time_s)
    fixes: list[Uplink] = []
    skipped: dict[str, list[int]] = {}  # by reason: the first line, and the count
    for line, uplink in events_in(path, progress):
        if isinstance(uplink, str):
            skipped.setdefault(uplink, [line, 0])[1] += 1
            continue
        time_s = uplink.unix_s or 0.0
        ingest.uplink(uplink)
        if "too_many_nodes" in ingest.frames:
            raise InputError(
                f"{path}, line {line}: more than the limit of {MAX_NODES:,} nodes; split the file"
            )
        if fresh.of(uplink):
            fixes.append(uplink._replace(receptions=()))

    warnings = [
        f"{count:,} event{'s were' if count > 1 else ' was'} skipped, from line {line}: {SKIPPED[reason]}."
        for reason, (line, count) in skipped.items()
    ]
    if not (readings := ingest.take()):
        raise InputError(
            f"{path}: it holds no uplink of ChirpStack or The Things Stack; save their uplink events as one "
            f"JSON object a line. {' '.join(warnings)}".strip()
        )
    if readings.timed and (untimed := np.count_nonzero(readings.time_s == 0)):
        warnings.append(f"{untimed:,} readings were left out, since their events have no time.")
        readings = readings.rows(readings.time_s != 0)
    site = _with_gateways(site or Site(), ingest.gateways, roster, path)
    if ingest.gateways.problem:
        warnings.append(f"{ingest.gateways.problem}.")
    readings = replace(readings, dated=readings.timed)
    return SavedEvents(readings, site, _references(fixes, site, readings), warnings)


def _with_gateways(site: Site, gateways: Gateways, roster: Roster, path: Path) -> Site:
    site = gateways.added_to(replace(site, nodes={as_eui(node): given for node, given in site.nodes.items()}))
    if len(site.anchors) < FEWEST_ANCHORS:
        if gateways.problem == NO_ORIGIN:
            raise InputError(f"{path}: {NO_ORIGIN}")
        raise InputError(
            f"{path}: {len(site.anchors)} gateways have a location, and {FEWEST_ANCHORS} are the minimum; "
            "give the others theirs with --anchors, in the columns node, latitude and longitude"
        )
    nodes = dict(site.nodes)
    for node in (node for node in roster if node.name):
        given = nodes.get(node.id, SiteNode())
        nodes[node.id] = replace(given, name=given.name or node.name)
    return replace(site, nodes=nodes)


def _references(fixes: list[Uplink], site: Site, readings: Readings) -> list[Reference]:
    """Without times, a fix cannot be matched with its own uplink unless its device has no other."""
    counts = Counter(uplink.device for uplink in fixes)
    fixes = [u for u in fixes if (u.unix_s is not None if readings.timed else counts[u.device] == 1)]
    if not fixes or site.origin is None:
        return []
    degrees = np.array([uplink.fix for uplink in fixes]).T
    near = (site.origin.distance_m(*degrees) <= MAX_ORIGIN_DISTANCE_M).tolist()
    return [
        Reference(uplink.unix_s, uplink.device, x, y)
        for uplink, (x, y), kept in zip(fixes, site.origin.to_metres(*degrees).tolist(), near, strict=True)
        if kept
    ]
