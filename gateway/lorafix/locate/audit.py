"""Anchors that are not where the user says: find them, and locate them like any other node."""

import math
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

import numpy as np

from lorafix.limits import FEWEST_ANCHORS
from lorafix.locate.correlation import DECISIVE, trust
from lorafix.locate.placement import Placement
from lorafix.locate.symmetry import NEGLIGIBLE, thin
from lorafix.site.model import Point

RADII_OFF = 1.6  # an anchor is accused if a solve without it puts it so far from its given position
MOST_RELEASED = 4


class Audit(NamedTuple):
    placement: Placement
    released: frozenset[str]
    disputed: bool  # some anchor is wrong, and the links cannot say which


class _Trial(NamedTuple):
    names: frozenset[str]
    after: Placement  # without them
    offence: float  # over 1 accuses them
    gain: float  # in log likelihood


def audit(
    first: Placement,
    anchors: Mapping[str, Point],
    watched: Collection[str],
    without: Callable[[frozenset[str], Placement | None], Placement | None],
) -> Audit:
    """Release anchors for as long as their links clearly put them elsewhere.

    `without` solves with some anchors let go, and perhaps from an earlier placement. A `watched` one was
    seen to move, or already stands accused, so it need only be outside its radius.
    """
    least_m = NEGLIGIBLE * 2 * float(np.median(np.hypot(*first.network.landmarks))) + 1e-9

    def radii_off(placement: Placement, name: str) -> float:
        if name not in placement.network.names:
            return 0.0
        found, node = placement.estimates, placement.network.names.index(name)
        return math.dist(found.xy[node], anchors[name]) / max(float(found.radius95[node]), least_m)

    def accused(suspects: list[frozenset[str]]) -> list[_Trial]:
        trials = []
        for names in suspects:
            if (after := without(released | names, None)) is not None:
                quieter = math.log(placement.model.sigma / after.model.sigma)
                gain = len(after.network.a) * trust(after.correlated) * quieter
                allowed = _radii_allowed(placement, after, gain, len(names), names.issubset(watched))
                trials.append(_Trial(names, after, min(radii_off(after, n) for n in names) / allowed, gain))
        return [each for each in trials if each.offence > 1]

    placement, released = first, frozenset[str]()
    while len(released) < MOST_RELEASED:
        held = [frozenset([name]) for name in placement.network.names[: placement.network.anchored.sum()]]
        if len(held) < FEWEST_ANCHORS:
            break
        seen = accused([names for names in held if names.issubset(watched)][:MOST_RELEASED])
        if not (trials := seen or accused(placement.suspects())):
            break
        if few := len(held) <= FEWEST_ANCHORS + 1 and not seen:  # so that any of them may be the wrong one
            trials += accused([names for names in held if names not in [each.names for each in trials]])
        best, *others = sorted(trials, key=lambda each: DECISIVE * len(each.names) - each.gain)
        rivals = [
            each.after
            for each in others
            if few and each.gain > best.gain - DECISIVE and each.offence > best.offence / RADII_OFF
        ]
        if rivals or len(held) - len(best.names) < FEWEST_ANCHORS:
            _cover(placement, [best.after, *rivals])
            return Audit(placement, released, True)
        placement, released = best.after, released | best.names

    # One that was released early may turn out to be right once the others are.
    wrong = frozenset(name for name in released if radii_off(placement, name) > 1)
    if wrong != released and (restored := without(wrong, placement)) is not None:
        return Audit(restored, wrong, False)
    return Audit(placement, released, False)


def _radii_allowed(before: Placement, after: Placement, gain: float, count: int, watched: bool) -> float:
    """How far a right anchor may seem to be from its position, once `count` anchors are let go.

    A mesh can curl where it is let go. The signs are no better fit, other anchors in a line, or walls in a
    mesh that spans floors or more than its range. Two anchors are seldom both outside their radii by chance.
    """
    meshed = after.network.meshed
    no_better = meshed and gain < DECISIVE * (count + 1)
    if watched:
        return 1 + no_better
    walls = math.pow(max(before.correlated, after.correlated), 1 / 4)  # which count even where unlikely
    braced = after.network.dense and after.network.floor.max() == 0
    curls = max(walls * (not braced), meshed and thin(after.network.landmarks))
    return (RADII_OFF if count == 1 else 1) * (1 + no_better + curls)


def _cover(placement: Placement, rivals: list[Placement]) -> None:
    """Widen each radius to reach where the rivals put its node."""
    estimates, apart_m = placement.estimates, np.zeros(placement.network.size)
    for rival in rivals:
        theirs = dict(zip(rival.network.names, rival.estimates.xy, strict=True))
        xy = [
            theirs.get(name, ours) for name, ours in zip(placement.network.names, estimates.xy, strict=True)
        ]
        apart_m = np.maximum(apart_m, np.hypot(*(xy - estimates.xy).T))
    estimates.radius95[:] += apart_m * ~placement.network.anchored
