"""From the levels at known places to fingerprints of the whole site."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lorafix.arrays import Flags, Floats
from lorafix.locate.references import hearing
from lorafix.locate.references.fingerprints import (
    USUAL_CORRELATION,
    USUAL_GAIN_DB,
    Fingerprints,
    Levels,
    log_student,
)
from lorafix.locate.references.places import chunks, group, squared_m2
from lorafix.locate.references.shadowing import Field, Residuals, fit_shadowing

MOST_GROUPS = 1500  # of references, for smoothing
SCREENINGS = 3  # wrong references blur the fit that tests them, so the test is repeated while it finds many
WRONG = 0.03  # the share of references that are expected to be wrong
NEAR = 0.1  # of the site's span: a reference that is out by less is treated as noisy, not as wrong
CORRELATION_WORTH = 200  # links, against which the usual correlation counts as much

PathLoss = Callable[[Floats], Floats]  # (places, anchors): the level by the path-loss model


class Visits(NamedTuple):
    places: Floats
    age: Floats  # from 0 for the newest to 1 for the oldest
    levels: Levels

    def rows(self, which: Flags) -> "Visits":
        return Visits(self.places[which], self.age[which], self.levels.rows(which))


class Lesson(NamedTuple):
    visits: Visits  # those that were believed, each with its device's gain taken out
    believed: Flags  # of all that were given
    gain_db: float  # how much the devices differed


class _Fit(NamedTuple):
    mean_dbm: Floats  # (cells, anchors)
    variance_db2: Floats
    surprise_db: Floats  # (visits, anchors): each link less what the other visits predict; 0 where unheard
    weight: Floats  # the inverse of its variance; 0 where unheard


def screen(visits: Visits, anchors: Floats, expected: PathLoss, span_m: float, anywhere: Floats) -> Lesson:
    """Leave out references whose levels fit some other place far better, and estimate each one's gain.

    `anywhere` is a sample of the places where a node might be.
    """
    believed, spread_db = np.ones(len(visits.age), bool), 0.0
    for _ in range(SCREENINGS):
        rivals = np.vstack([anywhere, visits.places[:: len(visits.age) // len(anywhere) + 1]])
        fit = _fit(visits, anchors, expected, span_m, rivals)
        gains_db, spread_db = _gains(fit)
        right = _odds_of_wrong(visits, fit, expected, rivals, NEAR * span_m) < 0
        levels = visits.levels._replace(dbm=visits.levels.dbm - gains_db[:, None])
        believed[believed] = right
        if right.mean() > 1 - WRONG or not right.any():
            return Lesson(visits._replace(levels=levels).rows(right), believed, spread_db)
        last, visits = visits._replace(levels=levels).rows(right), visits.rows(right)
    return Lesson(last, believed, spread_db)


def learn(lesson: Lesson, anchors: Floats, expected: PathLoss, span_m: float, cells: Floats) -> Fingerprints:
    levels, groups = lesson.visits.levels, group(lesson.visits.places, MOST_GROUPS)
    fit = _fit(lesson.visits, anchors, expected, span_m, cells)
    tried, heard = groups.sums(levels.tried), groups.sums(levels.heard)
    places = np.vstack([cells, groups.places])
    level_dbm = expected(places)
    log_odds = hearing.reach(tried, heard, level_dbm[len(cells) :], level_dbm)
    chance = hearing.smooth(groups, tried, heard, places, log_odds)[: len(cells)]
    gain_db = float(np.hypot(USUAL_GAIN_DB, lesson.gain_db))
    correlation = _correlation(fit, lesson.visits.places, expected, span_m)
    return Fingerprints(fit.mean_dbm, fit.variance_db2, chance, gain_db, correlation)


def _correlation(fit: _Fit, places: Floats, expected: PathLoss, span_m: float) -> float:
    """How far the errors of a node's links pull it the same way: Godambe's sandwich, as a design effect."""
    weight, pull, usual = fit.weight, np.zeros(len(places)), np.full(len(places), 1e-9)
    for step in np.eye(3)[:2] * NEAR * span_m / 3:
        slope_db = expected(places + step) - expected(places - step)
        slope_db -= np.average(slope_db, axis=1, weights=weight + 1e-12)[:, None]  # its gain takes that up
        pull += (weight * slope_db * fit.surprise_db).sum(axis=1) ** 2
        usual += (weight * slope_db**2).sum(axis=1)
    others = np.count_nonzero(weight, axis=1) - 1
    excess = (pull / usual - 1)[others > 0].sum()
    seen = (excess + CORRELATION_WORTH * USUAL_CORRELATION / 2) / (others.sum() + CORRELATION_WORTH)
    # Other days and other devices add to what the references show.
    return float(np.clip(seen, 0, USUAL_CORRELATION) + USUAL_CORRELATION / 2)


def _fit(visits: Visits, anchors: Floats, expected: PathLoss, span_m: float, cells: Floats) -> _Fit:
    heard = visits.levels.heard
    residual_db = visits.levels.dbm - expected(visits.places)
    links = [
        Residuals(anchor, visits.places[rows], visits.age[rows], residual_db[rows, k])
        for k, (anchor, rows) in enumerate(zip(anchors, heard.T, strict=True))
    ]
    model = fit_shadowing(links, span_m)
    fit = _Fit(expected(cells), np.empty((len(cells), len(anchors))), *np.zeros((2, *heard.shape)))
    for k, own in enumerate(links):
        field = Field(model, own)
        mean_db, fit.variance_db2[:, k] = field.at(cells)
        fit.mean_dbm[:, k] += mean_db
        fit.surprise_db[heard[:, k], k], fit.weight[heard[:, k], k] = (
            field.surprise_db,
            1 / field.surprise_db2,
        )
    return fit


def _gains(fit: _Fit) -> tuple[Floats, float]:
    """What each visit's links share, and its standard deviation, by expectation-maximisation."""
    total, precision = (fit.weight * fit.surprise_db).sum(axis=1), fit.weight.sum(axis=1)
    variance_db2 = USUAL_GAIN_DB**2
    for _ in range(20):
        doubt_db2 = 1 / (precision + 1 / variance_db2)
        variance_db2 = float(np.mean((total * doubt_db2) ** 2 + doubt_db2))
    return total * doubt_db2, variance_db2**0.5


def _odds_of_wrong(visits: Visits, fit: _Fit, expected: PathLoss, rivals: Floats, near_m: float) -> Floats:
    """The log odds that each visit was at one of the rival places, and not where it is said to have been."""
    levels, own_dbm = visits.levels, expected(visits.places)
    heard = levels.heard
    log_odds = hearing.reach(
        levels.tried.astype(float), heard.astype(float), own_dbm, np.vstack([own_dbm, expected(rivals)])
    )
    chance, rival_chance = np.split(hearing.logistic(log_odds).clip(*hearing.CHANCE_RANGE), [len(heard)])
    elsewhere = Fingerprints(fit.mean_dbm, fit.variance_db2, rival_chance)
    there = np.empty(len(heard))
    for rows in chunks(len(heard), len(rivals)):
        # Near its own place the map has been fitted to this very visit, so those rivals are no test.
        near = (squared_m2(visits.places[rows], rivals) < near_m**2) & (
            visits.places[rows, 2:] == rivals[:, 2]
        )
        there[rows] = np.logaddexp.reduce(elsewhere.log_likelihood(levels.rows(rows)) - 1e3 * near, axis=1)
    precision = fit.weight.sum(axis=1) + USUAL_GAIN_DB**-2
    weighted = fit.weight * fit.surprise_db
    squares = (weighted * fit.surprise_db).sum(axis=1) - weighted.sum(axis=1) ** 2 / precision
    rest = np.log(np.where(heard, chance * np.sqrt(fit.weight), 1 - chance * levels.tried)).sum(axis=1)
    here = log_student(squares, precision, rest, heard.sum(axis=1))
    odds: Floats = there - np.log(len(rivals)) - here + np.log(WRONG / (1 - WRONG))
    return odds
