"""How a link responds to a body in each band around it, learned while people walk.

A change in dB follows a Student t. A body on the line weakens the link on average; one anywhere near it
stirs its multipath, which widens the spread. Both are learned per band for the site, and the spread also
per stream. A stream in a deep fade starts out more easily stirred and less surely weakened (Wilson and
Patwari's fade level).
"""

import numpy as np

from gateway.arrays import Floats, Indices
from gateway.presence.baseline import Baseline, Changes
from gateway.presence.layout import BAND_EXCESS_M, NEAR_BAND, NOBODY, Layout

TAIL = 12.0  # degrees of freedom
SHADOW_M = 0.1  # the excess path length over which a body's shadow fades
STIR_M = 0.5  # the same for the multipath
DROP_DB = 2.0
DROP_PER_FADE = 0.2
SPREAD_DB2 = 16.0  # on a link of REFERENCE_M; a longer one has a wider Fresnel zone, so less
REFERENCE_M = 5.0
SPREAD_PER_FADE = 0.45  # dB of variance lost for each dB of fade level
STREAM_PRIOR = 10.0  # independent readings that the starting values are worth
SITE_PRIOR = 30.0
MEMORY = 20.0  # what has been learned never outweighs this many priors, so it can still change
MIN_GAIN = 0.05

_NEAR = np.arange(NOBODY + 1) <= NEAR_BAND
_SHADOW = np.append(np.exp(-BAND_EXCESS_M / SHADOW_M), 0)
_STIR = np.append((1 / (1 + BAND_EXCESS_M / SHADOW_M) + np.exp(-BAND_EXCESS_M / STIR_M)) / 2, 0)


class Response:
    def __init__(self) -> None:
        self._gain_sum, self._gain_weight, self._drop_sum_db, self._drop_weight = np.zeros((4, NOBODY + 1))

    def explain(self, changes: Changes, baseline: Baseline, layout: Layout) -> "Explanation":
        streams, stream = baseline.streams, changes.stream
        stream_gain = _gain(streams["gain_sum"][stream], streams["gain_weight"][stream], STREAM_PRIOR)
        site_gain = _gain(self._gain_sum, self._gain_weight, SITE_PRIOR)
        extra_drop_db = self._drop_sum_db / (self._drop_weight + SITE_PRIOR)
        spread_db2 = SPREAD_DB2 * 10 ** (-SPREAD_PER_FADE * changes.fade_db / 10)
        spread_db2 *= REFERENCE_M / layout.length_m[changes.pair].clip(REFERENCE_M / 2, REFERENCE_M * 2)
        drop_db = np.outer(DROP_DB + DROP_PER_FADE * changes.fade_db, _SHADOW) + extra_drop_db
        stirred_db2 = np.outer(spread_db2 * stream_gain, _STIR * site_gain)
        return Explanation(changes, drop_db, stirred_db2)

    def learn(self, explanation: "Explanation", bands: Indices, weight: Floats, baseline: Baseline) -> None:
        """One step of Fisher scoring. `bands` (readings, draws) holds draws of where the person was."""
        streams, changes = baseline.streams, explanation.changes
        draws = np.arange(len(bands))[:, None] * (NOBODY + 1) + bands
        chance = np.bincount(draws.ravel(), minlength=len(bands) * (NOBODY + 1)).reshape(-1, NOBODY + 1)
        chance = chance * (weight / bands.shape[1])[:, None]
        share = explanation.stirred_db2 / explanation.variance_db2
        trust = (TAIL + 1) / (TAIL + explanation.misfit)
        information = chance * share**2
        target = information + chance * share * (trust * explanation.misfit - 1)

        stream, index = np.unique(changes.stream, return_inverse=True)
        total, count = streams["gain_sum"][stream], streams["gain_weight"][stream]
        added = np.bincount(index, target.sum(axis=1)) * _gain(total, count, STREAM_PRIOR)
        streams["gain_sum"][stream], streams["gain_weight"][stream] = _bounded(
            total + added, count + np.bincount(index, information.sum(axis=1)), STREAM_PRIOR
        )
        added = target.sum(axis=0) * _gain(self._gain_sum, self._gain_weight, SITE_PRIOR)
        self._gain_sum, self._gain_weight = _bounded(
            self._gain_sum + added, self._gain_weight + information.sum(axis=0), SITE_PRIOR
        )
        chance *= trust
        extra_drop_db = self._drop_sum_db / (self._drop_weight + SITE_PRIOR) - explanation.residual_db
        self._drop_sum_db, self._drop_weight = _bounded(
            self._drop_sum_db + (chance * extra_drop_db).sum(axis=0) * _NEAR,
            self._drop_weight + chance.sum(axis=0),
            SITE_PRIOR,
        )


class Explanation:
    """Each reading under each band, as (readings, bands) arrays."""

    def __init__(self, changes: Changes, drop_db: Floats, stirred_db2: Floats) -> None:
        self.changes, self.stirred_db2 = changes, stirred_db2
        self.residual_db = changes.change_db[:, None] + drop_db
        self.variance_db2 = changes.noise_db2[:, None] + stirred_db2
        self.misfit = self.residual_db**2 / self.variance_db2
        log_density = -np.log(self.variance_db2) / 2 - (TAIL + 1) / 2 * np.log1p(self.misfit / TAIL)
        self.log_ratio: Floats = log_density - log_density[:, NOBODY:]  # against the empty site

    def by_pair(self, index: Indices, weight: Floats) -> Floats:
        """(pairs, bands): the weighted sums of `log_ratio` over the readings with each `index`."""
        cells = index[:, None] * (NOBODY + 1) + np.arange(NOBODY + 1)
        sums = np.bincount(cells.ravel(), (self.log_ratio * weight[:, None]).ravel())
        return np.asarray(sums, dtype=float).reshape(-1, NOBODY + 1)


def _gain(total: Floats, weight: Floats, prior: float) -> Floats:
    return np.maximum((total + prior) / (weight + prior), MIN_GAIN)


def _bounded(total: Floats, weight: Floats, prior: float) -> tuple[Floats, Floats]:
    keep = MEMORY * prior / np.maximum(weight, MEMORY * prior)
    return total * keep, weight * keep
