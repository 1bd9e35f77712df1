"""The free energy that a fit minimises, with its gradient and curvature.

A pair reads  level + gain_a + gain_b - slope ln(distance) + noise.  Each node is a round Gaussian with a
mean and a variance. The free energy is the expected misfit less the entropy, which bounds -ln(evidence).
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lorafix.arrays import Floats
from lorafix.locate.gaussian import likelihood
from lorafix.locate.gaussian.newton import Blocks
from lorafix.locate.gaussian.outline import WALL, Outline
from lorafix.locate.gaussian.pairs import Pairs
from lorafix.locate.network import Network
from lorafix.locate.priors import EXPONENT_SHARE, HEIGHT_M, TAILS
from lorafix.locate.types import DB, USUAL_MODEL, Options

LEVEL_DB = 12.0  # the deviation of sites' levels at 1 m

X, Y, GAIN, LOG_VARIANCE = range(4)
# HEIGHT is what is added to the squared distance between a node of unknown height and any other.
LEVEL, SLOPE, HEIGHT, MARGINS = range(4)


class State(NamedTuple):
    nodes: Floats  # (4, n)
    shared: Floats  # from MARGINS on, the logarithms of the outline's margins
    shadowing_db2: float
    gain_db2: float
    blocked: float  # the share of heard pairs that are
    missed: float  # the share of pairs in range that go unheard

    @property
    def xy(self) -> Floats:
        return self.nodes[:GAIN]

    @property
    def margins_m(self) -> Floats:
        return np.exp(self.shared[MARGINS:])


@dataclass(frozen=True)
class Objective:
    network: Network
    options: Options
    pairs: Pairs
    outline: Outline
    trust: float = 1.0  # what one link counts for


class Point:
    """What evaluating a state shows."""

    def __init__(self, objective: Objective, state: State) -> None:
        self._objective, self._state = objective, state
        self.loose = ~objective.network.anchored
        self.variance_m2 = np.exp(state.nodes[LOG_VARIANCE]) * self.loose
        self.noise_db2 = state.shadowing_db2 + objective.pairs.usual_fading_db2
        self.d_shared = np.zeros(len(state.shared))
        self._stiffness = np.zeros(len(state.shared))  # the priors' curvature in the shared values
        # However weak its links, a node's variance is at most that of a square with the site's diagonal.
        self._on_site = 2 * 12 / objective.outline.span_m**2
        self.energy = self._of_pairs() + self._of_walls() + self._of_gains() + self._of_model()
        self.energy -= float(state.nodes[LOG_VARIANCE] @ self.loose)

    def _of_pairs(self) -> float:
        pairs, trust, state = self._objective.pairs, self._objective.trust, self._state
        (level, slope, height), count = state.shared[:MARGINS].tolist(), pairs.measured
        table = np.concatenate([state.nodes[:LOG_VARIANCE], self.variance_m2[None]])
        first, second = table.take(pairs.a, axis=1), table.take(pairs.b, axis=1)
        self._offset = offset = first[:GAIN] - second[:GAIN]
        squared = offset[X] ** 2 + offset[Y] ** 2 + pairs.rise_m2 + height * pairs.unlevelled
        gains, blur = first[GAIN:] + second[GAIN:]
        self._log_d = log_d = likelihood.LogDistance(squared, blur + 1e-12)
        self.residual_db = residual = gains + level - slope * log_d.mean - pairs.level_dbm
        blur_db2, noises_db2 = slope**2 * log_d.variance[:count], pairs.fading_db2 + state.shadowing_db2
        self.heard = heard = likelihood.measured(residual[:count], blur_db2, noises_db2, state.blocked)
        self.bound = bound = likelihood.bounded(residual[count:], pairs.side, self.noise_db2, state.missed)
        self.pull = pull = trust * np.concatenate([heard.pull, bound.pull])
        self._weight = trust * np.concatenate([heard.weight, bound.weight])

        d_variance = slope**2 / 2 * self._weight[:count]
        d_squared, d_blur = log_d.back(-slope * pull, d_variance)
        # Its last row is the gradient in the variance itself, without the entropy.
        self.d_nodes = np.array(
            [*map(pairs.net, 2 * d_squared * offset), pairs.total(pull), pairs.total(d_blur)]
        )
        d_slope = 2 / slope * (d_variance @ log_d.variance[:count]) - pull @ log_d.mean
        self.d_shared[:MARGINS] = pull.sum(), d_slope, d_squared @ pairs.unlevelled
        return trust * (heard.energy + bound.energy - count * math.log1p(-state.missed))

    def _of_walls(self) -> float:
        """Uniform inside the outline, with a steep ramp outside that each node's variance smooths."""
        outline, margins_m = self._objective.outline, self._state.margins_m
        outside_m, self._normals = outline.beyond(self._state.xy, margins_m)
        wall_m, moving = WALL * outline.span_m, slice(len(margins_m))
        edge_m, steep = likelihood.LOGISTIC * np.sqrt(self.variance_m2 + wall_m**2), self.loose / wall_m
        over = likelihood.sigmoid(outside_m / edge_m)
        force = over * steep
        self._bend = force * (1 - over) / edge_m
        self.d_nodes[:GAIN] += (self._normals * force).sum(axis=1)
        self.d_nodes[LOG_VARIANCE] += self._bend.sum(axis=0) / 2 + self._on_site
        energy, outward = outline.cost(margins_m, int(self.loose.sum()))
        self.d_shared[MARGINS:] = slope = outward - margins_m * force[moving].sum(axis=1)
        self._stiffness[MARGINS:] = 1 + np.abs(slope) + margins_m**2 * self._bend[moving].sum(axis=1)
        return energy + float(np.logaddexp(0, outside_m / edge_m).sum(axis=0) @ (edge_m * steep))

    def _of_gains(self) -> float:
        """Integrating a gain out adds about ln(1 + its variance × the links' precision) / 2."""
        state, objective = self._state, self._objective
        told = objective.network.degree * (state.gain_db2 * objective.trust / self.noise_db2)
        # Their prior is a Student's t, which holds an exception, like a tag in a drawer, loosely.
        self.gain_precision = (TAILS + 1) / (TAILS * state.gain_db2 + state.nodes[GAIN] ** 2)
        self.d_nodes[GAIN] += state.nodes[GAIN] * self.gain_precision
        self.determined = float((told / (1 + told)).sum())  # how many gains the links in effect decide
        return float((np.log1p(told) - (TAILS + 1) * np.log(self.gain_precision * state.gain_db2)).sum()) / 2

    def _of_model(self) -> float:
        level, slope, height = self._state.shared[:MARGINS].tolist()
        louder, steeper = (
            (level - USUAL_MODEL.rssi_at_1m) / LEVEL_DB,
            math.log(slope / DB / USUAL_MODEL.exponent) / EXPONENT_SHARE,
        )
        rates = np.array([1 / LEVEL_DB, 1 / (EXPONENT_SHARE * slope), 1 / (HEIGHT_M**2 + height)])
        self.d_shared[:MARGINS] += rates * (louder, steeper, 1)
        self._stiffness[:MARGINS] = rates**2
        self._stiffness[HEIGHT] += 1e12 * (height == 0 < self.d_shared[HEIGHT])  # where it stops
        return float(louder**2 + steeper**2) / 2 + math.log1p(height / HEIGHT_M**2)

    def blocks(self) -> Blocks:
        """The Gauss-Newton matrix."""
        pairs, state, normals = self._objective.pairs, self._state, self._normals
        steep = -state.shared[SLOPE] * self._log_d.per_square
        # A pair's level changes so with its first end's x, y and gain, and with SLOPE and HEIGHT.
        rates = np.array(
            [*self._offset * steep, np.ones(len(steep)), -self._log_d.mean, steep / 2 * pairs.unlevelled]
        )
        weighted = rates * self._weight
        across = weighted[:3, None] * rates[:3]
        own, coupling = np.empty((3, 3, len(self.loose))), np.zeros((3, len(state.shared), len(self.loose)))
        for i, j in ((X, X), (X, Y), (Y, Y), (X, GAIN), (Y, GAIN), (GAIN, GAIN)):
            own[i, j] = own[j, i] = (pairs.net if i < j == GAIN else pairs.total)(across[i, j])
        across[:, :GAIN] *= -1  # at the second end, x and y work the other way
        coupling[:, LEVEL] = own[:, GAIN]
        for i, add_up in enumerate((pairs.net, pairs.net, pairs.total)):
            coupling[i, SLOPE:MARGINS] = [add_up(weighted[i] * rate) for rate in rates[3:]]
        own[:GAIN, :GAIN] += (normals[:, None] * (normals * self._bend)).sum(axis=2)
        own[:GAIN, :GAIN] += np.eye(2)[:, :, None] * self._on_site
        own[GAIN, GAIN] += self.gain_precision
        margins_m = state.margins_m[:, None]
        coupling[:GAIN, MARGINS:] = -(normals * self._bend)[:, : len(margins_m)] * margins_m
        shared = np.diag(self._stiffness)
        shared[:MARGINS, :MARGINS] += weighted[GAIN:] @ rates[GAIN:].T
        return Blocks(across, own, coupling, shared)
