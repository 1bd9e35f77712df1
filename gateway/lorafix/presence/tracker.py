"""The streaming tracker of people on one floor."""

import math
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from lorafix.arrays import Floats, Indices
from lorafix.presence.baseline import HISTORY, Baseline, LinkChanges
from lorafix.presence.capability import LEARNING, TRACKING_INTERVAL_S, Assessment, LinkRates, assess
from lorafix.presence.detection import Detector, MotionDetector
from lorafix.presence.false_alarms import MovedNodeTest, relearn_ghosts
from lorafix.presence.layout import NEAR_BAND, NOBODY, Layout, PlacedNode, choose_nodes
from lorafix.presence.person import nearest_bands
from lorafix.presence.response import Expected, Response
from lorafix.presence.tikhonov import Imager, LCurve
from lorafix.presence.types import Image, Method, Presence
from lorafix.presence.zones import ZoneOccupancy
from lorafix.readings.columns import Readings
from lorafix.site.model import Point

SIZES = {"auto": (51, 2_500), "tikhonov": (30, 900)}  # the most nodes and pixels; an SVD needs room
CORRELATION = 0.07  # between one pair's readings in one step, across channels and directions
COHERENCE_S = 0.5  # readings nearer in time than this say much the same
STALE_S = 2.0  # when following a walk, a reading this old counts half
EVIDENCE_S, EVIDENCE_INTERVALS = 3.0, 4  # evidence fades over the longer of these, in seconds and in rounds
SEARCH_INTERVALS = 3  # of links that have just become usable, before finding nobody means anything
ROUNDS_NEEDED = HISTORY + SEARCH_INTERVALS + 1  # for a first answer, if the site is not known to be empty
NOVEL_S = 10.0  # readings of somebody who has stayed in one place this long add little to the learning
OCCUPIED_DRIFT = 0.03  # the pace at which links follow drift while somebody is there
REVIEW_S = 5.0  # between looks at capability and ghosts, and between steps when the links are slow
FULL_BRIGHTNESS = 10.0  # nats; an image with less at its peak stays dim
CARRIED = "a node is moving, so somebody may be carrying it"
MOTIONLESS = "something has not moved for hours, and may be a sleeper or furniture"


class PeopleTracker:
    """Feed it with `set_nodes` and `add`, and ask with `update`. Use it from one thread at a time."""

    def __init__(
        self,
        method: Method = "auto",
        outline: Sequence[Point] | None = None,
        empty_until_s: float = -math.inf,
    ) -> None:
        """Nobody is on the site until `empty_until_s`, on the clock of `update`."""
        self._method, self._empty_until_s = method, empty_until_s
        self._outline = None if outline is None else np.array(outline, dtype=float)
        self._nodes: dict[str, PlacedNode] = {}
        self._moving: set[str] = set()
        self._max_nodes, self._max_pixels = SIZES[method]
        layout = Layout({}, None, self._max_pixels)
        self._baseline, self._response, self._rates = Baseline(layout), Response(), LinkRates(layout)
        self._detector, self._motion = Detector(layout), MotionDetector(layout)
        self._assessment = Assessment("none", None)
        self._time_s = self._stepped_s = self._marked_s = self._found_s = -math.inf
        self._searched_s = -math.inf  # by when the search has gone on long enough to say "nobody"
        self._interval_s, self._was_capable = 1.0, False
        self._waiting: list[tuple[Indices, Floats, Floats]] = []  # streams, readings and their times
        self._set_layout(layout)

    def set_nodes(self, placed: Mapping[str, PlacedNode], moving: Collection[str] = ()) -> None:
        """Give all placed nodes that are online, and say which are in transit.

        The links of a node in transit are ignored. If it stops somewhere else, they are learned afresh.
        """
        resting = {name: node for name, node in placed.items() if name not in moving}
        nodes = choose_nodes(self._nodes, resting, self._max_nodes)
        nodes |= {name: node for name, node in self._nodes.items() if name in moving}
        stopped = (self._moving - set(moving)) & nodes.keys() & self._nodes.keys()
        moved = {name for name in stopped if math.dist(nodes[name][:2], self._nodes[name][:2]) > 0}
        self._baseline.forget(self._baseline.streams_of(self._layout.touching(self._layout.named(moved))))
        self._moving = set(moving)
        if nodes != self._nodes:
            self._step()  # the waiting readings are numbered by the old layout
            self._nodes = nodes
            self._set_layout(Layout(nodes, self._outline, self._max_pixels))
        self._in_transit = self._layout.touching(self._layout.named(moving))

    @property
    def equipped(self) -> bool:
        """Whether it has, or has had, nodes enough to sense anybody, even if it cannot tell just now."""
        return self._assessment.equipped or self._was_capable

    @property
    def known_since_s(self) -> float:
        """When the first of the people now placed was found."""
        return self._found_s if self._detector.people else math.inf

    def mark_empty(self) -> None:
        """Nobody is on the site now: drop everybody, and learn afresh the links that say otherwise."""
        self._step()
        self._marked_s = self._time_s
        self._baseline.accept_as_empty()
        self._detector, self._motion = Detector(self._layout), MotionDetector(self._layout)
        self._recent[:] = 0
        self._review()

    def add(self, readings: Readings) -> None:
        stream, level_dbm = self._baseline.find(readings), readings.level_dbm
        used = (stream >= 0) & np.isfinite(level_dbm) & ~readings.adaptive_power
        used &= readings.time_s >= self._marked_s
        if used.any():
            self._waiting.append((stream[used], level_dbm[used], readings.time_s[used]))

    def update(self, time_s: float) -> Presence:
        """Weigh the readings that have been added, on whose clock `time_s` is."""
        self._time_s = time_s
        if not self._detector.people:
            self._found_s = time_s
        slow = self._interval_s > 2 * TRACKING_INTERVAL_S
        if not slow or time_s - self._stepped_s >= min(REVIEW_S, self._interval_s / 3):
            self._step()
        learning = self._assessment.capability == "none" and self._stepped_s == time_s
        if learning or time_s - self._reviewed_s >= REVIEW_S:
            self._review()
        return self._report()

    def occupancy(self, polygon: Floats) -> float | None:
        """The probability that somebody is in the polygon, or None if the links cannot tell."""
        active = self._detector.active(self._time_s)
        unsure = self._moving or self._time_s < self._searched_s
        if self._assessment.capability == "none" or (unsure and not active):
            return None
        motion = self._assessment.capability == "occupancy" and self._motion.present
        walker = self._motion.probability if motion else None
        return self._zones.occupancy(polygon, self._detector, active, walker)

    def image(self) -> Image | None:
        """Where the latest readings suggest a body. None while the capability is none."""
        if self._assessment.capability == "none":
            return None
        layout, grid = self._layout, self._layout.grid
        if self._method == "tikhonov":
            values = self._imager.image().clip(0) * layout.walkable
            values *= self._detector.probability / (values.max() or 1.0)
        else:
            values = layout.back_project(np.arange(len(layout.ends)), self._recent)
            values = (values - max(np.median(values[layout.walkable]), 0.0)).clip(0) * layout.walkable
            values = (values / max(values.max(), FULL_BRIGHTNESS)) ** 2
        return Image(values.reshape(grid.rows, grid.cols), grid.x0, grid.y0, grid.pixel_m)

    def l_curve(self) -> LCurve | None:
        """The paper's trade-off curve for the latest readings. The first call for a geometry costs an SVD."""
        return None if self._assessment.capability == "none" else self._imager.curve()

    def _set_layout(self, layout: Layout) -> None:
        self._layout, self._imager = layout, Imager(layout)
        for part in (self._baseline, self._rates, self._detector, self._motion.evidence):
            part.set_layout(layout)
        self._recent = np.zeros((len(layout.ends), NOBODY + 1))  # log-likelihood ratios, for the image
        self._in_transit = layout.touching(layout.named(self._moving))
        self._zones, self._moved_nodes = ZoneOccupancy(layout), MovedNodeTest(layout)
        self._review()

    def _review(self) -> None:
        self._reviewed_s = self._time_s
        baseline, layout = self._baseline, self._layout
        relearn_ghosts(baseline, layout, self._detector.people, self._time_s, self._interval_s)
        baseline.refit()
        live = self._rates.live(self._time_s)
        usable = live & baseline.learned_pairs()
        self._interval_s = self._rates.interval_s(live) or self._interval_s
        self._zones.cover(usable)
        self._imager.loss_db[np.repeat(~usable, 2)] = 0
        was, noise_db = self._assessment.capability, baseline.typical_noise_db2**0.5
        self._assessment = assess(
            layout, live, usable, self._zones.crossings, self._interval_s, noise_db, was
        )
        self._was_capable |= was != "none"
        if self._time_s <= max(self._empty_until_s, self._marked_s):
            self._searched_s = -math.inf
        elif was == "none":
            self._searched_s = self._time_s + SEARCH_INTERVALS * self._interval_s

    def _step(self) -> None:
        if not self._waiting:
            return
        stream, rssi_dbm, measured_s = map(np.concatenate, zip(*self._waiting, strict=True))
        self._waiting.clear()
        time_s, baseline = self._time_s, self._baseline
        elapsed_s, self._stepped_s = time_s - self._stepped_s, time_s
        self._rates.hear(time_s, np.unique(baseline.pair_of(stream)))
        known_empty = time_s <= self._empty_until_s
        changes = baseline.compare(stream, rssi_dbm, np.maximum(time_s - measured_s, 0), known_empty)
        if not len(changes.stream):
            return
        self._imager.see(changes)
        if known_empty or self._assessment.capability == "none":
            clear = np.ones(len(changes.stream))
        else:
            clear = self._search(changes, elapsed_s)
        baseline.follow(changes, clear, self._interval_s, OCCUPIED_DRIFT if self._detector.people else 1.0)

    def _search(self, changes: LinkChanges, elapsed_s: float) -> Floats:
        """Weigh the changes for people. Returns how clear of them each reading is, from 0 to 1."""
        layout, baseline, detector = self._layout, self._baseline, self._detector
        suspect = self._moved_nodes.find(baseline, detector.people, self._time_s, self._interval_s)
        ignored = self._in_transit | suspect
        trusted = ~ignored[changes.pair]
        if ignored.any():
            detector.withdraw(ignored)
        expected = self._response.expect(changes, baseline, layout)
        pairs, index, count = np.unique(changes.pair, return_inverse=True, return_counts=True)
        weight = trusted * self._interval_s / (self._interval_s + COHERENCE_S)
        weight /= 1 + CORRELATION * (count[index] - 1)
        tracking = self._assessment.capability == "tracking"
        if tracking:
            weight /= 1 + (changes.age_s / STALE_S) ** 2
        ratios = expected.ratios(index, weight)

        keep = math.exp(-elapsed_s / max(EVIDENCE_S, EVIDENCE_INTERVALS * self._interval_s))
        self._recent *= keep**EVIDENCE_INTERVALS
        self._recent[pairs] += ratios.usual
        detector.step(self._time_s, elapsed_s, keep, pairs, ratios)
        if not tracking:
            self._motion.step(keep, changes.pair[trusted], changes.onset[trusted], bool(detector.people))
        elif detector.people:
            bands = np.minimum.reduce([person.bands(changes.pair) for person in detector.people])
            still_s = self._time_s - min(person.still_since_s for person in detector.people)
            novelty = 1 / (1 + (still_s / NOVEL_S) ** 2)
            self._response.learn(expected, bands, weight * novelty, baseline)
        return self._unaffected(expected, motion=self._motion.present and not tracking) * trusted

    def _unaffected(self, expected: Expected, motion: bool) -> Floats:
        changes = expected.changes
        nearest = nearest_bands(self._detector.likely, changes.pair)
        scatter_db2 = expected.scatter_db2[np.arange(len(nearest)), nearest]
        away = (nearest > NEAR_BAND) & ~(motion & changes.outlier)
        clear: Floats = away * (changes.noise_db2 / (changes.noise_db2 + scatter_db2)) ** 2
        return clear

    def _report(self) -> Presence:
        capability, reason, detector = self._assessment.capability, self._assessment.reason, self._detector
        if capability == "none":
            return Presence(capability, reason, None, None)
        active = detector.active(self._time_s)
        motion = capability == "occupancy" and self._motion.present
        if (self._moving or detector.people) and not (active or motion):
            return Presence(capability, CARRIED if self._moving else MOTIONLESS, None, None)
        if not (active or motion) and self._time_s < self._searched_s:
            return Presence(capability, LEARNING, None, None)
        if capability == "occupancy":
            probability = max(detector.probability, self._motion.probability)
            return Presence(capability, reason, bool(active) or motion, probability)
        blur_m = self._layout.blur_m
        if self._method == "tikhonov":
            people = self._imager.brightest(len(active), blur_m)
        else:
            people = tuple(track.person(blur_m) for track in active)
        return Presence(capability, reason, bool(people), detector.probability, people)
