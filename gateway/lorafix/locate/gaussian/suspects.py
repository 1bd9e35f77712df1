"""Signs that an anchor is not where the user says: it strains the fit, or does not match the links' shape."""

import numpy as np

from lorafix.arrays import Floats, Indices
from lorafix.limits import FEWEST_ANCHORS
from lorafix.locate import correlation
from lorafix.locate.gaussian import start
from lorafix.locate.gaussian.energy import GAIN, LOG_VARIANCE
from lorafix.locate.gaussian.search import Estimate
from lorafix.locate.priors import GAIN_DB, RARE, SAMPLE
from lorafix.locate.types import Complexes


def find(estimate: Estimate) -> list[frozenset[str]]:
    """At most two single anchors, the worse first, and a pair that may have been swapped."""
    fit = estimate.fit
    network, pairs, point = fit.objective.network, fit.objective.pairs, fit.point
    # The score test: twice the energy that moving a node alone would gain.
    force = point.d_nodes[:LOG_VARIANCE].T
    pulled = (force * np.linalg.solve(fit.equations.own, force[:, :, None])[:, :, 0]).sum(axis=1)
    # A wrong anchor can also bend the whole fit, and then shows in its links' residuals or its gain.
    misfit = (pairs.total(point.pull * point.residual_db) / fit.objective.trust - network.degree).clip(0)
    score = (2 * pulled + misfit**2 / 2 / network.degree) / (
        1 + estimate.correlated * correlation.USUAL * network.degree
    )
    score += (fit.state.nodes[GAIN] / GAIN_DB) ** 2
    swapped = []
    for members, known in start.parts(network):
        if (count := known.shape[1]) >= FEWEST_ANCHORS:
            # As complex numbers, given = offset + factor × shape is a linear regression.
            given, found = (
                [1, 1j] @ (xy - xy.mean(axis=1)[:, None])
                for xy in (known, estimate.shape[:, members[:count]])
            )
            found = np.stack([found, found.conj()]) / (np.linalg.norm(found) + 1e-12)  # with its mirror image
            score[members[:count]] += _out_of_shape(given, found)
            if FEWEST_ANCHORS < count <= SAMPLE:
                swapped += [members[two] for two in _swapped(given, found)]
    score = score[network.anchored]
    limit = RARE**2 * (1 + np.log(len(score)))  # among many, one comes near by chance
    worst = [[k] for k in np.argsort(-score, kind="stable")[:2] if score[k] > limit]
    return [frozenset(network.names[k] for k in anchors) for anchors in worst + swapped]


def _out_of_shape(given: Complexes, found: Complexes) -> Floats:
    """Each anchor's squared distance from where the shape and the others put it, over the others' own."""
    count, squares = len(given), np.abs(given - (found.conj() @ given)[:, None] * found) ** 2
    own = squares / np.maximum(1 - 1 / count - np.abs(found) ** 2, 1e-6)  # left out, by the leverages
    rest = np.maximum(squares.sum(axis=1, keepdims=True) - own, 0) / max(count - 3, 1)
    spread = np.abs(np.vdot(given, given) - np.abs(given) ** 2 * count / (count - 1)) / (count - 1)
    ratio = own / (rest + start.BLUR**2 * spread + 1e-12)
    # The others say whether the shape is mirrored, unless they are only two.
    judge = ratio if count == FEWEST_ANCHORS else rest
    chosen: Floats = np.where(judge[0] <= judge[1], ratio[0], ratio[1])
    return chosen


def _swapped(given: Complexes, found: Complexes) -> list[Indices]:
    """The two anchors that fit the shape far better with each other's positions, if there are such."""
    # Swapping i and j adds (found_i - found_j)* (given_j - given_i) to the overlap.
    change = (found[:, :, None] - found[:, None]).conj() * (given - given[:, None])
    overlap = np.abs((found.conj() @ given)[:, None, None] + change).max(axis=0)
    left = np.vdot(given, given).real * (1 + start.BLUR**2) - overlap**2
    best = np.divmod(left.argmin(), len(given))
    return [np.array(best)] if len(given) * (left[0, 0] - left[best]) > RARE**2 * left[best] else []
