"""Rival explanations of the links: from different starts, and with the anchors on the site's edge or not."""

import math
from dataclasses import dataclass, replace

import numpy as np

from lorafix.arrays import Floats
from lorafix.locate import correlation, edge, symmetry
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
SHARED_LINKS = 36.0  # links share a model's faults, so a map gains little from more than these to a node
SWELLING = 0.15  # the mean margin that walls and uneven antennas give a map, as a share of its span


@dataclass(frozen=True)
class Estimate:
    fit: Fit  # the likeliest
    correlated: float  # how strongly links err together
    shape: Floats  # (2, n): the layout by links alone
    unmirrored: frozenset[frozenset[str]]  # lines of anchors whose mirror image the links rule out
    free_xy: Floats  # (2, n): the layout if the anchors may stand anywhere
    boxed_xy: Floats  # and if the site ends at them, or not far beyond
    boxed: float = 0.0  # what that layout counts for
    on_edge: float = 0.0  # the chance that the site ends at them

    @property
    def xy(self) -> Floats:
        return self.free_xy + self.boxed * (self.boxed_xy - self.free_xy)

    @property
    def enclosed(self) -> float:
        """The chance that an outline or the anchors show where the site ends."""
        return 1.0 if isinstance(self.fit.objective.outline, Polygon) else self.on_edge

    def refitted(self, fit: Fit) -> "Estimate":
        """With both layouts moved as the likeliest one has."""
        shift_m = fit.state.xy - self.fit.state.xy
        return replace(self, fit=fit, free_xy=self.free_xy + shift_m, boxed_xy=self.boxed_xy + shift_m)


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
    if polygon is not None and correlated > 1 / 2 and not (network.dense or in_line):
        free = cold(network, options, None, previous)
        if free.fit.floppiness > 1:  # walls have stretched its chains, which would buckle if held in
            free_xy, boxed_xy = (
                np.where(network.anchored, xy, Polygon(polygon).moved_in(xy))
                for xy in (free.free_xy, free.boxed_xy)
            )
            return replace(free, free_xy=free_xy, boxed_xy=boxed_xy)
    if (trust := correlation.trust(correlated)) < 1 - TOLERANCE or not fit.objective.pairs.whole:
        fit = settle(replace(fit.objective, trust=trust), fit.state)
    fit, unmirrored = _weigh_mirror(fit, correlated)
    estimate = Estimate(fit, correlated, shape, unmirrored, fit.state.xy, fit.state.xy)
    return _boxed(estimate) if polygon is None and not in_line else estimate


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
    if polygon is not None:  # far outside, a wall's pull has no curvature, and Newton's steps would diverge
        xy = np.where(network.anchored, xy, outline.moved_in(xy))
    objective = Objective(network, options, Pairs(network, xy), outline)
    return shape, settle(objective, first_state(objective, xy, slope))


def _from_previous(fit: Fit, previous: Calibration) -> Fit:
    """From the previous answer, if it covers most of the nodes. The rest start where `fit` has them."""
    network, xy = fit.objective.network, fit.state.xy.copy()
    still = np.flatnonzero(network.settled & ~network.anchored)
    kept = [k for k in still if network.names[k] in previous.positions]
    # Footprints neither send nor listen, and no answer has them. They are turned and flipped with the rest.
    passive = ~(network.anchored | network.transmits | network.listens)
    passive[kept] = False
    if 2 * len(kept) <= np.count_nonzero(~network.anchored & ~passive):
        return fit
    xy[:, kept] = ([previous.positions[network.names[k]] for k in kept] - network.origin).T
    known, was = [*np.flatnonzero(network.anchored), *kept], np.c_[fit.state.xy.T, np.ones(network.size)]
    xy[:, passive] = (was[passive] @ np.linalg.lstsq(was[known], xy.T[known], rcond=None)[0]).T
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
    strength = correlation.strength(network, pairs.a, pairs.b, fit.point.pull, fit.state.xy, fit.model())
    return strength * fit.state.shadowing_db2 / (fit.state.shadowing_db2 + pairs.usual_fading_db2)


def _weigh_mirror(fit: Fit, correlated: float) -> tuple[Fit, frozenset[frozenset[str]]]:
    """Flip the largest part that hangs on a line of anchors, and keep the better side."""
    outline, xy = fit.objective.outline, fit.state.xy
    lines = [each for each in symmetry.find(fit.objective.network, xy) if each.normal is not None]
    if not lines:
        return fit, frozenset()
    line = max(lines, key=lambda each: each.members.sum())
    image = _from_layout(fit, outline, line.image(xy))
    # An image that slid back is no second solution. Links cannot tell the sides of a true line apart.
    returned = np.abs(image.state.xy - xy).sum() < np.abs(image.state.xy - line.image(xy)).sum()
    # In a building, either side may fit better by being folded or bent.
    decided = returned or (correlated < 1 / 2 and abs(image.point.energy - fit.point.energy) > DECISIVE)
    told = decided and (isinstance(outline, Polygon) or not line.straight)
    return _better(fit, image, DECISIVE), frozenset([line.anchors] if told else [])


def _signs_of_edge(free: Fit) -> tuple[float, float]:
    """Log odds that the anchors were put round the edge: by their spacing, and by the room beyond them."""
    network = free.objective.network
    if network.released.any():  # it may have been a corner of the others' box
        return -math.inf, -math.inf
    filled = edge.SIGN_LOG_ODDS * math.log(SWELLING * network.span_m / free.state.margins_m.mean())
    return edge.by_spacing(network.landmarks.T), filled


def _boxed(estimate: Estimate) -> Estimate:
    """Fit again within a tighter box, if the anchors may stand round the edge or the map may be swollen."""
    free, correlated = estimate.fit, estimate.correlated
    network, (spaced, filled) = free.objective.network, _signs_of_edge(free)
    box, deflated = Box.around(network.landmarks, network.span_m, WALL), 0.0
    if correlated > 1 / 2 and network.dense:
        # Links that err together swell a map, the more the rougher they are. So their case against the box
        # is not heard, and only part of the room that they ask for is given.
        on_edge = correlation.chance(min(spaced, filled))
        room_m = free.state.margins_m * (1 - free.model().relative_error ** 2) * (1 - on_edge)
        box = replace(box, offsets_m=box.offsets_m + room_m)
        boxed = _from_centroids(free, box)
        # A small mesh is hardly swollen, since its doubt draws it in.
        deflated = (1 - on_edge) * network.size / (network.size + SHARED_LINKS)
    elif spaced < 0 or filled < -DECISIVE:
        return estimate
    else:  # a wide mesh that walls have bent would buckle if it were held in
        boxed = _from_layout(free, box, box.moved_in(free.state.xy)) if correlated < 1 / 2 else free
        against = (1 - correlated) * (boxed.point.energy - free.point.energy)
        on_edge = correlation.chance(min(spaced - against, filled))
    proven = network.size / (network.size + WORTH)  # few nodes prove little
    return replace(
        estimate,
        fit=boxed if on_edge + deflated > 1 / 2 else free,
        boxed_xy=boxed.state.xy + correlated * (box.moved_in(boxed.state.xy) - boxed.state.xy),
        boxed=on_edge * proven + deflated,
        on_edge=on_edge * proven,
    )
