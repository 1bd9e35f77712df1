"""The free energy that a solve minimises, and its gradient.

A pair reads  level + gain_a + gain_b - slope ln(distance) + noise.  Each node is a round Gaussian with a mean
and a variance, and the free energy is the expected misfit less the entropy: minus a bound on the log evidence.
"""

from dataclasses import dataclass
from math import exp, log, log1p, sqrt

import numpy as np

from gateway.arrays import Floats
from gateway.positions.network import USUAL_MISSED, Network
from gateway.positions.outline import Box, Outline
from gateway.positions.pairs import Pairs

DB = 10 / log(10)  # slope per unit of exponent

# A state is one vector: four rows of a value for each node, then what all nodes share.
X, Y, GAIN, LOG_VARIANCE = range(4)
LEVEL, SLOPE, HEIGHT, LOG_SHADOWING, LOG_GAIN_SPREAD, LOGIT_BLOCKED, LOGIT_MISSED = range(7)
LOG_MARGINS = slice(7, 11)
SHARED = 11

# Priors, as centre and width.
LEVEL_DBM = (-35.0, 15.0)
LOG_EXPONENT = (log(2.9), 0.33)
SHADOWING = (log(5.0), 0.5)
GAIN_SPREAD = (log(2.0), 0.6)
HEIGHT_WIDTH_M = 3.0
PRIOR_TAILS = 3.0  # Student-t degrees of freedom: enough links can show that a site is clean
CLEAN_LOG_DB = -9.0  # the shadowing and gain spread of a site that has neither, a hypothesis of its own
CLEAN_ENERGY = 4.0  # minus its prior log odds
MARGIN_TAILS = {True: 100.0, False: 2.0}  # Lomax shape, by whether the outline is tight
BLOCKED = (0.5, 15.0)  # pairs seen beforehand that were and were not

LEAST_NOISE_DB2 = 1e-4
BLOCKAGE_DB = (12.0, 7.0)  # what a wall in the way takes, and how much that varies
WILD_SHARE, WILD_DB = 1e-3, 20.0  # readings that nothing explains


def split(state: Floats) -> tuple[Floats, Floats]:
    """Views of the (4, n) node rows and of the shared values."""
    return state[:-SHARED].reshape(4, -1), state[-SHARED:]


def is_clean(shared: Floats) -> bool:
    return bool(shared[LOG_SHADOWING] == CLEAN_LOG_DB)


def sigmoid(z: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(0.5 * z)


@dataclass(frozen=True)
class Problem:
    network: Network
    pairs: Pairs
    outline: Outline
    free: Floats  # like a state: 1 where it may change, else 0
    trust: float  # what one link counts for
    rise_m: Floats  # per pair, the difference in height if HEIGHT were 0
    unlevelled: Floats  # per pair, how that changes with HEIGHT


@dataclass(frozen=True)
class Point:
    """A state, with what evaluating it showed."""

    state: Floats
    energy: float
    gradient: Floats
    force: Floats  # (2, n): the gradient in positions, anchors included
    # Per pair:
    residual_db: Floats  # predicted less measured, or less the floor
    pull: Floats  # gradient of the energy in the predicted level
    weight: Floats  # curvature of the energy in the predicted level
    lean: Floats  # (2, pairs): gradient of the predicted level in the position of the first end
    log_distance: Floats
    lift: Floats  # its gradient in HEIGHT
    noise_db2: float
    walls: Floats  # (3, n): the outline's curvature in xx, xy and yy
    stiffness: Floats  # rough curvature in each shared value


def evaluate(problem: Problem, state: Floats) -> Point:
    network, pairs, trust = problem.network, problem.pairs, problem.trust
    nodes, shared = split(state)
    gradient = np.zeros_like(state)
    d_nodes, d_shared = split(gradient)
    stiffness = np.zeros(SHARED)
    loose = split(problem.free)[0][X]
    level, slope, height, log_shadowing, log_spread, logit_blocked, logit_missed = shared[:7].tolist()
    variance = np.exp(nodes[LOG_VARIANCE]) * loose
    table = np.concatenate([nodes[:3], variance[None]])
    first, second = table.take(pairs.a, axis=1), table.take(pairs.b, axis=1)
    heard = pairs.measured

    # Mean and variance of ln(distance) between two round Gaussians, whose variances add up to `blur`.
    offset, blur = first[:2] - second[:2], first[3] + second[3] + 1e-12
    rise = problem.rise_m + height * problem.unlevelled
    squared = offset[0] ** 2 + offset[1] ** 2 + rise**2
    ratio = np.minimum(0.39 * squared / blur, 30)
    overlap = np.exp(-ratio)
    per_mean, per_spread = 1 / (squared + 1.123 * blur * overlap), 1 / (squared + 2.43 * blur)
    log_distance, log_variance = -0.5 * np.log(per_mean), (blur * per_spread)[:heard]
    predicted = first[GAIN] + second[GAIN] + (level - slope * log_distance)

    shadowing_db2 = exp(2 * log_shadowing)
    noise = pairs.fading_db2 + (shadowing_db2 + LEAST_NOISE_DB2)
    usual_noise = float(noise.sum()) / heard
    residual = predicted - pairs.level_dbm
    energy, d_predicted, weight, d_noise, share = _heard(
        residual[:heard], slope**2 * log_variance, noise, logit_blocked
    )
    blocked = 1 / (1 + exp(-logit_blocked))
    d_shared[LOGIT_BLOCKED] = trust * (blocked * heard - share)
    stiffness[LOGIT_BLOCKED] = 0.5 * trust * blocked * heard
    d_log_variance = (0.5 * trust * slope**2) * weight
    d_slope = trust * slope * float(weight @ log_variance)

    # A silent pair is below the floor, or was missed for another reason.
    missed = 1 / (1 + exp(-logit_missed))
    energy -= heard * log1p(-missed)
    d_shared[LOGIT_MISSED] = trust * heard * missed
    stiffness[LOGIT_MISSED] = trust * heard * missed
    if len(predicted) > heard:
        width = 0.59 * sqrt(usual_noise)
        over = residual[heard:] * pairs.side
        below = sigmoid(over / -width)
        chance = missed + (1 - missed) * below
        energy -= float(np.log(chance).sum())
        above = (1 - below) * (1 - missed) / chance
        push = below * above / width
        d_noise -= 0.5 * float(push @ over) / usual_noise
        d_shared[LOGIT_MISSED] -= trust * missed * float(above.sum())
        d_predicted = np.concatenate([d_predicted, push * pairs.side])
        weight = np.concatenate([weight, push * np.maximum(below, 0.2) / width])
    energy, d_predicted, weight, d_noise = (
        trust * energy,
        trust * d_predicted,
        trust * weight,
        trust * d_noise,
    )

    # Back through the moments of ln(distance).
    d_mean = (-0.5 * slope) * d_predicted * per_mean
    d_squared, d_blur = d_mean * (1 - 0.39 * 1.123 * overlap), d_mean * (1.123 * overlap * (1 + ratio))
    d_spread = d_log_variance * per_spread[:heard] ** 2
    d_squared[:heard] -= d_spread * blur[:heard]
    d_blur[:heard] += d_spread * squared[:heard]
    d_nodes[X], d_nodes[Y] = 2 * pairs.net(d_squared * offset[0]), 2 * pairs.net(d_squared * offset[1])
    d_nodes[GAIN], d_variance = pairs.total(d_predicted), pairs.total(d_blur)
    d_shared[LEVEL], d_shared[SLOPE] = d_predicted.sum(), d_slope - d_predicted @ log_distance
    d_shared[HEIGHT] = 2 * (d_squared * rise) @ problem.unlevelled

    # Gains are Gaussian, and integrating them out leaves ln(1 + spread² × what the links say of each) / 2.
    gains, spread_db2 = nodes[GAIN], exp(2 * log_spread)
    told = network.degree * (trust * spread_db2 / usual_noise)
    misfit, fitted = float(gains @ gains) / spread_db2, float((told / (1 + told)).sum())
    energy += 0.5 * (misfit + float(np.log1p(told).sum()))
    d_nodes[GAIN] += gains / spread_db2
    d_shared[LOG_GAIN_SPREAD], stiffness[LOG_GAIN_SPREAD] = fitted - misfit, misfit + fitted
    d_shared[LOG_SHADOWING] = (2 * d_noise - fitted / usual_noise) * shadowing_db2
    part = shadowing_db2 / usual_noise
    stiffness[LOG_SHADOWING] = 2 * trust * heard * part**2 + 2 * abs(d_shared[LOG_SHADOWING])

    # The outline: a uniform prior, with a ramp outside that is averaged over each node's Gaussian.
    span_m, margins_m = problem.outline.span_m, np.exp(shared[LOG_MARGINS])
    outside_m, normals = problem.outline.beyond(nodes[:2], margins_m)
    edge = 0.6 * np.sqrt(variance + (0.002 * span_m) ** 2)
    steep = loose / problem.outline.wall_m
    z = outside_m / edge
    step, ramp = sigmoid(z), np.logaddexp(0, z)
    log_area, d_log_area = problem.outline.log_area(margins_m)
    count = float(loose.sum())
    energy += float(ramp.sum(axis=0) @ (edge * steep)) + count * log_area
    force = step * steep
    bend = force * (1 - step) / edge
    d_nodes[:2] += (normals * force).sum(axis=1)
    d_variance += (ramp - z * step).sum(axis=0) * steep * 0.18 / edge
    scaled = margins_m / problem.outline.margin_m
    tails = MARGIN_TAILS[problem.outline.tight]
    energy += float(((tails + 1) * np.log1p(scaled / tails) - np.log(scaled)).sum())
    scaled *= (tails + 1) / (tails + scaled)
    pressure, give = (force.sum(axis=1), bend.sum(axis=1)) if isinstance(problem.outline, Box) else (0, 0)
    d_shared[LOG_MARGINS] = margins_m * (count * d_log_area - pressure) + scaled - 1
    stiffness[LOG_MARGINS] = margins_m**2 * 0.5 * give + 1 + np.abs(d_shared[LOG_MARGINS])

    energy -= float(nodes[LOG_VARIANCE] @ loose)  # the entropy
    d_nodes[LOG_VARIANCE] = d_variance * variance - 1
    energy += _priors(shared, d_shared, stiffness)
    return Point(
        state=state,
        energy=energy,
        gradient=gradient * problem.free,
        force=d_nodes[:2],
        residual_db=residual,
        pull=d_predicted,
        weight=weight,
        lean=offset * (-slope * per_spread),
        log_distance=log_distance,
        lift=-slope * per_mean * rise * problem.unlevelled,
        noise_db2=usual_noise,
        walls=(normals[[0, 0, 1]] * normals[[0, 1, 1]] * bend).sum(axis=1),
        stiffness=stiffness,
    )


def _heard(
    residual: Floats, blur_db2: Floats, noise: Floats, logit_blocked: float
) -> tuple[float, Floats, Floats, float, float]:
    """A link is clear, blocked (only ever weaker), or wild.

    Returns the energy, its gradient and curvature in each residual, its gradient in the noise, and the
    expected number of blocked links.
    """
    blocked = 1 / (1 + exp(-logit_blocked))
    beyond = residual - BLOCKAGE_DB[0]
    per_clear, per_blocked = 1 / noise, 1 / (noise + BLOCKAGE_DB[1] ** 2)
    misfit = residual**2 + blur_db2
    clear_misfit, blocked_misfit = misfit * per_clear, (beyond**2 + blur_db2) * per_blocked
    clear = (1 - blocked) * np.sqrt(per_clear) * np.exp(-0.5 * np.minimum(clear_misfit, 200))
    walled = blocked * np.sqrt(per_blocked) * np.exp(-0.5 * np.minimum(blocked_misfit, 200))
    per_wild = 1 / (WILD_DB**2 + misfit)
    wild = (WILD_SHARE * WILD_DB**3) * per_wild**2
    per_total = 1 / (clear + walled + wild)
    walled *= per_total
    share = float(walled.sum())
    wild *= per_total
    clear *= per_total * per_clear
    walled *= per_blocked
    weight = clear + walled + 4 * wild * per_wild
    d_noise = 0.5 * float(clear @ (1 - clear_misfit) + walled @ (1 - blocked_misfit))
    share += blocked * float(wild.sum())
    return float(np.log(per_total).sum()), weight * residual - BLOCKAGE_DB[0] * walled, weight, d_noise, share


def _priors(shared: Floats, gradient: Floats, stiffness: Floats) -> float:
    """The energy of the shared values; adds to their gradient and stiffness."""
    values, energy = shared.tolist(), 0.0
    for index, value, (centre, width), rate in (
        (LEVEL, values[LEVEL], LEVEL_DBM, 1.0),
        (SLOPE, log(values[SLOPE] / DB), (log(2.9), 0.28), 1 / values[SLOPE]),
        (HEIGHT, values[HEIGHT], (0.0, HEIGHT_WIDTH_M), 1.0),
    ):
        energy += 0.5 * ((value - centre) / width) ** 2
        gradient[index] += rate * (value - centre) / width**2
        stiffness[index] += (rate / width) ** 2
    energy += CLEAN_ENERGY * (clean := is_clean(shared))
    for index, (centre, width) in ((LOG_SHADOWING, SHADOWING), (LOG_GAIN_SPREAD, GAIN_SPREAD)):
        room = PRIOR_TAILS * width**2 + (values[index] - centre) ** 2
        energy += 0 if clean else (PRIOR_TAILS + 1) / 2 * log(room / PRIOR_TAILS / width**2)
        gradient[index] += (PRIOR_TAILS + 1) * (values[index] - centre) / room
        stiffness[index] += (PRIOR_TAILS + 1) / room
    for index, (yes, no) in ((LOGIT_BLOCKED, BLOCKED), (LOGIT_MISSED, USUAL_MISSED)):
        share = 1 / (1 + exp(-values[index]))
        energy -= yes * log(share) + no * log1p(-share)
        gradient[index] += (yes + no) * share - yes
        stiffness[index] += (yes + no) * share + abs(gradient[index])
    return energy
