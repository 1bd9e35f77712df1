"""Whether a node has moved, and when, from its links alone.

While both ends of a link stand still its multipath is frozen, so it keeps its level. A move of a few
wavelengths draws a new level on every link of the node. So each link's mean after a candidate time is
compared with its mean before, and a Bayes factor weighs a move against the other causes of a shift: fading,
a change on a single link, a step that all links share, and a body next to the node.
"""

from typing import NamedTuple

import numpy as np

from lorafix.arrays import Flags, Floats, Indices
from lorafix.readings.columns import Readings

PACKET_S = 0.25  # readings within one such slot of time count as one packet
LAGS = np.unique(np.rint(2 ** np.arange(0, 26, 0.5))).astype(np.intp)  # candidate times, in packets ago
BASELINE = 20  # the fewest packets, before and after together, that are compared if there are so many

TURNOVER_LAG = 6  # further back, the window has dropped the oldest readings of the best links
CHANCE_NATS = 1.0  # the evidence that a weak pair may give by being heard for once

FADING_DB = (0.7, 5.6)  # from rounding to whole decibels, up to Rayleigh fading
SITE_READINGS = 8  # the weight of the site's fading in that of a link
DRIFT = 0.25  # still links wander by this share of the shadowing, as doors and furniture move
LEAST_DRIFT_DB = 0.3
SLACK = 1.5  # standard errors by which a part of the time after a move may fall short of the whole
UNDER_FLOOR_DB = 4.0  # how far below the floor an unheard link is taken to be, and the doubt of that
MOVES_DB = (2.0, 6.0, 12.0)  # the spread of shifts after a nudge, with new multipath, and in another room
ODD_DB = 10.0  # the spread of a shift that has a cause of its own,
ODD_LINK, ODD_READING = 0.004, 0.02  # and its chance on a link (an obstacle) and in a reading (a deep fade)
STEP_DB, ADAPTIVE_STEP_DB = 1.5, 7.0  # shared by all links: weather or battery, and unannounced power
BODY_SHARE, BODY_DB, BODY_SPREAD_DB = 0.65, -5.0, 4.5  # the links that a body shadows, and by how much
BODY_NATS = 4.0  # minus the log of the chance that somebody steps up to a node,
LINGER_S = 10.0  # which falls by e for each such time that they would have had to stay
LONGEST_STAY_S = 86_400.0  # the chance of leaving falls with the length of a stay, up to this
MOVING_NATS = 0.5  # the least log odds that a further move needs, from a node that is on its way
LEAST_NATS, ANCHOR_NATS = 3.5, 5.0  # the least that a first move needs, the extra for an anchor's,
FEW_PEERS, PEER_NATS = 6, 0.5  # and for each further peer, since among many a true move is plain
LEAST_UPLINK_NATS = 1.5  # one uplink places a device nearly as well as many, so a false move costs little

# The time before is about twice as long as that after, so that it seldom holds an earlier move.
_BASELINES = LAGS[np.searchsorted(LAGS, (2.7 * LAGS).clip(BASELINE, LAGS[-1]))]


class Noise(NamedTuple):
    fading_db: float = 4.0  # from one reading of a still link to the next
    shadowing_db: float = 4.0  # between a still link and the radio map
    floor_dbm: float = np.inf  # about the weakest level that is heard
    drift_s: float = 12 * 3600.0  # in about this time a still link may drift to a new level altogether


class Moves(NamedTuple):
    nodes: Indices
    time_s: Floats  # no later than its first packet from the new place


def fading_db(readings: Readings, so_far_db: float) -> float:
    """The scatter of the median link, from successive readings, so that moves hardly enter into it."""
    keys = readings.tx.astype(np.int64) * len(readings.nodes) + readings.rx
    order = np.lexsort((readings.time_s, keys))
    same = np.diff(keys[order]) == 0
    link = np.cumsum(~same)[same]
    count = np.bincount(link)
    if count.sum() < SITE_READINGS:
        return so_far_db
    squares = np.bincount(link, np.diff(readings.level_dbm[order])[same] ** 2)[count > 0]
    count = count[count > 0]
    median_share = (1 - 2 / (9 * (2 * count + 1) / 3)) ** 3  # of a chi-square's mean (Wilson and Hilferty)
    return float(np.sqrt(np.median(squares / (2 * count * median_share))).clip(*FADING_DB))


def find_moves(
    readings: Readings, suspects: Flags, anchors: Flags, since_s: Floats, moving: Flags, noise: Noise
) -> Moves:
    """The suspects that moved in the course of the readings. The other arrays have an entry for each node.

    `since_s` is when its stay began.
    """
    shifts = _Shifts(readings, suspects, noise)
    nodes, times_s = shifts.nodes, shifts.time_s
    if not times_s.size:
        return Moves(nodes[:0], np.zeros(0))
    # Stays have no usual length: one that has lasted long is unlikely to end just now.
    stayed_s = (times_s - since_s[nodes, None]).clip(PACKET_S, LONGEST_STAY_S)
    hazard, peers = np.log(stayed_s / shifts.gap_s), np.bincount(shifts.row)[:, None]
    needed = hazard.clip(LEAST_NATS) + PEER_NATS * (peers - FEW_PEERS).clip(0, 2 * FEW_PEERS)
    needed = np.where(shifts.adaptive[:, None], hazard.clip(LEAST_UPLINK_NATS), needed)
    needed = np.where(moving[nodes, None], hazard.clip(MOVING_NATS), needed)
    needed += ANCHOR_NATS * anchors[nodes, None]
    body = np.where(moving[nodes, None], -np.inf, -BODY_NATS - (times_s[:, :1] - times_s) / LINGER_S)

    moved, best = np.zeros(len(readings.nodes), bool), np.zeros(len(nodes), np.intp)
    while True:
        used = ~(moved | moving)[shifts.peer]
        odds = shifts.log_odds(used, body) - needed
        margin = np.full(len(moved), -np.inf)
        margin[nodes] = np.where(moved[nodes], -np.inf, odds.max(axis=1))
        if not (margin > 0).any():
            return Moves(nodes[moved[nodes]], times_s[np.arange(len(nodes)), best][moved[nodes]])
        # The plainest mover explains the links that it shares, and its neighbours are judged without them.
        rank = np.where(margin > 0, 1 + np.lexsort((margin, ~anchors)).argsort(), 0)
        rival = np.zeros(len(nodes), np.intp)
        np.maximum.at(rival, shifts.row, rank[shifts.peer])
        plain = rank[nodes] > rival
        moved[nodes[plain]], best[plain] = True, shifts.sharpest(used)[plain]


class _Shifts:
    """For each suspect, each of its peers and each candidate time: how far the pair's level has shifted."""

    def __init__(self, readings: Readings, suspects: Flags, noise: Noise) -> None:
        size = len(readings.nodes)
        out, back = np.flatnonzero(suspects[readings.tx]), np.flatnonzero(suspects[readings.rx])
        which, sent = np.concatenate([out, back]), np.arange(len(out) + len(back)) < len(out)
        node = np.concatenate([readings.tx[out], readings.rx[back]]).astype(np.int64)
        peer = np.concatenate([readings.rx[out], readings.tx[back]])
        self.nodes = np.flatnonzero(np.bincount(node, minlength=size))
        self.time_s: Floats = np.zeros((0, 0))
        if not len(node):
            return
        period, unsure = self._date(node, sent, readings.time_s[which])
        if not self.time_s.size:
            return

        keys, link = np.unique((node * size + peer) * 2 + sent, return_inverse=True)
        level_dbm, periods = readings.level_dbm[which], self.time_s.shape[1] + 1

        def tallied(rows: Flags | slice) -> Floats:
            entry, level = (link * periods + period)[rows], level_dbm[rows]
            parts = [np.bincount(entry, values, len(keys) * periods) for values in (None, level, level**2)]
            return np.array(parts, float).reshape(3, len(keys), periods)

        sums = tallied(slice(None)).cumsum(axis=2)
        start = np.searchsorted(LAGS, _BASELINES[: periods - 1]).clip(max=periods - 1)
        (after, after_dbm, after_db2), (before, before_dbm, before_db2) = (
            _moments(part)
            for part in (sums[..., :-1], sums[..., start] - sums[..., :-1] - tallied(unsure)[..., 1:])
        )
        # An uplink comes with all its receptions, so at a gateway that is missing it was under the floor.
        complete = np.bincount(link, readings.adaptive_power[which] & sent)[:, None] > 0
        censored = complete & ((after == 0) != (before == 0)) & (after_dbm + before_dbm > noise.floor_dbm)
        under_dbm = noise.floor_dbm - UNDER_FLOOR_DB
        after_dbm[censored & (after == 0)] = before_dbm[censored & (before == 0)] = under_dbm
        # A shift is no larger than each later stretch allows, or it was something passing.
        slack_db = np.where(after > 0, SLACK * noise.fading_db / np.sqrt(after.clip(1)), np.inf)
        highest_db = np.minimum.accumulate(after_dbm + slack_db, axis=1) - before_dbm
        lowest_db = np.maximum.accumulate(after_dbm - slack_db, axis=1) - before_dbm
        shift_db = (after_dbm - before_dbm).clip(lowest_db.clip(max=0), highest_db.clip(0))
        # Nor is it larger than the whole stay shows, or it is the end of something that has passed.
        stay, stay_dbm, _ = _moments(sums[..., -1:] - sums[..., :-1])
        whole_db = np.where((stay > before) & (after > 0) & ~censored, after_dbm - stay_dbm, shift_db)
        shift_db = shift_db.clip(whole_db.clip(max=0), whole_db.clip(0))
        freedom = (after + before - 2).clip(0) + SITE_READINGS
        fading_db2 = (after_db2 + before_db2 + SITE_READINGS * noise.fading_db**2) / freedom
        weight = after * before / (after + before).clip(1) / fading_db2
        weight[censored] = 1 / (fading_db2 / (after + before).clip(1) + UNDER_FLOOR_DB**2)[censored]

        # The two directions of a pair have the same multipath, so they count as one.
        pairs = np.flatnonzero(np.diff(keys // 2, prepend=-1))
        weight, total, after, before = np.add.reduceat([weight, weight * shift_db, after, before], pairs, 1)
        owner, self.peer = np.divmod(keys[pairs] // 2, size)
        self.row = np.searchsorted(self.nodes, owner)
        self._first = np.flatnonzero(np.diff(owner, prepend=-1))
        self._after, self._before, self._compared = after, before, weight > 0
        weight = np.where(self._compared, weight, 1.0)
        self._shift_db = total / weight
        drift_db2 = noise.shadowing_db**2 * (DRIFT**2 - 2 * np.expm1(-self.gap_s[self.row] / noise.drift_s))
        self._variance = 1 / weight + drift_db2.clip(LEAST_DRIFT_DB**2)
        self._odd = ODD_LINK + ODD_READING / after.clip(1) ** 2 + ODD_READING / before.clip(1) ** 2
        self.adaptive = np.bincount(node, readings.adaptive_power[which] & sent, size)[self.nodes] > 0
        self._step_db = np.where(self.adaptive, ADAPTIVE_STEP_DB, STEP_DB)[:, None]

    def _date(self, node: Indices, sent: Flags, time_s: Floats) -> tuple[Indices, Flags]:
        """Choose the candidate times, newest first, and say after which of them each reading came.

        They are times of the node's own packets, or of any reading if it only listens. What it received
        just before such a packet may be from either place, and is marked as unsure.
        """
        slot = np.floor(time_s / PACKET_S).astype(np.int64)
        newest = slot.max()
        keys = node << 40 | newest - slot
        packets = np.unique(keys[sent | (np.bincount(node, sent) == 0)[node]])
        first, end = (np.searchsorted(packets, self.nodes + k << 40) for k in (0, 1))
        lags = LAGS[(end - first).max() > LAGS]
        packet_s = (newest - (packets & (1 << 40) - 1)) * PACKET_S
        edges_s = packet_s[np.minimum(first[:, None] + np.r_[lags, LAGS[len(lags)]] - 1, end[:, None] - 1)]
        self.time_s, self.gap_s = edges_s[:, :-1], (-np.diff(edges_s, axis=1)).clip(PACKET_S)
        self._valid = lags < (end - first)[:, None]
        compared = np.minimum((end - first)[:, None], _BASELINES[: len(lags)])
        self._share_after = (lags / compared).clip(max=0.99)
        age = np.searchsorted(packets, keys) - first[np.searchsorted(self.nodes, node)]
        period = np.searchsorted(lags, age, side="right")
        return period, ~sent & (age == np.r_[-1, lags][period])

    def log_odds(self, used: Flags, body_prior: Floats) -> Floats:
        """(suspects, times): the log Bayes factor for a move, from the pairs that are `used`."""
        compared = self._compared & used[:, None]
        odd = self._odd * _normal(self._shift_db, self._variance + ODD_DB**2) + 1e-300

        def fit(density: Floats) -> Floats:
            return self._sum(np.log((1 - self._odd) * density + odd) * compared)

        def with_step(spread_db: float, step_db: Floats | float) -> Floats:
            variance = self._variance + spread_db**2
            precision = self._sum(compared / variance) + step_db**-2.0
            step = self._sum(compared * self._shift_db / variance) / precision
            cost: Floats = ((step / step_db) ** 2 + np.log(precision * step_db**2)) / 2
            return fit(_normal(self._shift_db - step[self.row], variance)) - cost

        steady = _normal(self._shift_db, self._variance)
        shadowed = _normal(self._shift_db - BODY_DB, self._variance + BODY_SPREAD_DB**2)
        unchanged = fit(steady)
        stepped = np.logaddexp(unchanged, with_step(0.0, self._step_db)) - np.log(2)
        stayed = np.logaddexp(stepped, fit((1 - BODY_SHARE) * steady + BODY_SHARE * shadowed) + body_prior)
        # A step or a body at one time also explains the weaker shifts that it leaves at others.
        explained = np.where(self._valid, stayed - unchanged, -np.inf).max(axis=1, keepdims=True)
        stayed = unchanged + explained.clip(0)
        moves = [fit(_normal(self._shift_db, self._variance + spread_db**2)) for spread_db in MOVES_DB]
        moves.append(with_step(MOVES_DB[1], MOVES_DB[2]))  # away from all its peers, or back
        odds = np.logaddexp.reduce(moves) - np.log(len(moves)) - stayed + self._turnover(used)
        return np.where(self._valid, odds, -np.inf)

    def sharpest(self, used: Flags) -> Indices:
        """For each suspect, the candidate time that best divides its readings."""
        squares = self._sum(self._shift_db**2 / self._variance * (self._compared & used[:, None]))
        best: Indices = np.where(self._valid, squares / 2 + self._turnover(used), -np.inf).argmax(axis=1)
        return best - (LAGS[best] > best + 1)  # where candidates are far apart, err on the late side

    def _turnover(self, used: Flags) -> Floats:
        """Evidence from peers that were lost as others were gained. Either alone may be an outage."""
        share = self._share_after[self.row]
        after, before = self._after, self._before
        expected = share * (after + before)
        nats = after * np.log(after.clip(1) / expected.clip(1e-9))  # that the pair's rate has changed
        nats += before * np.log(before.clip(1) / (after + before - expected).clip(1e-9))
        nats = (nats.clip(max=-np.log(ODD_LINK)) - CHANCE_NATS * (after > expected)).clip(0) * used[:, None]
        gained, lost = self._sum(nats * (after > expected)), self._sum(nats * (after < expected))
        kept = self._sum(self._compared * used[:, None] * 1.0)
        recent = LAGS[: kept.shape[1]] <= TURNOVER_LAG
        return np.where(recent, (2 * np.minimum(gained, 2 * lost) - kept).clip(0), 0)

    def _sum(self, by_pair: Floats) -> Floats:
        return np.add.reduceat(by_pair, self._first)


def _moments(sums: Floats) -> tuple[Floats, Floats, Floats]:
    """Count, mean and summed squared deviation, from the count, sum and sum of squares."""
    count, total, squares = sums
    mean = total / count.clip(1)
    return count, mean, (squares - total * mean).clip(0)


def _normal(deviation: Floats, variance: Floats) -> Floats:
    """A Gaussian density, but for its constant factor."""
    density: Floats = np.exp(-0.5 * deviation**2 / variance) / np.sqrt(variance)
    return density
