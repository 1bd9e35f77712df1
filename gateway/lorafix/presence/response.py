"""How a link responds to a body in each band around it, learned while people walk.

A body on the line weakens the link on average. One anywhere near it scatters the signal, which widens the
spread of its readings. Both are learned per band for the site, and the spread also per stream. A stream in a
deep fade starts out with a wider spread and a smaller drop.
"""

from typing import NamedTuple

import numpy as np

from lorafix.arrays import Floats, Indices
from lorafix.presence.baseline import Baseline, LinkChanges
from lorafix.presence.layout import BAND_EXCESS_M, NEAR_BAND, NOBODY, Layout

TAIL = 20.0  # degrees of freedom of the Student t that a change in dB follows
GLITCH_SHARE, GLITCH_DB = 0.004, 8.0  # the share and size of outliers from other causes, such as collisions
SHADOW_M = 0.1  # the excess path length over which a body's shadow fades
SCATTER_M = 0.7  # the same for half of the scattering; the other half has a long tail
DROP_DB = 2.0
DROP_PER_FADE = 0.2
SPREAD_DB2 = 16.0  # on a link of REFERENCE_M; a longer one has a wider Fresnel zone, so less
REFERENCE_M = 5.0
SPREAD_PER_FADE = 0.6  # dB of variance lost for each dB of fade level

# At any moment a pair responds in one of four ways: with one of these multiples of its learned spread, or
# as a single ray does, which a body simply blocks.
PAIR_GAINS = (0.2, 1.0, 4.0)
BLOCKED_DB = 7.0
BLOCKED_SIGMA_DB = 2.3
BLOCKED_M = 0.17  # the edge of the first Fresnel zone at 868 MHz
MIXES = np.array(  # the chances of the four ways, for each field of Ratios
    [(0.75, 0.2, 0.02, 0.03), (0.15, 0.04, 0.01, 0.8), (0.2, 0.4, 0.15, 0.25), (0.1, 0.4, 0.42, 0.08)]
)

STREAM_PRIOR = 10.0  # independent readings that the starting values are worth
SITE_PRIOR = 100.0
MEMORY = 20.0  # what has been learned never outweighs this many priors, so it can still change
MIN_GAIN = 0.05
MAX_MISFIT = 4.0  # a reading further out than two sigmas may be somebody else's doing
MEAN_MISFIT = 0.95  # what misfits so limited average when the spread is right

_NEAR = np.arange(NOBODY + 1) <= NEAR_BAND
_SHADOW = np.append(np.exp(-BAND_EXCESS_M / SHADOW_M), 0)
_BLOCKED = np.append(np.exp(-BAND_EXCESS_M / BLOCKED_M), 0)
_SCATTER = np.append((1 / (1 + 2 * BAND_EXCESS_M / SHADOW_M) + np.exp(-BAND_EXCESS_M / SCATTER_M)) / 2, 0)


class Ratios(NamedTuple):
    """(pairs, bands): log-likelihood ratios of a body in each band against the empty site."""

    faint: Floats  # for a person who changes the links less than was learned
    sharp: Floats  # for one who blocks the links they cross, and leaves the rest alone
    usual: Floats
    strong: Floats  # for one who changes them more


class Expected(NamedTuple):
    """(readings, bands): what a body in each band would do to each reading."""

    changes: LinkChanges
    drop_db: Floats
    scatter_db2: Floats

    def ratios(self, index: Indices, weight: Floats) -> Ratios:
        """Pool the readings of each pair, which `index` numbers from 0."""
        change_db, noise_db2 = self.changes.change_db[:, None], self.changes.noise_db2[:, None]
        cells = (index[:, None] * (NOBODY + 1) + np.arange(NOBODY + 1)).ravel()
        glitch = GLITCH_SHARE / GLITCH_DB / (1 + (change_db / GLITCH_DB) ** 2)
        empty = _log_density(change_db, noise_db2, glitch)
        ways = [(self.drop_db * min(gain, 1) ** 0.5, gain * self.scatter_db2) for gain in PAIR_GAINS]
        ways.append((BLOCKED_DB * _BLOCKED, (BLOCKED_SIGMA_DB * _BLOCKED) ** 2))
        pooled = []
        for drop_db, scatter_db2 in ways:
            log_ratio = _log_density(change_db + drop_db, noise_db2 + scatter_db2, glitch) - empty
            pooled.append(np.bincount(cells, (log_ratio * weight[:, None]).ravel()))
        peak = np.max(pooled, axis=0)
        mixed = peak + np.log(MIXES @ np.exp(pooled - peak))
        return Ratios(*mixed.reshape(len(MIXES), -1, NOBODY + 1))


class Response:
    def __init__(self) -> None:
        self._gain_sum, self._gain_weight, self._drop_sum_db, self._drop_weight = np.zeros((4, NOBODY + 1))

    def expect(self, changes: LinkChanges, baseline: Baseline, layout: Layout) -> Expected:
        streams, stream = baseline.streams, changes.stream
        spread_db2 = SPREAD_DB2 * 10 ** (-SPREAD_PER_FADE * changes.fade_db / 10)
        spread_db2 *= REFERENCE_M / layout.length_m[changes.pair].clip(REFERENCE_M / 2, REFERENCE_M * 2)
        spread_db2 *= _gain(streams["gain_sum"][stream], streams["gain_weight"][stream], STREAM_PRIOR)
        drop_db = np.outer(DROP_DB + DROP_PER_FADE * changes.fade_db, _SHADOW) + self._extra_drop_db()
        return Expected(changes, drop_db, np.outer(spread_db2, _SCATTER * self._site_gain()))

    def learn(self, expected: Expected, bands: Indices, weight: Floats, baseline: Baseline) -> None:
        """One step of Fisher scoring. `bands` (readings, draws) holds draws of where the nearest body was."""
        streams, changes = baseline.streams, expected.changes
        draws = np.arange(len(bands))[:, None] * (NOBODY + 1) + bands
        counts = np.bincount(draws.ravel(), minlength=expected.drop_db.size).reshape(-1, NOBODY + 1)
        chance = counts * (weight / bands.shape[1])[:, None]
        residual_db = changes.change_db[:, None] + expected.drop_db
        variance_db2 = changes.noise_db2[:, None] + expected.scatter_db2
        misfit, share = residual_db**2 / variance_db2, expected.scatter_db2 / variance_db2
        information = chance * share**2
        target = information + chance * share * (np.minimum(misfit, MAX_MISFIT) / MEAN_MISFIT - 1)

        stream, index = np.unique(changes.stream, return_inverse=True)
        total, count = streams["gain_sum"][stream], streams["gain_weight"][stream]
        added = np.bincount(index, target.sum(axis=1)) * _gain(total, count, STREAM_PRIOR)
        streams["gain_sum"][stream], streams["gain_weight"][stream] = _bounded(
            total + added, count + np.bincount(index, information.sum(axis=1)), STREAM_PRIOR
        )
        self._gain_sum, self._gain_weight = _bounded(
            self._gain_sum + target.sum(axis=0) * self._site_gain(),
            self._gain_weight + information.sum(axis=0),
            SITE_PRIOR,
        )
        chance *= _NEAR * (TAIL + 1) / (TAIL + misfit)
        self._drop_sum_db, self._drop_weight = _bounded(
            self._drop_sum_db + (chance * (self._extra_drop_db() - residual_db)).sum(axis=0),
            self._drop_weight + chance.sum(axis=0),
            SITE_PRIOR,
        )

    def _site_gain(self) -> Floats:
        return _gain(self._gain_sum, self._gain_weight, SITE_PRIOR)

    def _extra_drop_db(self) -> Floats:
        return np.asarray(self._drop_sum_db / (self._drop_weight + SITE_PRIOR))


def _log_density(residual_db: Floats, variance_db2: Floats, glitch: Floats) -> Floats:
    student = (1 + residual_db**2 / (TAIL * variance_db2)) ** (-(TAIL + 1) / 2) / np.sqrt(variance_db2)
    return np.asarray(np.log(student + glitch))


def _gain(total: Floats, weight: Floats, prior: float) -> Floats:
    return np.maximum((total + prior) / (weight + prior), MIN_GAIN)


def _bounded(total: Floats, weight: Floats, prior: float) -> tuple[Floats, Floats]:
    keep = MEMORY * prior / np.maximum(weight, MEMORY * prior)
    return total * keep, weight * keep
