"""Which nodes are still and which may be moving, and the readings from where each is now.

A still node starts to move when its links shift (changes.py). It is still again once they have stopped
shifting, and either keep their levels from one packet to the next or have been quiet for a while.
"""

from typing import NamedTuple

import numpy as np

from lorafix.arrays import Flags, Floats, Indices
from lorafix.readings.columns import Readings
from lorafix.track.changes import Noise, fading_db, find_moves
from lorafix.track.trails import SLOWEST_S, Trails
from lorafix.track.window import DEPTH, Window

# A node is examined once its readings' squared deviations, in units of the fading, add up to so many a link.
# For a still node that is every few rounds, and for one that has just been moved it is at once.
EXAMINE_STILL, EXAMINE_MOVING, NEW_LINK_SURPRISE = 3.0, 0.7, 10.0
PATIENCE = 3.0  # a node has stopped after this many times the rounds that its moves took to notice
MOVING_DB = 4.5  # the scatter of a link whose end is moving: fading and ever new multipath
CALM_NATS = 6.0  # the log odds, from that scatter, that settle whether a node is still
QUIET_S = 45.0  # where fading hides the difference, it is still after this long without a move
FLOOR_SHARE = 0.1  # of the links, which are at the floor or under it
CREEP_DB, TAG_CREEP_DB = 1.5, 2.0  # a shift that may go unnoticed; a tag has fewer links to show one
FADING_LINKS, FADING_EVERY = 400, 5000  # the fading is measured on so many links, after so many readings

_NODE = np.dtype(
    [
        ("arrived_s", "f8"),  # its first reading
        ("moved_s", "f8"),  # its last move
        ("heard_s", "f8"),
        ("round_s", "f8"),  # between one reading of a link and the next
        ("followed", "?"),  # it is not known to be still
        ("moves", "i4"),  # since it was last still
        ("rounds", "f8"),  # readings a link, at this place
        ("noticed", "f8"),  # the rounds that its moves take to notice
        ("surprise", "f8"),  # squared deviations a link, since it was last examined
        ("calm", "f8"),  # the log odds that it is still, from the scatter of its links
    ]
)
_NEW = np.array((np.inf, -np.inf, -np.inf, 0, False, 0, 0, 0, 0, 0), _NODE)


class Transitions(NamedTuple):
    """What one step found, with an entry for each node."""

    heard: Flags
    moved: Flags
    stopped: Flags
    former_s: Floats  # for a node that moved: its last reading at the place that it left
    sent: list[Readings]  # what the movers sent from there, unless that is kept as a trail


class MotionStates:
    """Nodes go by their roster indices."""

    def __init__(self) -> None:
        self.window, self.trails, self.noise = Window(), Trails(), Noise()
        self.nodes = np.full(0, _NEW)
        self._readings, self._measure_at = 0, 0

    @property
    def moving(self) -> Flags:
        """The nodes that have been seen to move, and not yet to stop."""
        moving: Flags = self.nodes["moves"] > 0
        return moving

    @property
    def tags(self) -> Flags:
        """The nodes that hear nobody."""
        tags: Flags = np.bincount(self.window.rx, minlength=len(self.nodes)) == 0
        return tags

    @property
    def unnoticed_db(self) -> Floats:
        """By how much each node's links could have crept without a move being found."""
        lately_moved = np.isfinite(self.nodes["moved_s"]) & (self.nodes["rounds"] < 2 * DEPTH)
        return np.where(self.tags, TAG_CREEP_DB, CREEP_DB * lately_moved)

    @property
    def since_s(self) -> Floats:
        """When each node's stay began."""
        return np.where(np.isinf(self.nodes["moved_s"]), self.nodes["arrived_s"], self.nodes["moved_s"])

    def grow(self, names: tuple[str, ...]) -> None:
        self.window.nodes = names
        if (more := len(names) - len(self.nodes)) > 0:
            self.nodes = np.append(self.nodes, np.full(more, _NEW))

    def forget(self, index: int) -> None:
        self.window.keep((self.window.tx != index) & (self.window.rx != index))
        self.trails.forget(index)
        self.nodes[index] = _NEW

    def current(self, readings: Readings) -> Readings:
        """Those that were taken with both ends where they are now."""
        moved_s = self.nodes["moved_s"]
        kept = readings.time_s >= np.maximum(moved_s[readings.tx], moved_s[readings.rx])
        return readings if kept.all() else readings.rows(kept)

    def restart(self, index: int, time_s: float) -> None:
        """Drop a node's readings from before this time."""
        self.nodes["moved_s"][index] = time_s
        self.window.cut(self.window.touching(np.arange(len(self.nodes)) == index), self.nodes["moved_s"])

    def step(self, new: Readings, anchors: Flags) -> Transitions:
        nodes, window, size = self.nodes, self.window, len(self.nodes)
        new, born = self.current(new), np.isinf(nodes["arrived_s"])
        heard = self._take(new)
        changes = Transitions(heard, np.zeros(size, bool), np.zeros(size, bool), np.full(size, np.nan), [])

        followed = nodes["followed"].copy()
        nodes["surprise"][new.rx[new.adaptive_power]] = 0  # LoRaWAN gateways are on masts, and hear too many
        suspects = nodes["surprise"] >= np.where(followed, EXAMINE_MOVING, EXAMINE_STILL)
        if suspects.any():
            nodes["surprise"][suspects] = 0
            moving, tx, rx = self.moving, window.tx, window.rx
            judged = np.flatnonzero((suspects[tx] & ~moving[rx]) | (suspects[rx] & ~moving[tx]))
            moves = find_moves(window.readings(judged), suspects, anchors, self.since_s, followed, self.noise)
            if len(moves.nodes):
                self._leave(moves.nodes, moves.time_s, changes)

        if not (born & heard).any() and not nodes["followed"].any():
            return changes
        # A tag has too few links to show a move at once, so a new one is followed until it proves still.
        tag = self.tags & ~anchors
        tag[new.tx[new.adaptive_power]] = False  # its next uplink may be hours off
        nodes["followed"] |= born & heard & tag
        if (on_trail := self._walking(tag)[new.tx] & anchors[new.rx]).any():
            self.trails.add(new.rows(on_trail))
        waited = nodes["rounds"] >= PATIENCE * nodes["noticed"] - 0.5
        quiet = (nodes["heard_s"] > self.since_s + QUIET_S) & (nodes["calm"] > -CALM_NATS / 2)
        still = waited & (quiet | (nodes["calm"] >= CALM_NATS)) | ~(tag | self.moving)
        changes.stopped[:] = nodes["followed"] & still
        nodes["followed"][still], nodes["moves"][still] = False, 0
        return changes

    def _walking(self, tags: Flags) -> Flags:
        walking: Flags = tags & self.nodes["followed"] & (self.nodes["round_s"] <= SLOWEST_S)
        return walking

    def _take(self, new: Readings) -> Flags:
        """Add readings to the window and to their nodes' tallies. Returns the nodes that were heard."""
        nodes, size, moving = self.nodes, len(self.nodes), self.moving
        ends, peers = np.concatenate([new.tx, new.rx]), np.concatenate([new.rx, new.tx])
        np.minimum.at(nodes["arrived_s"], ends, np.tile(new.time_s, 2))
        np.maximum.at(nodes["heard_s"], ends, np.tile(new.time_s, 2))
        held, from_mean_db, from_last_db, gap_s = self.window.add(new)
        self._measure_fading(len(new))

        def total(by_reading: Floats | Flags) -> Floats:
            """A link to a moving peer says nothing of whether this end has moved."""
            return np.bincount(ends, np.tile(by_reading, 2) * ~moving[peers], size).astype(float)

        links, _ = self._held()
        rounds, repeated = total(np.ones(len(new))) / links, total(gap_s > 0)
        nodes["rounds"] += rounds
        np.divide(total(np.fmax(gap_s, 0)), repeated, out=nodes["round_s"], where=repeated > 0)
        surprise = np.fmax((from_mean_db / self.noise.fading_db) ** 2, NEW_LINK_SURPRISE / (1 + held))
        nodes["surprise"] += total(surprise) / links
        calm = nodes["calm"] + total(self._calm_nats(from_last_db))
        nodes["calm"] = calm.clip(-CALM_NATS, CALM_NATS)
        return np.bincount(ends, minlength=size) > 0

    def _leave(self, movers: Indices, time_s: Floats, changes: Transitions) -> None:
        """End these nodes' stays, and note that in `changes`."""
        nodes, size = self.nodes, len(self.nodes)
        links = self.window.touching(np.isin(np.arange(size), movers))
        left = self.window.readings(links)
        since_last = np.where(np.isfinite(nodes["moved_s"][movers]), nodes["rounds"][movers], np.inf)
        nodes["moved_s"][movers] = time_s
        former_s = np.full(size, -np.inf)
        for ends in (left.tx, left.rx):
            before = left.time_s < nodes["moved_s"][ends]
            np.maximum.at(former_s, ends[before], left.time_s[before])
        changes.moved[movers], changes.former_s[movers] = True, former_s[movers]
        leaving = changes.moved & ~self._walking(self.tags)
        changes.sent.append(left.rows(leaving[left.tx] & (left.time_s < nodes["moved_s"][left.tx])))
        self.window.cut(links, nodes["moved_s"])
        nodes["followed"][movers] = True
        nodes["moves"][movers] += 1
        nodes["calm"][movers] = 0
        held_links, held_readings = self._held()
        nodes["rounds"][movers] = rounds = (held_readings / held_links)[movers].clip(1)
        # A drift shows only now and then, and one quick change in it must not make the next look overdue.
        drifting = (rounds > 1.5) & (since_last < DEPTH) | (nodes["moves"][movers] > 1)
        earlier = np.where(nodes["moves"][movers] > 1, nodes["noticed"][movers], 0)
        gap = np.where(drifting, np.maximum(since_last.clip(max=DEPTH), earlier + rounds), 0)
        nodes["noticed"][movers] = np.maximum(rounds, gap / 2)

    def _calm_nats(self, step_db: Floats) -> Floats:
        """For each step from a link's last reading, the log odds that the multipath has stayed the same."""
        still_db2 = 2 * self.noise.fading_db**2
        moving_db2 = max(2 * MOVING_DB**2, still_db2)
        nats: Floats = (np.log(moving_db2 / still_db2) - step_db**2 * (1 / still_db2 - 1 / moving_db2)) / 2
        return np.where(np.isnan(nats), 0, nats.clip(-CALM_NATS / 2))  # one deep fade settles nothing

    def _held(self) -> tuple[Floats, Floats]:
        """Per node, its links to still peers (at least 1), and the readings that they hold."""
        window, size, moving = self.window, len(self.nodes), self.moving
        links, readings = np.zeros((2, size))
        for ends, peers in ((window.tx, window.rx), (window.rx, window.tx)):
            count = window.count * ~moving[peers]
            links += np.bincount(ends, count > 0, size)
            readings += np.bincount(ends, count, size)
        return links.clip(1), readings

    def _measure_fading(self, added: int) -> None:
        self._readings += added
        if self._readings >= self._measure_at:
            self._measure_at = self._readings + min(self._readings // 4, FADING_EVERY)
            window, moving = self.window, self.moving
            links = np.flatnonzero((window.count > 1) & ~moving[window.tx] & ~moving[window.rx])
            sample = self.window.readings(links[:: len(links) // FADING_LINKS + 1])
            self.noise = self.noise._replace(fading_db=fading_db(sample, self.noise.fading_db))
            if len(heard_dbm := self.window.mean_dbm[self.window.count > 0]):
                self.noise = self.noise._replace(floor_dbm=float(np.quantile(heard_dbm, FLOOR_SHARE)))
