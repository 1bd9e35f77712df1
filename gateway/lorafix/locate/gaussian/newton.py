"""The Gauss-Newton equations of positions, gains and shared values. Their inverse is the joint covariance.

A small site is solved whole. A large one is solved between clusters of neighbours, which move as one, plus
each node on its own, so memory grows only with the links.
"""

from typing import NamedTuple

import numpy as np

from lorafix.arrays import Flags, Floats, Indices
from lorafix.locate.gaussian.pairs import Pairs
from lorafix.locate.graph import far_apart, sums

MOST_CLUSTERS = 100  # up to this many nodes, each is its own


class Blocks(NamedTuple):
    """Of the matrix. Each node has three unknowns: x, y and gain."""

    across: Floats  # (3, 3, pairs): the first end with the second
    own: Floats  # (3, 3, n): a node with itself
    coupling: Floats  # (3, shared, n)
    shared: Floats  # (shared, shared)


class Equations:
    """Where each block goes, given which nodes may move and which shared values may change."""

    def __init__(self, pairs: Pairs, xy: Floats, loose: Flags, free_shared: Flags) -> None:
        size, free_nodes = len(loose), np.stack([loose, loose, np.ones_like(loose)])
        self._whole, self._free = size <= MOST_CLUSTERS, free_nodes.T[:, :, None] & free_nodes.T[:, None]
        cluster = np.arange(size) if self._whole else far_apart(xy, min(size // 4, MOST_CLUSTERS))[1]
        self._unshared = 1 - 1 / np.bincount(cluster)[cluster, None, None]
        # Each unknown's row. All that are held share the first, which is left out of the solution.
        labels = np.append(3 * cluster + np.arange(3)[:, None], 3 * size + np.arange(len(free_shared)))
        free = np.append(free_nodes, free_shared)
        self._rows: Indices = np.where(free, np.cumsum(np.bincount(labels, free) > 0)[labels], 0)
        self._width = width = int(self._rows.max()) + 1
        nodes, shared = self._rows[: 3 * size].reshape(3, -1), self._rows[3 * size :]
        self._positions, starts = nodes[:2].T, nodes[:, None] * width
        self._cells = np.concatenate(
            [
                starts.take(pairs.a, axis=2) + nodes.take(pairs.b, axis=1),
                starts + nodes,
                starts + shared[:, None],
                shared[:, None] * width + shared,
            ],
            axis=None,
        )

    def solve(self, blocks: Blocks, of_nodes: Floats, of_shared: Floats) -> tuple[Floats, Floats]:
        """The Gauss-Newton step for the (3, n) gradient in the nodes and that in the shared values."""
        half = np.concatenate([blocks.across, blocks.own / 2, blocks.coupling, blocks.shared / 2], axis=None)
        matrix = np.bincount(self._cells, half, self._width**2).reshape(self._width, -1)[1:, 1:]
        self._matrix, self.own = matrix + matrix.T, blocks.own.T
        totals = sums(self._rows, np.append(of_nodes, of_shared), self._width)
        totals[0], totals[1:] = 0, np.linalg.solve(self._matrix, totals[1:])
        step = totals[self._rows]
        nodes = step[: of_nodes.size].reshape(3, -1)
        if not self._whole:
            nodes += np.einsum("nij,jn->in", self._within(), of_nodes)
        return nodes, step[of_nodes.size :]

    def _within(self) -> Floats:
        """Each node's covariance about its cluster, whose own holds one part in as many as it has members."""
        within: Floats = (
            np.linalg.inv(np.where(self._free, self.own, np.eye(3))) * self._free * self._unshared
        )
        return within

    def covariance(self) -> Floats:
        """(n, 2, 2): of each position at the last step, with all the other unknowns unknown too."""
        inverse = np.zeros((self._width, self._width))
        inverse[1:, 1:] = np.linalg.inv(self._matrix)
        joint: Floats = inverse[self._positions[:, :, None], self._positions[:, None]]
        return joint if self._whole else joint + self._within()[:, :2, :2]
