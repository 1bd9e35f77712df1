"""First guesses at the layout: shortest paths and MDS, then completion of the EDM in factored form."""

from collections.abc import Iterator

import numpy as np

from lorafix.arrays import Floats, Indices
from lorafix.locate.graph import far_apart, shortest_paths
from lorafix.locate.network import Network
from lorafix.locate.optimizers import Adam

LANDMARKS = 32
ADAM_STEPS = 45
BLUR = 0.15  # how far off a first layout is, as a share of the distances in it
FAITH = 2 / 3  # in a link's length: a shortest path picks the links that noise has shortened


def parts(network: Network) -> Iterator[tuple[Indices, Floats]]:
    """The nodes of each connected part, anchors first as in the network, and those anchors' positions."""
    for label in np.flatnonzero(np.bincount(network.component)):
        members = np.flatnonzero(network.component == label)
        yield members, network.anchors_xy[:, members[network.anchored[members]]]


def lengths(network: Network, slope: float) -> Floats:
    """Of each link, over that of the median one."""
    relative: Floats = np.exp((network.median_dbm - network.rssi_dbm) / slope)
    return relative


def from_paths(network: Network, length: Floats) -> Floats:
    """A (2, n) shape by landmark MDS. It ignores the anchors' positions, so a wrong one stands out."""
    shape = np.zeros((2, network.size))
    for members, known in parts(network):
        anchors = far_apart(known, LANDMARKS)[0]
        count, last = min(LANDMARKS - len(anchors), len(members) - known.shape[1]), len(members) - 1
        chosen = np.append(anchors, np.linspace(known.shape[1], last, count, dtype=np.intp))
        if len(chosen) > 1:
            edges = network.component[network.a] == members[0]
            a, b = np.searchsorted(members, (network.a[edges], network.b[edges]))
            paths = shortest_paths(len(members), a, b, length[edges] ** FAITH, chosen)
            shape[:, members] = _landmark_mds(paths**2, chosen)
    return shape


def _landmark_mds(squared: Floats, landmarks: Indices) -> Floats:
    """B = -J D J / 2 among the landmarks gives two axes; each node follows from its distances to them."""
    among = squared[:, landmarks]
    centred = among - among.mean(axis=0) - among.mean(axis=1)[:, None] + among.mean()
    values, vectors = np.linalg.eigh(-centred / 2)
    axes = vectors[:, -2:] / np.sqrt(np.maximum(values[-2:], 1e-3 * values[-1]))
    points: Floats = -axes.T @ (squared - among.mean(axis=1)[:, None]) / 2
    return points


def pinned(network: Network, shape: Floats, unit_m: float) -> Floats:
    """Each part turned, mirrored and scaled to fit its anchors (Procrustes), then bent to meet them.

    A part with one anchor has the scale of the others, or failing that `unit_m`.
    """
    xy = np.empty_like(shape)
    for members, known in sorted(parts(network), key=lambda part: -part[1].shape[1]):
        count, centre = known.shape[1], known.mean(axis=1, keepdims=True)
        points = shape[:, members] - shape[:, members[:count]].mean(axis=1, keepdims=True)
        left, overlap, right = np.linalg.svd((known - centre) @ points[:, :count].T)
        unit_m = overlap.sum() / ((points[:, :count] ** 2).sum() + BLUR**2) if overlap.any() else unit_m
        part, pins = centre + unit_m * left @ right @ points, far_apart(known, LANDMARKS)[0]
        weight = (np.hypot(*(part[:, pins, None] - part[:, None])) + BLUR * unit_m) ** -3
        xy[:, members] = part + (known[:, pins] - part[:, pins]) @ weight / weight.sum(axis=0)
    return np.where(network.anchored, network.anchors_xy, xy)


def median_link_m(network: Network, xy: Floats) -> float:
    return float(np.median(np.hypot(*(xy[:, network.a] - xy[:, network.b])))) or 1.0


def complete(network: Network, xy: Floats, length: Floats) -> Floats:
    """Adam on a factor of the EDM, with two spare dimensions through which folds can open.

    The loss is in dB, and the anchors are held. The spare dimensions are squeezed out step by step, which
    leaves an EDM of rank 4 and, in its factor, the positions that trilateration from it would give.
    """
    unit_m, a, b, loose = median_link_m(network, xy), network.a, network.b, ~network.anchored
    turn = np.arange(network.size)  # in radians, so that no two nodes are alike
    factor = np.vstack([xy / unit_m, BLUR * loose * [np.cos(turn), np.sin(turn)]])
    adam, log_squared = Adam(0.0), np.log(length**2)
    first, second = (np.add.outer(np.arange(len(factor)) * network.size, end).ravel() for end in (a, b))
    for left in range(ADAM_STEPS, 0, -1):
        offset = factor.take(a, axis=1) - factor.take(b, axis=1)
        squared = np.einsum("kp,kp->p", offset, offset) + BLUR**2
        pull = (offset * ((np.log(squared) - log_squared) / squared)).ravel()
        gradient = np.bincount(first, pull, factor.size) - np.bincount(second, pull, factor.size)
        adam.rate = BLUR * left / ADAM_STEPS
        factor -= adam.step(gradient.reshape(factor.shape)) * loose
        factor[2:] *= 1 - 1 / left
    return np.where(loose, factor[:2] * unit_m, xy)


def centroids(network: Network, xy: Floats, length: Floats) -> Floats:
    """Each node that hears anchors at their centroid, weighted by 1/range²: shrunken, but never folded."""
    heard = network.anchored[network.a]  # anchors come first
    anchor, node, weight = network.a[heard], network.b[heard], length[heard] ** -2
    total = np.bincount(node, weight, network.size)
    pulled = [np.bincount(node, weight * axis[anchor] / total[node], network.size) for axis in xy]
    return np.where(network.anchored | (total == 0), xy, pulled)
