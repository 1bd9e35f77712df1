"""A network's placement by the sampler."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from lorafix.arrays import Flags, Floats
from lorafix.limits import FEWEST_ANCHORS
from lorafix.locate import place_prior, placement
from lorafix.locate.belief import summarise, summarise_gaussians
from lorafix.locate.drift import LEAST_BENT, bounded, drift_m
from lorafix.locate.grid import SHAPES, Grid, in_core
from lorafix.locate.network import Network
from lorafix.locate.placement import Placement
from lorafix.locate.position import Estimates
from lorafix.locate.priors import SAMPLE
from lorafix.locate.propagation import LEVEL, SLOPE
from lorafix.locate.radio_map import RadioMap
from lorafix.locate.sampler import mesh, storeys, tags
from lorafix.locate.sampler.calibration import walled
from lorafix.locate.types import DB, Model, Options

FIELD_PAIRS = 1500  # the fewest that show a building's attenuation field


def solve(network: Network, grid: Grid, options: Options, start: Placement | None = None) -> Placement:
    """A mesh on one floor goes on from its Gaussian fit, and within the region that this found."""
    sampled, anchored = _sampled(network), network.anchored
    part = network if sampled.all() else network.only(sampled)
    estimates, inherited_m = Estimates.unlocated(network.size), np.zeros(network.size)
    xy = network.anchors_xy.T[anchored] + network.origin
    estimates.put(anchored, summarise_gaussians(grid.areas, xy, np.zeros(len(xy)), network.floor[anchored]))
    if not network.meshed:
        radio_map, bent = tags.learn(part, grid, options), 0.0
    else:
        if start is not None:
            radio_map, beliefs, bent = _continued(start, sampled, part, grid, options)
        else:
            first_xy, floor, radius_m = storeys.first_places(network, grid, options)
            margins = place_prior.margin_shares(grid, xy, floor[anchored])
            prior = place_prior.usual(grid, xy, floor[anchored], margins)
            first = first_xy[sampled], floor[sampled]
            radio_map, beliefs, bent = mesh.learn(part, grid, options, first, prior)
            # The sampler keeps the slow errors of a wide mesh's start, unless walls mend them.
            inherited_m = radius_m * (not grid.areas.zones and not network.dense)
        estimates.put(sampled & ~anchored, summarise(grid, beliefs))
        if radio_map.propagation.shapes or not (grid.areas.zones and walled(radio_map)):
            bent = max(bent, LEAST_BENT * (1 if start else 2))  # floors explain less than a field does
            if start is not None:
                inherited_m = _inherited_m(start, estimates, sampled)
    radio_map = placement.widened(radio_map, network, sampled)
    placement.settle(radio_map, network, np.flatnonzero(np.isfinite(estimates.radius95)), estimates)
    placement.place_the_rest(radio_map, network, estimates)

    level_dbm, slope = radio_map.propagation.values[[LEVEL, SLOPE]].tolist()
    model = Model(
        level_dbm if options.rssi_at_1m is None else options.rssi_at_1m,
        slope / DB if options.exponent is None else options.exponent,
        math.sqrt(radio_map.noise_db2),
    )
    if start is not None and radio_map.propagation.shapes:  # the field takes over part of the path loss
        model = start.model
    correlated = start.correlated if start else float(network.meshed)
    drifted_m = drift_m(
        network, (estimates.xy - network.origin).T, model, bent, start.floppiness if start else 1
    )
    drifted_m = bounded(drifted_m, 2 * grid.half_diagonal_m, start.enclosed if start else grid.outlined)
    estimates.radius95[:] = np.hypot(estimates.radius95, np.hypot(drifted_m, inherited_m)) * ~anchored
    suspects = partial(_suspects, radio_map, network)
    result = Placement(network, estimates, radio_map.gains_db, model, lambda: radio_map, suspects, correlated)
    if start is not None:
        return replace(result, unmirrored=start.unmirrored)
    return replace(result, least_radius_m=radio_map.least_radius_m)


def _inherited_m(start: Placement, estimates: Estimates, sampled: Flags) -> Floats:
    """A field is as doubtful as it has moved the map. It keeps the map's size, which takes all four walls."""
    moved_m = np.linalg.norm((estimates.xy - start.estimates.xy)[sampled]) / math.sqrt(sampled.sum())
    return np.hypot(start.estimates.radius95 * (start.correlated * (1 - start.enclosed**4)), float(moved_m))


def _suspects(radio_map: RadioMap, network: Network) -> list[frozenset[str]]:
    """The two anchors, at most, that their own links would put farthest from where they are said to be."""
    anchors = np.flatnonzero(network.anchored)
    xy, off = network.anchors_xy.T[anchors], np.zeros(len(anchors))
    for chunk, belief in placement.beliefs(radio_map, network, anchors, ~network.released, as_anchors=True):
        found = summarise(radio_map.grid, belief)
        off[chunk] = np.hypot(*(found.xy - network.origin - xy[chunk]).T) / found.radius95
    # One or two loud links may be a clear line of sight, unless the anchor is far from all the others.
    stray = ~in_core(np.vstack([xy, network.landmarks.T]))[: len(xy)]
    off *= (network.degree[anchors] >= FEWEST_ANCHORS) | stray
    limit = math.sqrt(math.log10(10 + 3 * len(anchors)))  # among many, one strays by chance
    return [frozenset([network.names[k]]) for k in np.argsort(-off)[:2] if off[k] > limit]


def field_shows(start: Placement) -> bool:
    """Whether a building's attenuation field can be learned. It takes links from everywhere to everywhere."""
    return start.correlated > 0.5 and start.network.dense and len(start.network.a) >= FIELD_PAIRS


def _continued(start: Placement, sampled: Flags, part: Network, grid: Grid, options: Options) -> mesh.Learned:
    shapes, prior = SHAPES * field_shows(start), start.radio_map().prior
    if shapes:  # so many links that err together would outvote any odds against being just outside
        density = prior / grid.size_m**2
        prior = prior * ((density > density.max() / 2) | (grid.beyond > 1))
    first = start.estimates.xy[sampled], start.estimates.floor[sampled]
    learned = mesh.learn(part, grid, options, first, prior, shapes)
    return learned._replace(radio_map=replace(learned.radio_map, prior=start.radio_map().prior))


def _sampled(network: Network) -> Flags:
    """The anchors, and the others nearest to them in links. Their order among equals is as good as random."""
    eligible = network.meshed | ~network.released
    sampled = network.anchored.copy()
    while room := SAMPLE - np.count_nonzero(sampled & ~network.anchored):
        next_to = eligible & ~sampled & (network.total(sampled[network.a] != sampled[network.b]) > 0)
        if not next_to.any():
            break
        sampled[np.flatnonzero(next_to)[:room]] = True
    return sampled
