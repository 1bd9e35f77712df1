"""How far beyond its anchors a site of tags reaches, where no outline says so.

One tag cannot show this, since weak and far look alike. Many can: among the anchors, tags have much the same
mean level and each has a loudest anchor, while beyond them the mean falls and all anchors read alike. A fit
that starts among the anchors stays there, so each margin gets a small fit of its own.
"""

import math

import numpy as np

from lorafix.arrays import Floats, Indices
from lorafix.locate.belief import COVERAGE, normalised
from lorafix.locate.grid import Grid
from lorafix.locate.place_prior import MARGINS, margin_shares, spacing_m
from lorafix.locate.priors import EXPONENT_SHARE, GAIN_DB, HEIGHT_M, ROUNDS, SAMPLE, WORTH
from lorafix.locate.types import DB, USUAL_MODEL

SIDE = 12  # places along each side of a box


def shares(grid: Grid, anchors_xy: Floats, floor: Indices, level_dbm: Floats, silent: float) -> Floats:
    """The probability of each of MARGINS. The fits ignore silence, so much of it discounts them."""
    prior = margin_shares(grid, anchors_xy, floor)
    if prior[0] == 1:
        return prior
    evidence = _log_evidence(anchors_xy, level_dbm, MARGINS * grid.half_diagonal_m)
    return normalised(np.log(prior) + evidence * (1 - silent) ** 2)


def least_radius_m(grid: Grid, anchors_xy: Floats, floor: Indices, shares: Floats) -> float:
    """The one map that is learned suits the likeliest margin, but all the tags may lie in a wider one.

    Those are then placed among the nearest anchors, so both the distance beyond and their spacing count.
    """
    beyond, half_side = np.linspace(0, MARGINS[-1], SAMPLE), math.sqrt(1 / 2)  # as if the box were square
    farther = shares @ (1 - ((beyond + half_side) / (MARGINS[:, None] + half_side)) ** 2).clip(0)
    beyond_m = beyond[np.argmax(farther <= 1 - COVERAGE)] * grid.half_diagonal_m
    return 2 * math.sqrt(beyond_m * spacing_m(grid, anchors_xy, floor))


def _log_evidence(anchors_xy: Floats, level_dbm: Floats, margins_m: Floats) -> Floats:
    """For each margin, ln p(levels) up to a constant, if tags are spread evenly within it.

    `level_dbm` is (tags, anchors), and NaN where unheard. Below, the axes are margins, tags and places.
    """
    level_dbm = level_dbm[np.isfinite(level_dbm).sum(axis=1) > 1]
    if not len(level_dbm):
        return np.zeros(len(margins_m))
    heard = np.isfinite(level_dbm).astype(float)
    links, level_db = heard.sum(axis=1, keepdims=True), np.nan_to_num(level_dbm - np.nanmean(level_dbm))
    log_d = _log_distances(anchors_xy, margins_m)
    mean_log_d = heard @ log_d / links
    spread_log_d = heard @ log_d**2 - links * mean_log_d**2

    usual = np.array([DB * USUAL_MODEL.exponent, USUAL_MODEL.sigma**2, GAIN_DB**2])
    slope, noise_db2, gain_db2 = usual[:, None, None, None] * np.ones((len(margins_m), 1, 1))
    stiffness = (EXPONENT_SHARE * usual[0]) ** -2
    common_db, gains_db = 0 * slope, level_db.sum(axis=0) / (heard.sum(axis=0) + WORTH) + 0 * slope
    for _ in range(ROUNDS):
        # A tag's mean residual is its gain, and the scatter about that is noise.
        mean_db = ((level_db - gains_db) * heard).sum(axis=2, keepdims=True) / links
        contrast_db = (level_db - gains_db - mean_db) * heard
        crossed, mean_db2 = contrast_db @ log_d, gain_db2 + noise_db2 / links
        scatter = (contrast_db**2).sum(axis=2, keepdims=True) + slope * (2 * crossed + slope * spread_log_d)
        own_db = mean_db - common_db + slope * mean_log_d
        misfit = scatter / noise_db2 + own_db**2 / mean_db2
        least = misfit.min(axis=2, keepdims=True)
        belief = np.exp((least - misfit) / 2)
        total = belief.sum(axis=2, keepdims=True)
        belief /= total
        cost = _sum(least - 2 * np.log(total) + (links - 1) * np.log(noise_db2) + np.log(mean_db2))
        cost += stiffness * (slope - usual[0]) ** 2 + WORTH * _sum(gains_db**2) / noise_db2
        for variance, centre in ((noise_db2, usual[1]), (gain_db2, usual[2])):
            cost += WORTH * (centre / variance + np.log(variance))

        # The M step, one unknown after another.
        weight, told = belief / mean_db2, gain_db2 / mean_db2
        common_db = common_db + _sum(weight * own_db) / _sum(weight)
        gain_db2 = (_sum(belief * (own_db * told) ** 2) + WORTH * usual[2]) / (_sum(told) + WORTH)
        noise_db2 = (_sum(belief * scatter) + WORTH * usual[1]) / ((links - 1).sum() + WORTH)
        pull = _sum(belief * crossed / noise_db2 + weight * (mean_db - common_db) * mean_log_d)
        curvature = _sum(belief * spread_log_d / noise_db2 + weight * mean_log_d**2)
        slope = ((stiffness * usual[0] - pull) / (stiffness + curvature)).clip(DB)
        expected = belief @ log_d.transpose(0, 2, 1) - (belief * mean_log_d).sum(axis=2, keepdims=True)
        left_db = (contrast_db + slope * expected * heard).sum(axis=1, keepdims=True)
        gains_db = gains_db + (left_db - WORTH * gains_db) / (heard.sum(axis=0) + WORTH)
    evidence: Floats = cost.ravel() / -2
    return evidence


def _log_distances(anchors_xy: Floats, margins_m: Floats) -> Floats:
    """From each anchor to a lattice over each margin's box, less that margin's mean."""
    low, high = anchors_xy.min(axis=0), anchors_xy.max(axis=0)
    step_m = (high - low + 2 * margins_m[:, None])[:, None] / SIDE
    places = (low + high) / 2 + (np.c_[np.divmod(np.arange(SIDE**2), SIDE)] - (SIDE - 1) / 2) * step_m
    blur_m2 = (step_m**2).sum(axis=2, keepdims=True) / 12 + HEIGHT_M**2
    log_d = np.log(((places[:, None] - anchors_xy[:, None]) ** 2).sum(axis=3) + blur_m2) / 2
    centred: Floats = log_d - log_d.mean(axis=(1, 2), keepdims=True)
    return centred


def _sum(values: Floats) -> Floats:
    """For each margin."""
    total: Floats = values.sum(axis=(1, 2), keepdims=True)
    return total
