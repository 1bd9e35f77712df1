"""Variational EM: a Gauss-Newton step in positions, gains and the model, and closed forms for the rest."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lorafix.arrays import Floats
from lorafix.locate.gaussian.energy import GAIN, HEIGHT, LOG_VARIANCE, MARGINS, SLOPE, Objective, Point, State
from lorafix.locate.gaussian.newton import Equations
from lorafix.locate.gaussian.pairs import LEAST_DB2, Pairs
from lorafix.locate.gaussian.start import BLUR, median_link_m
from lorafix.locate.priors import EXCEPTIONS, EXPONENT_SHARE, GAIN_DB, TAILS, WORTH
from lorafix.locate.types import DB, USUAL_MODEL, Model

MOST_STEPS = 20
TOLERANCE = 0.02  # per node: the energy that a step must promise


@dataclass(frozen=True)
class Fit:
    """A state at rest in the free energy."""

    objective: Objective
    state: State
    point: Point  # of the state before the last, small step
    equations: Equations

    @cached_property
    def map_m2(self) -> Floats:
        """What the doubt in all the others adds to each node's own variance."""
        whole_m2: Floats = np.trace(self.equations.covariance(), axis1=1, axis2=2) / 2
        added_m2: Floats = (whole_m2 - self.point.variance_m2).clip(0)
        return added_m2

    @property
    def floppiness(self) -> float:
        """`map_m2` over their own variances: about a half if they fill an area, and over 1 in chains."""
        return float(self.map_m2.sum() / (self.point.variance_m2.sum() + 1e-30))

    def model(self) -> Model:
        level, slope = self.state.shared[:HEIGHT].tolist()
        return Model(level, self.objective.options.exponent or slope / DB, math.sqrt(self.point.noise_db2))


def first_state(objective: Objective, xy: Floats, slope: float) -> State:
    """A vague state around a layout. Its noise and variances shrink as the fit improves, which anneals it."""
    network, level = objective.network, objective.options.rssi_at_1m
    link_m = median_link_m(network, xy)
    nodes = np.vstack([xy, np.zeros(network.size), np.full(network.size, 2 * math.log(BLUR * link_m))])
    level = network.median_dbm + slope * math.log(link_m) if level is None else level
    shared = np.append([level, slope, 0], np.log(objective.outline.first_margins_m(xy)))
    return State(nodes, shared, USUAL_MODEL.sigma**2, GAIN_DB**2, EXCEPTIONS, EXCEPTIONS)


def settle(objective: Objective, state: State) -> Fit:
    """Step until little changes. Where only nearby silent pairs are kept, they are first chosen again."""
    network, options = objective.network, objective.options
    if not objective.pairs.whole:
        objective = replace(objective, pairs=Pairs(network, state.xy))
    free = np.ones(len(state.shared), dtype=bool)
    free[:MARGINS] = options.rssi_at_1m is None, options.exponent is None, network.unlevelled.any()
    equations, longest_m = (
        Equations(objective.pairs, state.xy, ~network.anchored, free),
        2 * BLUR * median_link_m(network, state.xy),
    )
    rate, last = np.ones(state.nodes.size + len(free)), np.zeros(state.nodes.size + len(free))
    for _ in range(MOST_STEPS):
        point = Point(objective, state)
        nodes, shared = equations.solve(point.blocks(), point.d_nodes[:LOG_VARIANCE], point.d_shared)
        promised = (np.vdot(nodes, point.d_nodes[:LOG_VARIANCE]) + shared @ point.d_shared) / network.size
        state = _with_spreads(objective, state, point, state.nodes[GAIN] - nodes[GAIN])
        quieter = math.log(point.noise_db2 / (state.shadowing_db2 + objective.pairs.usual_fading_db2))
        # A variance is at rest where the energy's gradient in it is its inverse. It also follows the noise.
        narrower = np.log(np.maximum(point.d_nodes[LOG_VARIANCE] * point.variance_m2, 1 / 4)) + quieter
        nodes[:GAIN] /= np.maximum(np.hypot(*nodes[:GAIN]) / longest_m, 1)
        shared[MARGINS:] = shared[MARGINS:].clip(-2, 2)
        step = np.concatenate([nodes, narrower * point.loose, shared], axis=None)
        step /= max(abs(shared[SLOPE]) / state.shared[SLOPE] / EXPONENT_SHARE, 1)
        # The secant method, for each unknown alone: one whose step changes sign overshot, and is slowed down.
        rate, last = np.minimum(rate / (1 - (step * last / (last**2 + 1e-30)).clip(-2, 1 / 3)), 1), step
        values = np.append(state.nodes, state.shared) - rate * step
        nodes, shared = values[: -len(free)].reshape(state.nodes.shape), values[-len(free) :]
        shared[HEIGHT] = max(shared[HEIGHT], 0)
        state = state._replace(nodes=nodes, shared=shared)
        if promised + quieter**2 < TOLERANCE:
            break
    return Fit(objective, state, point, equations)


def _with_spreads(objective: Objective, state: State, point: Point, gains_db: Floats) -> State:
    """The M step: the noise, the spread of the gains, and the shares of blocked and missed pairs."""
    heard, bound, count, trust = point.heard, point.bound, objective.pairs.measured, objective.trust
    ratio = 1 + (heard.excess + bound.excess + point.determined / trust) / (heard.worth + bound.worth + 1)
    noise_db2 = _variance(point.noise_db2, ratio, trust * count, USUAL_MODEL.sigma**2)
    ratio = float(gains_db**2 @ point.gain_precision) / point.determined
    return state._replace(
        shadowing_db2=max(noise_db2 - objective.pairs.usual_fading_db2, 0),
        gain_db2=_variance(state.gain_db2, ratio, point.determined, GAIN_DB**2),
        blocked=(heard.exceptions + WORTH * EXCEPTIONS) / (count + WORTH),
        missed=(bound.exceptions + WORTH * EXCEPTIONS) / (bound.exceptions + count + WORTH),
    )


def _variance(now_db2: float, ratio: float, count: float, usual_db2: float) -> float:
    """A weighted mean, in logarithms, of the usual variance and of what `count` observations show.

    They show `ratio` times the present one. The usual one counts for less the farther off it is.
    """
    worth = WORTH / (1 + math.log(usual_db2 / now_db2) ** 2 / TAILS)
    share = worth / (count + worth)
    return math.pow(max(now_db2 * ratio, LEAST_DB2), 1 - share) * math.pow(usual_db2, share)
