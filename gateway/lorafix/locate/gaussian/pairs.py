"""The pairs that enter a fit: those with a measured level, then those whose level is only bounded.

A saturated pair is above the receiver's ceiling. A silent one is below its floor, and matters only if near.
"""

import numpy as np

from lorafix.arrays import Floats, Indices
from lorafix.locate.graph import sums
from lorafix.locate.network import Network
from lorafix.locate.priors import CHUNK

LEAST_DB2 = 0.001  # no radio reports more finely
SILENT_PER_LINK = 2  # so many of the nearest silent pairs are kept


class Pairs:
    """Every heard pair of a network, and the silent ones that are nearest in a (2, n) layout."""

    def __init__(self, network: Network, xy: Floats) -> None:
        a, b, self.whole = _silent(network, xy.astype(np.float32))
        clipped = network.saturated & ~network.saturated.all()  # bounds alone would give no noise
        order, saturated = np.argsort(clipped, kind="stable"), int(clipped.sum())
        self.measured = len(order) - saturated  # the first so many have a measurement
        self.a, self.b = np.concatenate([network.a[order], a]), np.concatenate([network.b[order], b])
        floor_dbm = network.floor_dbm - network.pair_power_db(a, b)
        self.level_dbm = np.concatenate([network.rssi_dbm[order], floor_dbm])  # the measurement or the bound
        self.fading_db2 = network.fading_db2[order[: self.measured]] + LEAST_DB2
        self.usual_fading_db2 = float(self.fading_db2.mean())
        self.side = np.repeat([-1.0, 1.0], [saturated, len(a)])  # 1 for an upper bound, -1 for a lower one
        self.rise_m2 = (network.heights[self.a] - network.heights[self.b]) ** 2
        self.unlevelled = np.abs(network.unlevelled[self.a] - network.unlevelled[self.b])
        self._size = network.size

    def total(self, values: Floats) -> Floats:
        """The sum over each node's pairs."""
        return sums(self.a, values, self._size) + sums(self.b, values, self._size)

    def net(self, values: Floats) -> Floats:
        """The same, with the sign reversed at the second end."""
        return sums(self.a, values, self._size) - sums(self.b, values, self._size)


def _silent(network: Network, xy: Floats) -> tuple[Indices, Indices, bool]:
    """Both ends of the nearest pairs that could have been heard and were not, and whether that is all."""
    size, (x, y), most = network.size, xy, SILENT_PER_LINK * len(network.a)
    found, squares, limit = np.zeros(0, dtype=np.intp), np.zeros(0), np.inf
    # Anchors come first, so without links among the other nodes only their rows matter.
    for low in range(0, size if network.meshed else network.anchored.sum(), rows := CHUNK // size + 1):
        squared = (x[low : low + rows, None] - x[low:]) ** 2 + (y[low : low + rows, None] - y[low:]) ** 2
        heard = slice(*np.searchsorted(network.a, (low, low + rows)))
        squared[network.a[heard] - low, network.b[heard] - low] = np.inf
        a, b = np.divmod(np.flatnonzero(squared < limit), size - low)
        square, a, b = squared[a, b], a + low, b + low
        keep = (a < b) & network.audible(a, b)
        found, squares = np.append(found, (a * size + b)[keep]), np.append(squares, square[keep])
        if len(found) > most:
            nearest = np.argpartition(squares, most)[:most]
            found, squares = found[nearest], squares[nearest]
            limit = squares.max()
    return found // size, found % size, limit == np.inf
