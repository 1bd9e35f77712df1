"""The evidence for a solve: one measurement for each heard pair, in an order that names cannot change."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lorafix.arrays import Flags, Floats, Indices
from lorafix.locate import hubs, levels
from lorafix.locate.graph import components, sums
from lorafix.locate.types import Links
from lorafix.site.model import Site, SiteNode

ADAPTIVE_POWER_DB = 5.0  # the deviation of the power of a node that chooses its own
UNSTATED = SiteNode()


@dataclass(frozen=True)
class Network:
    """The nodes that some chain of links joins to an anchor, and the pairs heard among them."""

    names: tuple[str, ...]
    anchored: Flags
    released: Flags  # anchors whose given position is set aside, and hubs, which were given none
    mounted: Flags  # the user's own anchors, and those that are released
    twin: Indices  # the first node with just the same links; usually itself
    floor: Indices  # -1 where it may be on any
    origin: Floats  # (2,): subtracted from every coordinate
    anchors_xy: Floats  # (2, n); meaningful where `anchored`
    landmarks: Floats  # (2, k): the user's own anchors, heard or not
    heights: Floats
    unlevelled: Floats  # 1 for the nodes whose height is a guess, which the fit may raise or lower as one
    component: Indices
    transmits: Flags
    listens: Flags
    settled: Flags
    power_db: Floats
    power_db2: Floats  # its variance, where it is unknown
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
    def span_m(self) -> float:
        """The diagonal of the box round the user's own anchors."""
        return float(np.hypot(*np.ptp(self.landmarks, axis=1)))

    @cached_property
    def degree(self) -> Floats:
        return np.bincount(np.concatenate([self.a, self.b]), minlength=self.size).astype(float)

    @cached_property
    def median_dbm(self) -> float:
        return float(np.median(self.rssi_dbm))

    @property
    def dense(self) -> bool:
        """Whether at least half of all pairs are heard."""
        return 4 * len(self.a) >= self.size**2

    @property
    def joined(self) -> bool:
        """Whether every node has links, and some chain of them leads to an anchor."""
        return bool(self.degree.all() and np.bincount(self.component, self.anchored)[self.component].all())

    @property
    def spare_links(self) -> int:
        """The pairs beyond the two that each position uses up: what is left to check the model with."""
        return len(self.a) - 2 * int(np.count_nonzero(~self.anchored))

    @cached_property
    def talks(self) -> Flags:
        """Whether any pair with 0, 1 and 2 anchors in it was heard."""
        return np.bincount(self._kind(self.a, self.b), minlength=3) > 0

    @property
    def meshed(self) -> bool:
        return bool(self.talks[0])

    @property
    def usual_height_m(self) -> float:
        """Of the nodes that are not anchors."""
        return float(np.median(self.heights[~self.anchored])) if not self.anchored.all() else 0.0

    def _kind(self, a: Indices, b: Indices) -> Indices:
        mounted = self.mounted.astype(np.intp)
        kind: Indices = mounted[a] + mounted[b]
        return kind

    def total(self, values: Floats) -> Floats:
        """The sum over each node's pairs."""
        return sums(self.a, values, self.size) + sums(self.b, values, self.size)

    def both(self, values: Floats) -> Floats:
        """The sum over each pair's nodes."""
        both: Floats = values[self.a] + values[self.b]
        return both

    def table(self, nodes: Indices, sources: Indices) -> tuple[Floats, Flags]:
        """(nodes, sources): each pair's level, NaN where unheard, and whether it is silent."""
        level_dbm, (row, column) = np.full((len(nodes), len(sources)), np.nan), np.full((2, self.size), -1)
        row[nodes], column[sources] = np.arange(len(nodes)), np.arange(len(sources))
        for near, far in ((self.a, self.b), (self.b, self.a)):
            listed = (row[near] >= 0) & (column[far] >= 0)
            level_dbm[row[near[listed]], column[far[listed]]] = self.rssi_dbm[listed]
        unheard = np.isnan(level_dbm) & (nodes[:, None] != sources)
        return level_dbm, unheard & self.audible(nodes[:, None], sources)

    def pin_floors(self, nodes: Indices, log_likelihood: NDArray[Any], floor: Indices) -> None:
        """Rule out, in place, the cells that are not on the floor that the user gave a node."""
        for row in np.flatnonzero(self.floor[nodes] >= 0):
            log_likelihood[row, floor != self.floor[nodes[row]]] = -np.inf

    def only(self, kept: Flags) -> "Network":
        """These nodes, and the pairs among them."""
        rank, pairs = np.cumsum(kept) - 1, kept[self.a] & kept[self.b]
        per_node = "anchored released mounted twin floor heights unlevelled transmits listens settled"
        return replace(
            self,
            names=tuple(name for name, keep in zip(self.names, kept, strict=True) if keep),
            anchors_xy=self.anchors_xy[:, kept],
            component=components(int(kept.sum()), rank[self.a[pairs]], rank[self.b[pairs]]),
            a=rank[self.a[pairs]],
            b=rank[self.b[pairs]],
            **{name: getattr(self, name)[kept] for name in (*per_node.split(), "power_db", "power_db2")},
            **{name: getattr(self, name)[pairs] for name in ("rssi_dbm", "fading_db2", "saturated")},
        )

    def audible(self, a: Indices, b: Indices) -> Flags:
        """Whether silence means anything. It does not among tags, or anchors, that never hear each other."""
        transmits, listens = self.transmits & self.settled, self.listens & self.settled
        return (transmits[a] & listens[b] | transmits[b] & listens[a]) & self.talks[self._kind(a, b)]

    def pair_power_db(self, a: Indices, b: Indices) -> Floats:
        return _pair_power_db(self.power_db, self.transmits, a, b)


def _pair_power_db(power_db: Floats, transmits: Flags, a: Indices, b: Indices) -> Floats:
    """How far above the reference the louder end of each pair transmits."""
    power_db = np.where(transmits, power_db, power_db.min())
    return np.maximum(power_db[a], power_db[b])


def build(
    links: Links, site: Site, unsettled: Collection[str] = (), released: Collection[str] = ()
) -> Network | None:
    """None if no link touches an anchor. The silence of `unsettled` nodes, just moved, means nothing yet."""
    total = len(links.nodes)
    anchors = {name: xy for name, xy in site.anchors.items() if name not in released}
    xy = np.array([anchors.get(node, (np.nan, np.nan)) for node in links.nodes], float).reshape(-1, 2).T
    anchored = ~np.isnan(xy[0])
    component = components(total, links.tx, links.rx)
    joined = np.bincount(component, anchored, total)[component] > 0
    kept = np.flatnonzero(joined[links.tx])
    if not len(kept):
        return None

    # Anchors by position, then the rest by their links: an order that neither names nor rows can change.
    stated = [site.nodes.get(node, UNSTATED) for node in links.nodes]
    floor = np.array([-1 if node.floor is None else node.floor for node in stated], dtype=np.intp)
    floor = np.where(anchored, floor.clip(0), floor if len(site.floors) > 1 else -1)
    height = [np.inf if node.height is None else node.height for node in stated]
    facts = np.c_[np.nan_to_num(xy.T, nan=np.inf), floor, height, links.power_db]
    place = np.unique(facts, axis=0, return_inverse=True)[1].ravel()
    colour = _colours(links, place)
    order = np.lexsort((colour, place * anchored, ~anchored))
    order = order[(joined & (np.bincount(np.concatenate([links.tx, links.rx]), minlength=total) > 0))[order]]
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
    fading_db2 = levels.fading(links.spread_db[kept], count)
    offset_db = levels.asymmetry(size, tx, rx, rssi_dbm, np.flatnonzero(~opens), fading_db2 / count)
    readings = sums(pair, count, len(a))
    mean_dbm = np.bincount(pair, count * (rssi_dbm - offset_db[tx] + offset_db[rx])) / readings
    pair_power_db = _pair_power_db(power_db, transmits, a, b)
    received_dbm = mean_dbm + pair_power_db
    lost_db = levels.survivor_bias(received_dbm, readings, a, b, size, np.sqrt(fading_db2))

    own = [xy for name, xy in anchors.items() if not site.nodes[name].surveyed]
    landmarks = np.array(sorted(own or anchors.values()), dtype=float).T
    origin = np.median(landmarks, axis=1)
    names = tuple(links.nodes[k] for k in order)
    mounted = np.array([node.position is not None and not node.surveyed for node in stated])[order]
    unplaced = hubs.find(mounted | anchored[order], a, b)
    heights, unlevelled = _heights(site, names, mounted & anchored[order])
    return Network(
        names=names,
        anchored=anchored[order],
        released=np.array([name in released for name in names]) | unplaced,
        mounted=mounted | unplaced,
        twin=np.maximum.accumulate(np.arange(size) * np.r_[True, colour[order][1:] != colour[order][:-1]]),
        floor=floor[order],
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
        power_db2=np.where(links.adaptive[order], ADAPTIVE_POWER_DB**2, 0.0),
        a=a,
        b=b,
        rssi_dbm=mean_dbm - lost_db,
        fading_db2=fading_db2 / readings,
        saturated=levels.saturated(received_dbm, np.sqrt(fading_db2)),
        floor_dbm=levels.floor(received_dbm - lost_db),
    )


def _colours(links: Links, place: Indices) -> NDArray[np.uint64]:
    """A hash for each node that only its links and its `place` decide (Weisfeiler-Leman refinement)."""

    def mixed(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
        values = (values ^ values >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15)
        return values ^ values >> np.uint64(29)

    level = mixed(np.rint(links.rssi_dbm * 2**16 + 2**40).astype(np.uint64)) + links.count.astype(np.uint64)
    colour, distinct = mixed(place.astype(np.uint64)), 0
    while distinct < (distinct := len(np.unique(colour))) < len(colour):
        around = colour.copy()
        np.add.at(around, links.tx, mixed(colour[links.rx] + level))
        np.add.at(around, links.rx, mixed(colour[links.tx] - level))
        colour = mixed(around)
    return colour


def _heights(site: Site, names: tuple[str, ...], anchored: Flags) -> tuple[Floats, Floats]:
    """An anchor or node without a height is like the others of its kind; failing that, nodes are lower."""
    heights = np.array([site.heights.get(name, np.nan) for name in names], dtype=float)
    known = ~np.isnan(heights)
    if not known.any():
        return np.zeros(len(names)), (~anchored).astype(float)
    of_anchors, of_nodes = heights[known & anchored], heights[known & ~anchored]
    heights[~known & anchored] = np.median(of_anchors if len(of_anchors) else of_nodes)
    heights[~known & ~anchored] = np.median(of_nodes) if len(of_nodes) else of_anchors.min()
    return heights, (~known & ~anchored).astype(float)
