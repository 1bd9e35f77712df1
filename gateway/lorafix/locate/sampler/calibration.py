"""Fitting a radio map to the links, given where the nodes are: the model, gains, noise and thresholds."""

import math
from dataclasses import replace

import numpy as np

from lorafix.arrays import Floats, Indices
from lorafix.locate.graph import sums
from lorafix.locate.grid import Grid
from lorafix.locate.network import Network
from lorafix.locate.priors import EXPONENT_SHARE, GAIN_DB, HEIGHT_M, TAILS, WORTH
from lorafix.locate.propagation import (
    FIELD,
    HEIGHT,
    KIND,
    LEVEL,
    SLAB,
    SLOPE,
    WALL,
    Places,
    Propagation,
    Table,
)
from lorafix.locate.radio_map import RadioMap, hearing
from lorafix.locate.types import DB, USUAL_MODEL, Options

SLAB_DB, WALL_DB = (18.0, 6.0), (4.5, 3.0)  # priors, as centre and deviation
BETWEEN_WALLS = 2.2  # the usual exponent where walls have a loss of their own: near that of free space
FIELD_DB = 0.6  # the deviation of each term of the attenuation field


def _prior(network: Network, options: Options, zoned: float, shapes: int) -> Floats:
    """Centres and deviations of `Propagation.values`."""
    slope = DB * (USUAL_MODEL.exponent + zoned * (BETWEEN_WALLS - USUAL_MODEL.exponent))
    # Tags alone cannot calibrate a site: the more there are, the more surely they take walls for a model.
    loose = np.count_nonzero(~network.anchored) * (not network.meshed)
    damping = math.sqrt(1 + loose)
    rows = np.full((FIELD.start + shapes * (shapes + 1) // 2, 2), (0.0, FIELD_DB))
    rows[LEVEL] = (USUAL_MODEL.rssi_at_1m, 1e3) if options.rssi_at_1m is None else (options.rssi_at_1m, 1e-3)
    rows[SLOPE] = (slope, slope * EXPONENT_SHARE / damping)
    if options.exponent is not None:
        rows[SLOPE] = DB * options.exponent, 1e-3
    rows[HEIGHT] = math.log(HEIGHT_M / (10 if network.heights.any() else 1)), 1 / 2 / damping
    rows[[SLAB, WALL, KIND]] = SLAB_DB, WALL_DB, (0, GAIN_DB)
    return rows.T


def walled(radio_map: RadioMap) -> bool:
    """Whether the zones' edges are walls. Those of an open plan seem to take under half the usual loss."""
    return bool(radio_map.propagation.values[WALL] > WALL_DB[0] / 2)


class Calibrator:
    """Makes a radio map from the priors, and improves it in place. Anchors are the network's first nodes."""

    def __init__(
        self,
        network: Network,
        grid: Grid,
        options: Options,
        start: tuple[Floats, Indices],
        prior: Table,
        offset_db: Floats,
        shapes: int = 0,
    ) -> None:
        """`start` has each node's place and floor, and `offset_db` what its receiver is known to add."""
        self._network, self._offset_db = network, offset_db
        self._centre, self._deviation = _prior(network, options, grid.zoned, shapes)
        self._spreads_db2 = np.full(2, GAIN_DB**2)  # of the other nodes' gains, and of the anchors'
        self._threshold_dbm, self._own_db2 = network.floor_dbm, np.zeros(network.size)
        self._others = others = np.flatnonzero(~network.anchored)
        self.sources = np.arange(network.size - (not network.meshed) * len(others))
        self.level_dbm, self.silent = network.table(others, self.sources)
        blur_m2 = ~network.anchored * grid.step_m**2 / 6
        self.map = RadioMap(
            Propagation(grid, self._centre.copy()),
            Places.cells(grid, network.usual_height_m),
            prior,
            network.meshed,
            usual_dbm=float(np.median(network.rssi_dbm)),
            shadowing_db2=USUAL_MODEL.sigma**2,
            fading_db2=float(network.fading_db2.mean()),
            gain_db2=GAIN_DB**2,
            hearing_width_db=USUAL_MODEL.sigma if self.silent.any() else math.inf,
            nodes=network.names,
            places=Places.at(grid, *start, network.heights, blur_m2, network.anchored & network.mounted),
            gains_db=offset_db.copy(),
            doubt_db2=np.zeros(network.size),
            threshold_dbm=network.floor_dbm + offset_db,
        )

    def fit(self, places: Places, shares: Floats) -> Floats:
        """One step towards the best map for k draws of every node's place, end to end, with (k, n) shares.

        Returns the (k, pairs) residuals.
        """
        network, radio_map = self._network, self.map
        ends = _ends(places, shares, network.a, network.b)
        path, share = radio_map.propagation.path(*ends), shares[:, network.b]
        level_dbm, blur_db2 = path.level_dbm.reshape(share.shape), path.blur_db2.reshape(share.shape)
        residual_db: Floats = network.rssi_dbm - level_dbm - network.both(radio_map.gains_db)
        variance_db2 = radio_map.noise_db2 + self._own_db2[network.a] + blur_db2
        jacobian = radio_map.propagation.jacobian(*ends, path).astype(float)
        residual_db -= self._fit_levels(jacobian, share / variance_db2, residual_db)

        # What each link shows of the shadowing. Gains absorb some of it, and places about as much again.
        absorbed_db2 = radio_map.doubt_db2 * (2 - network.anchored)
        shown_db2 = residual_db**2 + network.both(absorbed_db2) - blur_db2 - radio_map.fading_db2
        weight = share * (1 - blur_db2 / variance_db2) ** 2  # a link to a large cell shows little
        total_db2 = np.vdot(weight, shown_db2).clip(0) + WORTH * USUAL_MODEL.sigma**2
        radio_map.shadowing_db2 = float(total_db2 / (weight.sum() + WORTH))
        if radio_map.grid.areas.zones:  # the losses of walls, floors, distance and height are in doubt too
            radio_map.doubt_db2 += 4 * radio_map.noise_db2 / len(network.a)
        if not network.meshed:  # an anchor behind an undrawn wall has more
            excess_db2 = (weight * (shown_db2 - radio_map.shadowing_db2)).sum(axis=0)
            own_db2 = sums(network.a, excess_db2, network.size) / (network.degree + WORTH**2)
            self._own_db2 = radio_map.shared**2 * own_db2.clip(-radio_map.shadowing_db2)
            radio_map.doubt_db2 += self._own_db2
        if self.silent.any():
            self._fit_hearing(places, shares)
        return residual_db

    def _fit_levels(self, jacobian: Floats, weight: Floats, residual_db: Floats) -> Floats:
        """A Gauss-Newton step in the model and all the gains. Returns the change in each link."""
        network, radio_map, old = self._network, self.map, self.map.propagation.values
        kind, gains_db = network.anchored.astype(np.intp), radio_map.gains_db - self._offset_db
        spread_db2 = self._spreads_db2[kind] + self._offset_db**2
        held = (TAILS + 1) / (TAILS * spread_db2 + gains_db**2)  # an exception, only loosely
        stiffness = np.r_[self._deviation**-2, held]
        weighted, pair_weight = jacobian.T * weight.ravel(), weight.sum(axis=0)
        across = np.array([network.total(row) for row in weighted.reshape(-1, *weight.shape).sum(axis=1)])
        among = np.diag(network.total(pair_weight))
        among[network.a, network.b] = among[network.b, network.a] = pair_weight
        matrix = np.block([[weighted @ jacobian, across], [across.T, among]]) + np.diag(stiffness)
        pull = np.r_[weighted @ residual_db.ravel(), network.total((weight * residual_db).sum(axis=0))]
        step = np.linalg.solve(matrix, pull - stiffness * np.r_[old - self._centre, gains_db])

        values, step_db = old + step[: len(old)], step[len(old) :]
        values[HEIGHT] = old[HEIGHT] + step[HEIGHT].clip(-self._deviation[HEIGHT], self._deviation[HEIGHT])
        values[[SLOPE, SLAB, WALL]] = values[[SLOPE, SLAB, WALL]].clip([DB, 0, 0])
        radio_map.propagation = replace(radio_map.propagation, values=values)
        radio_map.gains_db = radio_map.gains_db + step_db
        radio_map.doubt_db2 = 1 / matrix.diagonal()[len(old) :]
        scatter = sums(kind, held * ((gains_db + step_db) ** 2 + radio_map.doubt_db2), 2) * self._spreads_db2
        self._spreads_db2 = (scatter + WORTH * GAIN_DB**2) / (np.bincount(kind, minlength=2) + WORTH)
        radio_map.gain_db2 = float(self._spreads_db2[0])
        change_db: Floats = (jacobian @ (values - old)).reshape(weight.shape) + network.both(step_db)
        return change_db

    def _fit_hearing(self, places: Places, shares: Floats) -> None:
        """Newton steps of the logistic curve: its threshold and width, then each anchor's own threshold."""
        network, radio_map = self._network, self.map
        row, source = np.nonzero(np.isfinite(self.level_dbm) | self.silent)
        node, heard = self._others[row], ~self.silent[row, source]
        level_dbm = radio_map.propagation.path(*_ends(places, shares, node, source)).level_dbm
        level_dbm = level_dbm.reshape(len(shares), -1) + radio_map.gains_db[node] + radio_map.gains_db[source]
        for _ in range(2):
            width_db = radio_map.hearing_width_db
            above = (level_dbm - radio_map.threshold_dbm[source]) / width_db
            chance, steepness = hearing(above), hearing(above + 0.5) - hearing(above - 0.5)
            scaled = shares[:, node] * steepness / (chance * (1 - chance))
            weight, surprise = scaled * steepness, scaled * (heard - chance)
            # The unknowns are the threshold, in widths, and ln(width). Each has a prior of unit deviation.
            slopes = -np.stack([np.ones(above.size), above.ravel()])
            strain = (
                (network.floor_dbm - self._threshold_dbm) / width_db,
                math.log(USUAL_MODEL.sigma / width_db),
            )
            step = np.linalg.solve(
                slopes * weight.ravel() @ slopes.T + np.eye(2), slopes @ surprise.ravel() + strain
            )
            step /= max(abs(step[0]), 2 * abs(step[1]), 1)
            self._threshold_dbm += step[0] * width_db
            radio_map.threshold_dbm += step[0] * width_db
            radio_map.hearing_width_db *= math.exp(step[1])
            if not network.meshed:
                own, held = (
                    (radio_map.threshold_dbm - self._threshold_dbm - self._offset_db) / width_db,
                    (width_db / GAIN_DB) ** 2,
                )
                pull = sums(
                    source, (-weight * (step[0] + step[1] * above) - surprise).sum(axis=0), network.size
                )
                own = (pull - held * own) / (sums(source, weight.sum(axis=0), network.size) + held)
                radio_map.threshold_dbm += width_db * own.clip(-1, 1)


def _ends(places: Places, shares: Floats, a: Indices, b: Indices) -> tuple[Places, Places]:
    """The two ends of these pairs, in each draw."""
    first = np.arange(len(shares))[:, None] * shares.shape[1]
    return places.rows((first + a).ravel()), places.rows((first + b).ravel())
