"""What the links that are being heard can support: tracking, occupancy or nothing."""

from typing import NamedTuple

import numpy as np

from lorafix.arrays import Flags, Floats, Indices
from lorafix.presence.layout import MAX_LINK_M, Layout
from lorafix.presence.types import Capability

MIN_NODES = 4  # with fewer, a person cannot be told from a node that was moved
MIN_PAIRS = 5
SILENT_INTERVALS, MIN_SILENCE_S = 6, 10.0  # a pair times out after the longer: in its usual gaps, or seconds
FIRST_SILENCE_S = 3600.0  # its timeout before its gaps are known
GAP_READINGS = 8  # over which a pair's gap is averaged
TRACKING_INTERVAL_S = 3.0  # a walker covers a room in this time
TRACKING_PIXEL_M = 1.25
TRACKING_BLUR_M = 3.0  # the most that the nodes' own radii may add to a person's
COVERING_PAIRS = 2  # a spot is covered if a person there blocks this many pairs
TRACKING_COVER = 0.35  # share of the floor that must be covered
OCCUPANCY_COVER = 0.2
SLOW_BLOCKED_SHARE = 0.007  # of the pairs; on slow links a walker who blocks fewer is lost among chance fades
MAX_NOISE_DB = 4.0  # of a typical link on the empty site; a body changes one by little more
HYSTERESIS = 1.2  # so that the capability does not flap at the limit
LEARNING = "still learning what the empty site looks like"


class LinkRates:
    """How often each pair is heard, in either direction and on any channel."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._heard_s = np.full(len(layout.ends), -np.inf)
        self._gap_s, self._gaps = np.zeros((2, len(layout.ends)))

    def set_layout(self, layout: Layout) -> None:
        to, source = layout.shared_pairs(self._layout)
        known = self._heard_s[source], self._gap_s[source], self._gaps[source]
        self._layout, self._heard_s = layout, np.full(len(layout.ends), -np.inf)
        self._gap_s, self._gaps = np.zeros((2, len(layout.ends)))
        self._heard_s[to], self._gap_s[to], self._gaps[to] = known

    def hear(self, time_s: float, pairs: Indices) -> None:
        again = pairs[np.isfinite(self._heard_s[pairs])]
        gap_s = time_s - self._heard_s[again]
        # One outage is not a new rate.
        gap_s = np.minimum(gap_s, np.where(self._gaps >= GAP_READINGS, self._timeout_s(), np.inf)[again])
        self._gaps[again] = np.minimum(self._gaps[again] + 1, GAP_READINGS)
        self._gap_s[again] += (gap_s - self._gap_s[again]) / self._gaps[again]
        self._heard_s[pairs] = time_s

    def live(self, time_s: float) -> Flags:
        return self._heard_s > time_s - np.where(self._gaps > 1, self._timeout_s(), FIRST_SILENCE_S)

    def interval_s(self, pairs: Flags) -> float | None:
        gaps_s = self._gap_s[pairs & (self._gap_s > 0)]
        return float(np.median(gaps_s)) if len(gaps_s) else None

    def _timeout_s(self) -> Floats:
        return np.maximum(SILENT_INTERVALS * self._gap_s, MIN_SILENCE_S)


class Assessment(NamedTuple):
    capability: Capability
    reason: str | None
    equipped: bool = True  # False if there are too few nodes, however long it listens


def _unequipped(reason: str) -> Assessment:
    return Assessment("none", reason, equipped=False)


def assess(
    layout: Layout,
    live: Flags,
    usable: Flags,
    crossings: Floats,
    interval_s: float,
    noise_db: float,
    was: Capability,
) -> Assessment:
    """`usable` pairs are live and have a baseline; `crossings` counts them at each pixel."""
    slack = 1.0 if was == "none" else HYSTERESIS
    if (placed := len(layout.names)) < MIN_NODES:
        return _unequipped(f"needs {MIN_NODES} anchors or well-located nodes, and has {placed}")
    if len(layout.ends) < MIN_PAIRS:
        return _unequipped(f"too few nodes are within {MAX_LINK_M:.0f} m of each other to sense a body")
    if live.sum() < MIN_PAIRS:
        return Assessment("none", "too few links between well-located nodes are being heard")
    if usable.sum() < max(MIN_PAIRS, live.sum() / 2 if was == "none" else 0):
        return Assessment("none", LEARNING)
    if noise_db > MAX_NOISE_DB * slack:
        reason = "the links vary too much to show a body; do the nodes change channel or power?"
        return Assessment("none", reason)
    crossings = crossings[layout.walkable]
    cover = (crossings >= COVERING_PAIRS).mean()
    slow = interval_s > TRACKING_INTERVAL_S * (HYSTERESIS if was == "tracking" else 1.0)
    lost_in_fades = slow and crossings.mean() * slack < SLOW_BLOCKED_SHARE * usable.sum()
    if cover * slack < OCCUPANCY_COVER or lost_in_fades:
        return _unequipped("too few links cross the site to notice a person; add nodes or anchors")

    slack = HYSTERESIS if was == "tracking" else 1.0
    if slow:
        reason = (
            f"following a walk needs each link heard every {TRACKING_INTERVAL_S:.0f} s, and they are slower"
        )
    elif layout.grid.pixel_m > TRACKING_PIXEL_M:
        reason = "the site is too large to follow a person across"
    elif layout.blur_m > TRACKING_BLUR_M * slack:
        reason = "the nodes' own positions are too uncertain to place a person; add anchors"
    elif cover * slack < TRACKING_COVER:
        reason = "too few links cross the site to place a person; add nodes"
    else:
        return Assessment("tracking", None)
    return Assessment("occupancy", reason)
