"""Anchors that are not where the user says: find them, and locate them like any other node."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from gateway.arrays import Floats
from gateway.positions import correlation, repair
from gateway.positions.energy import GAIN
from gateway.positions.fit import settle
from gateway.positions.search import Estimate
from gateway.positions.verdict import gaussian_radius

# An anchor is suspect above any of these, which few right ones reach:
PULLED = 11.0  # χ² with two degrees of freedom, before allowing for the number of anchors
MISFIT, USUAL_MISFIT = 80.0, 1.3
OUT_OF_SHAPE = 3.0  # standard errors
ODD_GAIN_DB = 10.0
ALARMING = 1.5  # times those limits: a new suspect that cannot wait for the next cold solve

MOST_TRIED = 3  # in each round
MOST_RELEASED = 4
# To be accused, an anchor must lie
RADII_OFF = 1.5  # this many of its own radii from where it should,
SPAN_OFF = 0.04  # and this share of the site;
GAINED = 8.0  # and the fit must gain this much energy by it,
CLEAR_LEAD = 3.0  # and this much more than by releasing any other anchor.
LENIENCE = 0.6  # the share of these limits that keeps an accusation up


@dataclass(frozen=True)
class Audit:
    estimate: Estimate
    released: frozenset[str]
    disputed: bool  # some anchor is wrong, and the links cannot say which


def suspects(estimate: Estimate, above: float = 1.0) -> list[str]:
    """Anchors worth a solve without them, worst first."""
    fit = estimate.fit
    network = fit.problem.network
    anchors = np.flatnonzero(network.anchored)
    links, force = network.degree[anchors].astype(float), fit.point.force[:, anchors]
    effect = np.maximum(
        correlation.design_effect(estimate.correlated, fit.shadowed(), links) * fit.problem.trust, 1
    )
    # The score test: twice the energy that unpinning would gain, to first order.
    pulled = np.einsum("ik,kij,jk->k", force, fit.curvature.compliance(anchors), force)
    misfit = np.maximum(repair.misfit(fit)[anchors] - USUAL_MISFIT, 0) ** 2 * links
    strain = np.maximum(pulled / (PULLED + 2 * np.log(len(anchors))), misfit / MISFIT) / effect
    # A wrong anchor can also bend the whole fit, or be excused by an unlikely gain.
    signs = [
        strain,
        (estimate.out_of_shape[anchors] / OUT_OF_SHAPE) ** 2,
        (fit.nodes[GAIN, anchors] / ODD_GAIN_DB) ** 2,
    ]
    order = np.argsort(-np.sum(signs, axis=0), kind="stable")
    return [network.names[k] for k in anchors[order[np.max(signs, axis=0)[order] > above]]]


def displacement(estimate: Estimate, name: str, claimed: tuple[float, float]) -> float:
    """How far a released anchor is from its given position, over the least that would accuse it."""
    network = estimate.fit.problem.network
    if name not in network.names:
        return 0.0
    node = network.names.index(name)
    off_m = float(np.hypot(*(estimate.fit.xy[:, node] + network.origin - claimed)))
    return off_m / max(
        RADII_OFF * float(gaussian_radius(estimate)[node]), SPAN_OFF * estimate.fit.problem.outline.span_m
    )


def audit(
    estimate: Estimate,
    anchors: Mapping[str, tuple[float, float]],
    accused: Collection[str],
    moved: Collection[str],
    without: Callable[[frozenset[str]], Estimate | None],
) -> Audit:
    """Release one anchor after another while that clearly explains the links better.

    `without` solves with some anchors released, and `accused` are those that the last solve released.
    """
    released: frozenset[str] = frozenset()
    while len(released) < MOST_RELEASED:
        network = estimate.fit.problem.network
        held = [name for name, fixed in zip(network.names, network.anchored, strict=True) if fixed]
        names = list(
            dict.fromkeys([name for name in held if name in accused or name in moved] + suspects(estimate))
        )[:MOST_TRIED]
        if len(held) < 3:
            break
        trials: dict[str, tuple[float, Estimate]] = {}
        for name in names:  # the list may grow
            if (trial := without(released | {name})) is None:
                continue
            share = LENIENCE if name in accused else 1.0
            off = displacement(trial, name, anchors[name])
            if off > share and (gained := _gained(estimate, trial)) > share * GAINED * (1 + trial.correlated):
                trials[name] = gained / share, trial
                if len(held) <= 4:  # so few that releasing another may do as well
                    names += [other for other in held if other not in names]
        if not trials:
            break
        best, *others = sorted(trials, key=lambda name: -trials[name][0])
        level = [name for name in others if trials[name][0] > trials[best][0] - CLEAR_LEAD]
        if len(held) == 3 or (len(held) == 4 and level):
            rivals = [trials[name][1] for name in (best, *level)]
            doubt_m = np.max([estimate.doubt_m, *(_apart_m(estimate, rival) / 2 for rival in rivals)], axis=0)
            return Audit(replace(estimate, doubt_m=doubt_m), released, disputed=True)
        estimate, released = trials[best][1], released | {best}
    return Audit(estimate, released, disputed=False)


def _gained(before: Estimate, after: Estimate) -> float:
    """The fall in energy, with links counting the same on both sides."""
    fit, problem = before.fit, before.fit.problem
    same = settle(problem.network, fit.options, problem.outline, after.fit.problem.trust, fit.point.state)
    return same.point.energy - after.fit.point.energy


def _apart_m(one: Estimate, other: Estimate) -> Floats:
    """For each node of `one`, how far the two place it apart."""
    ours, theirs = one.fit.problem.network, other.fit.problem.network
    column = {name: k for k, name in enumerate(theirs.names)}
    xy = (
        other.fit.xy[:, [column.get(name, 0) for name in ours.names]] + (theirs.origin - ours.origin)[:, None]
    )
    return np.where([name in column for name in ours.names], np.hypot(*(xy - one.fit.xy)), 0)
