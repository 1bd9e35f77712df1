"""Learning a site from a mesh by Gibbs sampling: places are drawn and the map is fitted, in turn."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lorafix.arrays import Floats, Indices
from lorafix.locate import correlation
from lorafix.locate.belief import draw, normalised
from lorafix.locate.grid import Grid
from lorafix.locate.network import Network
from lorafix.locate.propagation import Propagation, Table
from lorafix.locate.radio_map import RadioMap, misfit
from lorafix.locate.sampler.calibration import Calibrator
from lorafix.locate.types import Options

SWEEPS = 60  # of which a third is burn-in
BLOCKS = 4  # of nodes, drawn one after another
REFIT = 3  # sweeps between fits of a map with a field, which are costly
BENT = 0.2  # the residuals' correlation in a building whose walls the map does not explain


class Learned(NamedTuple):
    radio_map: RadioMap  # the mean one, at the last draw's places
    beliefs: Table  # (other nodes, cells)
    bent: float  # from 0 to 1: how much of a building's bending is left in them


def learn(
    network: Network,
    grid: Grid,
    options: Options,
    start: tuple[Floats, Indices],
    prior: Table,
    shapes: int = 0,
) -> Learned:
    calibrator = Calibrator(network, grid, options, start, prior, np.zeros(network.size), shapes)
    radio_map, random, whole = calibrator.map, np.random.default_rng(0), np.ones((1, network.size))
    anchors = np.count_nonzero(network.anchored)
    evidence = radio_map.evidence(calibrator.level_dbm, calibrator.silent, calibrator.sources)
    beliefs, kept = np.zeros((network.size - anchors, len(grid)), np.float32), []
    calibrator.fit(radio_map.places, whole)
    # A sweep needs only a quarter of the lattice. With a field, beliefs are too sharp to skip cells.
    parts = [(np.arange(len(grid)), np.float32(1))] if shapes else grid.interleaved()
    for sweep in range(SWEEPS):
        offered, worth = parts[sweep % len(parts)]
        cells, log_prior = radio_map.cells.rows(offered), np.log(prior[offered] * worth + 1e-36)
        if not shapes or sweep % REFIT == 0:
            residual_db = calibrator.fit(radio_map.places, whole)[0]
            tables, moved = radio_map.tables(calibrator.sources, cells=cells), None
            evidence = evidence._replace(gain_db2=radio_map.gain_db2 + network.power_db2[anchors:])
        burnt_in = 3 * sweep >= SWEEPS
        for rows in np.array_split(random.permutation(len(beliefs)), min(BLOCKS, len(beliefs))):
            if moved is not None:
                tables.stacked[:, moved] = radio_map.tables(moved, cells=cells).stacked
            moved, own = anchors + rows, evidence.rows(rows)
            log_likelihood, excess_db, precision = misfit(tables, own)
            network.pin_floors(moved, log_likelihood, cells.floor)
            belief = normalised(log_likelihood + log_prior)
            drawn = draw(belief, 1, random.random(len(rows)))[:, 0]
            radio_map.places.put(moved, cells.rows(drawn))
            at = np.arange(len(rows)), drawn
            radio_map.gains_db[moved] = excess_db[at] / (1 + 1 / (precision[at] * own.gain_db2))
            if burnt_in:
                beliefs[rows[:, None], offered] += belief
        if burnt_in:
            kept.append((radio_map.propagation.values, radio_map.gains_db.copy()))
    values, gains_db = (np.mean(each, axis=0) for each in zip(*kept, strict=True))
    places = radio_map.places
    side_by_side = np.array([places.x + places.floor * 2 * np.ptp(places.x), places.y])  # the floors
    found, _ = correlation.measured(network, network.a, network.b, residual_db, side_by_side)
    return Learned(
        replace(radio_map, propagation=Propagation(grid, values), gains_db=gains_db),
        beliefs / len(kept),
        min(max(found / BENT, 0), 1) ** 2,
    )
