"""What is on record of each node's place: where it last stood, and whether the radio map has it there."""

import numpy as np

from lorafix.arrays import Flags
from lorafix.locate.position import Estimates
from lorafix.readings.roster import Roster
from lorafix.track.changes import LONGEST_STAY_S
from lorafix.track.following import Follower
from lorafix.track.footprints import Footprints
from lorafix.track.motion import MotionStates
from lorafix.track.outages import Outages

_NODE = np.dtype(
    [
        ("solved_s", "f8"),  # its `moved_s` in the solve that placed it; NaN if the map does not hold it
        ("placed", "f8"),  # the rounds behind its estimate
        ("anchor", "?"),  # and not found elsewhere
        ("given_s", "f8"),  # when it became an anchor at its present position
        ("outside", "?"),  # it has left the site
        ("away", "?"),  # and is a tag. A solve would put it back indoors, with a low gain
        ("gain_db", "f8"),  # from its former places, which tells a node that is far away from a weak one
    ]
)
_NEW = np.array((np.nan, 0, False, np.inf, False, False, np.nan), _NODE)


class NodeRecords:
    """Nodes go by their roster indices."""

    def __init__(self, roster: Roster) -> None:
        self.roster, self.states = roster, MotionStates()
        self.follower, self.outages, self.footprints = Follower(), Outages(roster), Footprints(roster)
        self.nodes = np.full(0, _NEW)
        self.stays = Estimates.unlocated(0)  # where each node last stood
        self.carried: set[str] = set()  # anchors that were seen to move, and are not where the user says

    @property
    def mapped(self) -> Flags:
        """The nodes that are where the map has them."""
        mapped: Flags = self.nodes["solved_s"] == self.states.nodes["moved_s"]
        return mapped

    @property
    def unmapped(self) -> Flags:
        """The still nodes that the map lacks, but for those at rest off the site, which it hardly covers."""
        gone = self.nodes["away"] & (self.nodes["placed"] > 0)
        unmapped: Flags = ~(self.mapped | gone | self.nodes["anchor"] | self.states.nodes["followed"])
        return unmapped

    def grow(self) -> None:
        """Make room for the nodes that the roster has gained."""
        self.states.grow(self.roster.names)
        if (more := len(self.states.nodes) - len(self.nodes)) > 0:
            self.nodes = np.append(self.nodes, np.full(more, _NEW))
            columns = zip(self.stays, Estimates.unlocated(more), strict=True)
            self.stays = Estimates._make(map(np.concatenate, columns))

    def forget(self, index: int) -> None:
        self.grow()
        for part in self.states, self.outages, self.follower, self.footprints:
            part.forget(index)
        self.nodes[index] = _NEW
        self.stays.put(np.array([index]), Estimates.unlocated(1))
        self.carried.discard(self.roster.names[index])

    def restore_away(self, index: int, gain_db: float, now_s: float) -> None:
        """It was off the site when an earlier run ended."""
        self.grow()
        self.nodes["away"][index], self.nodes["gain_db"][index] = True, gain_db
        self.states.restart(index, now_s - LONGEST_STAY_S)

    def gains_away(self) -> dict[str, float]:
        """Of the nodes that solves leave out."""
        known = np.flatnonzero(self.nodes["away"] & np.isfinite(self.nodes["gain_db"])).tolist()
        return {self.roster.names[k]: float(self.nodes["gain_db"][k]) for k in known}
