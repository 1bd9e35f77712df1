"""A network's placement by the Gaussian fit. The grid checks the nodes that a Gaussian may not describe."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from lorafix.arrays import Flags, Floats, Indices
from lorafix.limits import FEWEST_ANCHORS
from lorafix.locate import place_prior, placement
from lorafix.locate.areas import Areas
from lorafix.locate.belief import summarise, summarise_gaussians
from lorafix.locate.gaussian import search, suspects
from lorafix.locate.gaussian.energy import GAIN, HEIGHT, LOG_VARIANCE
from lorafix.locate.gaussian.fit import Fit, settle
from lorafix.locate.gaussian.likelihood import LOGISTIC
from lorafix.locate.gaussian.outline import Box
from lorafix.locate.gaussian.radius import gaussian_radius
from lorafix.locate.grid import Grid
from lorafix.locate.network import Network
from lorafix.locate.placement import Placement
from lorafix.locate.position import NO_ZONE, Estimates
from lorafix.locate.priors import EXCEPTIONS, GAIN_DB, RARE
from lorafix.locate.propagation import Places, Propagation
from lorafix.locate.radio_map import RadioMap
from lorafix.locate.types import DB, Calibration, Options


def solve(
    network: Network, areas: Areas, grid: Callable[[], Grid], options: Options, previous: Calibration | None
) -> Placement:
    outline = areas.floors[0].outline
    polygon = None if outline is None else np.array(outline, dtype=float) - network.origin
    estimate = search.cold(network, options, polygon, previous)
    checked, found, best_xy, cell_m = _on_grid(estimate.fit, grid)
    astray = np.hypot(*(best_xy - estimate.fit.state.xy[:, checked])) > np.maximum(
        2 * cell_m, found.radius95 / 2
    )
    if astray.any() and (fit := _moved(estimate.fit, checked[astray], best_xy[:, astray], cell_m[astray])):
        estimate = estimate.refitted(fit)
        checked, found, _, cell_m = _on_grid(fit, grid)
    xy, radius_m = estimate.xy.T + network.origin, gaussian_radius(estimate)
    estimates = summarise_gaussians(areas, xy, radius_m, np.zeros(network.size, dtype=np.intp), whole=True)
    apart_m = np.hypot(*(found.xy - xy[checked]).T)
    resolved = np.maximum(found.radius95 / 3, apart_m) > cell_m  # the grid says nothing finer than its cells
    wider = resolved & (found.ambiguous | (found.radius95 + apart_m > 2 * radius_m[checked]))
    estimates.put(checked[wider], found.rows(wider))

    @cache
    def radio_map() -> RadioMap:
        made = _radio_map(estimate.fit, grid(), estimate.boxed > 1 / 2, estimate.on_edge)
        placement.settle(made, network, np.arange(network.size), estimates)
        return made

    return Placement(
        network,
        estimates,
        estimate.fit.state.nodes[GAIN],
        estimate.fit.model(),
        radio_map,
        lambda: suspects.find(estimate),
        estimate.correlated,
        estimate.unmirrored,
        estimate.enclosed,
        estimate.fit.floppiness,
    )


def _silence_tells(fit: Fit) -> bool:
    """Whether pairs go unheard because they are far apart, and seldom for other reasons."""
    return len(fit.objective.pairs.a) > len(fit.objective.network.a) and fit.state.missed < RARE * EXCEPTIONS


def _doubtful(fit: Fit) -> Indices:
    """Nodes with few links or a poor fit, and those whose gain may stand in for being far away."""
    network, pairs, point = fit.objective.network, fit.objective.pairs, fit.point
    squares = np.minimum(point.residual_db**2 / point.noise_db2, (2 * RARE) ** 2)
    squares[pairs.measured :] *= (point.residual_db[pairs.measured :] * pairs.side > 0) * _silence_tells(fit)
    odd = np.maximum(pairs.total(squares) / network.degree, np.abs(fit.state.nodes[GAIN]) / GAIN_DB) > RARE
    few = network.degree <= FEWEST_ANCHORS + 1  # with one link to spare, a second place may fit
    return np.flatnonzero((odd | few) & ~network.anchored)


def _on_grid(fit: Fit, grid: Callable[[], Grid]) -> tuple[Indices, Estimates, Floats, Floats]:
    """The doubtful nodes, the grid's estimates of them, and their best cells' (2, k) places and sizes."""
    network, nodes = fit.objective.network, _doubtful(fit)
    found, best_xy, cell_m = Estimates.unlocated(len(nodes)), np.zeros((len(nodes), 2)), np.zeros(len(nodes))
    if len(nodes):
        radio_map, cells = _radio_map(fit, grid()), grid()
        for chunk, belief in placement.beliefs(radio_map, network, nodes, np.ones(network.size, dtype=bool)):
            rows, peak = np.searchsorted(nodes, chunk), (belief / cells.size_m**2).argmax(axis=1)
            found.put(rows, summarise(cells, belief))
            cell_m[rows], best_xy[rows] = cells.size_m[peak], cells.xy[peak] - network.origin
    return nodes, found, best_xy.T, cell_m


def _moved(fit: Fit, nodes: Indices, xy: Floats, cell_m: Floats) -> Fit | None:
    """The fit with these nodes started afresh from these places, if it gains by that."""
    table = fit.state.nodes.copy()
    table[:GAIN, nodes], table[GAIN, nodes], table[LOG_VARIANCE, nodes] = xy, 0, 2 * np.log(cell_m)
    trial = settle(fit.objective, fit.state._replace(nodes=table))
    return trial if trial.point.energy < fit.point.energy else None


def _density(fit: Fit, grid: Grid, boxed: bool, on_edge: float) -> Flags | Floats:
    """Even within the outline, or else within the box that the nodes were found to fill.

    Zones beyond that box count too, unless the site ends at the anchors and they were drawn generously.
    """
    if grid.outlined or not isinstance(box := fit.objective.outline, Box):
        return grid.on_site
    margins_m = 0 if boxed else fit.state.margins_m + box.usual_m
    beyond_m = box.beyond((grid.xy - fit.objective.network.origin).T, margins_m)[0].max(axis=0)
    return np.where(beyond_m < grid.size_m / 2, 1.0, (grid.zone != NO_ZONE) * (1 - on_edge))


def _radio_map(fit: Fit, grid: Grid, boxed: bool = False, on_edge: float = 0.0) -> RadioMap:
    network, state, model = fit.objective.network, fit.state, fit.model()
    heights_m = network.heights - math.sqrt(state.shared[HEIGHT]) * network.unlevelled
    values = np.array([model.rssi_at_1m, DB * model.exponent, -10, 0, 0, 0])
    floor, loose = np.zeros(network.size, dtype=np.intp), ~network.anchored
    return RadioMap(
        Propagation(grid, values),
        Places.cells(grid, float(np.median(heights_m[loose])) if loose.any() else 0),
        place_prior.within(grid, _density(fit, grid, boxed, on_edge)),
        network.meshed,
        usual_dbm=network.median_dbm,
        shadowing_db2=state.shadowing_db2,
        fading_db2=fit.objective.pairs.usual_fading_db2,
        gain_db2=state.gain_db2,
        hearing_width_db=LOGISTIC * math.hypot(model.sigma, GAIN_DB) if _silence_tells(fit) else math.inf,
        nodes=network.names,
        places=Places.at(
            grid, state.xy.T + network.origin, floor, heights_m, 2 * fit.point.variance_m2, network.anchored
        ),
        gains_db=state.nodes[GAIN].copy(),
        doubt_db2=np.zeros(network.size),
        threshold_dbm=network.floor_dbm - network.power_db,
    )
