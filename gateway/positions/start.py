"""First guesses at the layout: shortest paths and MDS, then completion of the EDM in factored form."""

import numpy as np

from gateway.arrays import Floats, Indices
from gateway.positions import pairs as pairing
from gateway.positions.graph import far_apart, shortest_paths
from gateway.positions.network import Network
from gateway.positions.optimizers import Adam

LANDMARKS = 16
SPARE_DIMENSIONS = 2
HARMONIC_SWEEPS = 30


def from_paths(
    network: Network, slope: float, level: float | None, usual_level: float
) -> tuple[Floats, float]:
    """A (2, n) layout by landmark MDS, and the level at 1 m that gives paths between anchors their length."""
    size, anchors = network.size, np.flatnonzero(network.anchored)
    loudest = network.rssi_dbm.max()
    length = np.exp((loudest - network.rssi_dbm) / slope)
    sources = anchors[far_apart(network.anchors_xy[:, anchors], LANDMARKS)[0]]
    paths = shortest_paths(size, network.a, network.b, length, sources)
    apart = np.hypot(*(network.anchors_xy[:, sources, None] - network.anchors_xy[:, None, anchors]))
    usable = np.isfinite(paths[:, anchors]) & (apart > 0) & (paths[:, anchors] > 0)
    if usable.any():
        unit_m = float(np.median(apart[usable] / paths[:, anchors][usable]))
    else:
        unit_m = float(np.exp(((usual_level if level is None else level) - loudest) / slope))
    xy = network.anchors_xy.copy()
    for label in np.unique(network.component[~network.anchored]):
        members = network.component == label
        xy[:, members] = _embed(network, np.flatnonzero(members), length * unit_m)
    return xy, float(loudest + slope * np.log(unit_m)) if level is None else level


def _embed(network: Network, members: Indices, length_m: Floats) -> Floats:
    """One connected part. Its anchors come first, as they do in the network."""
    known = network.anchors_xy[:, members[network.anchored[members]]]
    count = known.shape[1]
    chosen = far_apart(known, LANDMARKS)[0]
    others = np.linspace(count, len(members) - 1, min(LANDMARKS - len(chosen), len(members) - count))
    chosen = np.concatenate([chosen, others.astype(np.intp)])
    squared = shortest_paths(network.size, network.a, network.b, length_m, members[chosen])[:, members] ** 2
    among = squared[:, chosen]
    # B = -J D J / 2 for the landmarks; every node then follows from its distances to them.
    centred = among - among.mean(axis=0) - among.mean(axis=1)[:, None] + among.mean()
    values, vectors = np.linalg.eigh(-centred / 2)
    axes = vectors[:, -2:] / np.sqrt(np.maximum(values[-2:], 1e-3 * values[-1]))
    points = -axes.T @ (squared - among.mean(axis=1)[:, None]) / 2

    # The nearest rotation or reflection, then each node shifts as the anchors around it must.
    points -= points[:, :count].mean(axis=1, keepdims=True)
    centre = known.mean(axis=1, keepdims=True)
    left, stretch, right = np.linalg.svd((known - centre) @ points[:, :count].T)
    scale = stretch.sum() / (points[:, :count] ** 2).sum() if stretch.any() else 1.0
    xy: Floats = centre + scale * left @ right @ points
    gap = (xy[0, :count, None] - xy[0]) ** 2 + (xy[1, :count, None] - xy[1]) ** 2
    weight = (gap + 1e-6 * gap.mean() + 1e-12) ** -1.5
    xy += (known - xy[:, :count]) @ weight / weight.sum(axis=0)
    xy[:, :count] = known
    return xy


def harmonic(network: Network, xy: Floats, slope: float) -> Floats:
    """Each node at the centroid of its neighbours, weighted by 1/range²: shrunken, but never folded."""
    node, other = np.concatenate([network.a, network.b]), np.concatenate([network.b, network.a])
    weight = np.tile(np.exp(2 * (network.rssi_dbm - network.rssi_dbm.max()) / slope), 2)
    weight *= np.where(network.anchored[other], 30, 1)
    weight /= np.bincount(node, weight)[node]
    for _ in range(8):
        mean = [np.bincount(node, weight * axis[other]) for axis in xy]
        xy = np.where(network.anchored, xy, mean)
    return xy


def complete(network: Network, xy: Floats, level: float, slope: float) -> Floats:
    """Adam on a factor of the EDM, with spare dimensions through which folds can open.

    The loss is in dB. A rising penalty squeezes the spare dimensions out, and what is left equals linear
    trilateration from the completed EDM.
    """
    steps = 60
    pairs = pairing.select(network, xy, 1.5 * np.exp((level - network.floor_dbm) / slope))
    log_squared = 2 * (level - np.concatenate([network.rssi_dbm, pairs.floor_dbm])) / slope
    unit_m = float(np.exp(np.median(log_squared[: pairs.heard]) / 2))
    log_squared -= 2 * np.log(unit_m)
    free = ~network.anchored
    turn = np.arange(network.size) * np.pi * (3 - np.sqrt(5))  # the golden angle: no two nodes alike
    factor = np.vstack([xy / unit_m, 0.3 * free * np.cos(turn), 0.3 * free * np.sin(turn)])
    rows = np.arange(len(factor))[:, None] * network.size
    a, b = (rows + pairs.a).ravel(), (rows + pairs.b).ravel()
    adam = Adam(rate=0.0, mean_decay=0.8, square_decay=0.95)
    for progress in np.arange(steps) / steps:
        offset = (factor.take(a) - factor.take(b)).reshape(len(factor), -1)
        squared = np.einsum("kp,kp->p", offset, offset) + 1e-2
        excess = np.log(squared) - log_squared
        np.minimum(excess[pairs.heard :], 0, out=excess[pairs.heard :])
        pull = (offset * (excess / squared)).ravel()
        gradient = (np.bincount(a, pull, factor.size) - np.bincount(b, pull, factor.size)).reshape(
            factor.shape
        )
        gradient[-SPARE_DIMENSIONS:] += 0.03 * 1000**progress * factor[-SPARE_DIMENSIONS:]
        adam.rate = 0.15 * (1 - 0.9 * progress)
        factor -= adam.step(gradient * free)
    return factor[:2] * unit_m
