"""From a probability for each cell of the grid to a position, radius, floor and zone."""

import math

import numpy as np

from lorafix.arrays import Flags, Floats, Indices
from lorafix.locate.areas import Areas
from lorafix.locate.grid import Grid
from lorafix.locate.position import NO_ZONE, ZONES_KEPT, Estimates
from lorafix.locate.priors import SAMPLE

COVERAGE = 0.95
MEDIAN_STEPS = 4
HOLLOW = 1.0  # nats of entropy below a Gaussian's of the same spread: it fills under 1/e of its ellipse


def normalised(log_belief: Floats) -> Floats:
    """Probabilities along the last axis, from their logarithms up to a constant."""
    belief: Floats = np.exp(np.maximum(log_belief - log_belief.max(axis=-1, keepdims=True), -60))
    belief /= belief.sum(axis=-1, keepdims=True)
    return belief


def draw(beliefs: Floats, count: int, offset: Floats | float = 0.5) -> Indices:
    """(n, count) cells, evenly spread over each row's probability. Each `offset` is between 0 and 1."""
    running, (rows, cells) = np.cumsum(beliefs, dtype=float), beliefs.shape
    high = running[cells - 1 :: cells]
    low = np.r_[0, high[:-1]]
    wanted = low + (high - low) * (np.arange(count)[:, None] + offset) / count
    drawn: Indices = np.searchsorted(running, wanted.T, "right") - np.arange(rows)[:, None] * cells
    return drawn.clip(max=cells - 1)


def summarise(grid: Grid, beliefs: Floats, focus: Floats | None = None) -> Estimates:
    """For (n, cells) probabilities. The position is the spatial median on the likeliest floor.

    `focus` weighs the cells for that median alone. The radius round it still holds the whole belief.
    """
    floors = _totals(beliefs, grid.floor, grid.shape[0])
    floor, cells = floors.argmax(axis=1), draw(beliefs, SAMPLE)
    (x, y), size_m = grid.xy.T[:, cells], grid.size_m[cells]
    on_floor = (grid.floor[cells] == floor[:, None]) + 1e-9
    focused = on_floor if focus is None else on_floor * np.take_along_axis(focus, cells, axis=1)
    weight, blur_m2 = focused / size_m, size_m**2 / 3  # so that the far frames do not pull the first guess
    for _ in range(MEDIAN_STEPS + 1):  # Weiszfeld's method
        xy = np.c_[_mean(weight, x), _mean(weight, y)]
        dx, dy = x - xy[:, :1], y - xy[:, 1:]
        away_m = np.sqrt(dx * dx + dy * dy + blur_m2)
        weight = focused / away_m
    radius_m = np.sort(away_m, axis=1)[:, math.ceil(COVERAGE * SAMPLE)]
    density = np.take_along_axis(beliefs, cells, axis=1) / size_m**2
    return Estimates(
        xy,
        radius_m,
        floor,
        floors.max(axis=1).clip(max=1),
        *likeliest_zones(_totals(beliefs, grid.zone + 1, len(grid.areas.zones) + 1)),
        (beliefs @ grid.on_site.astype(np.float32)).clip(max=1),
        _hollow(on_floor * (away_m <= radius_m[:, None]), dx, dy, density, size_m),
    )


def _mean(weight: Floats, values: Floats) -> Floats:
    mean: Floats = np.einsum("np,np->n", weight, values) / weight.sum(axis=1)
    return mean


def _totals(weights: Floats, labels: Indices, count: int) -> Floats:
    """(n, count): each row's weights, summed by label."""
    if count == 1:
        return np.ones((len(weights), 1))
    index = np.arange(len(weights))[:, None] * count + labels
    return np.bincount(index.ravel(), weights.ravel(), len(weights) * count).reshape(-1, count).astype(float)


def _hollow(weight: Floats, dx: Floats, dy: Floats, density: Floats, size_m: Floats) -> Flags:
    """Whether a belief is a ring or has several peaks, which leave most of its ellipse empty."""
    dx, dy = dx - _mean(weight, dx)[:, None], dy - _mean(weight, dy)[:, None]
    xx, yy, xy = (
        _mean(weight, each) for each in (dx * dx + size_m**2 / 12, dy * dy + size_m**2 / 12, dx * dy)
    )
    entropy = np.log(weight.mean(axis=1)) - _mean(weight, np.log(density))
    hollow: Flags = math.log(2 * math.pi * math.e) + np.log(xx * yy - xy**2) / 2 - entropy > HOLLOW
    return hollow


def likeliest_zones(shares: Floats) -> tuple[Indices, Floats]:
    """From (n, 1 + zones) probabilities, the first being that of no zone."""
    shares = np.pad(shares, ((0, 0), (0, ZONES_KEPT)))
    order = np.argsort(-shares, axis=1, kind="stable")[:, :ZONES_KEPT]
    kept = np.take_along_axis(shares, order, axis=1).clip(max=1)
    return np.where(kept > 0, order - 1, NO_ZONE), kept


def summarise_gaussians(
    areas: Areas, xy: Floats, radius95: Floats, floor: Indices, whole: bool = False
) -> Estimates:
    """For beliefs that are round, and may be far smaller than a cell. An anchor's has no radius.

    If these are the `whole` network, the box round them and the zones stands in for a missing outline.
    """
    found = Estimates.unlocated(len(xy))._replace(xy=xy, radius95=radius95, floor=floor)
    if not areas.zones and not any(each.outline for each in areas.floors):
        return found
    turn = np.arange(SAMPLE) * np.pi * (3 - np.sqrt(5))
    reach = np.sqrt(np.log(1 - (np.arange(SAMPLE) + 0.5) / SAMPLE) / math.log(1 - COVERAGE))
    points = xy[:, None] + radius95[:, None, None] * (reach * [np.cos(turn), np.sin(turn)]).T
    points, floors = points.reshape(-1, 2), np.repeat(floor, SAMPLE)
    inside = areas.on_site(points, floors).reshape(-1, SAMPLE)
    # A circle that reaches through the outer wall does not put a node outside.
    centred = areas.on_site(xy, floor) | (radius95 == 0)
    weight = np.where(centred[:, None], inside + 1e-3, 1.0)
    if whole and not areas.floors[0].outline:
        known = np.vstack([xy, *(zone.polygon for zone in areas.zones)])
        weight *= ((points >= known.min(axis=0)) & (points <= known.max(axis=0))).all(axis=1).reshape(
            -1, SAMPLE
        ) + 1e-3
    weight /= weight.sum(axis=1, keepdims=True)
    labels = areas.zone(points, floors).reshape(-1, SAMPLE) + 1
    if (exact := radius95 == 0).any():
        labels[exact] = areas.zone_or_edge(xy[exact], floor[exact])[:, None] + 1
    zones, shares = likeliest_zones(_totals(weight, labels, len(areas.zones) + 1))
    on_site = np.where(radius95 == 0, 1.0, (weight * inside).sum(axis=1))
    return found._replace(zones=zones, zone_probabilities=shares, on_site=on_site)
