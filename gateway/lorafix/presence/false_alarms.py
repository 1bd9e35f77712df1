"""Changes that are not people: a node that was moved, furniture, a baseline learned with somebody in it."""

import numpy as np

from lorafix.arrays import Flags, Floats
from lorafix.presence.baseline import OUTLIER_SIGMAS, Baseline
from lorafix.presence.layout import NEAR_BAND, Layout
from lorafix.presence.person import PersonTrack, nearest_bands

SUSPECT_SHARE = 0.25  # a node may have moved if this share of its links has shifted, with nobody near them
SUSPECT_CONTRAST = 6.0  # the least ratio of that share to the share among the other nodes
FLUCTUATING_SHARE = 0.2  # a node is at rest when no more of its shifted links than this still fluctuate
GRACE_INTERVALS = 4  # for a moved node's readings to steady
REACH_M = 3.5  # a person further from a node than this does not shift all its links
STEADY_SHARE = 0.75  # of the shifted streams, for a shift to count as settled
SETTLE_INTERVALS = 10
STRONGER_SHARE = 0.85  # a body weakens links, so a still shape that mostly strengthens them is none
STRONGER_SHARE_AT_A_NODE = 0.2  # the same, for a shape that only one node's links show
ON_A_NODE_M = 0.75  # such a shape is also a ghost if it is this near to a node
SHIFTED_SIGMAS = 2.0
FURNITURE_S = 24 * 3600.0  # what stays in one place for this long is not a person


class MovedNodeTest:
    """Tells a node that has been moved from one with a person beside it, which shifts its links as much."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._normal_s = np.full(len(layout.names), np.inf)  # when each node last looked normal

    def find(self, baseline: Baseline, people: list[PersonTrack], time_s: float, interval_s: float) -> Flags:
        """The pairs not to be believed for now. A node that has come to rest has its links learned afresh."""
        layout = self._layout
        disturbed, shifted_count = _disturbed_nodes(baseline, layout, people)
        self._normal_s = np.where(disturbed, np.minimum(self._normal_s, time_s), time_s)
        if not disturbed.any():
            return np.zeros(len(layout.ends), dtype=bool)

        # A node that has been put down gives steady readings again. A person does not.
        doubt = layout.per_node(baseline.fluctuating_pairs()) <= FLUCTUATING_SHARE * shifted_count
        graced_s = self._normal_s + GRACE_INTERVALS * interval_s
        if not people:
            doubt |= time_s <= graced_s
        elif any(person.confirmed for person in people):
            doubt |= ~self._reached(people)
        suspect = disturbed & doubt & ~self._reached([person for person in people if person.confirmed])

        # What somebody sitting still may be causing is not learned: they must have moved since it began.
        since_s = min((person.still_since_s for person in people), default=time_s)
        for node in np.flatnonzero(suspect & (since_s > graced_s)):
            stream, shift, steady = baseline.shifts(layout.touching(np.arange(len(disturbed)) == node))
            shifted = np.abs(shift) > OUTLIER_SIGMAS
            if shifted.sum() > SUSPECT_SHARE / 2 * len(stream) and steady[shifted].mean() >= STEADY_SHARE:
                baseline.forget(stream)
        return layout.touching(suspect)

    def _reached(self, people: list[PersonTrack]) -> Flags:
        places = np.array([person.position for person in people]).reshape(-1, 2)
        return np.asarray((np.linalg.norm(self._layout.xy[:, None] - places, axis=2) <= REACH_M).any(axis=1))


def _disturbed_nodes(baseline: Baseline, layout: Layout, people: list[PersonTrack]) -> tuple[Flags, Floats]:
    """The nodes whose links have shifted while the rest have not, and each node's count of shifted pairs."""
    (weaker, stronger), learned = baseline.shifted_pairs(), baseline.learned_pairs()
    count = layout.per_node(weaker + stronger)
    confirmed = [person for person in people if person.confirmed]
    # A body right beside a node only weakens its links, so only a confirmed person explains stronger ones.
    for share, explaining in ((weaker, people), (stronger, confirmed)):
        pairs = np.flatnonzero(share)
        share[pairs[nearest_bands(explaining, pairs) <= NEAR_BAND]] = 0
    unexplained = layout.per_node(weaker + stronger)
    share = unexplained / np.maximum(layout.per_node(learned), 1)
    disturbed = (share >= SUSPECT_SHARE) & (unexplained > 1)
    others = learned & ~layout.touching(disturbed)
    if not 0 < disturbed.sum() <= len(disturbed) / 3 or not others.any():
        return np.zeros_like(disturbed), count
    return disturbed & (share >= SUSPECT_CONTRAST * (weaker + stronger)[others].mean()), count


def relearn_ghosts(
    baseline: Baseline, layout: Layout, people: list[PersonTrack], time_s: float, interval_s: float
) -> None:
    """Learn afresh the links behind a motionless track that cannot be a person."""
    pairs = np.arange(len(layout.ends))
    for track in people:
        still_s = time_s - track.still_since_s
        if still_s < SETTLE_INTERVALS * interval_s:
            continue
        stream, shift, steady = baseline.shifts(nearest_bands([track], pairs) <= NEAR_BAND)
        shifted = np.abs(shift) > SHIFTED_SIGMAS
        if not shifted.any() or steady[shifted].mean() < STEADY_SHARE:
            continue
        energy = shift[shifted] ** 2
        stronger = energy[shift[shifted] > 0].sum() / energy.sum()
        on_a_node = np.linalg.norm(layout.xy - track.position, axis=1).min() <= ON_A_NODE_M
        one_node = not track.confirmed and (on_a_node or stronger >= STRONGER_SHARE_AT_A_NODE)
        if one_node or stronger >= STRONGER_SHARE or still_s >= FURNITURE_S:
            baseline.forget(stream[np.abs(shift) > SHIFTED_SIGMAS / 2])
