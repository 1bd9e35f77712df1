"""Presence on a whole site, from the tracker's events and the readings. Files and the daemon share it."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lorafix.locate.areas import Areas
from lorafix.locate.position import NO_ZONE, Position
from lorafix.presence.layout import PlacedNode
from lorafix.presence.tracker import PeopleTracker
from lorafix.presence.types import Capability, Method, Person, Presence
from lorafix.readings.columns import Readings
from lorafix.site.model import Site
from lorafix.track.events import AvailabilityChanged, Event, NodeForgotten, PositionChanged, SiteChanged

CAPABILITIES: tuple[Capability, ...] = ("none", "occupancy", "tracking")
SURE_OF_FLOOR = 0.8  # a node that may well be on another floor is left out


class Step(NamedTuple):
    time_s: float
    presence: Presence
    occupancy: dict[str, float | None]  # the probability that somebody is in each zone; None: cannot tell
    tracker: PeopleTracker  # of the floor with the most evidence of a person; it changes at the next step
    floor: int  # that floor's index


class Monitor:
    """Each floor has a tracker of its own, which sees only the links between nodes on that floor."""

    def __init__(self, site: Site, method: Method = "auto", empty_until_s: float = -math.inf) -> None:
        self._method, self._empty_until_s = method, empty_until_s
        self._positions: dict[str, Position] = {}
        self._heard: set[str] = set()  # since they last went offline
        self.site = site
        self.restart()
        self._configure(site)

    def restart(self) -> None:
        """Forget all but where the nodes are."""
        self.trackers = [
            PeopleTracker(self._method, floor.outline or None, self._empty_until_s)
            for floor in self.site.floors
        ]
        self._nodes_changed = True

    def handle(self, event: Event) -> None:
        match event:
            case SiteChanged(site=site):
                self._configure(site)
            case PositionChanged(node=node):
                self._positions[node.id] = node.position
            case AvailabilityChanged(node=node) if node.online is False:
                self._heard.discard(node.id)
            case NodeForgotten(node=node_id):
                self._heard.discard(node_id)
                if node_id not in self.site.anchors:
                    self._positions.pop(node_id, None)
            case _:
                return
        self._nodes_changed = True

    def add(self, readings: Readings) -> None:
        heard = {readings.nodes[k] for k in np.union1d(readings.tx, readings.rx).tolist()}
        self._nodes_changed |= not heard <= self._heard
        self._heard |= heard
        self._place_nodes()
        for tracker in self.trackers:
            tracker.add(readings)

    def mark_empty(self) -> None:
        for tracker in self.trackers:
            tracker.mark_empty()

    def update(self, time_s: float) -> Step:
        """Weigh the readings that have been added, on whose clock `time_s` is."""
        self._place_nodes()
        floors = [tracker.update(time_s) for tracker in self.trackers]
        occupancy = {
            zone.id: self.trackers[zone.floor].occupancy(polygon)
            for zone, polygon in zip(self.site.zones, self._polygons, strict=True)
        }
        likeliest = max(range(len(floors)), key=lambda k: floors[k].probability or 0.0)
        return Step(time_s, self._combined(floors), occupancy, self.trackers[likeliest], likeliest)

    def _configure(self, site: Site) -> None:
        old, self.site = self.site, site
        if [(f.id, f.outline) for f in old.floors] != [(f.id, f.outline) for f in site.floors]:
            self.restart()
        self._positions = {node: at for node, at in self._positions.items() if at.status != "anchor"}
        for node, (x, y) in site.anchors.items():
            floor = site.floors[site.nodes[node].floor or 0].id
            self._positions[node] = Position(node, x, y, 0.0, "anchor", floor)
        self._polygons = [np.array(zone.polygon) for zone in site.zones]
        self._areas = Areas(site.floors, site.zones)
        self._nodes_changed = True

    def _place_nodes(self) -> None:
        if not self._nodes_changed:
            return
        self._nodes_changed = False
        placed = [at for node, at in self._positions.items() if node in self._heard and _is_placed(at)]
        for floor, tracker in zip(self.site.floors, self.trackers, strict=True):
            here = [at for at in placed if at.floor == floor.id]
            nodes = {at.node: PlacedNode(at.x or 0.0, at.y or 0.0, at.radius95 or 0.0) for at in here}
            tracker.set_nodes(nodes, moving={at.node for at in here if at.moving and at.on_site is not False})

    def _combined(self, floors: list[Presence]) -> Presence:
        """A floor that never had enough nodes is named in the reason, and otherwise left out."""
        known = [(t.known_since_s, k, floors[k].people) for k, t in enumerate(self.trackers)]
        people = tuple(self._on_site(person, k) for _, k, found in sorted(known) for person in found)
        if not self.site.has_floors:
            return replace(floors[0], people=people)
        watched = [said for said, tracker in zip(floors, self.trackers, strict=True) if tracker.equipped]
        answers = {said.present for said in watched}
        present = True if True in answers else False if answers == {False} else None
        reasons = (
            f"{floor.name or floor.id}: {said.reason}"
            for floor, said in zip(self.site.floors, floors, strict=True)
            if said.reason
        )
        return Presence(
            max((said.capability for said in floors), key=CAPABILITIES.index),
            ". ".join(reasons) or None,
            present,
            None if present is None else max(said.probability or 0.0 for said in watched),
            people,
        )

    def _on_site(self, person: Person, floor: int) -> Person:
        """With their floor, and the smallest zone that holds them."""
        [k] = self._areas.zone(np.array([(person.x, person.y)]), np.array([floor]))
        zone = None if k == NO_ZONE else self.site.zones[k].id
        return replace(person, floor=self.site.floors[floor].id, zone=zone)


def _is_placed(position: Position) -> bool:
    """One in transit stays in the layout however vague it is, since its links are not used meanwhile."""
    sure = position.status in ("anchor", "located") and (position.floor_probability or 1) >= SURE_OF_FLOOR
    return sure or (bool(position.moving) and position.x is not None)
