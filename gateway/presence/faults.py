"""Changes that are not people: a node that was moved, furniture, a baseline learned with somebody in it."""

import numpy as np

from gateway.arrays import Flags, Floats
from gateway.presence.baseline import OUTLIER_SIGMAS, Baseline
from gateway.presence.crowd import ENTER, LEAVE
from gateway.presence.layout import NEAR_BAND, Layout
from gateway.presence.track import Track, nearest_bands

SUSPECT_SHARE = 0.25  # of a node's links upset with nobody near them...
SUSPECT_CONTRAST = 6.0  # ...and this many times the share among the other nodes
RESTLESS_SHARE = 0.2  # of its upset links still jumping, at most
GRACE_INTERVALS = 4  # for a moved node's readings to steady
REACH_M = 3.5  # a person further from a node than this does not upset all its links
STEADY_SHARE = 0.75  # of the shifted streams, for a shift to count as settled
SETTLE_INTERVALS = 8
STRONGER_SHARE = 0.85  # a body weakens links, so a still shape that mostly strengthens them is none
STRONGER_SHARE_AT_A_NODE = 0.2  # if only one node's links show it, much less is enough
FURNITURE_S = 4 * 3600.0  # what stays in one place for this long is not a person


class Suspects:
    """Tells a node that has been moved from one with a person beside it, which upsets its links as much."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._calm_s = np.full(len(layout.names), np.inf)  # when each node last looked normal

    def find(self, baseline: Baseline, people: list[Track], time_s: float, interval_s: float) -> Flags:
        """The nodes whose links are not to be believed for now."""
        layout = self._layout
        sure = [person for person in people if person.evidence.corroborated() >= ENTER]
        odd, upset = _odd_nodes(baseline, layout, people, sure)
        self._calm_s = np.where(odd, np.minimum(self._calm_s, time_s), time_s)
        if not odd.any():
            return odd
        # A node that has been put down gives steady readings again. A person does not.
        doubt = layout.per_node(baseline.restless_pairs()) <= RESTLESS_SHARE * upset
        if not people:
            doubt |= time_s - self._calm_s <= GRACE_INTERVALS * interval_s
        elif sure:
            places = np.array([person.position for person in people])
            doubt |= np.linalg.norm(layout.xy[:, None] - places, axis=2).min(axis=1) > REACH_M
        return odd & doubt


def _odd_nodes(baseline: Baseline, layout: Layout, people: list[Track], sure: list[Track]) -> tuple[Flags, Floats]:
    """The nodes whose links are upset while the rest are calm, and each node's count of upset pairs."""
    (weaker, stronger), learned = baseline.upset_pairs(), baseline.learned_pairs()
    count = layout.per_node(weaker + stronger)
    for share, excusing in ((weaker, people), (stronger, sure)):  # a body hard by a node only weakens links
        pairs = np.flatnonzero(share)
        share[pairs[nearest_bands(excusing, pairs) <= NEAR_BAND]] = 0
    unexplained = layout.per_node(weaker + stronger)
    share = unexplained / np.maximum(layout.per_node(learned), 1)
    odd = (share >= SUSPECT_SHARE) & (unexplained > 1)
    others = learned & ~layout.touching(odd)
    if not 0 < odd.sum() <= len(odd) / 3 or not others.any():
        return np.zeros_like(odd), count
    return odd & (share >= SUSPECT_CONTRAST * (weaker + stronger)[others].mean()), count


def relearn_nodes(baseline: Baseline, layout: Layout, suspect: Flags) -> None:
    """Start afresh on the links of each suspect node that has come to rest."""
    for node in np.flatnonzero(suspect):
        stream, shift, steady = baseline.shifts(layout.touching(np.arange(len(suspect)) == node))
        shifted = np.abs(shift) > OUTLIER_SIGMAS
        if shifted.sum() > SUSPECT_SHARE / 2 * len(stream) and steady[shifted].mean() >= STEADY_SHARE:
            baseline.forget(stream)


def relearn_ghosts(
    baseline: Baseline, layout: Layout, people: list[Track], time_s: float, interval_s: float
) -> None:
    """Start afresh on the links that hold up a motionless person who cannot be one."""
    pairs = np.arange(len(layout.ends))
    for track in people:
        still_s = time_s - track.still_since_s
        if still_s < SETTLE_INTERVALS * interval_s:
            continue
        stream, shift, steady = baseline.shifts(nearest_bands([track], pairs) <= NEAR_BAND)
        shifted = np.abs(shift) > OUTLIER_SIGMAS - 1
        if not shifted.any() or steady[shifted].mean() < STEADY_SHARE:
            continue
        energy = shift[shifted] ** 2
        stronger = energy[shift[shifted] > 0].sum() / energy.sum()
        limit = STRONGER_SHARE if track.evidence.corroborated() >= LEAVE else STRONGER_SHARE_AT_A_NODE
        if still_s >= FURNITURE_S or stronger >= limit:
            baseline.forget(stream[np.abs(shift) > 1])
