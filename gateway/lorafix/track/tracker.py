"""Which estimate each node gets: the last solve's while it stays put, and otherwise one from its map."""

import numpy as np

from lorafix.arrays import Flags
from lorafix.locate.position import Estimates
from lorafix.locate.types import Solution
from lorafix.readings.columns import Readings
from lorafix.site.model import Site
from lorafix.track.following import Follower
from lorafix.track.footprints import Footprints
from lorafix.track.placing import Placed, Placer
from lorafix.track.records import NodeRecords
from lorafix.track.schedule import MORE_LINKS
from lorafix.track.sightings import Sightings
from lorafix.track.snapshot import FIRST_ROUNDS, Snapshot, take_snapshot

GROWN_LINKS = 1_500  # a map of so many links says about as much of new devices as a larger one would
HOLD_S = 6.0  # the longest that a device waits for a better map than one of fewer


class NodeTracker:
    def __init__(self, records: NodeRecords) -> None:
        self.moved: set[str] = set()  # since the last solve, which empties it
        self.wants_solve = False  # the map cannot place a node, or an anchor has come to rest
        self._records, self._states, self._site = records, records.states, Site()
        self._placer: Placer | None = None  # None until a solve gives a map
        self._solving_links = self._map_links = 0

    @property
    def outgrown(self) -> bool:
        """A LoRaWAN network's first few uplinks make a poor map, so later ones wait for a quick solve."""
        small = self._map_links < min(GROWN_LINKS, self._states.window.links / MORE_LINKS)
        return bool(small and self._placer and self._records.outages)

    def configure(self, site: Site, now_s: float) -> None:
        old, self._site, records = self._site, site, self._records
        records.grow()
        if (site.floors, site.zones, site.origin) != (old.floors, old.zones, old.origin):
            self._placer = None
        if self._placer:
            self._placer.site = site
        if (len(site.floors), site.origin) != (len(old.floors), old.origin):
            records.stays, records.follower = Estimates.unlocated(len(records.nodes)), Follower()
        for name in old.anchors.keys() | site.anchors.keys():
            was, now = old.anchors.get(name), site.anchors.get(name)
            if was != now and (node := records.roster.by_id.get(name)):
                records.nodes["anchor"][node.index] = now is not None
                records.nodes["given_s"][node.index] = now_s
                records.carried.discard(name)
                if was and now and not node.online and site.origin == old.origin:
                    self._states.restart(node.index, now_s)  # it was most likely switched off to be moved

    def forget_map(self) -> None:
        self._records.carried.clear()
        self._records.footprints = Footprints(self._records.roster)
        self._placer, self._records.nodes["gain_db"], self._records.nodes["away"] = None, np.nan, False

    def step(self, new: Readings) -> list[Placed]:
        records, states = self._records, self._states
        records.grow()
        nodes, names, was_moving = records.nodes, records.roster.names, states.moving
        found = states.step(new, nodes["anchor"])
        records.outages.note(new)
        for sent in found.sent:
            self._leave_footprints(sent.rows(~nodes["outside"][sent.tx]))  # the outer wall is not on the map
        self.moved.update(names[k] for k in np.flatnonzero(found.moved | (was_moving & found.stopped)))
        for index in np.flatnonzero(found.stopped).tolist():
            records.follower.forget(index)
            nodes["placed"][index] = 0
            self.wants_solve |= names[index] in self._site.anchors
        if self._placer is None:
            return []

        self._placer.check_anchors((found.heard & states.moving) | (found.stopped & was_moving))
        # A still node that no solve has placed is placed from the map, and again as its readings double.
        placed = self._place(found.heard & records.unmapped & (states.nodes["rounds"] >= 2 * nodes["placed"]))
        if (followed := states.nodes["followed"] & found.heard & ~nodes["anchor"]).any():
            placed += self._placer.follow(followed, new, found)
        return placed

    def _leave_footprints(self, sent: Readings) -> None:
        states, anchors = self._states, self._records.nodes["anchor"]
        if len(sent):
            listeners = ~states.tags & ~states.moving & (states.nodes["heard_s"] >= sent.time_s.min())
            listeners[sent.rx] |= anchors[sent.rx] & ~states.moving[sent.rx]  # it may have no link left
            self._records.footprints.add(sent, listeners, anchors)

    def overdue(self, now_s: float) -> list[Placed]:
        """The devices that can wait no longer for the solve that follows an outgrown map."""
        if not self.outgrown:
            return []
        self._records.grow()
        waiting = self._records.unmapped & (self._records.nodes["placed"] == 0)
        return self._place(waiting & (self._states.nodes["arrived_s"] <= now_s - HOLD_S), overdue=True)

    def snapshot(self, now_s: float) -> Snapshot:
        records = self._records
        records.grow()
        self._solving_links = self._states.window.links
        left_out = records.nodes["away"] | (records.nodes["anchor"] & self._states.moving)
        footprints = records.footprints.current(self._states.nodes["moved_s"], records.nodes["anchor"], now_s)
        if self._states.noise.shadowing_db < self._states.noise.fading_db:
            footprints = []  # with so little multipath, more packets teach more than more places do
        up_since_s, given_s = records.outages.up_since_s, records.nodes["given_s"]
        return take_snapshot(self._states, records.roster, up_since_s, given_s, left_out, footprints)

    def solved(self, snapshot: Snapshot, solution: Solution) -> list[Placed]:
        """Take up the solve's radio map, and its estimates for the nodes that have not moved since."""
        records, states = self._records, self._states
        records.grow()
        nodes, motion = records.nodes, states.nodes
        then = {name: k for k, name in enumerate(snapshot.readings.nodes)}  # an index may have changed hands
        pairs = [
            (row, node.index)
            for row, name in enumerate(solution.nodes)
            if (node := records.roster.by_id.get(name)) and then.get(name) == node.index
        ]
        rows, index = np.array(pairs, np.intp).reshape(-1, 2).T
        status = np.array(solution.status, object)[rows]
        given = self._site.anchors.keys() - records.carried  # a gateway may have lost its place meanwhile
        anchor = (status == "anchor") & np.array([solution.nodes[k] in given for k in rows], bool)
        nodes["anchor"][index] = anchor
        forgotten = index[anchor & np.isinf(nodes["given_s"][index])]  # and since heard again
        nodes["given_s"][forgotten] = motion["heard_s"].max(initial=-np.inf)
        stayed = (motion["moved_s"][index] == snapshot.moved_s[index]) & ~states.moving[index]
        stayed &= not snapshot.early
        nodes["solved_s"] = np.nan
        nodes["solved_s"][index[stayed]] = snapshot.moved_s[index[stayed]]
        self._take_map(snapshot, solution)

        taken = anchor | (stayed & np.array([k not in records.follower for k in index.tolist()], bool))
        rows, index, status = rows[taken], index[taken], status[taken]
        estimates = solution.estimates.rows(rows)
        if self._placer:
            estimates = self._placer.roaming.widened(estimates, states.unnoticed_db[index] * ~anchor[taken])
        nodes["placed"][index] = motion["rounds"][index]
        records.stays.put(index, estimates)
        early = (snapshot.rounds[index] < FIRST_ROUNDS) & np.isinf(snapshot.moved_s[index])
        rest = records.unmapped & (motion["rounds"] > 0)  # those that came or stopped while it ran
        rest[index] = False
        return [
            Placed(index, estimates, status.tolist(), np.zeros(len(index), bool), early),
            *self._place(rest),
        ]

    def _take_map(self, snapshot: Snapshot, solution: Solution) -> None:
        nodes, states = self._records.nodes, self._states
        self._placer, self._map_links = None, self._solving_links
        if snapshot.early or not (radio_map := solution.radio_map):
            return
        sightings = Sightings(radio_map, self._site, self._records.roster.names, states.noise.fading_db)
        self._placer = Placer(sightings, self._records, self._site)
        states.noise = states.noise._replace(shadowing_db=radio_map.shadowing_db2**0.5)
        nodes["solved_s"][sightings.row < 0] = np.nan
        if snapshot.trails:
            walked = np.intersect1d(snapshot.trails.tx, np.flatnonzero(sightings.row >= 0))
            nodes["gain_db"][walked] = radio_map.gains_db[sightings.row[walked]]

    def _place(self, which: Flags, overdue: bool = False) -> list[Placed]:
        """Still nodes, from the map. A new one that it cannot place calls for a solve."""
        if not which.any() or self._placer is None or (self.outgrown and not overdue):
            return []
        placed = list(self._placer.place(which))
        unplaced = which & (self._states.window.rounds(len(which)) < 2 * FIRST_ROUNDS)
        for part in placed:
            unplaced[part.nodes] = False
        self.wants_solve |= bool(unplaced.any())
        return placed
