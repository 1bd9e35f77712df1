"""Learning a site from tags, which only anchors hear: expectation-maximisation from their centroids."""

import numpy as np

from lorafix.arrays import Floats
from lorafix.locate import centroid, place_prior, placement, sharing
from lorafix.locate.belief import draw
from lorafix.locate.grid import Grid, in_core
from lorafix.locate.network import Network
from lorafix.locate.priors import ROUNDS, SAMPLE, WORTH
from lorafix.locate.radio_map import RadioMap
from lorafix.locate.sampler import extent
from lorafix.locate.sampler.calibration import Calibrator, walled
from lorafix.locate.types import Options

SURROUNDING_LINKS = 8.0  # a tag with many more on its floor is among its anchors, where a centroid is good
MISCALIBRATED_DB = 20.0  # no place makes an anchor's weakest links so much louder than the others'


def learn(network: Network, grid: Grid, options: Options) -> RadioMap:
    anchors, tags = np.flatnonzero(network.anchored), np.flatnonzero(~network.anchored)
    level_dbm = network.table(tags, anchors)[0]
    heard, offset_db = np.isfinite(level_dbm), _miscalibration(level_dbm)
    xy, floor = centroid.centroids(network, grid, level_dbm - offset_db)
    core = anchors[in_core(xy[anchors])]
    silent = 1 - heard.sum() / max(len(tags) * max(network.landmarks.shape[1], len(anchors)), 1)
    own_dbm = np.where(floor[tags, None] == floor[core], (level_dbm - offset_db)[:, core], np.nan)
    margins = extent.shares(grid, xy[core], floor[core], own_dbm, silent)
    usual = place_prior.usual(grid, xy[core], floor[core], margins, heard[:, core], silent)
    calibrator = Calibrator(network, grid, options, (xy, floor), usual, np.pad(offset_db, (0, len(tags))))
    radio_map = calibrator.map
    radio_map.shared, radio_map.unheard = float(not grid.areas.zones), float(silent)
    radio_map.least_radius_m = extent.least_radius_m(grid, xy[core], floor[core], margins) * (1 - silent)
    radio_map.least_radius_m *= len(tags) / (len(tags) + WORTH)  # a lone tag weighs the margins itself
    for _ in range(2):  # the first fit finds the noise by which the second weighs the links
        calibrator.fit(radio_map.places, np.ones((1, network.size)))
    if not len(tags):
        return radio_map

    # The first copy of the network stays at the centroids, since many free tags take walls for distance.
    links, count = network.degree / grid.shape[0], min(max(SAMPLE // len(tags), 2), 32)
    trust = links / (links + SURROUNDING_LINKS) * len(tags) / (len(tags) + WORTH)
    places = radio_map.places.rows(np.tile(np.arange(network.size), 1 + count))
    copies, random = network.size * np.arange(1, 1 + count), np.random.default_rng(0)

    def rounds() -> Floats:
        """Returns the draws' residuals."""
        stays = trust * margins[0] * (1 if radio_map.shared == 1 else 1 - grid.zoned)
        shares = np.vstack([stays, np.tile((1 - stays) / count, (count, 1))])
        for _ in range(ROUNDS):
            beliefs = np.zeros(len(grid), np.float32)
            for chunk, belief in placement.beliefs(radio_map, network, tags, network.anchored):
                cells = draw(belief, count, random.random(len(chunk)))
                places.put((chunk[:, None] + copies).ravel(), radio_map.cells.rows(cells.ravel()))
                beliefs += belief.sum(axis=0)
            radio_map.prior = place_prior.crowded(usual, beliefs, heard)
            residual_db = calibrator.fit(places, shares)
        return residual_db[1:]

    residual_db = rounds()
    if grid.areas.zones:  # their edges may be the obstacles that links share, or no walls at all
        table_db = np.zeros((count, network.size, len(anchors)))
        table_db[:, network.b, network.a] = residual_db
        strength = sharing.strength(
            level_dbm - radio_map.gains_db[anchors], radio_map.places.rows(anchors), table_db[:, tags]
        )
        radio_map.shared = strength if walled(radio_map) else 1.0
        if radio_map.shared:
            rounds()
    return radio_map


def _miscalibration(level_dbm: Floats) -> Floats:
    """For each anchor, an offset so large that even its weakest links are louder than the others' usual."""
    count = np.isfinite(level_dbm).sum(axis=0)
    if not (strays := count // 20).any():
        return np.zeros(len(count))
    weakest_dbm = np.sort(level_dbm, axis=0)[strays, np.arange(len(count))]
    offset_db = weakest_dbm - np.median(weakest_dbm[strays > 0])
    return np.where((strays > 0) & (offset_db > MISCALIBRATED_DB), offset_db, 0.0)
