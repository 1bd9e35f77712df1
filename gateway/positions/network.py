"""The evidence for a solve: one measurement for each heard pair, in an order that names cannot change."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gateway.arrays import Flags, Floats, Indices
from gateway.positions.graph import components
from gateway.positions.types import Links, Site

FLOOR_QUANTILE = 0.003  # a few stray readings must not set the floor
PILE_DB = 1.0  # links this near the strongest one are saturated, if they outnumber
PILE_LINKS = 5  # by this many
BELOW_PILE_DB = 4.0  # what the density in the next so many decibels would lead one to expect
USUAL_MISSED = (0.2, 10.0)  # pairs in range, seen beforehand, that were and were not missed
ASYMMETRY_SWEEPS = 4
BELOW_ANCHORS_M = 1.0


@dataclass(frozen=True)
class Network:
    """The nodes that some chain of links joins to an anchor, and the pairs heard among them."""

    names: tuple[str, ...]
    anchored: Flags
    origin: Floats  # (2,): subtracted from every coordinate
    anchors_xy: Floats  # (2, n); meaningful where `anchored`
    landmarks: Floats  # (2, k): every anchor of the site, heard or not
    heights: Floats
    unlevelled: Floats  # 1 for the nodes whose height is a guess, which the fit may raise or lower as one
    component: Indices
    transmits: Flags
    listens: Flags
    settled: Flags
    power_db: Floats
    a: Indices  # a < b
    b: Indices
    rssi_dbm: Floats
    fading_db2: Floats  # the variance that fading leaves in `rssi_dbm`
    saturated: Flags  # pairs whose true level may be higher than they read
    floor_dbm: float

    @property
    def size(self) -> int:
        return len(self.names)

    @cached_property
    def degree(self) -> Indices:
        return np.bincount(self.a, minlength=self.size) + np.bincount(self.b, minlength=self.size)

    @property
    def spare_links(self) -> int:
        """The pairs beyond the two that each position uses up: what is left to check the model with."""
        return len(self.a) - 2 * int(np.count_nonzero(~self.anchored))

    @cached_property
    def talks(self) -> Flags:
        """Whether any pair with 0, 1 and 2 anchors in it was heard."""
        return np.bincount(self.anchored[self.a].astype(np.intp) + self.anchored[self.b], minlength=3) > 0

    def audible(self, a: Indices, b: Indices) -> Flags:
        """Whether silence would mean anything. It does not among tags, or anchors, that never hear each other."""
        transmits, listens = self.transmits & self.settled, self.listens & self.settled
        kinds = self.anchored[a].astype(np.intp) + self.anchored[b]
        return (transmits[a] & listens[b] | transmits[b] & listens[a]) & self.talks[kinds]

    @cached_property
    def missed(self) -> float:
        """A first guess at the share of pairs in range that go unheard: a node's two loudest neighbours are."""
        node, other = np.concatenate([self.a, self.b]), np.concatenate([self.b, self.a])
        other = other[np.lexsort((-np.tile(self.rssi_dbm, 2), node))]
        first = (np.cumsum(self.degree) - self.degree)[self.degree > 3]
        a, b = np.minimum(other[first], other[first + 1]), np.maximum(other[first], other[first + 1])
        keys, wanted = self.a * self.size + self.b, (a * self.size + b)[self.audible(a, b)]
        unheard = keys.take(np.searchsorted(keys, wanted), mode="clip") != wanted
        return (int(unheard.sum()) + USUAL_MISSED[0]) / (len(wanted) + sum(USUAL_MISSED))

    def pair_power_db(self, a: Indices, b: Indices) -> Floats:
        return _pair_power_db(self.power_db, self.transmits, a, b)


def _pair_power_db(power_db: Floats, transmits: Flags, a: Indices, b: Indices) -> Floats:
    """How far above the reference the louder end of each pair transmits."""
    power_db = np.where(transmits, power_db, power_db.min())
    return np.maximum(power_db[a], power_db[b])


def build(links: Links, site: Site, unsettled: Collection[str] = ()) -> Network | None:
    """None if no link touches an anchor. The silence of `unsettled` nodes, just moved, means nothing yet."""
    total = len(links.nodes)
    xy = np.array([site.anchors.get(node, (np.nan, np.nan)) for node in links.nodes], float).reshape(-1, 2).T
    anchored = ~np.isnan(xy[0])
    component = components(total, links.tx, links.rx)
    joined = np.bincount(component, anchored, total)[component] > 0
    kept = np.flatnonzero(joined[links.tx])
    if not len(kept):
        return None

    # Sums of whole numbers do not depend on the order of their terms, so neither does this ranking.
    loudness = np.rint(links.rssi_dbm * 2**20)
    sent, received = np.bincount(links.tx, loudness, total), np.bincount(links.rx, loudness, total)
    linked = np.bincount(np.concatenate([links.tx, links.rx]), minlength=total) > 0
    around = np.bincount(links.tx, sent[links.rx], total) + np.bincount(links.rx, received[links.tx], total)
    order = np.lexsort((around, received, sent, *np.nan_to_num(xy), ~anchored))
    order = order[(joined & linked)[order]]
    size, rank = len(order), np.zeros(total, dtype=np.intp)
    rank[order] = np.arange(size)

    tx, rx = rank[links.tx[kept]], rank[links.rx[kept]]
    keys = np.minimum(tx, rx) * size + np.maximum(tx, rx)
    by_pair = np.argsort(2 * keys + (tx > rx))
    tx, rx, keys, kept = tx[by_pair], rx[by_pair], keys[by_pair], kept[by_pair]
    opens = np.diff(keys, prepend=-1) > 0
    pair, (a, b) = np.cumsum(opens) - 1, np.divmod(keys[opens], size)

    rssi_dbm, count = links.rssi_dbm[kept], links.count[kept]
    power_db, transmits = links.power_db[order], links.transmits[order]
    fading_db2 = _fading(links.spread_db[kept], count)
    offset_db = _asymmetry(size, tx, rx, rssi_dbm, np.flatnonzero(~opens), fading_db2 / count)
    readings = np.bincount(pair, count)
    mean_dbm = np.bincount(pair, count * (rssi_dbm - offset_db[tx] + offset_db[rx])) / readings
    pair_power_db = _pair_power_db(power_db, transmits, a, b)
    received_dbm = mean_dbm + pair_power_db
    lost_db = _survivor_bias(received_dbm, readings, a, b, size, np.sqrt(fading_db2))

    landmarks = np.array(sorted(site.anchors.values()), dtype=float).T
    origin = np.median(landmarks, axis=1)
    names = tuple(links.nodes[k] for k in order)
    heights, unlevelled = _heights(site, names, anchored[order])
    return Network(
        names=names,
        anchored=anchored[order],
        origin=origin,
        anchors_xy=np.nan_to_num(xy[:, order] - origin[:, None]),
        landmarks=landmarks - origin[:, None],
        heights=heights,
        unlevelled=unlevelled,
        component=components(size, a, b),
        transmits=transmits,
        listens=links.listens[order],
        settled=np.array([name not in unsettled for name in names]),
        power_db=power_db,
        a=a,
        b=b,
        rssi_dbm=mean_dbm - lost_db,
        fading_db2=fading_db2 / readings,
        saturated=_saturated(received_dbm, np.sqrt(fading_db2)),
        floor_dbm=_floor(received_dbm - lost_db),
    )


def _heights(site: Site, names: tuple[str, ...], anchored: Flags) -> tuple[Floats, Floats]:
    """An anchor or node without a height is like the others of its kind; failing that, nodes are lower."""
    heights = np.array([site.heights.get(name, np.nan) for name in names], dtype=float)
    known = ~np.isnan(heights)
    if not known.any():
        return np.zeros(len(names)), np.zeros(len(names))
    of_anchors, of_nodes = heights[known & anchored], heights[known & ~anchored]
    heights[~known & anchored] = np.median(of_anchors if len(of_anchors) else of_nodes)
    heights[~known & ~anchored] = np.median(of_nodes) if len(of_nodes) else of_anchors.min() - BELOW_ANCHORS_M
    return heights, (~known & ~anchored).astype(float)


def _floor(received_dbm: Floats) -> float:
    rank = int(FLOOR_QUANTILE * len(received_dbm))
    return float(np.partition(received_dbm, rank)[rank])


def _fading(spread_db: Floats, count: Floats) -> float:
    """The variance of one reading about the mean of its link. Without repeats it passes for shadowing."""
    freedom = count - 1
    return float(freedom @ spread_db**2 / max(freedom.sum(), 1))


def _asymmetry(
    size: int, tx: Indices, rx: Indices, rssi_dbm: Floats, back: Indices, variance: Floats
) -> Floats:
    """Half of what each node's transmit gain exceeds its receive gain by.

    The path is the same both ways, so rssi(i→j) - rssi(j→i) = 2 (offset_i - offset_j). Links `back - 1` and
    `back` are the two directions of a pair.
    """
    offset = np.zeros(size)
    if not len(back):
        return offset
    node, other = np.concatenate([tx[back], rx[back]]), np.concatenate([rx[back], tx[back]])
    half = (rssi_dbm[back] - rssi_dbm[back - 1]) / 2
    noise = float((variance[back] + variance[back - 1]).mean()) / 4
    signal = float(half @ half / len(half) - noise) / 2
    if signal <= 0:
        return offset
    weight = np.bincount(node, minlength=size) + noise / signal + 1e-9
    total = np.bincount(node, np.concatenate([half, -half]), size)
    for _ in range(ASYMMETRY_SWEEPS):
        offset += 0.7 * ((total + np.bincount(node, offset[other], size)) / weight - offset)
    return offset


def _survivor_bias(
    received_dbm: Floats, readings: Floats, a: Indices, b: Indices, size: int, fading_db: float
) -> Floats:
    """How much too high each pair reads because the floor took its weaker packets.

    If a share p of Gaussian readings survives, their mean is σ φ(Φ⁻¹(p)) / p too high, which is close to
    σ (-ln p)^0.72. The share comes from the counts on the same nodes' strong links.
    """
    above = (received_dbm - _floor(received_dbm)) / max(fading_db, 1e-6)
    strong = above > 3
    ends = np.concatenate([a[strong], b[strong]])
    if not len(ends):
        return np.zeros(len(a))
    usual = (np.bincount(ends, np.tile(readings[strong], 2), size) + readings[strong].mean()) / (
        np.bincount(ends, minlength=size) + 1
    )
    share = np.minimum(readings / np.minimum(usual[a], usual[b]), 1)
    bias: Floats = fading_db * (-np.log(share)) ** 0.72 * np.clip(2.5 - above, 0, 1)
    return bias


def _saturated(received_dbm: Floats, fading_db: float) -> Flags:
    """Strong links are rare, so a pile of them at the very top is the receiver's ceiling."""
    below = received_dbm.max() - received_dbm
    pile = np.count_nonzero(below <= PILE_DB)
    next_down = np.count_nonzero(below <= PILE_DB + BELOW_PILE_DB) - pile
    clipped: Flags = below <= max(PILE_DB, fading_db)
    piled = pile >= PILE_LINKS + PILE_DB * next_down / BELOW_PILE_DB and 2 * clipped.sum() < len(below)
    return clipped & piled
