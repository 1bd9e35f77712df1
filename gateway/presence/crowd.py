"""Who is there: the people found so far, and a watch for one more."""

import math

import numpy as np

from gateway.arrays import Flags, Floats, Indices
from gateway.presence.layout import NOBODY, Layout
from gateway.presence.track import Evidence, Track, nearest_bands

MAX_PEOPLE = 3
ENTER = 12.0  # corroborated evidence, in nats, at which a person is announced...
LEAVE = 2.0  # ...and below which they are gone
APART_M = 1.5  # nearer than this, two people are one
QUIET_ONSETS = 0.004  # the least share of readings taken to be onsets on an empty site
UNREST = 3.0  # somebody moving about makes onsets at least this many times as frequent
QUIET_READINGS = 5_000  # over which the empty site's share is learned


class Crowd:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.people: list[Track] = []
        self._newcomer = Track(layout, 0.0)

    def redraw(self, layout: Layout) -> None:
        self._layout, self._newcomer = layout, Track(layout, 0.0)
        for person in self.people:
            person.redraw(layout)

    @property
    def probability(self) -> float:
        if self.people:
            return max(chance(person.evidence.total, True) for person in self.people)
        return chance(self._newcomer.evidence.corroborated(), False)

    @property
    def likely(self) -> list[Track]:
        """The people, and the newcomer if there is any real sign of one."""
        return [*self.people, self._newcomer] if self._newcomer.evidence.total >= ENTER / 2 else self.people

    def step(self, time_s: float, elapsed_s: float, keep: float, pairs: Indices, table: Floats) -> None:
        """Each track explains what the others leave unexplained: on each link, the nearest body counts."""
        watching = [self._newcomer] if len(self.people) < MAX_PEOPLE else []
        for track in self.people + watching:
            others = [person for person in self.people if person is not track]
            nearest = nearest_bands(others, pairs)[:, None]
            own = np.take_along_axis(table, np.minimum(np.arange(NOBODY + 1), nearest), axis=1)
            track.step(time_s, elapsed_s, keep, pairs, own - own[:, NOBODY:])

        staying: list[Track] = []
        for track in self.people + watching:
            apart = all(math.dist(track.position, other.position) >= APART_M for other in staying)
            new = track is self._newcomer
            if apart and (track.evidence.corroborated() >= ENTER if new else track.evidence.total >= LEAVE):
                staying.append(track)
        if len(self.people) > 1 and not staying:  # each made the other redundant
            staying = self.people[:1]
        if self._newcomer in staying:
            self._newcomer.still_since_s = time_s
            self._newcomer = Track(self._layout, time_s)
        self.people = staying


class Unrest:
    """Somebody who moves between one reading and the next has no one position, but keeps upsetting fresh links."""

    def __init__(self, layout: Layout) -> None:
        self._evidence = Evidence(layout)
        self._quiet_onsets = self._quiet_readings = 0.0
        self._score = 0.0
        self.present = False

    def redraw(self, layout: Layout) -> None:
        self._evidence.redraw(layout)

    @property
    def probability(self) -> float:
        return chance(self._score, self.present)

    def step(self, keep: float, pair: Indices, onset: Flags, occupied: bool) -> None:
        quiet = max(QUIET_ONSETS, (self._quiet_onsets + 2) / (self._quiet_readings + 50))
        log_ratio = onset * math.log(UNREST) - (UNREST - 1) * quiet  # of two Poisson rates
        pairs, index = np.unique(pair, return_inverse=True)
        self._evidence.add(keep, float(log_ratio.sum()), pairs, np.bincount(index, log_ratio))
        self._score = self._evidence.corroborated()
        self.present = self._score >= (LEAVE if self.present else ENTER)
        if not (self.present or occupied):
            fade = QUIET_READINGS / (QUIET_READINGS + len(log_ratio))
            self._quiet_onsets = fade * self._quiet_onsets + onset.sum()
            self._quiet_readings = fade * self._quiet_readings + len(log_ratio)


def chance(score: float, present: bool) -> float:
    """A probability that is a half where the verdict would change."""
    return 0.5 + 0.5 * math.tanh((score - (LEAVE if present else ENTER)) / 4)
