"""Placing nodes on the last solve's radio map, from their readings since."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lorafix.arrays import Flags, Floats, Indices
from lorafix.limits import FEWEST_ANCHORS
from lorafix.locate.belief import normalised
from lorafix.locate.position import Estimates, Status
from lorafix.readings.columns import Readings
from lorafix.site.model import Site
from lorafix.track.following import senders
from lorafix.track.motion import Transitions
from lorafix.track.records import NodeRecords
from lorafix.track.roaming import GONE
from lorafix.track.sightings import Senders, Sighting, Sightings
from lorafix.track.snapshot import FIRST_ROUNDS

CARRIED = 1.3  # radii from its given position, at which an anchor is set aside


class Placed(NamedTuple):
    """New estimates for some nodes."""

    nodes: Indices
    estimates: Estimates
    status: list[Status]
    moving: Flags
    early: Flags  # it rests on the first rounds of a node's readings


class Placer:
    """For one map. The tracker keeps `site` up to date."""

    def __init__(self, sightings: Sightings, records: NodeRecords, site: Site) -> None:
        self.site, self.roaming = site, sightings.roaming
        self._sightings, self._records, self._states = sightings, records, records.states

    def place(self, which: Flags) -> Iterator[Placed]:
        """Still nodes, from all their readings at this place."""
        nodes, motion, window = self._records.nodes, self._states.nodes, self._states.window
        rounds, moved = window.rounds(len(which)), np.isfinite(motion["moved_s"])
        nodes["placed"][which] = motion["rounds"][which]
        for seen in self._seen(which, window.of(which), Senders.still(nodes["gain_db"])):
            index = seen.nodes
            leaving = np.where(nodes["away"][index], GONE, self.roaming.leaving) * moved[index]
            belief = normalised(seen.log_likelihood + self.roaming.log_priors(leaving, moved[index]))
            found = self.roaming.summarise(belief)
            placed = self._conclude(index, belief, found, np.zeros(len(index), bool), rounds[index])
            self._records.stays.put(index, placed.estimates)
            yield placed

    def follow(self, which: Flags, new: Readings, transitions: Transitions) -> Iterator[Placed]:
        """Nodes that may be moving, from their readings since the last step."""
        records, states, stays = self._records, self._states, self._records.stays
        setting_off, unseen = np.zeros(len(which), bool), states.current(new)
        for k in np.flatnonzero(which).tolist():
            if k not in records.follower:
                setting_off[k] = True
                self._set_off(k, transitions)
        if setting_off.any():  # the filter has not seen their earlier readings from the new place either
            others = unseen.rows(~setting_off[unseen.tx] & ~setting_off[unseen.rx])
            unseen = Readings.joined([others, states.window.of(setting_off)])
        known = senders(
            states.nodes, records.nodes["gain_db"], states.noise.fading_db, self.roaming.spacing_m
        )
        for seen in self._seen(which, unseen, known):
            index, motion = seen.nodes, states.nodes[seen.nodes]
            followed = records.follower.step(self._sightings, seen, motion, stays.rows(index))
            placed, first = (
                self._conclude(index, *followed, motion["rounds"]),
                np.isnan(stays.radius95[index]),
            )
            stays.put(index[first], placed.estimates.rows(first))
            yield placed

    def check_anchors(self, moved: Flags) -> None:
        """Set aside those that are clearly elsewhere, and take back those that have been put back.

        The map from before the move is the best judge, since a new solve would bend to fit.
        """
        names, given, carried = self._records.roster.names, self.site.anchors, self._records.carried
        which = np.zeros(len(moved), bool)
        which[[k for k in np.flatnonzero(moved).tolist() if names[k] in given]] = True
        if not which.any():
            return
        row = np.pad(self._sightings.row, (0, len(which) - len(self._sightings.row)), constant_values=-1)
        known = Senders.still(np.where(row < 0, np.nan, self._sightings.map.gains_db[row]))
        for seen in self._seen(which, self._states.window.of(which), known):
            found = self.roaming.summarise(normalised(seen.log_likelihood + self.roaming.log_prior))
            for k, xy, radius_m in zip(seen.nodes.tolist(), found.xy, found.radius95, strict=True):
                off = math.dist(xy, given[names[k]]) / radius_m
                if off > CARRIED and len(given) - len(carried) > FEWEST_ANCHORS:
                    carried.add(names[k])
                elif off < 1 / CARRIED and not self._states.moving[k]:
                    carried.discard(names[k])
                self._records.nodes["anchor"][k] &= names[k] not in carried

    def _set_off(self, k: int, transitions: Transitions) -> None:
        records, moved = self._records, transitions.moved[k]
        stay = records.stays.rows(np.array([k])) if moved else Estimates.unlocated(1)
        records.follower.start(k, stay, len(self.site.floors), transitions.former_s[k])
        if moved and not np.isnan(records.nodes["solved_s"][k]):
            records.nodes["gain_db"][k] = self._sightings.map.gains_db[self._sightings.row[k]]

    def _conclude(
        self, index: Indices, belief: Floats, found: Estimates, in_transit: Flags, rounds: Floats
    ) -> Placed:
        """The estimates as they are published. It also notes which of these nodes have left the site."""
        moved = np.isfinite(self._states.nodes["moved_s"][index])
        self._records.nodes["outside"][index] = outside = (self.roaming.left(belief) > 0.5) & moved
        self._records.nodes["away"][index] = outside & self._states.tags[index]
        status: list[Status] = ["ambiguous" if each else "located" for each in found.ambiguous.tolist()]
        found = found._replace(radius95=np.maximum(found.radius95, self._sightings.map.radius_near(found.xy)))
        widened = self.roaming.widened(found, self._states.unnoticed_db[index])
        return Placed(index, widened, status, in_transit, (rounds < FIRST_ROUNDS) & ~moved)

    def _seen(self, which: Flags, readings: Readings, known: Senders) -> Iterator[Sighting]:
        records, nodes = self._records, self._records.nodes
        # A node may come within reach of an anchor that nobody was near at the last solve.
        lacking = nodes["anchor"] & np.isfinite(self._states.nodes["heard_s"]) & ~self._states.moving
        lacking[np.flatnonzero(self._sightings.row >= 0)] = False
        if len(new := np.flatnonzero(lacking)):
            self._sightings.add_anchors(new, [records.roster.names[k] for k in new.tolist()], self.site)
            nodes["solved_s"][new] = self._states.nodes["moved_s"][new]
        sent_s = readings.time_s[which[readings.tx]].max(initial=-np.inf)
        listening = records.mapped & ~self._states.tags & self._sightings.map.knows_reach
        for k in np.flatnonzero(listening).tolist():
            peer = records.roster.by_index[k]  # one that beacons has yet to report what it heard
            listening[k] = bool(peer and not peer.interval_s and peer.listening_until_s >= sent_s)
        return self._sightings.of(readings, which, records.mapped, listening, known)
