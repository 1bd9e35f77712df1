"""Each node's published state, and the events that follow from its changes."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from lorafix.locate.areas import Areas
from lorafix.locate.belief import summarise_gaussians
from lorafix.locate.position import Position
from lorafix.readings.roster import Roster, RosterEntry
from lorafix.site.model import Site
from lorafix.track.events import AvailabilityChanged, Event, NodeEvent, PositionChanged
from lorafix.track.pacing import HEARTBEAT_S, HOUR_S, LastMessage
from lorafix.track.placing import Placed
from lorafix.track.state import NodeState

LIKELIER = 1.5  # how much likelier another zone, or the other side of the outline, must be to take over
RULED_OUT = 0.02  # a zone with less than this probability is left at once
RIVAL = 1 / 3  # of the zone's probability, from which another is shown as `other_zone`


@dataclass(slots=True)
class _Report:
    last: LastMessage = field(default_factory=LastMessage)
    latest: Position | None = None  # which the next message will carry
    due_s: float = math.inf  # when `latest` is to be published as a correction
    time_s: float | None = None  # of the readings behind the last message, in calendar time
    battery_percent: int | None = None  # in the last message, which may be from an earlier run
    reason: str | None = None
    restored: bool = False  # its last message is from an earlier run
    outdated: bool = False  # it must be published again, as after a change of its name or zone
    reconsidered_s: float = -math.inf  # when it last changed zone without having moved
    online: bool | None = None  # as published


class NodeReports:
    def __init__(
        self, site: Site, roster: Roster, emit: Callable[[Event], None], calendar: Callable[[float], float]
    ) -> None:
        self._roster, self._emit, self._calendar = roster, emit, calendar
        self._reports: dict[str, _Report] = defaultdict(_Report)
        self._site, self._areas = site, Areas(site.floors, site.zones)

    def configure(self, site: Site) -> None:
        old, self._site = self._site, site
        if redrawn := (site.floors, site.zones) != (old.floors, old.zones):
            self._areas = Areas(site.floors, site.zones)
        for node_id, report in self._reports.items():
            if redrawn or site.origin != old.origin or site.nodes.get(node_id) != old.nodes.get(node_id):
                report.outdated, report.reconsidered_s = True, -math.inf
                report.latest = report.latest and self._restated(report.latest)
        if redrawn:
            self._rezone()

    def republish(self) -> None:
        """Publish every position again after the next solve."""
        for report in self._reports.values():
            report.outdated = True

    def restore(self, node: RosterEntry, last: NodeState) -> None:
        """Take up the last message of an earlier run, so that a restart changes neither place nor zone."""
        report = self._reports[node.id]
        if report.time_s is None or (report.restored and (last.time_s or 0) >= report.time_s):
            position = self._restated(last.position)
            report.latest = report.last.sent = replace(position, moving=position.moving and False)
            report.time_s, report.battery_percent = last.time_s, last.battery_percent
            report.restored = report.outdated = True
            report.reconsidered_s = node.last_seen_s

    def tick(self, now_s: float) -> list[RosterEntry]:
        """Publish changes of availability, heartbeats, and the corrections that have waited long enough.

        Returns the former anchors that are away. Their only position is one that the site no longer gives.
        """
        time_s, former_anchors = self._calendar(now_s), []
        for node in self._roster:
            report = self._reports[node.id]
            if node.online is not report.online:  # nothing is said until it is heard or has timed out
                if node.online and report.online is False and report.latest:
                    report.outdated = True  # its next estimate confirms its place, even if that is unchanged
                report.online = node.online
                self._emit(AvailabilityChanged(time_s, self.state(node)))
                if not node.online and node.heard:
                    self._emit(NodeEvent(time_s, "node_lost", self.state(node)))
            if (latest := report.latest) is None:
                continue
            anchor = latest.status == "anchor"
            # Its neighbours' reports can place a node before any beacon of its own has been read.
            first_battery = report.battery_percent is None and node.battery_percent is not None
            if report.outdated and (node.online is False or not (node.online or report.restored)):
                if not anchor:
                    self._publish(node, report, now_s)
                elif node.id not in self._site.anchors:
                    former_anchors.append(node)
            elif not (report.restored or report.outdated):
                heartbeat = now_s - report.last.sent_s >= HEARTBEAT_S or first_battery
                fresh = anchor or (node.online and node.last_seen_s > report.last.sent_s)
                if (heartbeat and fresh) or (node.online and now_s >= report.due_s):
                    self._publish(node, report, now_s)
        return former_anchors

    def offer(self, parts: list[Placed], now_s: float, reasons: Mapping[str, str] | None = None) -> None:
        """Publish those of the new estimates that are worth it."""
        for placed in parts:
            self._offer(placed, reasons or {}, now_s)

    def _offer(self, placed: Placed, reasons: Mapping[str, str], now_s: float) -> None:
        estimates, names = placed.estimates, self._roster.names
        ids = [names[k] for k in placed.nodes.tolist()]
        zone_ids = [*(zone.id for zone in self._site.zones), None]
        columns = (
            estimates.positions(self._site, ids, placed.status),
            *(column.tolist() for column in (placed.moving, placed.early, estimates.on_site)),
            estimates.zones.tolist(),
            estimates.zone_probabilities.tolist(),
            self._areas.zone(np.nan_to_num(estimates.xy), estimates.floor).tolist(),
        )
        for found, moving, early, on_site, zones, shares, under in zip(*columns, strict=True):
            node = self._roster.by_id[found.node]
            report = self._reports[node.id]
            report.reason, old = reasons.get(node.id), report.last.sent
            if found.status != "anchor":
                # The first rounds must not replace a good position, and a node that is away keeps its last.
                if early and not node.lorawan and (report.restored or (found.x is None and node.online)):
                    continue
                if old and old.x is not None and not node.online:
                    continue
            row = found if found.x is None else replace(found, moving=moving)
            if row.x is not None and row.status != "anchor":
                likely = {zone_ids[k]: share for k, share in zip(zones[::-1], shares[::-1], strict=True)}
                row = _with_hysteresis(row, report, likely, zone_ids[under], on_site, now_s)
            report.latest, report.due_s = row, report.last.due_s(row, now_s)
            if report.outdated or now_s >= report.due_s:
                self._publish(node, report, now_s)

    def forget(self, node: RosterEntry) -> None:
        self._reports.pop(node.id, None)

    def state(self, node: RosterEntry) -> NodeState:
        """As last published, with its availability now."""
        report, described = self._reports[node.id], self._site.nodes.get(node.id)
        reason = report.reason
        if not node.heard:
            reason = "It has not been heard since the gateway started."
        elif report.last.sent is None:
            reason = reason or "It is waiting for its first readings to be solved."
        return NodeState(
            report.last.sent or Position(node.id),
            (described and described.name) or node.name or node.id,
            report.time_s,
            node.online,
            self._calendar(node.last_seen_s) if node.heard else None,
            node.battery_percent if node.heard else report.battery_percent,
            reason,
        )

    def _publish(self, node: RosterEntry, report: _Report, now_s: float) -> None:
        time_s, old, new = self._calendar(now_s), report.last.sent or Position(node.id), report.latest
        assert new is not None
        report.last.note(new, now_s)
        if new.status == "anchor":  # its place is given, so it is as fresh as the message
            report.time_s, report.restored = time_s, False
        elif node.online or report.time_s is None:
            report.time_s, report.restored = self._calendar(node.last_seen_s), False
        report.outdated, report.due_s = False, math.inf
        state = self.state(node)
        report.battery_percent = state.battery_percent
        self._emit(PositionChanged(time_s, state))
        if new.status == "anchor" or not node.online:
            return
        if old.zone != new.zone and old.zone is not None:
            self._emit(NodeEvent(time_s, "zone_left", state, old.zone))
        if None not in (old.on_site, new.on_site) and old.on_site != new.on_site:
            self._emit(NodeEvent(time_s, "site_entered" if new.on_site else "site_left", state))
        if old.zone != new.zone and new.zone is not None:
            self._emit(NodeEvent(time_s, "zone_entered", state, new.zone))

    def _restated(self, old: Position) -> Position:
        """An earlier position in the terms of today's site. Its degrees, if it has any, are the truth."""
        site, x, y = self._site, old.x, old.y
        if x is None or y is None:
            return old
        latitude = longitude = None
        if site.origin:
            latitude, longitude = site.origin.to_degrees((x, y)).tolist()
            if old.latitude is not None and old.longitude is not None:
                stated = site.origin.to_metres(old.latitude, old.longitude).tolist()
                if math.dist(stated, (x, y)) > 1:  # more than their rounding
                    (x, y), latitude, longitude = stated, old.latitude, old.longitude
        new = replace(old, x=x, y=y, latitude=latitude, longitude=longitude)
        floor = next((floor for floor in site.floors if floor.id == old.floor), None)
        if floor is None:
            new = replace(new, floor=None, floor_probability=None)
        if floor is None or not floor.outline:
            new = replace(new, on_site=None)
        zones = {zone.id for zone in site.zones if old.zone or old.other_zone}
        if not site.zones or (old.zone and old.zone not in zones):
            new = replace(new, zone=None, zone_probability=None)
        return new if old.other_zone in zones else replace(new, other_zone=None)

    def _rezone(self) -> None:
        """Judge the last positions against zones and outlines that have been redrawn."""
        floors = {floor.id: k for k, floor in enumerate(self._site.floors)}
        latest = [(report, report.latest) for report in self._reports.values() if report.latest]
        known = [(report, old) for report, old in latest if old.x is not None and old.floor in floors]
        if not known:
            return
        places = np.array([(old.x, old.y, old.radius95 or 0, floors[old.floor]) for _, old in known], float)
        estimates = summarise_gaussians(self._areas, places[:, :2], places[:, 2], places[:, 3].astype(int))
        ids, status = [old.node for _, old in known], [old.status for _, old in known]
        rows = estimates.positions(self._site, ids, status)
        for (report, old), row in zip(known, rows, strict=True):
            report.latest = replace(row, floor_probability=old.floor_probability, moving=old.moving)


def _with_hysteresis(
    new: Position,
    report: _Report,
    shares: dict[str | None, float],
    under: str | None,
    on_site: float,
    now_s: float,
) -> Position:
    """Keep the last zone and side of the outline unless another is clearly likelier, and show the doubt.

    `shares` has the likeliest zones' probabilities, and `under` is the zone that the position lies in.
    """
    old, zone = report.last.sent, new.zone
    doubtful = 1 / LIKELIER < on_site / (1.001 - on_site) < LIKELIER
    if old and doubtful and not new.moving and None not in (old.on_site, new.on_site):
        new = replace(new, on_site=old.on_site)
    if old and old.x is not None and not (report.outdated and not report.restored):
        if new.moving or old.moving:
            report.reconsidered_s = -math.inf
        # A zone is kept only while the node could be in it, which it cannot from another floor or outside.
        held = shares.get(old.zone, 0.0) * ((old.floor, old.on_site) == (new.floor, new.on_site))
        recently = now_s - report.reconsidered_s < HOUR_S
        if held >= RULED_OUT and (recently or shares[zone] < LIKELIER * held):
            zone = old.zone
        if zone != old.zone and not (new.moving or old.moving):
            report.reconsidered_s = now_s
    if new.zone_probability is None:
        return new
    rivals = [(share, other) for other, share in shares.items() if other not in (zone, None)]
    share, other = max(rivals, default=(0.0, None))
    other = under if under not in (zone, None) else other if share > RIVAL * shares[zone] else None
    return replace(new, zone=zone, zone_probability=shares[zone], other_zone=other)
