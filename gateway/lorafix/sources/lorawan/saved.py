"""Saved uplink events of either server, as readings and a site, for the file commands."""

import math
from array import array
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lorafix.errors import InputError
from lorafix.files.blocks import Progress, ignore
from lorafix.limits import FEWEST_ANCHORS, MAX_ORIGIN_DISTANCE_M
from lorafix.locate.references.survey import Reference
from lorafix.readings.columns import Readings
from lorafix.readings.lorawan.events import SKIPPED
from lorafix.readings.lorawan.gateways import NO_ORIGIN, Gateways
from lorafix.readings.lorawan.gps import FreshFixes
from lorafix.readings.reading import Uplink
from lorafix.site.ids import as_eui
from lorafix.site.model import Site, SiteNode
from lorafix.sources.lorawan.event_file import events_in


class SavedEvents(NamedTuple):
    readings: Readings
    site: Site  # with the gateways as anchors, and the server's names
    references: list[Reference]  # from GPS trackers
    warnings: list[str]


def read_events(path: Path, site: Site | None = None, progress: Progress = ignore) -> SavedEvents:
    """`site` is what the user has given, if anything. Raises InputError."""
    numbers: dict[str, int] = {}
    names: dict[str, str] = {}
    rows, gateways, fresh = array("d"), Gateways(), FreshFixes()
    fixes: list[Uplink] = []
    skipped: dict[str, list[int]] = {}
    for line, uplink in events_in(path, progress):
        if isinstance(uplink, str):
            skipped.setdefault(uplink, [line, 0])[1] += 1
            continue
        tx = numbers.setdefault(uplink.device, len(numbers))
        time_s = math.nan if uplink.unix_s is None else uplink.unix_s
        if uplink.name:
            names[uplink.device] = uplink.name
        for gateway, rssi_dbm, snr_db, name, location in uplink.receptions:
            rx = numbers.setdefault(gateway, len(numbers))
            rows.extend((tx, rx, rssi_dbm, time_s, math.nan if snr_db is None else snr_db, uplink.channel))
            if name:
                names[gateway] = name
            if location:
                gateways.note(gateway, location)
        if fresh.of(uplink):
            fixes.append(uplink._replace(receptions=()))

    warnings = [
        f"{count:,} event{'s were' if count > 1 else ' was'} skipped, from line {line}: {SKIPPED[reason]}."
        for reason, (line, count) in skipped.items()
    ]
    if not rows:
        raise InputError(
            f"{path}: it holds no uplink of ChirpStack or The Things Stack; save their uplink events as one "
            f"JSON object a line. {' '.join(warnings)}".strip()
        )
    readings = _in_columns(rows, tuple(numbers), warnings)
    site = _with_gateways(site or Site(), gateways, names, path)
    if gateways.problem:
        warnings.append(f"{gateways.problem}.")
    return SavedEvents(readings, site, _references(fixes, site, readings), warnings)


def _in_columns(rows: "array[float]", nodes: tuple[str, ...], warnings: list[str]) -> Readings:
    table = np.asarray(rows).reshape(-1, 6)
    untimed = np.isnan(table[:, 3])
    if untimed.any() and not untimed.all():
        warnings.append(f"{untimed.sum():,} readings were left out, since their events have no time.")
        table = table[~untimed]
    tx, rx, rssi_dbm, time_s, snr_db, channel = table.T.copy()
    adaptive = np.ones(len(tx), bool)
    readings = Readings.of(
        nodes,
        tx,
        rx,
        rssi_dbm,
        time_s=np.nan_to_num(time_s),
        snr_db=snr_db,
        channel=channel,
        adaptive_power=adaptive,
    )
    return replace(readings, dated=not untimed.all())


def _with_gateways(site: Site, gateways: Gateways, names: dict[str, str], path: Path) -> Site:
    site = gateways.added_to(replace(site, nodes={as_eui(node): given for node, given in site.nodes.items()}))
    if len(site.anchors) < FEWEST_ANCHORS:
        if gateways.problem == NO_ORIGIN:
            raise InputError(f"{path}: {NO_ORIGIN}")
        raise InputError(
            f"{path}: {len(site.anchors)} gateways have a location, and {FEWEST_ANCHORS} are the minimum; "
            "give the others theirs with --anchors, in the columns node, latitude and longitude"
        )
    nodes = dict(site.nodes)
    for node, name in names.items():
        given = nodes.get(node, SiteNode())
        nodes[node] = replace(given, name=given.name or name)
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
