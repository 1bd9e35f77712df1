"""Calibrating a site of tags from their walks.

A solve sees each tag at one place, which says little about the anchors' gains or the walls. A walk is many
places, each near the last. So the map is fitted again by expectation-maximisation, with a hidden Markov
model of each walk on the lattice.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lorafix.arrays import Floats, Indices
from lorafix.locate.belief import normalised
from lorafix.locate.diffusion import diffused
from lorafix.locate.grid import Grid
from lorafix.locate.propagation import LEVEL, SLAB, SLOPE, WALL, Table
from lorafix.locate.radio_map import RadioMap
from lorafix.locate.types import DB, Options
from lorafix.readings.columns import Readings

STEP_S, STEP_M = 3.0, 2.0  # of a walk, along each axis
STEPS = 16  # in one stretch of it
SLOWEST_S = 10.0  # between a tag's packets; a slower one's places say nothing of each other
MOST_READINGS, MOST_PARTS = 30_000, 300  # that are kept
MOST_CELLS = 800_000  # steps × cells that are fitted
ROUNDS = 12
DEVIATIONS = {LEVEL: 20.0, SLOPE: 2.0, WALL: 3.0, SLAB: 3.0}  # how far the fit may well be from the solve's
GAIN_DB = 1.5  # and each gain


class Trails:
    """A sample of whole stretches, the same on every run. Nodes go by their roster indices."""

    def __init__(self) -> None:
        self._parts: list[Readings] = []

    def add(self, readings: Readings) -> None:
        """From tags that are being followed, to anchors."""
        self._parts.append(readings)
        if len(self._parts) > MOST_PARTS:
            kept = Readings.joined(self._parts)
            self._parts = [_some(kept, len(np.unique(_stretch(kept))) * MOST_READINGS // max(len(kept), 1))]

    def readings(self, moved_s: Floats) -> Readings | None:
        """Of the tags that have been seen to move, as each anchor heard them from where it is now."""
        if not self._parts:
            return None
        kept = Readings.joined(self._parts)
        return kept.rows(np.isfinite(moved_s[kept.tx]) & (kept.time_s >= moved_s[kept.rx]))

    def forget(self, node: int) -> None:
        self._parts = [part.rows((part.tx != node) & (part.rx != node)) for part in self._parts]


class _Walks(NamedTuple):
    sources: Indices  # rows of the map
    tags: Indices
    tag: Indices  # of each stretch, into `tags`
    level_db: Table  # (steps, stretches, sources), over the map's usual level
    weight: Table  # the inverse of its variance; 0 where there is none


def refitted(radio_map: RadioMap, trails: Readings, fading_db: float, options: Options) -> RadioMap:
    """With a better model, and better gains for the anchors and the tags of these trails."""
    if (walks := _walks(radio_map, trails, fading_db)) is None:
        return radio_map
    sources, tags, tag, level_db, weight = walks
    cells, propagation = int(np.prod(radio_map.grid.shape)), radio_map.propagation
    ends = (
        radio_map.places.rows(sources.repeat(cells)),
        radio_map.cells.rows(np.tile(np.arange(cells), len(sources))),
    )
    given = {LEVEL: options.rssi_at_1m, SLOPE: options.exponent}
    free = [k for k in DEVIATIONS if given.get(k) is None]
    stiffness = np.r_[[DEVIATIONS[k] for k in free], np.full(len(sources), GAIN_DB)] ** -2.0
    change, gains_db = np.zeros(len(stiffness)), radio_map.gains_db.copy()
    for _ in range(ROUNDS):
        path = propagation.path(*ends)
        offset_db = (gains_db[sources, None] - radio_map.usual_dbm).astype(np.float32)
        expected_db = path.level_dbm.reshape(-1, cells) + offset_db
        weighted = weight * (level_db - gains_db[tags][tag, None].astype(np.float32))
        belief = _smoothed(weighted @ expected_db - weight @ (expected_db**2 / 2), radio_map.grid)

        # One Gauss-Newton step, in which each source and cell counts as one weighted reading.
        precision, pull = (np.tensordot(each, belief, ([0, 1], [0, 1])) for each in (weight, weighted))
        pull -= precision * expected_db
        slopes = propagation.jacobian(*ends, path)[:, free].astype(float)
        scaled = precision.reshape(-1, 1) * slopes
        cross = scaled.reshape(len(sources), cells, -1).sum(axis=1)
        normal = np.block([[scaled.T @ slopes, cross.T], [cross, np.diag(precision.sum(axis=1))]])
        gradient = np.r_[pull.ravel() @ slopes, pull.sum(axis=1)]
        change += np.linalg.solve(normal + np.diag(stiffness), gradient - stiffness * change)

        values = radio_map.propagation.values.copy()
        values[free] += change[: len(free)]
        values[[SLOPE, SLAB, WALL]] = values[[SLOPE, SLAB, WALL]].clip([DB, 0, 0])
        propagation = replace(propagation, values=values)
        gains_db[sources] = radio_map.gains_db[sources] + change[len(free) :]
        excess = np.bincount(tag, (weight * (level_db - belief @ expected_db.T)).sum(axis=(0, 2)))
        total = np.bincount(tag, weight.sum(axis=(0, 2))) + GAIN_DB**-2
        gains_db[tags] = (excess + radio_map.gains_db[tags] / GAIN_DB**2) / total
    return replace(radio_map, propagation=propagation, gains_db=gains_db)


def _walks(radio_map: RadioMap, trails: Readings, fading_db: float) -> _Walks | None:
    row = np.array([radio_map.row.get(name, -1) for name in trails.nodes])
    trails = trails.rows((row[trails.tx] >= 0) & (row[trails.rx] >= 0))
    trails = _some(trails, MOST_CELLS // (int(np.prod(radio_map.grid.shape)) * STEPS))
    if not len(trails):
        return None
    sources, source = np.unique(row[trails.rx], return_inverse=True)
    _, first, stretch = np.unique(_stretch(trails), return_index=True, return_inverse=True)
    shape = STEPS, len(first), len(sources)
    entry = np.ravel_multi_index(((trails.time_s // STEP_S % STEPS).astype(np.intp), stretch, source), shape)
    count, total_dbm = (
        np.bincount(entry, values, np.prod(shape)).reshape(shape) for values in (None, trails.level_dbm)
    )
    heard = np.count_nonzero(count, axis=0)
    # A link that is often lost shows only its louder readings.
    used = (count > 0) & (2 * heard >= heard.max(axis=1, keepdims=True))
    return _Walks(
        sources,
        *np.unique(row[trails.tx[first]], return_inverse=True),
        (total_dbm / count.clip(1) - radio_map.usual_dbm).astype(np.float32),
        (used / (radio_map.shadowing_db2 + fading_db**2 / count.clip(1))).astype(np.float32),
    )


def _smoothed(log_likelihood: Table, grid: Grid) -> Table:
    """The forward-backward algorithm, on (steps, stretches, cells of the lattice)."""
    likelihood = (
        normalised(np.where(grid.on_site[: log_likelihood.shape[2]], log_likelihood, -np.inf)) + 1e-12
    )
    step, passed = np.array([STEP_M / grid.step_m]), np.ones((STEPS, 2, *likelihood.shape[1:]), np.float32)
    for k in range(STEPS - 1):  # forwards and backwards at once
        seen = passed[k] * likelihood[[k, -1 - k]]
        seen /= seen.sum(axis=2, keepdims=True)
        passed[k + 1] = diffused(seen.reshape(-1, *grid.shape[1:]), step).reshape(seen.shape) + 1e-9
    belief: Table = passed[:, 0] * passed[::-1, 1] * likelihood
    belief /= belief.sum(axis=2, keepdims=True)
    return belief


def _stretch(readings: Readings) -> Indices:
    """A number for each reading's sender and stretch of time."""
    stretch: Indices = (readings.time_s // (STEP_S * STEPS)).astype(np.intp) << 16 | readings.tx
    return stretch


def _some(readings: Readings, most: int) -> Readings:
    """The readings of at most so many stretches."""
    stretches, stretch = np.unique(_stretch(readings), return_inverse=True)
    return readings.rows(np.random.default_rng(0).permutation(len(stretches))[stretch] < most)
