"""Weighted centroids: crude, but they need no model, so no wall or corridor can bias them much."""

import numpy as np

from lorafix.arrays import Floats, Indices
from lorafix.locate.grid import Grid, in_core
from lorafix.locate.network import Network

SCALE_DB = 5.0  # a link this much louder has ten times the weight


def weights(level_dbm: Floats) -> Floats:
    """Rows that add up to 1, from (nodes, sources) levels that are NaN where unheard."""
    louder_db = level_dbm - np.fmax.reduce(level_dbm, axis=1, keepdims=True)
    weight: Floats = np.fmax(10 ** (louder_db / SCALE_DB), 1e-30)
    weight /= weight.sum(axis=1, keepdims=True)
    return weight


def centroids(network: Network, grid: Grid, level_dbm: Floats) -> tuple[Floats, Indices]:
    """Every node's place and floor: among its loudest neighbours on their floor, unless it is an anchor.

    `level_dbm` has a row for each node that is no anchor, and a column for each of the network's first nodes.
    """
    anchors, sources = network.size - len(level_dbm), level_dbm.shape[1]
    xy, floors = network.anchors_xy.T + network.origin, np.eye(grid.shape[0])[network.floor.clip(0)]
    weight = weights(level_dbm)
    weight[:, :anchors] *= np.where(in_core(xy[:anchors]), 1, 1e-9)
    xy[anchors:], pinned = xy[:anchors].mean(axis=0), network.floor[anchors:, None] >= 0
    given, floors[anchors:] = floors[anchors:].copy(), 0
    for _ in range(10 if sources > anchors else 1):
        floors[anchors:] = np.where(pinned, given, weight @ floors[:sources] / weight.sum(axis=1)[:, None])
        floor = floors.argmax(axis=1)
        level = weight * np.where(floor[anchors:, None] == floor[:sources], 1, 1e-9)
        xy[anchors:] = level @ xy[:sources] / level.sum(axis=1, keepdims=True)
    return xy, floor
