"""Following nodes in transit: an interacting multiple model filter that is updated on the radio map's grid.

Each model is a speed. It holds a Gaussian over position and velocity, which a Kalman step carries over any
length of time. The prediction is laid on the grid and multiplied by the likelihood of the new readings. That
is the node's belief, walls and floors included, and its moments go back into the Gaussians.
"""

from typing import NamedTuple, Self

import numpy as np

from lorafix.arrays import Floats
from lorafix.locate.belief import normalised
from lorafix.locate.grid import Grid
from lorafix.locate.position import Estimates

SPEEDS_M_S = np.array([0.1, 0.5, 1.4, 6.0])  # root mean square, from creeping to driving
SPEED_SHARES = np.array([0.1, 0.3, 0.55, 0.05])
LEG, SHORTEST_LEG_S = 0.6, 8.0  # a heading is kept for this share of the site's half diagonal, or this long
SPEED_HOLDS_S = 60.0
MOST_SPEED_CHANGE = 0.3  # the chance in one step, however long
STAIRS_S = 300.0  # the mean time between changes of floor
ANYWHERE_S = 300.0  # the mean time until a node is not where any of the speeds would take it
RADIUS_SIGMAS = 2.45  # radius95 of a round Gaussian

_MODELS = len(SPEEDS_M_S)


class Tracks(NamedTuple):
    """The filter's state for n nodes."""

    weight: Floats  # (n, models)
    mean: Floats  # (n, models, 4): x, y and their rates
    covariance: Floats  # (n, models, 4, 4)
    floors: Floats  # (n, floors): the probability of each
    log_density: Floats  # (n,): of the map's prior, where the node is; NaN before the first update

    @classmethod
    def leaving(cls, places: Estimates, floors: int) -> Self:
        """Nodes that set off from these places, at any speed. An unlocated one may be anywhere."""
        count = len(places.xy)
        mean, covariance = np.zeros((count, _MODELS, 4)), np.zeros((count, _MODELS, 4, 4))
        mean[..., :2] = np.nan_to_num(places.xy)[:, None]
        variance = (np.nan_to_num(places.radius95, nan=1e6) / RADIUS_SIGMAS) ** 2
        covariance[..., 0, 0] = covariance[..., 1, 1] = variance[:, None]
        covariance[..., 2, 2] = covariance[..., 3, 3] = SPEEDS_M_S**2 / 2
        sure = places.floor_probability[:, None]
        on = np.where(np.arange(floors) == places.floor[:, None], sure, (1 - sure) / max(floors - 1, 1))
        return cls(np.tile(SPEED_SHARES, (count, 1)), mean, covariance, on, np.full(count, np.nan))

    @classmethod
    def joined(cls, parts: list["Tracks"]) -> "Tracks":
        columns: list[Floats] = [np.concatenate(each) for each in zip(*parts, strict=True)]
        return Tracks(*columns)

    def row(self, k: int) -> "Tracks":
        return Tracks(*(column[k : k + 1].copy() for column in self))


def _predict(tracks: Tracks, grid: Grid, elapsed_s: Floats) -> Tracks:
    """Let each node change its speed and floor, and travel for its time."""
    change = np.minimum(elapsed_s / SPEED_HOLDS_S, MOST_SPEED_CHANGE)[:, None, None] + 1e-9
    switching = np.eye(_MODELS) * (1 - change) + change * SPEED_SHARES[:, None]  # (n, to, from)
    weight, mean, covariance = _mixed(tracks.weight[:, None] * switching, tracks.mean, tracks.covariance)

    # The velocity is an Ornstein-Uhlenbeck process, and the position its integral.
    leg_s = (LEG * grid.half_diagonal_m / SPEEDS_M_S).clip(SHORTEST_LEG_S)
    turns = elapsed_s[:, None] / leg_s
    lost = -np.expm1(-turns)
    step, noise = np.zeros((2, *covariance.shape))
    for x, v in ((0, 2), (1, 3)):
        step[..., x, x], step[..., x, v], step[..., v, v] = 1, leg_s * lost, 1 - lost
        noise[..., x, x] = leg_s**2 * (2 * (turns - lost) - lost**2).clip(0)
        noise[..., x, v] = noise[..., v, x] = leg_s * lost**2
        noise[..., v, v] = lost * (2 - lost)
    climbed = -np.expm1(-elapsed_s[:, None] / STAIRS_S)
    return Tracks(
        weight,
        (step @ mean[..., None])[..., 0],
        step @ covariance @ step.swapaxes(2, 3) + noise * (SPEEDS_M_S**2 / 2)[:, None, None],
        tracks.floors * (1 - climbed) + climbed / tracks.floors.shape[1],
        tracks.log_density,
    )


def update(
    tracks: Tracks, grid: Grid, log_prior: Floats, log_likelihood: Floats, elapsed_s: Floats
) -> tuple[Tracks, Floats]:
    """Move on in time and weigh (n, cells) logarithms. Returns the new state, and the beliefs."""
    before_m2 = tracks.covariance[..., 0, 0] + tracks.covariance[..., 1, 1]
    tracks = _predict(tracks, grid, elapsed_s)
    # The prior judges only the new step. Otherwise a node that is often heard would be drawn to its peaks.
    fresh = (1 - before_m2 / (tracks.covariance[..., 0, 0] + tracks.covariance[..., 1, 1])).clip(0)
    fresh[np.isnan(tracks.log_density)] = 1
    origin = grid.xy[0]
    x, y = (grid.xy - origin).T
    powers = np.array([np.ones(len(x)), x, y, x * x, x * y, y * y])
    log_area = 2 * np.log(grid.size_m)
    log_density = log_prior - log_area

    # What the grid sees is the position, blurred by the size of the cells there.
    centre = tracks.mean[..., :2] - origin
    middle = (tracks.weight[..., None] * centre).sum(axis=1)
    nearest = (powers[3] + powers[5] - 2 * middle @ powers[1:3]).argmin(axis=1)
    cell_m = grid.size_m[nearest]
    seen = tracks.covariance[..., :2, :2] + (cell_m**2 / 4)[:, None, None, None] * np.eye(2)
    inverse = np.linalg.inv(seen)
    pull = (inverse @ centre[..., None])[..., 0]
    quadratic = np.stack([-inverse[..., 0, 0] / 2, -inverse[..., 0, 1], -inverse[..., 1, 1] / 2], axis=-1)
    # A step to where nodes seldom are, such as off the site, is that much less likely (Metropolis's rule).
    here = np.where(
        np.isnan(tracks.log_density), log_density[np.arange(len(nearest)), nearest], tracks.log_density
    )
    allowed = np.minimum(log_density - here[:, None], 0)
    spread_over = np.log(tracks.floors + 1e-12)[:, grid.floor] + log_area
    prior = np.empty((len(centre), _MODELS + 1, len(x)))
    prior[:, :-1] = (
        np.concatenate([pull, quadratic], axis=-1) @ powers[1:]
        + spread_over[:, None]
        + fresh[..., None] * allowed[:, None]
    )
    prior[:, -1] = log_prior
    joint = normalised(prior) * normalised(log_likelihood)[:, None]

    sums = joint @ powers.T
    moments = sums[..., 1:] / sums[..., :1]
    weight = sums[..., 0] * np.c_[tracks.weight, (elapsed_s + 1) / ANYWHERE_S]
    weight /= weight.sum(axis=1, keepdims=True)
    belief: Floats = ((weight / sums[..., 0])[:, None] @ joint)[:, 0]
    belief *= np.exp(allowed * (1 - (tracks.weight * fresh).sum(axis=1, keepdims=True)))
    belief /= belief.sum(axis=1, keepdims=True)
    found = moments[..., :2]
    spread = moments[..., [[2, 3], [3, 4]]] - found[..., None] * found[..., None, :]

    # The velocity follows the position, by their covariance.
    gain = tracks.covariance[..., :2] @ inverse
    mean, covariance = np.zeros((len(centre), _MODELS + 1, 4)), np.zeros((len(centre), _MODELS + 1, 4, 4))
    mean[:, :-1] = tracks.mean + (gain @ (found[:, :-1] - centre)[..., None])[..., 0]
    covariance[:, :-1] = tracks.covariance + gain @ (spread[:, :-1] - seen) @ gain.swapaxes(2, 3)
    mean[:, -1, :2], covariance[:, -1, :2, :2] = found[:, -1] + origin, spread[:, -1]
    shares = weight[:, None] * np.c_[np.eye(_MODELS), SPEED_SHARES]
    floors = belief @ (grid.floor[:, None] == np.arange(tracks.floors.shape[1]))
    mixed = _mixed(shares + 1e-30, mean, covariance)
    return Tracks(*mixed, floors, (belief * log_density).sum(axis=1)), belief


def _mixed(joint: Floats, mean: Floats, covariance: Floats) -> tuple[Floats, Floats, Floats]:
    """One Gaussian for each row of the (n, to, from) weights, with the moments of that mixture."""
    weight = joint.sum(axis=2)
    share = joint / weight[..., None]
    mixed = share @ mean
    apart = mean[:, None] - mixed[:, :, None]
    within = (share @ covariance.reshape(*mean.shape[:2], 16)).reshape(*mixed.shape, 4)
    return weight, mixed, within + (share[..., None] * apart).swapaxes(2, 3) @ apart
