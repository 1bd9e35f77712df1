"""The error to expect of a tag that only anchors hear.

Levels are drawn for tags all over the site, and each tag is placed at the mean of its posterior over the
same cells. Unlike a bound from gradients, this sees mirror images, walls, silence and the site's edge.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from firmware_protocol import AirProfile
from lorafix.arrays import Floats, Indices
from lorafix.errors import InputError
from lorafix.locate.types import Model
from lorafix.readings.columns import REFERENCE_POWER_DBM
from lorafix.simulation.channel import Conditions
from lorafix.simulation.planning.layout import Accuracy, Design, outlined, round_the_edge
from lorafix.site.geometry import inside
from lorafix.site.model import Site

MAP_CELLS, MOST_CELLS = 200, 600  # on one floor, and on all
DRAWS = 3_000  # tags, over all cells
TRIAL_PLACES, TRIAL_DRAWS = 48, 1_000  # for the next anchor
# The solver has to learn the path loss and the anchors' gains, which costs as much as this much more noise.
CALIBRATION = 1.1


class Forecast(NamedTuple):
    """One floor, as a raster."""

    error_m: Floats  # (rows, columns) from the lowest y; NaN outside the outline
    x0: float  # the lower left corner
    y0: float
    pixel_m: float
    mean_error_m: float
    next_anchor: tuple[float, float]
    mean_error_with_next_m: float


class _Sums(NamedTuple):
    """Over some anchors, for (tags, cells)."""

    residuals: Floats  # of the links, in standard deviations
    log_likelihood: Floats  # without the tag's own gain
    links: Floats  # (tags, 1)


def forecast(site: Site, floor: int = 0, model: Model | None = None) -> Forecast:
    """For a site as it is being drawn, with any number of anchors. Raises InputError if it has no extent."""
    if (bounded := outlined(site)) is None:
        raise InputError("draw an outline or a room first, or place three anchors that are not in a line")
    conditions = Conditions()
    if model:
        loss_db = REFERENCE_POWER_DBM - model.rssi_at_1m
        conditions = Conditions(loss_db, model.exponent, shadowing_db=model.sigma)
    design = Design(bounded, len(site.anchors) + 1, AirProfile(), conditions, tags=1)
    if design.range_m < np.ptp(design.outlines[floor], axis=0).max() / 4:  # only a slower rate would reach
        design = replace(design, profile=AirProfile(spreading_factor=12))
    accuracy = predict_tags(design, floor)
    outline, pixel_m = design.outlines[floor], float(accuracy.cell_m[floor].min())
    low, high = outline.min(axis=0), outline.max(axis=0)
    pixel_m = max(pixel_m / 2, (high - low).max() / 100)
    centres = low + (np.indices(tuple(np.ceil((high - low) / pixel_m).astype(int))).T + 0.5) * pixel_m
    error_m = np.where(inside(outline, centres), accuracy.smoothed(centres, floor), np.nan)
    (x0, y0), (x, y, _) = low.tolist(), accuracy.next_anchor.tolist()
    return Forecast(error_m, x0, y0, pixel_m, accuracy.mean_error_m, (x, y), accuracy.mean_error_with_next_m)


def predict_tags(design: Design, only_floor: int | None = None) -> Accuracy:
    random, floors = np.random.default_rng(0), range(len(design.outlines))
    chosen = floors if only_floor is None else [only_floor]
    cells, cell_m = design.cells(min(MAP_CELLS, MOST_CELLS // len(chosen)), chosen)
    truth = np.arange(len(cells) * math.ceil(DRAWS / len(cells))) % len(cells)  # each tag's cell
    size_m = cell_m[cells[:, 2].astype(int)]
    gain_db = random.normal(0, design.conditions.gain_db, (len(truth), 1))
    sums = _sums(design, design.anchors, cells, truth, gain_db, random)
    errors_m = _errors_m(design, sums, cells, size_m, truth)

    # Every trial place sees the same tags and the same noise, so that small gains can be compared.
    count = max(TRIAL_PLACES // 2 // len(chosen), 4)
    trials = np.vstack([design.cells(count, chosen)[0], *(round_the_edge(design, k, count) for k in chosen)])
    some = np.arange(len(cells) * math.ceil(TRIAL_DRAWS / len(cells)))
    before, after_m = _Sums._make(part[some] for part in sums), []
    for trial in trials:
        more = _sums(design, trial[None], cells, truth[some], gain_db[some], np.random.default_rng(1))
        both = _Sums._make(map(np.add, before, more))
        after_m.append(_errors_m(design, both, cells, size_m, truth[some]).mean())
    best, mean_m = int(np.argmin(after_m)), float(errors_m.mean())
    with_next_m = mean_m * min(after_m[best] / errors_m[some].mean(), 1)
    by_cell_m = np.bincount(truth, errors_m) / np.bincount(truth)
    rough = Accuracy(mean_m, cells, cell_m, by_cell_m, trials[best], with_next_m)
    smooth_m = [rough.smoothed(cells[cells[:, 2] == k, :2], k) for k in chosen]
    return replace(rough, error_m=np.concatenate(smooth_m))


def _noise_db(design: Design) -> float:
    return CALIBRATION * math.hypot(design.conditions.shadowing_db, design.conditions.gain_db / 2, 0.3)


def _sums(
    design: Design, anchors: Floats, cells: Floats, truth: Indices, gain_db: Floats, random: Generator
) -> _Sums:
    noise_db = _noise_db(design)
    margin = (design.margin_db(anchors[:, None], cells) / noise_db).astype(np.float32)  # (anchors, cells)
    drawn = margin.T[truth] + gain_db / noise_db + random.normal(size=(len(truth), len(anchors)))
    heard = (drawn > 0).astype(np.float32)
    level = (heard * drawn).astype(np.float32)
    silent = -np.logaddexp(0, 1.702 * margin)  # within 0.01 of the normal distribution function
    residuals = level.sum(axis=1, keepdims=True) - heard @ margin
    log_likelihood = np.hstack([level, heard, 1 - heard]) @ np.vstack([margin, -(margin**2) / 2, silent])
    return _Sums(residuals, log_likelihood, heard.sum(axis=1, keepdims=True))


def _errors_m(design: Design, sums: _Sums, cells: Floats, size_m: Floats, truth: Indices) -> Floats:
    gain = (design.conditions.gain_db / _noise_db(design)) ** 2
    log_p = sums.log_likelihood + sums.residuals**2 * (gain / 2 / (1 + gain * sums.links))
    belief = np.exp(np.maximum(log_p - log_p.max(axis=1, keepdims=True), -40))
    xy = (cells[:, :2] - cells[0, :2]).astype(np.float32)
    found = belief @ xy / belief.sum(axis=1, keepdims=True)
    within_m2 = (size_m**2).sum(axis=1) / 24  # a tag is not at its cell's centre
    errors_m: Floats = np.sqrt(((found - xy[truth]) ** 2).sum(axis=1) + within_m2[truth])
    return errors_m
