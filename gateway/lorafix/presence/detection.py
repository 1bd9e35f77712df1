"""Detection: the tracks of the people found so far, and candidate tracks for one more."""

import math

import numpy as np

from lorafix.arrays import Flags, Indices
from lorafix.presence.layout import CROSSING_BAND, NOBODY, Layout
from lorafix.presence.person import ENTER, LEAVE, PersonEvidence, PersonTrack, nearest_bands
from lorafix.presence.response import Ratios

SPLIT_CANDIDATES = 10
SPLIT_COST = 1.0  # nats a step for the freedom of a second position
SPLIT_APART_M = 2.0
MAX_PEOPLE = 3
CERTAIN = 20.0  # nats; with less evidence, a lone person is weighed by the body model that found them
APART_M = 1.5  # nearer than this, two people are one
MOTIONLESS_S = 4 * 3600.0  # what has not moved for this long may be a sleeper, or may be furniture
QUIET_ONSETS = 0.004  # the least share of readings taken to be onsets on an empty site
MOTION_ONSET_RATIO = 3.0  # somebody moving about makes onsets at least this many times as frequent
QUIET_READINGS = 5_000  # over which the empty site's share is learned


class Detector:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.people: list[PersonTrack] = []
        self._candidates = self._new_candidates()
        self._split_evidence = PersonEvidence(layout)  # that the one person reported is really two

    def set_layout(self, layout: Layout) -> None:
        self._layout = layout
        self._split_evidence.set_layout(layout)
        for track in self.people + self._candidates:
            track.set_layout(layout)

    @property
    def probability(self) -> float:
        if self.people:
            return max(chance(person.evidence.total, True) for person in self.people)
        return max(chance(track.evidence.corroborated(), False) for track in self._candidates)

    def active(self, time_s: float) -> list[PersonTrack]:
        """The people who have moved lately enough not to be furniture."""
        return [person for person in self.people if time_s - person.still_since_s < MOTIONLESS_S]

    @property
    def likely(self) -> list[PersonTrack]:
        """The people, and any candidate for whom there is some evidence."""
        return self.people + [track for track in self._candidates if track.evidence.total >= ENTER / 2]

    def withdraw(self, pairs: Flags) -> None:
        """Take back the evidence that these pairs gave."""
        for evidence in (self._split_evidence, *(track.evidence for track in self.people + self._candidates)):
            evidence.withdraw(pairs)

    def step(self, time_s: float, elapsed_s: float, keep: float, pairs: Indices, ratios: Ratios) -> None:
        """Each track explains what the others leave unexplained: on each link, the nearest body counts."""
        for track in self.people + self._candidates:
            others = [person for person in self.people if person is not track]
            if others:
                nearest = nearest_bands(others, pairs)
                bands = np.minimum(np.arange(NOBODY + 1), nearest[:, None])
                table = np.take_along_axis(ratios.usual, bands, axis=1)
                table, cost = table - table[:, NOBODY:], _stronger_body_gain(ratios, nearest)
            else:
                thin = ratios.sharp if track.sharp else ratios.faint
                table, cost = thin if track.evidence.total < CERTAIN else ratios.usual, 0.0
            track.step(time_s, elapsed_s, keep, pairs, table, cost)

        before, self.people = self.people, self._surviving(time_s)
        if len(self.people) == 1:
            self._try_split(time_s, keep, pairs, ratios)
        if self.people != before:
            self._candidates, self._split_evidence = self._new_candidates(), PersonEvidence(self._layout)

    def _new_candidates(self) -> list[PersonTrack]:
        """The first person may be faint or sharp. A further one is judged by the usual model alone."""
        count = 2 if not self.people else int(len(self.people) < MAX_PEOPLE)
        return [PersonTrack(self._layout, 0.0, sharp) for sharp in (False, True)[:count]]

    def _surviving(self, time_s: float) -> list[PersonTrack]:
        surviving = [person for person in self.people if person.evidence.corroborated() >= LEAVE]
        candidate = max(self._candidates, key=lambda track: track.evidence.corroborated(), default=None)
        if candidate and candidate.evidence.corroborated() >= ENTER:
            candidate.still_since_s = time_s
            surviving.append(candidate)
        if self.people and not surviving:  # only a person who is alone may rest on the links of one node
            best = max(self.people, key=lambda person: person.evidence.total)
            return [best] if best.evidence.total >= LEAVE or len(self.people) > 1 else []
        return [
            track
            for place, track in enumerate(surviving)
            if all(math.dist(track.position, other.position) >= APART_M for other in surviving[:place])
        ]

    def _try_split(self, time_s: float, keep: float, pairs: Indices, ratios: Ratios) -> None:
        """One track midway between two people leaves too little for a candidate. Try both places at once."""
        layout, person, table = self._layout, self.people[0], ratios.usual
        beside = CROSSING_BAND + 1
        shadows = table[:, np.minimum(np.arange(NOBODY + 1), beside)] - table[:, [beside]]
        left = np.where(layout.walkable, layout.back_project(pairs, shadows), -np.inf)
        pixels = [int(person.where.argmax())]
        for _ in range(SPLIT_CANDIDATES):
            pixels.append(int(left.argmax()))
            left[layout.distance_m(layout.centres[pixels[-1]]) < APART_M / 2] = -np.inf
        bands = layout.bands[pairs[:, None], pixels].astype(np.intp)
        fits = table[np.arange(len(pairs))[:, None, None], np.minimum(bands[:, :, None], bands[:, None])]
        totals, places = fits.sum(axis=0), layout.centres[pixels]
        one = totals.diagonal().argmax()
        totals[np.linalg.norm(places[:, None] - places, axis=2) < SPLIT_APART_M] = -np.inf
        a, b = np.unravel_index(totals.argmax(), totals.shape)
        gain = fits[:, a, b] - fits[:, one, one]
        net = float(gain.sum()) - SPLIT_COST - _stronger_body_gain(ratios, bands[:, one])
        self._split_evidence.add(keep, net, pairs, gain)
        if self._split_evidence.corroborated() >= ENTER and np.isfinite(totals[a, b]):
            order = sorted(places[[a, b]], key=lambda place: math.dist(place, person.position))
            self.people = [PersonTrack(layout, time_s) for _ in order]
            for track, place in zip(self.people, order, strict=True):
                track.start_at(place, self._split_evidence.corroborated())


class MotionDetector:
    """On slow links a walker has no one position, but raises the rate at which links become outliers."""

    def __init__(self, layout: Layout) -> None:
        self.evidence = PersonEvidence(layout)
        self._quiet_onsets = self._quiet_readings = 0.0
        self._score = 0.0
        self.present = False

    @property
    def probability(self) -> float:
        return chance(self._score, self.present)

    def step(self, keep: float, pair: Indices, onset: Flags, occupied: bool) -> None:
        quiet = max(QUIET_ONSETS, (self._quiet_onsets + 2) / (self._quiet_readings + 50))
        log_ratio = onset * math.log(MOTION_ONSET_RATIO) - (MOTION_ONSET_RATIO - 1) * quiet  # Poisson rates
        pairs, index = np.unique(pair, return_inverse=True)
        self.evidence.add(keep, float(log_ratio.sum()), pairs, np.bincount(index, log_ratio).astype(float))
        self._score = self.evidence.corroborated()
        self.present = self._score >= (LEAVE if self.present else ENTER)
        if not (self.present or occupied):
            fade = QUIET_READINGS / (QUIET_READINGS + len(log_ratio))
            self._quiet_onsets = fade * self._quiet_onsets + onset.sum()
            self._quiet_readings = fade * self._quiet_readings + len(log_ratio)


def _stronger_body_gain(ratios: Ratios, bands: Indices) -> float:
    """What the people in `bands` would explain by scattering more. One more person must beat that."""
    return max(0.0, float((ratios.strong - ratios.usual)[np.arange(len(bands)), bands].sum()))


def chance(score: float, present: bool) -> float:
    """A probability that is a half where the decision would change."""
    return 0.5 + 0.5 * math.tanh((score - (LEAVE if present else ENTER)) / 2)
