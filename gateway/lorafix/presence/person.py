"""One person, or one who may be there: a grid filter over position and pace, and the evidence for them."""

import math

import numpy as np

from lorafix.arrays import Flags, Floats, Indices
from lorafix.locate.diffusion import diffused
from lorafix.presence.layout import NOBODY, Layout, PixelGrid
from lorafix.presence.types import Person

PACES_M_S = np.array([0.0, 0.2, 0.5, 1.2])  # from still to walking
PACE_HOLD = 12.0  # a pace is kept for this many times as long as evidence is
STRAY = 1e-12  # chance per step that the person is somewhere else altogether
DRAWS = 16  # pixels that stand for the belief where all of it would cost too much
MODE_M = 2.0  # a position is the mean within this of the belief's peak, so never a midpoint between two peaks
OVERCONFIDENCE = 1.8  # errors of the model repeat from step to step, which the filter takes for confirmation
BODY_M = 1.0  # error that no number of readings removes: the body's width, and the model's
MAX_EVIDENCE = 40.0  # so that a long stay is forgotten as quickly as a short one
STILL_M = 1.5  # somebody who stays within this is still
SETTLED = 0.2  # a person has settled when this little is left of the evidence from before they came
CONFIRMED_S = 600.0  # how long one node's links alone can hold a person who has settled
ENTER = 7.0  # corroborated evidence, in nats, at which a person is announced
LEAVE = 1.5  # the evidence below which a person is gone


class PersonEvidence:
    """A log-likelihood ratio for somebody against nobody that fades with time, and each pair's part in it."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.total = 0.0
        self.by_pair = np.zeros(len(layout.ends))

    def set_layout(self, layout: Layout) -> None:
        self.total = max(self.corroborated(), 0.0)
        self._layout, self.by_pair = layout, np.zeros(len(layout.ends))

    def add(self, keep: float, total: float, pairs: Indices, by_pair: Floats) -> None:
        self.total = keep * self.total + total
        self.by_pair *= keep
        self.by_pair[pairs] += by_pair
        scale = MAX_EVIDENCE / max(self.total, MAX_EVIDENCE) if self.total > 0 else 0.0
        self.total *= scale
        self.by_pair *= scale

    def withdraw(self, pairs: Flags) -> None:
        self.total -= float(self.by_pair[pairs].clip(0).sum())
        self.by_pair[pairs] = self.by_pair[pairs].clip(max=0)

    def corroborated(self) -> float:
        """What is left without the node whose links give the most, since any one node may have been moved."""
        return self.total - float(self._layout.per_node(self.by_pair).max(initial=0.0))


class PersonTrack:
    def __init__(self, layout: Layout, time_s: float, sharp: bool = False) -> None:
        self._layout = layout
        self.sharp = sharp  # which model of a body to use while the evidence is thin
        self._uniform = layout.walkable / layout.walkable.sum()
        self._belief = np.tile(self._uniform / len(PACES_M_S), (len(PACES_M_S), 1))  # (paces, pixels)
        self.evidence = PersonEvidence(layout)
        self.still_since_s = time_s
        self._still_at = np.zeros(2)
        self.confirmed = False  # more than one node's links have lately shown somebody at this spot
        self._confirmed_until_s, self._earlier_share = -math.inf, 1.0
        self._summarise()

    def set_layout(self, layout: Layout) -> None:
        """Carry the belief over to another layout."""
        old, self._layout = self._layout, layout
        self._uniform = layout.walkable / layout.walkable.sum()
        carried = self._belief[:, old.grid.pixel_at(layout.centres)]
        self._belief = carried * layout.walkable + STRAY * self._uniform
        self._belief /= self._belief.sum()
        self.evidence.set_layout(layout)
        self._summarise()

    def start_at(self, place: Floats, evidence: float) -> None:
        self._belief *= np.exp(-np.minimum((self._layout.distance_m(place) / BODY_M) ** 2, 50))
        self._belief /= self._belief.sum()
        self.evidence.total = evidence
        self._summarise()

    def step(
        self, time_s: float, elapsed_s: float, keep: float, pairs: Indices, table: Floats, cost: float
    ) -> None:
        """Move on in time, then weigh `table` (pairs, bands), the new readings' log-likelihood ratios.

        The evidence keeps the share `keep` of itself, and pays `cost`.
        """
        layout = self._layout
        if self.evidence.total > 0:
            belief = _predict(self._belief, layout.grid, elapsed_s, keep) * layout.walkable
            belief = belief / belief.sum() + STRAY * self._uniform
        else:
            belief = np.tile(self._uniform / len(PACES_M_S), (len(PACES_M_S), 1))
        log_ratio = layout.back_project(pairs, table)
        peak = log_ratio[layout.walkable].max()
        belief *= np.exp(np.minimum(log_ratio - peak, 0))
        mass = belief.sum()
        self._belief = belief / mass
        self._summarise()
        by_pair = np.take_along_axis(table, self.bands(pairs), axis=1).mean(axis=1)
        self.evidence.add(keep, peak + math.log(mass) - cost, pairs, by_pair)
        if math.dist(self.position, self._still_at) > STILL_M:
            self._still_at, self.still_since_s = self.position, time_s
            self._confirmed_until_s, self._earlier_share = -math.inf, 1.0
        self._earlier_share *= keep
        if self.evidence.corroborated() >= ENTER:
            self._confirmed_until_s = time_s + (CONFIRMED_S if self._earlier_share <= SETTLED else 0.0)
        self.confirmed = time_s <= self._confirmed_until_s

    def bands(self, pairs: Indices) -> Indices:
        """(pairs, draws): the band that each draw from the belief lies in."""
        return self._layout.bands[pairs[:, None], self._draws].astype(np.intp)

    def person(self, blur_m: float) -> Person:
        """`blur_m` is a 95 % radius for errors that the filter does not see."""
        distance_m = self._layout.distance_m(self.position)
        order = np.argsort(distance_m)
        radius_m = distance_m[order[np.searchsorted(self.where[order].cumsum(), 0.95)]]
        x, y = self.position.tolist()
        return Person(
            x, y, math.hypot(OVERCONFIDENCE * radius_m, BODY_M, blur_m, self._layout.grid.pixel_m / 2)
        )

    def _summarise(self) -> None:
        centres = self._layout.centres
        self.where: Floats = self._belief.sum(axis=0)
        self._draws = np.searchsorted(self.where.cumsum(), (np.arange(DRAWS) + 0.5) / DRAWS)
        drawn = centres[self._draws]
        apart_m = np.linalg.norm(drawn[:, None] - drawn, axis=2)
        peak = drawn[np.minimum(apart_m, MODE_M).sum(axis=1).argmin()]
        # Tempering widens the belief to its true spread, which uncovers the rival places close by.
        near = self.where ** (1 / OVERCONFIDENCE**2) * (self._layout.distance_m(peak) <= MODE_M)
        self.position: Floats = near @ centres / near.sum()


def nearest_bands(tracks: list[PersonTrack], pairs: Indices) -> Indices:
    """For each pair, the nearest band that any of the people may be in."""
    nearest = np.full(len(pairs), NOBODY)
    for track in tracks:
        nearest = np.minimum(nearest, track.bands(pairs).min(axis=1))
    return nearest


def _predict(belief: Floats, grid: PixelGrid, elapsed_s: float, keep: float) -> Floats:
    change = 1 - keep ** (1 / PACE_HOLD)
    belief = (1 - change) * belief + change * belief.mean(axis=0)
    step = np.maximum(PACES_M_S * elapsed_s / grid.pixel_m, np.where(PACES_M_S > 0, 0.45, 0.25))  # in pixels
    moved = diffused(belief.reshape(-1, grid.rows, grid.cols), step)
    return np.asarray(moved.reshape(belief.shape))
