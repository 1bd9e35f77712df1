"""Rival explanations of the links: from different starts, and with the anchors on the site's edge or not."""

import math
from dataclasses import dataclass, replace

import numpy as np

from lorafix.arrays import Floats
from lorafix.locate import correlation, symmetry
from lorafix.locate.correlation import DECISIVE
from lorafix.locate.gaussian import start
from lorafix.locate.gaussian.energy import GAIN, MARGINS, Objective
from lorafix.locate.gaussian.fit import TOLERANCE, Fit, first_state, settle
from lorafix.locate.gaussian.outline import LOOSE_MARGIN, WALL, Box, Outline, Polygon
from lorafix.locate.gaussian.pairs import Pairs
from lorafix.locate.network import Network
from lorafix.locate.priors import WORTH
from lorafix.locate.types import DB, USUAL_MODEL, Calibration, Options

CLOSE_FIT_DB = 1.5  # with so little noise, a grid is too coarse
# Signs that anchors were put round the edge. Each is worth SIGN_LOG_ODDS for a factor of e beyond these:
SPACING = 0.62  # the closest two anchors, over √(area / count); those dropped at random are closer
SWELLING = 0.15  # the mean margin that walls and uneven antennas give a map, as a share of its span
SIGN_LOG_ODDS = 14.0


@dataclass(frozen=True)
class Estimate:
    fit: Fit  # the likeliest
    correlated: float  # how strongly links err together
    shape: Floats  # (2, n): the layout by links alone
    unmirrored: frozenset[frozenset[str]]  # lines of anchors whose mirror image the links rule out
    free_xy: Floats  # (2, n): the layout if the anchors may stand anywhere
    edge_xy: Floats  # and if they stand round the edge
    on_edge: float = 0.0  # how likely that is

    @property
    def xy(self) -> Floats:
        return self.free_xy + self.on_edge * (self.edge_xy - self.free_xy)

    def refitted(self, fit: Fit) -> "Estimate":
        """With both layouts moved as the likeliest one has."""
        shift_m = fit.state.xy - self.fit.state.xy
        return replace(self, fit=fit, free_xy=self.free_xy + shift_m, edge_xy=self.edge_xy + shift_m)


def cold(
    network: Network, options: Options, polygon: Floats | None, previous: Calibration | None
) -> Estimate:
    """Within the (k, 2) `polygon`, if any. The `previous` layout stays unless another is clearly better."""
    shape, fit = _from_links(network, options, polygon)
    in_line = symmetry.thin(network.landmarks)
    if polygon is not None and network.dense and not in_line:
        fit = _better(fit, _from_centroids(fit, fit.objective.outline), 0)
    if previous is not None:
        fit = _better(_from_previous(fit, previous), fit, DECISIVE)
    correlated = _correlated(fit)
    if (trust := correlation.trust(correlated)) < 1 - TOLERANCE or not fit.objective.pairs.whole:
        fit = settle(replace(fit.objective, trust=trust), fit.state)
    fit, unmirrored = _weigh_mirror(fit)
    estimate = Estimate(fit, correlated, shape, unmirrored, fit.state.xy, fit.state.xy)
    # An anchor that was let go may have been a corner of the others' box.
    return _weigh_edge(estimate) if polygon is None and not (in_line or network.released.any()) else estimate


def fits_closely(network: Network, options: Options) -> bool:
    """Whether the links have under CLOSE_FIT_DB of noise."""
    return _from_links(network, options, None)[1].model().sigma < CLOSE_FIT_DB


def _first_slope(options: Options) -> float:
    return DB * (options.exponent or USUAL_MODEL.exponent)


def _from_links(network: Network, options: Options, polygon: Floats | None) -> tuple[Floats, Fit]:
    """The shape that the links alone suggest, and the fit from there."""
    slope = _first_slope(options)
    level = USUAL_MODEL.rssi_at_1m if options.rssi_at_1m is None else options.rssi_at_1m
    length, usual_m = start.lengths(network, slope), math.exp((level - network.median_dbm) / slope)
    shape = start.from_paths(network, length)
    xy = start.complete(network, start.pinned(network, shape, usual_m), length)
    span_m = max(network.span_m, 2 * math.hypot(*xy.std(axis=1)), 1)
    outline = Box.around(network.landmarks, span_m, LOOSE_MARGIN) if polygon is None else Polygon(polygon)
    objective = Objective(network, options, Pairs(network, xy), outline)
    return shape, settle(objective, first_state(objective, xy, slope))


def _from_previous(fit: Fit, previous: Calibration) -> Fit:
    """From the previous answer, if it covers most of the nodes. The rest start where `fit` has them."""
    network, xy = fit.objective.network, fit.state.xy.copy()
    still = np.flatnonzero(network.settled & ~network.anchored)
    kept = [k for k in still if network.names[k] in previous.positions]
    if 2 * len(kept) <= np.count_nonzero(~network.anchored):
        return fit
    xy[:, kept] = ([previous.positions[network.names[k]] for k in kept] - network.origin).T
    return _from_layout(fit, fit.objective.outline, xy)


def _from_centroids(fit: Fit, outline: Outline) -> Fit:
    objective, slope = replace(fit.objective, outline=outline), _first_slope(fit.objective.options)
    xy = start.centroids(objective.network, fit.state.xy, start.lengths(objective.network, slope))
    return settle(objective, first_state(objective, xy, slope))


def _from_layout(fit: Fit, outline: Outline, xy: Floats) -> Fit:
    """With the model that `fit` has learned."""
    nodes = np.vstack([xy, fit.state.nodes[GAIN:]])
    shared = np.append(fit.state.shared[:MARGINS], np.log(outline.first_margins_m(xy)))
    return settle(replace(fit.objective, outline=outline), fit.state._replace(nodes=nodes, shared=shared))


def _better(incumbent: Fit, rival: Fit, lead: float) -> Fit:
    return rival if rival.point.energy < incumbent.point.energy - lead else incumbent


def _correlated(fit: Fit) -> float:
    """Only shadowing can be shared, since each packet's fading is its own."""
    network, pairs = fit.objective.network, fit.objective.pairs
    strength = correlation.strength(network, pairs.a, pairs.b, fit.point.pull, fit.state.xy)
    return strength * fit.state.shadowing_db2 / (fit.state.shadowing_db2 + pairs.usual_fading_db2)


def _weigh_mirror(fit: Fit) -> tuple[Fit, frozenset[frozenset[str]]]:
    """Flip the largest part that hangs on a line of anchors, and keep the better side."""
    outline, xy = fit.objective.outline, fit.state.xy
    lines = [each for each in symmetry.find(fit.objective.network, xy) if each.normal is not None]
    if not lines:
        return fit, frozenset()
    line = max(lines, key=lambda each: each.members.sum())
    image = _from_layout(fit, outline, line.image(xy))
    # An image that slid back is no second solution. Links cannot tell the sides of a true line apart.
    returned = np.abs(image.state.xy - xy).sum() < np.abs(image.state.xy - line.image(xy)).sum()
    decided = returned or abs(image.point.energy - fit.point.energy) > DECISIVE
    told = decided and (isinstance(outline, Polygon) or not line.straight)
    return _better(fit, image, DECISIVE), frozenset([line.anchors] if told else [])


def _weigh_edge(estimate: Estimate) -> Estimate:
    """Fit again within the anchors' box, if they may have been put round the edge of the site."""
    free, correlated = estimate.fit, estimate.correlated
    network, span_m = free.objective.network, free.objective.network.span_m
    points = [1, 1j] @ network.landmarks
    closest_m = min(np.abs(points[:k] - points[k]).min() for k in range(1, len(points)))
    spacing = closest_m * math.sqrt(len(points) / np.ptp(network.landmarks, axis=1).prod())
    spaced, filled = SIGN_LOG_ODDS * np.log(
        [spacing / SPACING + 1e-9, SWELLING * span_m / free.state.margins_m.mean()]
    )
    if spaced < 0 or filled < -DECISIVE:
        return estimate
    box = Box.around(network.landmarks, span_m, WALL)
    if correlated < 1 / 2:
        edge = _from_layout(free, box, box.moved_in(free.state.xy))
    else:  # Walls have bent the layout. A dense mesh starts afresh, but a wide one would buckle if held in.
        edge = _from_centroids(free, box) if network.dense else free
    # Links that err together swell a map, so their case against the box is not heard.
    log_odds = min(spaced - (1 - correlated) * (edge.point.energy - free.point.energy), filled)
    proven = network.size / (network.size + WORTH)  # few nodes prove little
    return replace(
        estimate,
        fit=edge if log_odds > 0 else free,
        edge_xy=edge.state.xy + correlated * (box.moved_in(edge.state.xy) - edge.state.xy),
        on_edge=correlation.chance(log_odds) * proven,
    )
