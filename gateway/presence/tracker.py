"""The streaming tracker, shared by the daemon and `lorafix presence`."""

import math
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from gateway.arrays import Flags, Floats, Indices
from gateway.geometry import inside
from gateway.presence import support
from gateway.presence.baseline import Baseline
from gateway.presence.crowd import Crowd, Unrest, chance
from gateway.presence.layout import NOBODY, Layout, Node, choose_nodes
from gateway.presence.response import Response
from gateway.presence.track import nearest_bands
from gateway.presence.types import Image, Method, Presence

SIZES = {"auto": (1_300, 2_500), "tikhonov": (450, 900)}  # the most pairs and pixels
CORRELATION = 0.15  # between one pair's readings in one step, across channels and directions
COHERENCE_S = 1.0  # readings nearer in time than this say much the same
EVIDENCE_S = 3.0  # evidence fades over this, or over
EVIDENCE_INTERVALS = 4  # this many intervals if that is longer
REVIEW_S = 5.0
FURNITURE_S = 4 * 3600.0


class Tracker:
    """Feed it positions with `set_nodes` and readings with `update`. Use it from one thread at a time."""

    def __init__(self, method: Method = "auto", outline: Floats | None = None) -> None:
        self._method = method
        self._outline = None if outline is None else np.asarray(outline, dtype=float)
        self._nodes: dict[str, Node] = {}
        self._layout = layout = Layout({}, None, *SIZES[method])
        self._baseline, self._response, self._rates = Baseline(layout), Response(), support.Rates(layout)
        self._crowd, self._unrest = Crowd(layout), Unrest(layout)
        self._support = support.Support("none", None)
        self._time_s = self._stepped_s = self._reviewed_s = self._empty_until_s = -math.inf
        self._interval_s = 1.0
        self._redraw(layout)

    def set_nodes(
        self,
        positions: Mapping[str, tuple[float, float]],
        radii: Mapping[str, float],
        moved: Collection[str] = (),
    ) -> None:
        """All placed nodes that are online, their 95 % radii (0 for anchors), and those known to have moved."""
        nodes = choose_nodes(self._nodes, positions, radii, moved)
        if nodes != self._nodes:
            self._nodes = nodes
            self._redraw(Layout(nodes, self._outline, *SIZES[self._method]))
        if moved:
            gone = np.array([name in moved for name in self._layout.names], dtype=bool)
            self._baseline.forget(self._baseline.streams_of(self._layout.touching(gone)))

    def assume_empty_until(self, time_s: float) -> None:
        """Nobody is on the site until this time, on the clock of `update`."""
        self._empty_until_s = time_s

    def mark_empty(self) -> None:
        """Nobody is on the site now: drop everybody, and learn afresh the links that say otherwise."""
        stream, shift, _ = self._baseline.shifts(np.ones(len(self._layout.ends), dtype=bool))
        self._baseline.forget(stream[np.abs(shift) > 1.5])
        self._crowd, self._unrest = Crowd(self._layout), Unrest(self._layout)

    def update(
        self,
        time_s: float,
        tx: Sequence[str],
        rx: Sequence[str],
        rssi_dbm: Floats,
        channel: Indices,
        reading_time_s: Floats | None = None,
    ) -> Presence:
        """Take the readings since the last call, less transmit power. `reading_time_s` may hold NaN."""
        self._time_s = time_s
        stream = self._baseline.find(tx, rx, np.asarray(channel))
        used = (stream >= 0) & np.isfinite(rssi_dbm)
        if used.any():
            self._rates.hear(time_s, np.unique(self._baseline.pair_of(stream[used])))
            self._step(stream[used], np.asarray(rssi_dbm, dtype=float)[used])
        if time_s - self._reviewed_s >= REVIEW_S or self._support.capability == "none":
            self._review()
        return self._report()

    def occupancy(self, polygon: Floats) -> float | None:
        """The probability that somebody is in the polygon, or None if the links cannot tell."""
        zone = inside(np.asarray(polygon, dtype=float), self._layout.centres)
        if self._support.capability == "none" or not zone.any() or (self._crossings[zone] >= 1).mean() < 0.25:
            return None
        if self._unrest.present and not self._crowd.people:
            return None
        nobody = math.prod(1 - chance(p.score, True) * float(p.where[zone].sum()) for p in self._crowd.people)
        return min(max(1 - nobody, 0.0), 1.0)

    def image(self) -> Image | None:
        """Where the latest readings suggest a body. None while the capability is none."""
        if self._support.capability == "none":
            return None
        layout, grid = self._layout, self._layout.grid
        values = layout.paint(np.arange(len(layout.ends)), self._recent).clip(0) * layout.floor
        values /= max(values.max(), 10.0)
        return Image(values.reshape(grid.rows, grid.cols), grid.x0, grid.y0, grid.pixel_m)

    def _redraw(self, layout: Layout) -> None:
        self._layout = layout
        for part in (self._baseline, self._rates, self._crowd, self._unrest):
            part.redraw(layout)
        self._recent = np.zeros((len(layout.ends), NOBODY + 1))
        self._usable: Flags = np.zeros(len(layout.ends), dtype=bool)
        self._crossings = np.zeros(len(layout.centres))
        self._review()

    def _review(self) -> None:
        self._reviewed_s = self._time_s
        live = self._rates.live(self._time_s)
        usable = live & self._baseline.learned_pairs()
        if (usable != self._usable).any():
            self._usable, self._crossings = usable, self._layout.crossings(np.flatnonzero(usable))
        self._interval_s = self._rates.interval_s(live) or self._interval_s
        self._baseline.refit()
        self._support = support.judge(
            self._layout, live, usable, self._crossings, self._interval_s, self._support.capability
        )

    def _step(self, stream: Indices, rssi_dbm: Floats) -> None:
        layout, baseline, time_s = self._layout, self._baseline, self._time_s
        elapsed_s, self._stepped_s = min(time_s - self._stepped_s, 3600.0), time_s
        known_empty = time_s <= self._empty_until_s
        changes = baseline.compare(stream, rssi_dbm, known_empty)
        if not len(changes.stream):
            return
        if known_empty or self._support.capability == "none":
            baseline.follow(changes, np.ones(len(changes.stream)), self._interval_s)
            return
        explanation = self._response.explain(changes, baseline, layout)
        pairs, index, count = np.unique(changes.pair, return_inverse=True, return_counts=True)
        fresh = self._interval_s / (self._interval_s + COHERENCE_S)
        weight = fresh / (1 + CORRELATION * (count - 1))
        table = np.zeros((len(pairs), NOBODY + 1))
        np.add.at(table, index, explanation.log_ratio)
        table *= weight[:, None]
        keep = math.exp(-elapsed_s / max(EVIDENCE_S, EVIDENCE_INTERVALS * self._interval_s))
        self._recent *= keep
        self._recent[pairs] += table
        suspects = np.zeros(len(layout.names), dtype=bool)
        self._crowd.step(time_s, elapsed_s, keep, pairs, table, suspects)
        people = self._crowd.people
        self._unrest.step(keep, changes, suspects, bool(people))
        if len(people) == 1:
            self._response.learn(explanation, people[0].bands(changes.pair), weight[index], baseline)
        nearest = nearest_bands(people, changes.pair)
        clear = (nearest >= 9) * (0.1 if people else 1.0)
        baseline.follow(changes, clear, self._interval_s)

    def _report(self) -> Presence:
        capability, reason = self._support.capability, self._support.reason
        if capability == "none":
            return Presence(capability, reason, None, None)
        crowd = self._crowd
        if capability == "occupancy":
            present = bool(crowd.people) or self._unrest.present
            return Presence(capability, reason, present, max(crowd.probability, self._unrest.probability))
        blur_m = float(np.median(self._layout.radius_m))
        people = tuple(track.person(blur_m) for track in crowd.people)
        return Presence(capability, reason, bool(people), crowd.probability, people)
