"""Each anchor's departure from the path-loss model, as a Gaussian process over places.

The covariance is a sum of fixed shapes. Their variances are shared by all anchors, and chosen by
restricted maximum likelihood (Rasmussen and Williams, Gaussian Processes for Machine Learning, ch. 5).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lorafix.arrays import Floats
from lorafix.locate.propagation import Table
from lorafix.locate.references.places import chunks, group, squared_m2

SHAPES = 5  # of the field. Two more variances follow them: drift with age, and noise
DRIFT, NOISE = SHAPES, SHAPES + 1
# What is assumed of each before any reference, and how many readings that assumption is worth.
USUAL_DB = np.array([*[1.6] * SHAPES, 0.7, 3.5])
USUAL_WORTH = np.array([*[1.0] * SHAPES, 1.0, 6.0])
TREND_DB = np.array([20.0, 3.0, 6.0, 6.0])  # doubt of the level, its fall per e-fold, one floor and a second
PATCH = 0.06  # a length on the plan, as a share of the site's span
RELATIVE = 0.3  # a length as a share of the distance from the anchor
RAY_RAD = 0.15  # the width of the shadow that an obstacle casts
FITTED_PLACES, FITTED_ANCHORS, ROUNDS = 120, 32, 12  # for choosing the variances
MOST_GROUPS = 400  # of places, for one anchor


class Residuals(NamedTuple):
    """One anchor's links."""

    anchor: Floats  # x, y, floor
    places: Floats
    age: Floats  # from 0 for the survey's newest reference to 1 for its oldest
    residual_db: Floats


@dataclass(frozen=True)
class Shadowing:
    span_m: float
    variances_db2: Floats
    trend_db: Floats  # the correction of the path-loss model that all anchors share

    def trend(self, anchor: Floats, places: Floats) -> Floats:
        return _terms(anchor, places, self.span_m) @ self.trend_db

    def covariance(self, anchor: Floats, first: Floats, second: Floats) -> Floats:
        weights = self.variances_db2[:SHAPES].astype(np.float32)
        shapes = _shapes(anchor, first, second, self.span_m)
        return np.asarray(sum(weight * shape for weight, shape in zip(weights, shapes, strict=True)))

    def variance(self, anchor: Floats, places: Floats) -> Floats:
        """Of one reading, where no reference is near."""
        log_range, variances = _terms(anchor, places, self.span_m)[:, 1], self.variances_db2
        total: Floats = variances[:SHAPES].sum() + variances[1] * (log_range**2 - 1) + variances[NOISE]
        return total


class Field:
    """What one anchor's links say of the level at any place, as it is now."""

    def __init__(self, model: Shadowing, heard: Residuals) -> None:
        self._model, self._anchor = model, heard.anchor
        groups = group(heard.places, MOST_GROUPS)
        self._places = groups.places
        residual_db = heard.residual_db - model.trend(heard.anchor, heard.places)
        mean_db, age = groups.sums(np.c_[residual_db, heard.age]).T / groups.weight
        noise_db2 = model.variances_db2[NOISE]
        mean_db2 = noise_db2 / groups.weight
        covariance = model.covariance(heard.anchor, self._places, self._places) + np.diag(mean_db2)
        covariance += model.variances_db2[DRIFT] * _drift(self._places, age, model.span_m)
        self._precision = np.linalg.inv(covariance)
        self._weights = self._precision @ mean_db

        # Each link's error, and that error's variance, had it been left out.
        leverage = ((1 - mean_db2 * self._precision.diagonal()) / groups.weight)[groups.label]
        self.surprise_db = (residual_db - (mean_db - mean_db2 * self._weights)[groups.label]) / (1 - leverage)
        self.surprise_db2 = noise_db2 / (1 - leverage)

    def at(self, places: Floats) -> tuple[Floats, Floats]:
        """The mean and variance of a reading's residual."""
        mean_db = self._model.trend(self._anchor, places)
        variance_db2 = self._model.variance(self._anchor, places)
        precision = self._precision.astype(np.float32)
        for rows in chunks(len(places), len(self._places)):
            shared = self._model.covariance(self._anchor, places[rows], self._places)
            mean_db[rows] += shared @ self._weights
            variance_db2[rows] -= np.einsum("pg,pg->p", shared @ precision, shared)
        return mean_db, variance_db2.clip(self._model.variances_db2[NOISE])


def fit_shadowing(anchors: list[Residuals], span_m: float) -> Shadowing:
    """From an even sample of the links of the anchors that have most."""
    samples = []
    for heard in sorted(anchors, key=lambda each: -len(each.age))[:FITTED_ANCHORS]:
        if count := min(len(heard.age), FITTED_PLACES):
            places, age, residual_db = (
                column[np.arange(count) * len(column) // count] for column in heard[1:]
            )
            shapes = [
                *_shapes(heard.anchor, places, places, span_m),
                _drift(places, age, span_m),
                np.eye(count),
            ]
            stack = np.array(np.broadcast_arrays(*shapes), np.float32).reshape(len(shapes), -1)
            samples.append((stack, _terms(heard.anchor, places, span_m), residual_db))

    variances, trend_db = USUAL_DB**2, np.zeros(len(TREND_DB))
    for _ in range(ROUNDS):
        precisions = [
            np.linalg.inv((variances.astype(np.float32) @ stack).reshape(len(terms), -1).astype(float))
            for stack, terms, _ in samples
        ]
        information, score = np.diag(TREND_DB**-2), np.zeros(len(TREND_DB))
        for precision, (_, terms, residual_db) in zip(precisions, samples, strict=True):
            information += terms.T @ precision @ terms
            score += terms.T @ precision @ residual_db
        doubt = np.linalg.inv(information)
        trend_db = doubt @ score
        # At the maximum, each shape explains as much of the residuals as it is expected to.
        explained, expected = USUAL_WORTH * USUAL_DB**2 / variances**2, USUAL_WORTH / variances
        for precision, (stack, terms, residual_db) in zip(precisions, samples, strict=True):
            weights, spent = precision @ (residual_db - terms @ trend_db), precision @ terms
            explained += stack @ np.outer(weights, weights).astype(np.float32).ravel()
            expected += stack @ (precision - spent @ doubt @ spent.T).astype(np.float32).ravel()
        variances = variances * np.clip(explained / expected, 0.25, 4)
    return Shadowing(span_m, variances, trend_db)


def _polar(anchor: Floats, places: Floats, span_m: float) -> tuple[Floats, Floats]:
    """Range in fifths of the span, kept from zero as the anchor's height would, and direction."""
    offset = (places[:, :2] - anchor[:2]) / (span_m / 5)
    reach = np.sqrt((offset**2).sum(axis=1) + 0.05**2)
    return reach, offset / reach[:, None]


def _terms(anchor: Floats, places: Floats, span_m: float) -> Floats:
    slabs = abs(places[:, 2] - anchor[2])
    terms: Floats = np.c_[
        np.ones(len(places)), np.log(_polar(anchor, places, span_m)[0]), slabs >= 1, slabs >= 2
    ]
    return terms


def _matern(distance: Floats) -> Floats:
    distance = np.minimum(distance, 30)  # subnormal numbers are slow
    return (1 + distance) * np.exp(-distance)


def _shapes(anchor: Floats, first: Floats, second: Floats, span_m: float) -> Iterator[Table]:
    """The correlation between every pair of places, under each cause of shadowing in turn."""
    (reach, way), (other_reach, other_way) = (
        (part.astype(np.float32) for part in _polar(anchor, places, span_m)) for places in (first, second)
    )
    apart = np.sqrt(squared_m2(way * reach[:, None], other_way * other_reach[:, None]))
    log_reach, other_log = np.log(reach)[:, None], np.log(other_reach)
    same_floor = (first[:, 2:] == second[:, 2]).astype(np.float32)
    yield np.ones((1, 1), np.float32)  # the anchor's gain
    yield log_reach * other_log  # its own exponent
    yield _matern(apart / (3 * PATCH)) * same_floor
    yield _matern(apart / (RELATIVE * np.sqrt(reach[:, None] * other_reach))) * same_floor
    yield (
        _matern(np.sqrt(squared_m2(way, other_way) / RAY_RAD**2 + (log_reach - other_log) ** 2)) * same_floor
    )


def _drift(places: Floats, age: Floats, span_m: float) -> Floats:
    """A random walk back from the present, of the anchor's gain and of the building, in equal parts."""
    nearby = _matern(np.sqrt(squared_m2(places, places)) / (PATCH * span_m / 2))
    drift: Floats = np.minimum.outer(age, age) * (1 + nearby) / 2
    return drift
