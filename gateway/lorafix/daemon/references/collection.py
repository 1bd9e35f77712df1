"""The stored references, and the survey that they amount to."""

import math
from collections.abc import Callable

import numpy as np

from lorafix.daemon.references.file import ReferenceSource, SavedReference, SavedReferences, Spot
from lorafix.daemon.references.peers import Peers
from lorafix.limits import MAX_ORIGIN_DISTANCE_M, MAX_STORED_REFERENCES
from lorafix.locate.references.places import group
from lorafix.locate.references.survey import Reference, Survey, cut_survey
from lorafix.readings.columns import Readings
from lorafix.readings.reading import Coordinates
from lorafix.site.model import Site

MOST_LINKS = 100  # of one reference in each direction; the loudest are kept
SAME_PLACE_M, SAME_PLACE_S = 25.0, 6 * 3600.0  # a parked tracker gives one reference in this time


class ReferenceStore:
    """`clock` gives Unix time."""

    def __init__(self, saved: SavedReferences, clock: Callable[[], float]) -> None:
        self.saved, self.site, self.peers, self._clock = saved, Site(), Peers(saved, clock), clock
        self._last_fix = {each.node: each for each in saved.references if each.source == "gps"}

    def change_site(self, site: Site) -> None:
        self.site = site
        self.peers.change_site(site)

    def add(
        self, node: str, spot: Spot, source: ReferenceSource, readings: Readings
    ) -> SavedReference | None:
        """None if the readings hold no link between this node and one whose place is known."""
        cut = cut_survey(readings, [Reference(None, node, spot.x, spot.y)])
        heard_by: dict[str, float] = {}
        hears: dict[str, float] = {}
        for k in np.argsort(-cut.level_dbm):
            links, peer = heard_by if cut.sent[k] else hears, cut.peers[cut.peer[k]]
            if len(links) < MOST_LINKS and self.peers.watch(peer):
                links[peer] = round(float(cut.level_dbm[k]), 1)
        if not heard_by and not hears:
            return None
        saved = self.saved
        added = SavedReference(
            **dict(spot),
            id=saved.next_id,
            time_s=self._clock(),
            node=node,
            source=source,
            heard_by=heard_by,
            hears=hears,
        )
        saved.references.append(added)
        saved.next_id += 1
        return added

    def add_fix(self, node: str, at: Coordinates, readings: Readings) -> bool:
        """A GPS fix, with the readings of the packet that carried it. It cannot tell a floor."""
        origin = self.site.origin
        if origin is None or len(self.site.floors) > 1 or node in self.site.anchors:
            return False
        x, y = origin.to_metres(*at).tolist()
        last = self._last_fix.get(node)
        parked = last and math.dist((x, y), (last.x, last.y)) < SAME_PLACE_M
        if last and parked and self._clock() - last.time_s < SAME_PLACE_S:
            return False
        if origin.distance_m(*at) > MAX_ORIGIN_DISTANCE_M or not self.make_room():
            return False
        if added := self.add(node, Spot(x=x, y=y), "gps", readings):
            self._last_fix[node] = added
        return added is not None

    def make_room(self) -> bool:
        """At the limit, the oldest GPS references of the most crowded places give way."""
        if len(self.saved.references) < MAX_STORED_REFERENCES:
            return True
        if fixes := [each for each in self.saved.references if each.source == "gps"]:
            groups = group(np.array([(each.x, each.y, 0) for each in fixes]), len(fixes) // 8 + 1)
            oldest = np.unique(groups.label, return_index=True)[1]
            crowded = np.argsort(-groups.weight, kind="stable")[: len(oldest) // 4 + 1]
            ids = {fixes[k].id for k in oldest[crowded]}
            self.remove(lambda each: each.id in ids)
        return bool(fixes)

    def remove(self, unwanted: Callable[[SavedReference], bool]) -> int:
        """How many went."""
        kept = [each for each in self.saved.references if not unwanted(each)]
        if removed := len(self.saved.references) - len(kept):
            self.saved.references = kept
            self._last_fix = {node: each for node, each in self._last_fix.items() if not unwanted(each)}
            self.peers.drop_unused(self.site)
        return removed

    def survey(self) -> Survey:
        """References on a floor that the site no longer has are kept, but not used."""
        floors = {None: 0} | {floor.id: k for k, floor in enumerate(self.site.floors)}
        used = [each for each in self.saved.references if each.floor in floors]
        number: dict[str, int] = {}
        links = np.array(
            [
                (k, number.setdefault(peer, len(number)), sent, level_dbm)
                for k, each in enumerate(used)
                for sent, levels in ((False, each.hears), (True, each.heard_by))
                for peer, level_dbm in levels.items()
            ]
        ).reshape(-1, 4)
        return Survey(
            tuple(Reference(each.time_s, each.node, each.x, each.y, floors[each.floor]) for each in used),
            tuple(number),
            links[:, 0].astype(np.intp),
            links[:, 1].astype(np.intp),
            links[:, 2] > 0,
            links[:, 3],
            {name: peer.since_s for name, peer in self.saved.peers.items() if peer.since_s},
        )
