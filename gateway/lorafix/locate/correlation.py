"""Whether neighbouring links err together, as they do when they share a wall or one side of an antenna.

If they do, each counts for less than one observation, and more of them help less than they seem to.
"""

import math

import numpy as np

from lorafix.arrays import Floats, Indices
from lorafix.locate.network import Network
from lorafix.locate.priors import CHUNK
from lorafix.locate.types import Model

NEIGHBOURS = 3
USUAL = 0.08  # the correlation that a building has at least
# Log odds that settle a question. Here, that links are correlated, as they are in every measured building.
DECISIVE = 3.5
DISCOUNT = 1.3  # a correlated link counts for 1 / (1 + this)


def strength(network: Network, a: Indices, b: Indices, residual: Floats, xy: Floats, model: Model) -> float:
    """From 0 for independent links to 1 for a usual building, from each pair's residual and (2, n) places."""
    if not network.meshed:
        return 0.0
    found, error = measured(network, a, b, residual, xy)
    # Where a link says next to nothing of distance, neighbours on the map are not true ones, and less shows.
    usual = USUAL * (1 - model.relative_error**4)
    expected = min(usual, 2 * DECISIVE * error)  # among very many links, far less than the usual is plain
    return chance(DECISIVE + expected * (found - expected / 2) / error**2)


def measured(network: Network, a: Indices, b: Indices, residual: Floats, xy: Floats) -> tuple[float, float]:
    """The correlation between a node's residuals towards neighbouring nodes, and its standard error."""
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
    return float(found), 1 / math.sqrt(NEIGHBOURS * network.degree[sample].sum())


def chance(log_odds: float) -> float:
    return (1 + math.tanh(log_odds / 2)) / 2


def trust(correlated: float) -> float:
    """What a link counts for in a fit."""
    return 1 / (1 + DISCOUNT * correlated)
