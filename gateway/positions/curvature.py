"""The Gauss-Newton matrix of positions, gains and model. Its inverse steers the descent and gives radii.

A small site is inverted whole. A large one is inverted between clusters of neighbours, which move as one,
plus each node on its own, so memory grows only with the links.
"""

from math import exp

import numpy as np

from gateway.arrays import Floats, Indices
from gateway.positions.energy import GAIN, LOG_GAIN_SPREAD, LOG_VARIANCE, SHARED, Point, Problem, X, split
from gateway.positions.graph import far_apart

MOST_CLUSTERS = 100
MODEL = 3  # LEVEL, SLOPE and HEIGHT are coupled to the nodes; the other shared values stand alone
UPPER = ((0, 0), (0, 1), (1, 1), (0, 2), (1, 2), (2, 2))


class Curvature:
    def __init__(self, problem: Problem, point: Point) -> None:
        pairs, (nodes, shared), (free, free_shared) = problem.pairs, split(point.state), split(problem.free)
        self._free, self._stiffness, self._loose = problem.free, point.stiffness, free[X]
        size, loose = pairs.size, free[X]
        self._whole = size <= MOST_CLUSTERS
        self._cluster = cluster = np.arange(size) if self._whole else far_apart(nodes[:2], MOST_CLUSTERS)[1]
        self._clusters = clusters = int(cluster.max()) + 1

        # Rows of the Jacobian at either end of each pair, and in the model.
        ones = np.ones(len(pairs.a))
        at_a = (*(point.lean * loose[pairs.a]), ones)
        at_b = (*(point.lean * -loose[pairs.b]), ones)
        model = np.stack([ones, -point.log_distance, point.lift]) * free_shared[:MODEL, None]
        weighted_a, weighted_b = [point.weight * row for row in at_a], [point.weight * row for row in at_b]

        own = np.empty((size, 3, 3))
        for i, j in UPPER:
            own[:, i, j] = own[:, j, i] = np.bincount(pairs.a, weighted_a[i] * at_a[j], size) + np.bincount(
                pairs.b, weighted_b[i] * at_b[j], size
            )
        # However weak the links, a node stays within about the site.
        own[:, :2, :2] += point.walls[[0, 1, 1, 2]].T.reshape(-1, 2, 2)
        own[:, [0, 1], [0, 1]] += (
            loose * 4 / problem.outline.span_m**2 + 1e-9 * (1 - loose) / problem.outline.span_m**2
        )[:, None]
        own[:, GAIN, GAIN] += exp(-2 * shared[LOG_GAIN_SPREAD])
        self.alone: Floats = np.linalg.inv(own)  # (n, 3, 3): each node's covariance were all else known

        a, b = cluster[pairs.a], cluster[pairs.b]
        matrix = np.zeros((3 * clusters + MODEL,) * 2)
        cell, diagonal = a * clusters + b, np.arange(clusters)
        for i in range(3):
            rows = matrix[i * clusters : (i + 1) * clusters]
            for j in range(3):
                block = np.bincount(cell, weighted_a[i] * at_b[j], clusters**2).reshape(clusters, clusters)
                block[diagonal, diagonal] += np.bincount(cluster, own[:, i, j]) / 2
                rows[:, j * clusters : (j + 1) * clusters] = block
            for j in np.flatnonzero(model.any(axis=1)):
                rows[:, j - MODEL] = np.bincount(a, weighted_a[i] * model[j], clusters) + np.bincount(
                    b, weighted_b[i] * model[j], clusters
                )
        matrix += matrix.T
        matrix[-MODEL:, -MODEL:] = (model * point.weight) @ model.T + np.diag(point.stiffness[:MODEL])
        self._inverse = np.linalg.inv(matrix)

    def solve(self, gradient: Floats) -> Floats:
        """The Gauss-Newton step for a gradient."""
        step = np.empty_like(gradient)
        (nodes, shared), (node_step, shared_step) = split(gradient), split(step)
        totals = nodes[:3] if self._whole else [np.bincount(self._cluster, row) for row in nodes[:3]]
        coarse = self._inverse @ np.concatenate([*totals, shared[:MODEL]])
        node_step[:3] = coarse[:-MODEL].reshape(3, -1)[:, self._cluster]
        if not self._whole:
            node_step[:3] += np.einsum("nij,jn->in", self.alone, nodes[:3])
        node_step[LOG_VARIANCE] = nodes[LOG_VARIANCE]
        shared_step[:MODEL], shared_step[MODEL:] = coarse[-MODEL:], shared[MODEL:] / self._stiffness[MODEL:]
        return step * self._free

    def covariance(self) -> Floats:
        """(n, 2, 2): of each position, with every other position, the gains and the model unknown too."""
        index = self._cluster[:, None] + np.arange(2) * self._clusters
        joint = self._inverse[index[:, :, None], index[:, None, :]]
        return (joint if self._whole else joint + self.alone[:, :2, :2]) * self._loose[:, None, None]
