"""A solved network, and placing further nodes on its radio map."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from lorafix.arrays import Flags, Floats, Indices
from lorafix.locate import place_prior
from lorafix.locate.belief import COVERAGE, normalised, summarise
from lorafix.locate.drift import drift_m
from lorafix.locate.network import Network
from lorafix.locate.position import Estimates
from lorafix.locate.priors import CHUNK, GAIN_DB, SAMPLE
from lorafix.locate.propagation import Places, Table
from lorafix.locate.radio_map import RadioMap, misfit
from lorafix.locate.types import Calibration, Model


@dataclass
class Placement:
    """Its columns, and the rows of its radio map, are in the network's order."""

    network: Network
    estimates: Estimates
    gains_db: Floats
    model: Model
    radio_map: Callable[[], RadioMap]  # made on demand
    suspects: Callable[[], list[frozenset[str]]]  # anchors worth a solve without them, worst first
    correlated: float = 0.0  # how strongly neighbouring links err together
    unmirrored: frozenset[frozenset[str]] = field(default_factory=frozenset)  # lines of anchors with one side
    enclosed: float = 0.0  # the chance that an outline or the anchors show where the site ends
    floppiness: float = 1.0  # as in the Gaussian fit
    least_radius_m: float = 0.0  # as in its radio map

    def calibration(self) -> Calibration:
        names = self.network.names
        gains_db, xy = self.gains_db.tolist(), map(tuple, self.estimates.xy.tolist())
        return Calibration(
            self.model, dict(zip(names, gains_db, strict=True)), dict(zip(names, xy, strict=True))
        )


def beliefs(
    radio_map: RadioMap, network: Network, nodes: Indices, placed: Flags, as_anchors: bool = False
) -> Iterator[tuple[Indices, Table]]:
    """Chunks of the nodes, each with its (nodes, cells) probabilities given the `placed` nodes."""
    grid, cells, prior = radio_map.grid, radio_map.cells, radio_map.prior
    if as_anchors:  # which are not put where nodes usually are
        cells = cells._replace(anchored=np.ones_like(cells.anchored))
        prior = place_prior.within(grid, grid.beyond < 0.5)
        # Each has a reach of its own, and masts and antennas differ more than tags do.
        radio_map = replace(radio_map, hearing_width_db=math.inf, gain_db2=(2 * GAIN_DB) ** 2)
    log_prior, tabled = np.log(prior + 1e-36), None
    for chunk in np.array_split(nodes, min(len(nodes) * len(grid) // CHUNK + 1, len(nodes))):
        sources = _sources(network, chunk, placed)
        if tabled is None or not np.array_equal(sources, tabled):
            tabled, tables = sources, radio_map.tables(sources, cells=cells)
        evidence = radio_map.evidence(*network.table(chunk, sources), sources)
        evidence = evidence._replace(gain_db2=radio_map.gain_db2 + network.power_db2[chunk])
        log_likelihood = misfit(tables, evidence).log_likelihood
        network.pin_floors(chunk, log_likelihood, grid.floor)
        yield chunk, normalised(log_likelihood + log_prior)


def _sources(network: Network, nodes: Indices, placed: Flags) -> Indices:
    """The placed nodes that say most about these: their loudest neighbours, then any that could be heard."""
    if np.count_nonzero(placed) <= SAMPLE:
        return np.flatnonzero(placed)
    wanted = np.zeros(network.size, dtype=bool)
    wanted[nodes] = True
    node, other = np.r_[network.a, network.b], np.r_[network.b, network.a]
    pairs = np.flatnonzero(wanted[node] & placed[other])
    pairs = pairs[np.lexsort((-np.tile(network.rssi_dbm, 2)[pairs], node[pairs]))]
    rank = np.full(network.size, network.size)  # its best, among the links of any of the nodes
    np.minimum.at(rank, other[pairs], np.arange(len(pairs)) - np.searchsorted(node[pairs], node[pairs]))
    useful = placed & ((rank < network.size) | network.meshed | network.anchored)
    order = np.argsort(rank, kind="stable")
    return order[useful[order]][:SAMPLE]


def settle(radio_map: RadioMap, network: Network, nodes: Indices, estimates: Estimates) -> None:
    """Put these nodes on the map, where the network's estimates have them."""
    found = estimates.rows(nodes)
    blur_m2 = found.radius95**2 / -math.log(1 - COVERAGE)  # of a round Gaussian
    mounted = network.mounted[nodes]
    radio_map.places.put(
        nodes, Places.at(radio_map.grid, found.xy, found.floor, network.heights[nodes], blur_m2, mounted)
    )


def widened(radio_map: RadioMap, network: Network, known: Flags) -> RadioMap:
    """With a row for every node of the network. Those that the map does not know have a usual gain."""
    row = (np.cumsum(known) - 1).clip(0)
    return replace(
        radio_map,
        nodes=network.names,
        places=Places._make([column[row] for column in radio_map.places]),
        gains_db=radio_map.gains_db[row] * known,
        doubt_db2=np.where(known, radio_map.doubt_db2[row], radio_map.gain_db2),
        threshold_dbm=np.where(known, radio_map.threshold_dbm[row], radio_map.threshold_dbm[-1]),
    )


def extended(part: Placement, network: Network, kept: Flags) -> Placement:
    """Of the whole network, from that of its `kept` nodes. The rest are placed on their map."""
    radio_map, estimates = widened(part.radio_map(), network, kept), Estimates.unlocated(network.size)
    estimates.put(kept, part.estimates)
    place_the_rest(radio_map, network, estimates)
    drifted_m = drift_m(
        network, (estimates.xy - network.origin).T, part.model, part.correlated, part.floppiness
    )
    estimates.radius95[:] = np.hypot(estimates.radius95, drifted_m * ~kept)
    return replace(
        part,
        network=network,
        estimates=estimates,
        gains_db=radio_map.gains_db,
        radio_map=lambda: radio_map,
    )


def place_the_rest(radio_map: RadioMap, network: Network, estimates: Estimates) -> None:
    """Fill in the unlocated nodes, spreading outwards from those that have a place."""
    while not (placed := np.isfinite(estimates.radius95)).all():
        next_to = ~placed & (network.total(placed[network.a] != placed[network.b]) > 0)
        for as_anchors in (False, True):
            if len(nodes := np.flatnonzero(next_to & (network.released == as_anchors))):
                for chunk, belief in beliefs(radio_map, network, nodes, placed, as_anchors):
                    estimates.put(chunk, summarise(radio_map.grid, belief))
                settle(radio_map, network, nodes, estimates)
