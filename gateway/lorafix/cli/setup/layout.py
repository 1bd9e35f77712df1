"""Checks of where the anchors stand and how the nodes are numbered."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
import shapely

from lorafix.cli.setup import Finding
from lorafix.config import Settings
from lorafix.config.radios import beacon_id, shared_slots
from lorafix.errors import MOST_NAMED, listed
from lorafix.limits import FEWEST_ANCHORS
from lorafix.site.ids import loose_id
from lorafix.site.model import Site

ON_THE_WALL = 0.05  # share of the site's span by which an anchor may overhang the outline
IN_A_LINE, NEARLY_IN_A_LINE = 0.02, 0.3  # the anchors' width, as a share of their length


def check_anchors(site: Site) -> list[Finding]:
    """Too few anchors are left to the verdict on health."""
    if len(site.anchors) < FEWEST_ANCHORS:
        return []
    points = np.array(list(site.anchors.values()))
    findings = list(_shared_places(site))
    length, width = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    if width <= IN_A_LINE * length:
        text = "in a line, so a node's mirror image fits as well as the node; put an anchor off that line"
        findings.append(Finding("FIX", "anchors", text))
    elif width <= NEARLY_IN_A_LINE * length:
        text = "nearly in a line, so some positions may be ambiguous; put one further off it if there is room"
        findings.append(Finding("note", "anchors", text))
    if outside := [name for name in site.anchors if _is_outside(site, name)]:
        text = (
            f"outside the outline: {listed(outside)}; check that positions and outline share their origin, "
            "axes and unit"
        )
        # One on a mast across the road is fine. Most of them outside means two frames of reference.
        findings.append(Finding("FIX" if 2 * len(outside) > len(points) else "note", "anchors", text))
    width_m, depth_m = np.ptp(points, axis=0).round(2)
    return findings or [Finding("ok", "anchors", f"{len(points)}, spanning {width_m:g} by {depth_m:g} m")]


def _is_outside(site: Site, anchor: str) -> bool:
    outline = site.floors[site.nodes[anchor].floor or 0].outline
    if outline is None:
        return False
    beyond_m = shapely.Polygon(outline).distance(shapely.Point(site.anchors[anchor]))
    return bool(beyond_m > ON_THE_WALL * np.ptp(outline, axis=0).max())


def _shared_places(site: Site) -> Iterator[Finding]:
    places = defaultdict(list)
    for name, position in site.anchors.items():
        places[position, site.nodes[name].floor, site.nodes[name].height].append(name)
    for (position, *_), names in places.items():
        if len(names) > 1:
            text = f"{listed(names)} are at one place, {list(position)}; give each its own position"
            yield Finding("FIX", "anchors", text)


def check_ids(settings: Settings) -> Iterator[Finding]:
    """Beacons carry numbers, so an anchor with any other id is never heard unless it is a receiver."""
    receivers = {radio.node for radio in settings.packet_radios}
    odd = [node for node in settings.to_site().nodes.keys() - receivers if beacon_id(loose_id(node)) is None]
    if odd and 0 < len(receivers) == len(settings.radios):
        text = f"no beacon can carry {listed(odd)}; set id to the node's number, and put the words in name"
        yield Finding("FIX", "ids", text)


def check_slots(settings: Settings, heard: Iterable[str], *, as_node: bool) -> Iterator[Finding]:
    """Among the nodes in the config and those that were heard."""
    if not (slots := settings.beacon.slots):
        return
    own = {radio.node: radio.beacon or as_node for radio in settings.packet_radios}
    senders = {node for node in (*own, *settings.to_site().nodes, *heard) if own.get(node, True)}
    numbers = sorted(number for number in map(beacon_id, senders) if number is not None)
    clashes = [f"{listed(nodes)} share slot {slot}" for slot, nodes in shared_slots(numbers, slots).items()]
    if not clashes:
        yield Finding("ok", "slots", f"{len(numbers)} of {slots} are known to be taken, and none twice")
        return
    fix = "a node's slot is its id modulo [beacon] slots, so renumber them"
    if len(numbers) > slots:
        fix += f", and raise slots to {len(numbers)} or more on every node"
    yield Finding("FIX", "slots", f"nodes {'; '.join(clashes[:MOST_NAMED])}: {fix}")
