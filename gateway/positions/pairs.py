"""The pairs that enter a fit: every heard one, then the silent ones that lie near enough to matter."""

from dataclasses import dataclass

import numpy as np

from gateway.arrays import Floats, Indices
from gateway.positions.network import Network

SILENT_PER_HEARD = 2  # with the next, bounds memory by the number of links
SILENT_PER_NODE = 12
SILENT_ANYWAY = 2_000
CHUNK_PAIRS = 250_000


@dataclass(frozen=True)
class Pairs:
    size: int  # nodes
    a: Indices
    b: Indices
    heard: int  # the first so many were heard
    floor_dbm: Floats  # for each silent pair, the level that it stayed below

    def total(self, values: Floats) -> Floats:
        """The sum over each node's pairs, of values for all pairs or for the heard ones."""
        count = len(values)
        return np.bincount(self.a[:count], values, self.size) + np.bincount(self.b[:count], values, self.size)

    def net(self, values: Floats) -> Floats:
        """The same, with the sign reversed at the second end."""
        return np.bincount(self.a, values, self.size) - np.bincount(self.b, values, self.size)


def select(network: Network, xy: Floats, reach_m: float, shortening: Floats | None = None) -> Pairs:
    """The heard pairs, and those within `reach_m` at (2, n) `xy` that could have been heard and were not.

    `shortening` is, per node, the factor by which its gain makes distances seem shorter.
    """
    size, kind = network.size, network.anchored.astype(np.intp)
    # Tags that never hear each other, or anchors that do not, say nothing by it.
    talks = np.bincount(kind[network.a] + kind[network.b], minlength=3) > 0
    x, y = xy.astype(np.float32)
    rows = max(CHUNK_PAIRS // size, 1)
    most = SILENT_PER_HEARD * len(network.a) + SILENT_PER_NODE * size + SILENT_ANYWAY
    found, squares = np.zeros(0, dtype=np.intp), np.zeros(0, dtype=np.float32)
    for low in range(0, size, rows):
        squared = (x[low : low + rows, None] - x[low:]) ** 2 + (y[low : low + rows, None] - y[low:]) ** 2
        if shortening is not None:
            squared *= np.outer(
                *(
                    shortening[part].astype(np.float32) ** -2
                    for part in (slice(low, low + rows), slice(low, None))
                )
            )
        heard = slice(*np.searchsorted(network.a, (low, low + rows)))
        squared[network.a[heard] - low, network.b[heard] - low] = np.inf
        a, b = np.divmod(np.flatnonzero(squared < np.float64(reach_m) ** 2), size - low)
        square, a, b = squared[a, b], a + low, b + low
        audible = network.transmits[a] & network.listens[b] | network.transmits[b] & network.listens[a]
        keep = (a < b) & audible & network.settled[a] & network.settled[b] & talks[kind[a] + kind[b]]
        found, squares = np.append(found, (a * size + b)[keep]), np.append(squares, square[keep])
        if len(found) > most:
            nearest = np.argpartition(squares, most)[:most]
            found, squares = found[nearest], squares[nearest]
            reach_m = float(np.sqrt(squares.max()))
    a, b = np.divmod(found, size)
    return Pairs(
        size=size,
        a=np.concatenate([network.a, a]),
        b=np.concatenate([network.b, b]),
        heard=len(network.a),
        floor_dbm=network.floor_dbm - network.pair_power_db(a, b),
    )
