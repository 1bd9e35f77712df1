"""The rolling window: one set of columns, sorted by link, that is replaced and never changed in place."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gateway.arrays import Flags, Floats, Indices
from gateway.limits import MAX_LINKS
from gateway.positions import Links, average
from gateway.readings.batch import Batch
from gateway.readings.roster import Node, Roster
from gateway.window.movement import Movement

DEPTH = 32  # readings kept per directed link
MAX_READINGS = 2 * MAX_LINKS  # a site with many links keeps fewer of each
MERGE_AT = 100_000  # waiting readings, when solves are far apart
SHORTEST_SPAN_S = 1800.0
SPAN_TIMEOUTS = 12  # a reading lasts this many timeouts of the link's slower end: some 60 beacons
ROUNDS_FOR_SILENCE = 3  # before this many, a missing link may just be a lost packet
QUIETEST_DB = 1.0  # whole-dB readings of a steady link would otherwise seem to have no noise at all
PRIOR_READINGS = 4  # weight of the site's noise in a link's
FLOOR_MARGIN_DB = 3.0


class Snapshot(NamedTuple):
    """Safe to use on another thread."""

    names: tuple[str, ...]  # by roster index
    readings: Batch
    transmits: Flags
    listens: Flags

    def links(self) -> Links:
        tx, rx, _, rssi, power, _ = self.readings
        used = np.zeros(len(self.names), dtype=bool)
        used[tx] = used[rx] = True
        renumbered = np.cumsum(used) - 1
        names = [name for name, present in zip(self.names, used.tolist(), strict=True) if present]
        return average(
            names,
            renumbered[tx],
            renumbered[rx],
            rssi,
            power,
            transmits=self.transmits[used],
            listens=self.listens[used],
        )


def _keys(readings: Batch) -> Indices:
    return readings.tx << 20 | readings.rx


def _runs(keys: Indices) -> tuple[Indices, Indices]:
    """The start and length of each link's run of readings."""
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    return starts, np.diff(starts, append=len(keys))


class Window:
    def __init__(self, roster: Roster) -> None:
        self.links = 0
        self.overfull = False  # links were left out, to stay within MAX_LINKS
        self.revision = 0  # rises whenever the readings change
        self.moved: set[str] = set()  # found to have moved; whoever acts on them empties it
        self._roster = roster
        self._readings = Batch.of([])
        self._waiting: list[Batch] = []
        self._movement = Movement()

    def add(self, batch: Batch, now_s: float) -> None:
        if len(batch.tx):
            self._waiting.append(batch)
            if sum(len(waiting.tx) for waiting in self._waiting) > MERGE_AT:
                self.advance(now_s)

    def forget(self, node: Node) -> None:
        self._readings, *self._waiting = (
            batch.rows((batch.tx != node.index) & (batch.rx != node.index))
            for batch in (self._readings, *self._waiting)
        )
        self._movement.forget(node.index)
        self.revision += 1

    def advance(self, now_s: float) -> None:
        """Take in the waiting readings, and drop what is old, surplus or from a former place."""
        readings, changed = self._readings, bool(self._waiting)
        if self._waiting:
            new, self._waiting = Batch.joined(self._waiting), []
            new = new.rows(self._current(new, now_s))
            self._find_moves(new)
            readings = Batch.joined([readings, new])
        keys = _keys(readings)
        kept = np.flatnonzero(self._current(readings, now_s))
        kept = kept[np.argsort(keys[kept], kind="stable")]  # nearly sorted, so this is close to linear
        starts, counts = _runs(keys[kept])
        depth = np.full(len(starts), min(DEPTH, max(2, MAX_READINGS // max(len(starts), 1))))
        self.links, self.overfull = min(len(starts), MAX_LINKS), len(starts) > MAX_LINKS
        if self.overfull:
            depth[np.argsort(-readings.rssi_dbm[kept[starts]])[MAX_LINKS:]] = 0  # the weakest say the least
        kept = kept[np.arange(len(kept)) >= np.repeat(starts + counts - depth, counts)]
        self.revision += changed or len(kept) < len(keys)
        self._readings = readings.rows(kept)

    def snapshot(self, now_s: float) -> Snapshot:
        """The readings as of the last `advance`, and whose silence means "too far away"."""
        readings, nodes = self._readings, self._roster.by_index
        starts, counts = _runs(_keys(readings))
        sent, received = self._rounds(readings.tx[starts], counts), self._rounds(readings.rx[starts], counts)
        awake = self._per_node(bool(n and now_s - n.last_seen_s < n.timeout_s / 2) for n in nodes) > 0
        transmits = awake & (sent >= ROUNDS_FOR_SILENCE)
        # A listener must have been in its place while every transmitter sent twice.
        last_but_one_s = np.full(len(nodes), -np.inf)
        np.maximum.at(
            last_but_one_s,
            readings.tx[starts[counts > 1]],
            readings.time_s[(starts + counts - 2)[counts > 1]],
        )
        settled = self._per_node(n.since_s if n and n.reports_all else np.inf for n in nodes)
        in_time = settled < last_but_one_s[transmits].min(initial=np.inf)
        listens = awake & (received >= ROUNDS_FOR_SILENCE) & in_time
        return Snapshot(tuple(node.id if node else "" for node in nodes), readings, transmits, listens)

    def _per_node(self, values: Iterable[float]) -> Floats:
        return np.fromiter(values, float, len(self._roster.by_index))

    def _rounds(self, ends: Indices, counts: Indices) -> Indices:
        """Per node, the readings on its best link."""
        rounds = np.zeros(len(self._roster.by_index), dtype=np.intp)
        np.maximum.at(rounds, ends, counts)
        return rounds

    def _current(self, readings: Batch, now_s: float) -> Flags:
        nodes, tx, rx = self._roster.by_index, readings.tx, readings.rx
        valid_from_s = self._per_node(n.valid_from_s if n and n.online else np.inf for n in nodes)
        oldest_s = now_s - self._per_node(
            max(SHORTEST_SPAN_S, SPAN_TIMEOUTS * n.timeout_s) if n else 0 for n in nodes
        )
        from_s = np.maximum(
            np.maximum(valid_from_s[tx], valid_from_s[rx]), np.minimum(oldest_s[tx], oldest_s[rx])
        )
        return readings.time_s >= from_s

    def _find_moves(self, new: Batch) -> None:
        old = self._readings
        keys, level = _keys(old), old.level_dbm
        starts, counts = _runs(keys)
        repeated = counts > 1
        if not repeated.any():
            return
        mean = np.add.reduceat(level, starts) / counts
        scatter = np.add.reduceat(level**2, starts) - counts * mean**2
        site_variance = max(float(np.median(scatter[repeated] / (counts[repeated] - 1))), QUIETEST_DB**2)
        variance = (
            (scatter + PRIOR_READINGS * site_variance) / (counts - 1 + PRIOR_READINGS) * (1 + 1 / counts)
        )

        link = np.searchsorted(keys[starts], _keys(new)).clip(max=len(starts) - 1)
        known = keys[starts[link]] == _keys(new)
        # A strong link between two long-known nodes that never heard each other has risen from the floor.
        above_floor_db = new.rssi_dbm - old.rssi_dbm[starts].min() - FLOOR_MARGIN_DB
        sent, received = self._rounds(old.tx[starts], counts), self._rounds(old.rx[starts], counts)
        risen = (
            ~known
            & (np.minimum(sent[new.tx], received[new.rx]) > 2 * ROUNDS_FOR_SILENCE)
            & (above_floor_db > 0)
        )
        scored = risen | (known & repeated[link])
        shift_db = np.where(known, new.level_dbm - mean[link], above_floor_db)
        noise = np.where(known, variance[link].clip(QUIETEST_DB**2), 2 * site_variance)
        moves = self._movement.observe(
            *(column[scored] for column in (new.tx, new.rx, new.time_s, shift_db, noise))
        )
        for index, time_s in moves.items():
            if node := self._roster.by_index[index]:
                node.since_s = node.valid_from_s = time_s
                self.moved.add(node.id)
