"""One node at a time, everywhere it could be, with the others held where they are.

A Gaussian cannot see a mirror image, a ring, or a better place across the site. A grid can.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import exp

import numpy as np

from gateway.arrays import Flags, Floats, Indices
from gateway.positions.energy import (
    GAIN,
    HEIGHT,
    LEVEL,
    LOG_GAIN_SPREAD,
    LOG_VARIANCE,
    LOGIT_MISSED,
    SLOPE,
    Problem,
    sigmoid,
    split,
)
from gateway.positions.graph import runs
from gateway.positions.types import Complexes

BEARINGS, RINGS = 32, 10  # a polar grid around the node's loudest neighbour
DEVIATIONS = 3.0  # of range, either side of what that link says
TAILS = 6.0  # Student-t degrees of freedom
CHUNK_PAIRS = 256
UNIT_GRID = np.exp(2j * np.pi * (np.arange(BEARINGS) + np.arange(RINGS)[:, None] % 2 / 2) / BEARINGS)


@dataclass(frozen=True)
class Survey:
    nodes: Indices
    places: Complexes  # (nodes, grid)
    chance: Floats  # (nodes, grid); each row sums to 1
    best: Floats  # (2, nodes): the likeliest place
    advantage: Floats  # how much less energy it has than the present one
    cell_m: Floats  # the grid's spacing there

    def mean(self) -> Floats:
        mean = (self.chance * self.places).sum(axis=1)
        return np.stack([mean.real, mean.imag])

    def radius(self, xy: Floats, share: float) -> Floats:
        """Around each of the (2, nodes) points, the circle that holds this share of the probability."""
        distance = np.abs(self.places - (xy[0] + 1j * xy[1])[:, None])
        order = distance.argsort(axis=1)
        inside = (np.take_along_axis(self.chance, order, axis=1).cumsum(axis=1) < share).sum(axis=1)
        rows = np.arange(len(order))
        radius: Floats = distance[rows, order[rows, np.minimum(inside, order.shape[1] - 1)]]
        return radius


def survey(problem: Problem, state: Floats, noise_db2: float, wanted: Flags, placed: Flags) -> Survey:
    """For each `wanted` node that hears a `placed` one."""
    network, pairs, (nodes, shared) = problem.network, problem.pairs, split(state)
    slope, spread_db2 = float(shared[SLOPE]), exp(2 * shared[LOG_GAIN_SPREAD])
    node, other = np.concatenate([pairs.a, pairs.b]), np.concatenate([pairs.b, pairs.a])
    side = np.tile(np.concatenate([np.zeros(pairs.measured), pairs.side]), 2).astype(np.float32)
    heard = side <= 0
    wanted = wanted & (np.bincount(node, heard & placed[other], network.size) > 0)
    edge = np.flatnonzero(wanted[node] & placed[other])
    level = np.tile(pairs.level_dbm, 2)
    edge = edge[np.lexsort((-level[edge], ~heard[edge], node[edge]))]
    node, other, side = node[edge], other[edge], side[edge]
    loss_db = shared[LEVEL] + nodes[GAIN, other] - level[edge]
    rise_m2 = np.tile((problem.rise_m + shared[HEIGHT] * problem.unlevelled) ** 2, 2)[edge]
    chosen, first, count = np.unique(node, return_index=True, return_counts=True)
    here, blur_m2 = nodes[0] + 1j * nodes[1], np.exp(nodes[LOG_VARIANCE]) * ~network.anchored

    reach = DEVIATIONS * np.sqrt(noise_db2 / problem.trust + spread_db2) / slope + 0.05
    range_m = np.exp(np.minimum(loss_db[first] / slope, 30))
    wobble_m = 2 * np.sqrt(blur_m2[other[first]])
    outer_m = np.sqrt(np.maximum((range_m * exp(reach)) ** 2 - rise_m2[first], range_m**2 / 25)) + wobble_m
    outer_m = np.minimum(outer_m, 2 * problem.outline.span_m)
    inner_m = np.sqrt(np.maximum((range_m * exp(-reach)) ** 2 - rise_m2[first], 0)) - wobble_m
    inner_m[side[first] < 0] = 0
    pitch = np.log(outer_m / inner_m.clip(outer_m / 40, outer_m * exp(-reach))) / RINGS
    ring_m = outer_m[:, None] * np.exp(-pitch[:, None] * (np.arange(RINGS) + 0.5))
    grid = (here[other[first], None, None] + ring_m[:, :, None] * UNIT_GRID).reshape(
        len(chosen), UNIT_GRID.size
    )
    places = np.concatenate([grid, here[chosen, None]], axis=1)
    away_m = np.abs(places - here[other[first], None]) + 1e-9
    cell_m2 = away_m**2 * (pitch[:, None] ** 2 + (2 * np.pi / BEARINGS) ** 2) / 2

    cost = np.empty(places.shape)
    missed = float(sigmoid(shared[LOGIT_MISSED]))
    for rows in _chunks(count):
        edges, row = runs(first[rows], count[rows]), np.repeat(np.arange(len(rows)), count[rows])
        offset = places[rows].astype(np.complex64)[row] - here[other[edges], None].astype(np.complex64)
        blur = (cell_m2[rows] / 12).astype(np.float32)[row] + blur_m2[other[edges], None].astype(np.float32)
        squared = offset.real**2 + offset.imag**2 + blur + rise_m2[edges, None].astype(np.float32)
        residual = loss_db[edges, None].astype(np.float32) - slope / 2 * np.log(squared)
        variance = noise_db2 / problem.trust + slope**2 * blur / squared
        member = (row == np.arange(len(rows))[:, None]).astype(np.float32)
        cost[rows] = _cost(residual, variance, member, side[edges], spread_db2, missed)

    outside_m = problem.outline.beyond(
        np.stack([places.real.ravel(), places.imag.ravel()]), np.exp(shared[-4:])
    )[0]
    cost += np.maximum(outside_m, 0).sum(axis=0).reshape(cost.shape) / (
        problem.outline.wall_m + np.sqrt(cell_m2) / 8
    )
    best = np.arange(len(chosen)), cost[:, :-1].argmin(axis=1)
    chance = np.exp(cost[best][:, None] - cost[:, :-1]) * cell_m2[:, :-1]
    return Survey(
        nodes=chosen,
        places=grid,
        chance=chance / chance.sum(axis=1, keepdims=True),
        best=np.stack([grid[best].real, grid[best].imag]),
        advantage=cost[:, -1] - cost[best],
        cell_m=np.sqrt(cell_m2[best]),
    )


def _chunks(count: Indices) -> Iterator[Indices]:
    """Runs of nodes with about CHUNK_PAIRS pairs between them."""
    chunk = np.cumsum(count) // CHUNK_PAIRS
    yield from (
        rows for rows in np.split(np.arange(len(count)), np.flatnonzero(np.diff(chunk)) + 1) if len(rows)
    )


def _cost(
    residual: Floats, variance: Floats, member: Floats, side: Floats, spread_db2: float, missed: float
) -> Floats:
    """(nodes, places) from (pairs, places), with each node's gain integrated out. `member` is (nodes, pairs)."""
    heard = side == 0
    weight, misfit, owner = 1 / variance[heard], residual[heard], member.argmax(axis=0)
    precision = member[:, heard] @ weight + 1 / spread_db2
    gain = -(member[:, heard] @ (weight * misfit)) / precision
    misfit += gain[owner[heard]]
    heard_cost = (TAILS + 1) / 2 * np.log(1 + weight * misfit**2 / TAILS) - np.log(weight) / 2
    below = sigmoid(
        (residual[~heard] + gain[owner[~heard]]) / (-0.59 * side[~heard, None] * np.sqrt(variance[~heard]))
    )
    cost: Floats = member[:, heard] @ heard_cost - member[:, ~heard] @ np.log(missed + 1e-9 + below)
    return cost + (gain**2 / spread_db2 + np.log(precision)) / 2
