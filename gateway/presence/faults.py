"""Changes that are not people: a node that was moved, furniture, a baseline learned with somebody in it."""

import numpy as np

from gateway.arrays import Flags
from gateway.presence.baseline import OUTLIER_SIGMAS, Baseline
from gateway.presence.crowd import LEAVE
from gateway.presence.layout import NEAR_BAND, Layout
from gateway.presence.track import Track, nearest_bands

SUSPECT_SHARE = 0.3  # of a node's links upset with nobody near them...
SUSPECT_CONTRAST = 6.0  # ...and this many times the share among the other nodes
STEADY_SHARE = 0.75  # of the shifted streams, for a shift to count as settled
SETTLE_INTERVALS = 8
STRONGER_SHARE = 0.85  # a body weakens links, so a still shape that mostly strengthens them is none
STRONGER_SHARE_AT_A_NODE = 0.2  # if only one node's links show it, much less is enough
FURNITURE_S = 4 * 3600.0  # what stays in one place for this long is not a person


def suspects(baseline: Baseline, layout: Layout, people: list[Track]) -> Flags:
    """The nodes whose own links are upset, where no person explains it, while the rest of the site is calm."""
    upset, learned = baseline.upset_pairs(), baseline.learned_pairs()
    pairs = np.flatnonzero(upset)
    upset[pairs[nearest_bands(people, pairs) <= NEAR_BAND]] = 0
    count = layout.per_node(upset)
    share = count / np.maximum(layout.per_node(learned), 1)
    suspect = (share >= SUSPECT_SHARE) & (count > 1)
    if suspect.any():
        others = learned & ~layout.touching(suspect)
        if suspect.mean() > 1 / 3 or not others.any():
            return np.zeros_like(suspect)
        suspect &= share >= SUSPECT_CONTRAST * upset[others].mean()
    return suspect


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
