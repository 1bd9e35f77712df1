"""Whether neighbouring links err together, as they do when they share a wall or one side of an antenna.

If they do, each counts for less than one observation, and more of them help less than they seem to.
"""

import math

import numpy as np

from lorafix.arrays import Floats, Indices
from lorafix.locate.network import Network
from lorafix.locate.priors import CHUNK
from lorafix.locate.types import DB, Model

NEIGHBOURS = 3
USUAL = 0.08  # the correlation in a building, between a node's residuals towards neighbouring nodes
DECISIVE = (
    3.5  # log odds that settle a question; here, that links are correlated, as in every measured building
)
DISCOUNT = 1.3  # a correlated link counts for 1 / (1 + this)
# A model's biases do not average out, but add up with distance from the anchors: by this share of one link's
# relative error, and by more where links err together.
DRIFT = 0.45


def strength(network: Network, a: Indices, b: Indices, residual: Floats, xy: Floats) -> float:
    """From 0 for independent links to 1 for a usual building, from each pair's residual and (2, n) places."""
    if not network.meshed:
        return 0.0
    points = xy[0] + 1j * xy[1]
    sample = np.argsort(np.abs(points - points.mean()))[: CHUNK // network.size + 1]
    row = np.full(network.size, len(sample))  # a spare row takes the rest
    row[sample] = np.arange(len(sample))
    table = np.zeros((len(sample) + 1, network.size))
    table[row[a], b] = table[row[b], a] = residual
    table, apart_m = table[:-1], np.abs(points[sample] - points[sample, None])
    np.fill_diagonal(apart_m, np.inf)
    around = table[apart_m.argsort(axis=1)[:, :NEIGHBOURS]].mean(axis=1)
    # Independent links correlate negatively, since a fit takes three unknowns out of each node's pairs.
    bias = -3 / 2 * network.size / (len(a) + len(network.a))
    found = np.vdot(table, around) / (np.vdot(table, table) + 1e-30) - bias
    error = 1 / math.sqrt(NEIGHBOURS * network.degree[sample].sum())
    expected = min(USUAL, 2 * DECISIVE * error)  # among very many links, far less than the usual is plain
    return chance(DECISIVE + expected * (found - expected / 2) / error**2)


def chance(log_odds: float) -> float:
    return (1 + math.tanh(log_odds / 2)) / 2


def trust(correlated: float) -> float:
    """What a link counts for in a fit."""
    return 1 / (1 + DISCOUNT * correlated)


def drift_m(network: Network, xy: Floats, model: Model, correlated: float) -> Floats:
    """The part of each radius that more links would not remove. `xy` is (2, n), from the network's origin."""
    if not network.meshed:
        return np.zeros(network.size)
    points = xy[0] + 1j * xy[1]
    anchors = np.array_split(points[network.anchored], network.anchored.sum() * network.size // CHUNK + 1)
    gap_m = np.min([np.abs(points - some[:, None]).min(axis=0) for some in anchors], axis=0)
    # Beyond the anchors, an error in the map's scale or bearing grows until only a rough distance is known.
    away_m = np.abs(points - points[network.anchored].mean())
    leverage = np.maximum(2 * away_m / (network.span_m + 1e-9), 1) ** 2
    share = DRIFT * (1 + 2 * DISCOUNT * correlated) * min(model.sigma / DB / model.exponent, 1)
    drift: Floats = np.minimum(share * gap_m * leverage, 3 * np.maximum(away_m, gap_m))
    return drift
