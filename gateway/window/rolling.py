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
# Many links average out fading between them, so a larger site keeps fewer of each.
USUAL_READINGS, USUAL_DEPTH = 32_000, 16
MAX_READINGS = 2 * MAX_LINKS
MERGE_AT = 100_000  # waiting readings, when solves are far apart
SHORTEST_SPAN_S = 1800.0
SPAN_TIMEOUTS = 12  # a reading lasts this many timeouts of the link's slower end: some 60 beacons
ROUNDS_FOR_SILENCE = 3  # before this many, a missing link may just be a lost packet
QUIETEST_DB = 1.0  # whole-dB readings of a steady link would otherwise seem to have no noise at all
FEWEST_FOR_BASELINE, LATEST_LEFT_OUT = 3, 4
PRIOR_READINGS = 8  # weight of the site's noise in a link's
FLOOR_MARGIN_DB = 3.0
ODD_SIGMAS, ODD_FROM = 3.0, 12  # a reading this far off, on a link with this many, is set aside as passing


class Snapshot(NamedTuple):
    """Safe to use on another thread."""

    names: tuple[str, ...]  # by roster index
    readings: Batch
    usual: Flags
    transmits: Flags
    listens: Flags

    def links(self) -> Links:
        tx, rx, _, rssi, power, _ = self.readings
        used = np.zeros(len(self.names), dtype=bool)
        used[tx] = used[rx] = True
        rssi = np.where(self.usual, rssi.astype(float), np.nan)  # which `average` leaves out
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


def _depth(links: int) -> int:
    usual = min(max(USUAL_READINGS // max(links, 1), USUAL_DEPTH), DEPTH)
    return max(2, min(usual, MAX_READINGS // max(links, 1)))


def _keys(readings: Batch) -> Indices:
    keys: Indices = readings.tx << 15 | readings.rx  # the roster has far fewer places than that
    return keys


def _runs(keys: Indices) -> tuple[Indices, Indices]:
    """The start and length of each link's run of readings."""
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    return starts, np.diff(starts, append=len(keys))


def _baselines(level_dbm: Floats, usual: Flags, starts: Indices, counts: Indices) -> tuple[Floats, Floats]:
    """Each link's mean, and the variance of a new reading about it, from its usual readings.

    The latest few, which may already be from a new place, are left out.
    """
    ends = starts + counts - (counts - FEWEST_FOR_BASELINE).clip(0, LATEST_LEFT_OUT)
    centred, spans = np.append((level_dbm - level_dbm[0]) * usual, 0), np.column_stack([starts, ends]).ravel()
    used, total, squares = (
        np.add.reduceat(values, spans, dtype=float)[::2]
        for values in (np.append(usual, False), centred, centred**2)
    )
    used = used.clip(1)
    scatter = squares - total**2 / used
    site = scatter.sum() / max((used - 1).sum(), 1)
    variance = (scatter + PRIOR_READINGS * site) / (used - 1 + PRIOR_READINGS) * (1 + 1 / used)
    return level_dbm[0] + total / used, variance.clip(QUIETEST_DB**2)


class Window:
    def __init__(self, roster: Roster) -> None:
        self.links = 0
        self.revision = 0  # rises whenever the readings change
        self.moved: set[str] = set()  # found to have moved; whoever acts on them empties it
        self._roster = roster
        self._readings = Batch.of([])
        self._usual = np.ones(0, dtype=bool)  # per reading; the others are most likely somebody in the way
        self._waiting: list[Batch] = []
        self._movement = Movement()

    def add(self, batch: Batch, now_s: float) -> None:
        if len(batch.tx):
            self._waiting.append(batch)
            if sum(len(waiting.tx) for waiting in self._waiting) > MERGE_AT:
                self.advance(now_s)

    def forget(self, node: Node) -> None:
        self._usual = self._usual[(self._readings.tx != node.index) & (self._readings.rx != node.index)]
        self._readings, *self._waiting = (
            batch.rows((batch.tx != node.index) & (batch.rx != node.index))
            for batch in (self._readings, *self._waiting)
        )
        self._movement.forget(node.index)
        self.revision += 1

    def advance(self, now_s: float) -> None:
        """Take in the waiting readings, and drop what is old, surplus or from a former place."""
        readings, usual, changed = self._readings, self._usual, bool(self._waiting)
        if self._waiting:
            new, self._waiting = Batch.joined(self._waiting), []
            new = new.rows(self._current(new, now_s))
            usual = np.concatenate([usual, self._judge(new)])
            readings = Batch.joined([readings, new])
        keys = _keys(readings)
        kept = np.flatnonzero(self._current(readings, now_s))
        kept = kept[np.argsort(keys[kept], kind="stable")]  # nearly sorted, so this is close to linear
        starts, counts = _runs(keys[kept])
        depth = np.full(len(starts), _depth(len(starts)))
        self.links = min(len(starts), MAX_LINKS)
        if len(starts) > MAX_LINKS:
            depth[np.argsort(-readings.rssi_dbm[kept[starts]])[MAX_LINKS:]] = 0  # the weakest say the least
        kept = kept[np.arange(len(kept)) >= np.repeat(starts + counts - depth, counts)]
        self.revision += changed or len(kept) < len(keys)
        self._readings, usual = readings.rows(kept), usual[kept]
        starts, counts = _runs(keys[kept])
        lasting = 2 * np.add.reduceat(usual, starts, dtype=np.intp) <= counts  # a change that stays is real
        self._usual = usual | np.repeat(lasting, counts)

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
        return Snapshot(
            tuple(node.id if node else "" for node in nodes), readings, self._usual, transmits, listens
        )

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
        current: Flags = readings.time_s >= from_s
        return current

    def _judge(self, new: Batch) -> Flags:
        """Hold new readings against their links' past: note who moved, and say which are usual."""
        old = self._readings
        keys = _keys(old)
        starts, counts = _runs(keys)
        if counts.max(initial=0) < FEWEST_FOR_BASELINE:
            return np.ones(len(new.tx), dtype=bool)
        mean_dbm, variance = _baselines(old.level_dbm, self._usual, starts, counts)
        link = np.searchsorted(keys[starts], _keys(new)).clip(max=len(starts) - 1)
        known = keys[starts[link]] == _keys(new)
        # A strong link between long-known nodes that never heard each other has risen from below the floor.
        above_floor_db = new.rssi_dbm - old.rssi_dbm[starts].min()
        sent, received = self._rounds(old.tx[starts], counts), self._rounds(old.rx[starts], counts)
        long_known = np.minimum(sent[new.tx], received[new.rx]) > 2 * ROUNDS_FOR_SILENCE
        scored = np.where(
            known, counts[link] >= FEWEST_FOR_BASELINE, long_known & (above_floor_db > FLOOR_MARGIN_DB)
        )
        shift_db = np.where(known, new.level_dbm - mean_dbm[link], above_floor_db + FLOOR_MARGIN_DB)
        columns = new.tx, new.rx, new.time_s, shift_db, np.where(known, variance[link], variance.mean())
        for index, time_s in self._movement.observe(*(column[scored] for column in columns)).items():
            if node := self._roster.by_index[index]:
                node.since_s = node.valid_from_s = time_s
                self.moved.add(node.id)
        usual: Flags = ~known | (counts[link] < ODD_FROM) | (shift_db**2 < ODD_SIGMAS**2 * variance[link])
        return usual
