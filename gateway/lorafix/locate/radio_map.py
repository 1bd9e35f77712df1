"""What has been learned of a site, as the likelihood of a node's links in every cell of the grid."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lorafix.arrays import Flags, Floats, Indices
from lorafix.locate import sharing
from lorafix.locate.belief import COVERAGE
from lorafix.locate.grid import Grid
from lorafix.locate.priors import EXCEPTIONS, SAMPLE, TAILS
from lorafix.locate.propagation import Places, Propagation, Table

NOISE_TAILS = 30.0  # Student-t degrees of freedom: some nodes fit worse than others on all links


class Tables(NamedTuple):
    """For a list of sources, what each would read from a node in each cell."""

    stacked: Table  # (5, sources, cells): precision, × level, × level², ln p(heard and density), ln p(silent)
    usual_dbm: float  # levels count from here, which keeps their squares small


class Evidence(NamedTuple):
    """Of n nodes, towards a list of sources."""

    level_dbm: Table  # (n, sources); any finite value where `heard` is 0
    heard: Table  # what each link counts for: 0 if there is none
    silent: Table  # the same for each pair that could have been heard and was not
    precision: Table  # of each link, relative to the usual
    gain_db: Floats  # (n,): mean and variance of each node's own gain
    gain_db2: Floats

    def rows(self, which: Indices) -> "Evidence":
        return Evidence._make([column[which] for column in self])


def hearing(margin: Table) -> Table:
    """The chance that a pair is heard, from its level above the threshold in widths."""
    chance: Table = (np.tanh(margin / 2) + 1) * (0.5 - EXCEPTIONS) + EXCEPTIONS
    return chance


@dataclass
class RadioMap:
    """The arrays have a row for each of `nodes`: every anchor that was heard and every placed node."""

    propagation: Propagation
    cells: Places
    prior: Table  # the probability of each cell, for a node of which nothing else is known
    meshed: bool  # nodes other than anchors hear each other
    usual_dbm: float  # the median link
    shadowing_db2: float  # the noise of a link that no averaging removes
    fading_db2: float  # and the rest of its noise
    gain_db2: float  # the variance of the gains of nodes other than anchors
    hearing_width_db: float  # infinite if silence says nothing
    nodes: Sequence[str]
    places: Places
    gains_db: Floats
    doubt_db2: Floats  # the variance of each gain
    threshold_dbm: Floats  # the level at which half of a node's links are heard
    shared: float = field(default=1.0, kw_only=True)  # from 0 to 1: how far a tag's links err together
    unheard: float = field(default=0.0, kw_only=True)  # the share of the pairs of a tag and an anchor
    least_radius_m: float = field(default=0.0, kw_only=True)  # if the tags may reach well beyond the anchors

    @property
    def grid(self) -> Grid:
        return self.propagation.grid

    @cached_property
    def row(self) -> dict[str, int]:
        return {name: k for k, name in enumerate(self.nodes)}

    @property
    def noise_db2(self) -> float:
        return self.shadowing_db2 + self.fading_db2

    @property
    def knows_reach(self) -> bool:
        """Whether one missed packet tells where a node is not.

        It takes a mesh or many tags to learn each source's reach. With less, silence drives a tag far off.
        """
        return self.meshed or int(np.count_nonzero(self.places.anchored == 0)) > SAMPLE / 3

    @property
    def passing_prior(self) -> Table:
        """The prior for a node in transit."""
        return self.prior

    def with_anchors(self, names: Sequence[str], xy: Floats, floor: Indices) -> "RadioMap":
        """With rows for anchors first heard after the solve. Each is taken to be like the others."""
        usual, ones = np.flatnonzero(self.places.anchored), np.ones(len(names))
        height_m = np.median(self.places.z[usual] - self.grid.elevations[self.places.floor[usual]])
        added = Places.at(self.grid, xy, floor, height_m * ones, 0 * ones, ones > 0)
        return replace(
            self,
            nodes=(*self.nodes, *names),
            places=Places._make(map(np.concatenate, zip(self.places, added, strict=True))),
            gains_db=np.r_[self.gains_db, np.median(self.gains_db[usual]) * ones],
            doubt_db2=np.r_[self.doubt_db2, np.var(self.gains_db[usual]) * ones],
            threshold_dbm=np.r_[self.threshold_dbm, np.median(self.threshold_dbm[usual]) * ones],
        )

    def expected_dbm(self, sources: Indices, xy: Floats, floor: Indices) -> Floats:
        """(points, sources): what each source would read from a usual node at each (n, 2) point."""
        height_m, none = self.cells.z[0] - self.grid.elevations[0], np.zeros(len(xy))
        points = Places.at(self.grid, xy, floor, none + height_m, none, none > 0)
        level_dbm = self.propagation.path(self.places.rows((sources, None)), points).level_dbm
        expected: Floats = level_dbm.T + self.gains_db[sources]
        return expected

    def radius_near(self, xy: Floats) -> Floats:
        """For (n, 2) points, the radius of a mesh's nodes around each, whose errors a node there shares."""
        nodes = self.places.rows((self.places.anchored == 0) & self.meshed)
        if not len(nodes.x):
            return np.zeros(len(xy))
        x, y = (xy - self.grid.xy[0]).T[:, :, None]
        weight = ((x - nodes.x) ** 2 + (y - nodes.y) ** 2 + nodes.blur_m2) ** -2
        radius_m: Floats = np.sqrt(weight @ nodes.blur_m2 / weight.sum(axis=1) * -math.log(1 - COVERAGE))
        return radius_m

    def tables(self, sources: Indices, places: Places | None = None, cells: Places | None = None) -> Tables:
        """For these rows. `places` stands in for theirs if they have moved, and `cells` for the grid's."""
        places = self.places.rows(sources) if places is None else places
        path = self.propagation.path(places.rows((slice(None), None)), cells or self.cells)
        gain_db, doubt_db2, threshold_dbm = (
            values[sources, None].astype(np.float32)
            for values in (self.gains_db, self.doubt_db2, self.threshold_dbm)
        )
        stacked = np.empty((5, *path.level_dbm.shape), np.float32)
        precision, first, second, if_heard, if_silent = stacked
        np.divide(1, path.blur_db2 + (doubt_db2 + self.noise_db2), out=precision)
        level_db = path.level_dbm + (gain_db - self.usual_dbm)
        np.multiply(precision, level_db, out=first)
        np.multiply(first, level_db, out=second)
        if np.isfinite(self.hearing_width_db):
            width_db = (self.hearing_width_db**2 + self.gain_db2) ** 0.5  # the node's own gain is unknown
            chance = hearing((level_db + (self.usual_dbm - threshold_dbm)) / width_db)
            np.log(np.sqrt(precision) * chance, out=if_heard)
            np.log(1 - chance, out=if_silent)
        else:
            if_heard[:], if_silent[:] = np.log(precision) / 2, 0
        return Tables(stacked, self.usual_dbm)

    def evidence(self, level_dbm: Floats, silent: Flags, sources: Indices) -> Evidence:
        """Of nodes with usual gains. `level_dbm` is (n, sources), and NaN where unheard."""
        heard, silence = np.isfinite(level_dbm).astype(np.float32), silent.astype(np.float32)
        if not self.meshed:
            links = heard.sum(axis=1, keepdims=True)
            worth = sharing.independence(level_dbm - self.gains_db[sources], self.places.rows(sources))
            silence *= (worth.sum(axis=1, keepdims=True) / links.clip(1)) ** 2
            heard *= worth**self.shared
        none, level = np.zeros(len(heard)), np.nan_to_num(level_dbm).astype(np.float32)
        return Evidence(level, heard, silence, np.ones_like(heard), none, none + self.gain_db2)


class Misfit(NamedTuple):
    """Each is (n, cells)."""

    log_likelihood: Table
    excess_db: Table  # the weighted mean of level less expected level: its gain, by these links alone
    precision: Table  # of that


def misfit(tables: Tables, evidence: Evidence, gain_tails: Table | float = TAILS) -> Misfit:
    """A few matrix products score every node in every cell. Add `log(prior)` for a belief.

    A node's mean excess is judged as a gain, and the scatter about it as noise, each by a Student's t.
    """
    precisions, firsts, seconds, if_heard, if_silent = tables.stacked
    weight = evidence.heard * evidence.precision
    level_db = evidence.level_dbm - (evidence.gain_db[:, None] + tables.usual_dbm).astype(np.float32)
    weighted = weight * level_db
    powers = np.concatenate([weight, weighted, weighted * level_db])  # so that each table is read once
    precision, pull, squares = (powers @ precisions).reshape(3, len(weight), -1)
    expected, crossed = (powers[: 2 * len(weight)] @ firsts).reshape(2, len(weight), -1)
    pull -= expected
    precision += 1e-12
    excess_db = pull / precision
    squares += weight @ seconds - 2 * crossed - pull * excess_db
    shrunk = precision * evidence.gain_db2[:, None].astype(np.float32) + 1
    log_likelihood = np.log(squares.clip(0) + NOISE_TAILS) * (
        (evidence.heard.sum(axis=1, keepdims=True) + NOISE_TAILS - 1) / -2
    )
    log_likelihood -= (
        np.log(pull * excess_db / shrunk + gain_tails) * ((gain_tails + 1) / 2) + np.log(shrunk) / 2
    )
    log_likelihood += evidence.heard @ if_heard
    if evidence.silent.any():
        log_likelihood += evidence.silent @ if_silent
    return Misfit(log_likelihood, excess_db, precision)
