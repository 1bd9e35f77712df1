"""Where a node is likely to be before its own links are seen: a probability for each cell of the grid."""

import numpy as np

from lorafix.arrays import Flags, Floats, Indices
from lorafix.locate import edge
from lorafix.locate.correlation import chance
from lorafix.locate.grid import Grid
from lorafix.locate.priors import EXCEPTIONS, SAMPLE
from lorafix.locate.propagation import Table

# Anchors are mostly put on a building's walls, which bound its nodes. Outdoors, nodes lie well beyond them.
OUTDOORS_M = 500.0  # the half diagonal of a site with as many nodes beyond its anchors as among them
UNENCLOSED = 1 / 3  # the odds that a site of any size reaches a little way past its anchors
MARGINS = (2.0 ** np.arange(6) - 1) / 5  # how far it may, in half diagonals of their box


def spacing_m(grid: Grid, anchors_xy: Floats, floor: Indices) -> float:
    """The usual distance from an anchor to the second nearest on its floor."""
    apart_m = np.hypot(*(anchors_xy[:200, None] - anchors_xy).T).T
    apart_m[floor[:200, None] != floor] = np.inf
    second_m = np.sort(apart_m, axis=1)[:, min(2, len(anchors_xy) - 1)]
    return float(np.clip(np.median(second_m), grid.step_m, grid.half_diagonal_m))


def within(grid: Grid, density: Flags | Floats) -> Table:
    """By this density, but for the few nodes that are away. Their chance of being past r falls as 1 / r."""
    away = (~grid.on_site | (grid.beyond > 0)) / (grid.beyond + 0.5) ** 3
    masses = np.array([density, away], float) * grid.size_m**2 + 1e-30
    return np.asarray(np.array([1 - EXCEPTIONS, EXCEPTIONS]) / masses.sum(axis=1) @ masses, np.float32)


def margin_shares(grid: Grid, anchors_xy: Floats, floor: Indices) -> Floats:
    """The probability of each of MARGINS. Zones show where a building is, and a line encloses nothing."""
    in_line = np.ptp(anchors_xy, axis=0).min() < grid.step_m
    odds = UNENCLOSED * (1 + int(in_line)) * (1 - grid.zoned) * (not grid.outlined)
    # A few anchors that are unevenly spaced were not put round the edge. Many cover the site either way.
    sparse = _sparse(grid, anchors_xy)
    odds /= max(chance(edge.by_spacing(anchors_xy, floor)), EXCEPTIONS) ** sparse
    shares = np.r_[1, odds / (1 + MARGINS[1:] / (2 * sparse)) ** 2]
    return np.asarray(shares / shares.sum())


def _sparse(grid: Grid, anchors_xy: Floats) -> float:
    """1 for up to four anchors a floor. Whoever puts up more covers more of the site."""
    return min(4 * grid.shape[0] / len(anchors_xy), 1)


def usual(
    grid: Grid,
    anchors_xy: Floats,
    floor: Indices,
    shares: Floats,
    heard: Flags | None = None,
    silent: float = 0,
) -> Table:
    """Even within the outline. Without one, even within each of MARGINS, by their `shares`.

    `heard` is (nodes, anchors). The larger the share of pairs that are `silent`, the more surely nodes are
    near the busy anchors.
    """
    narrow = min((np.ptp(anchors_xy, axis=0).min() + grid.step_m) / grid.half_diagonal_m, 1)
    reach = _sparse(grid, anchors_xy) * narrow * np.sqrt(grid.half_diagonal_m / OUTDOORS_M)
    enclosed = within(grid, grid.on_site * (1 + grid.beyond / reach) ** -4)
    if heard is not None and heard.any():
        x, y = ((grid.xy[:, k] - anchors_xy[:, k, None]).astype(np.float32) for k in (0, 1))
        squared = (x * x + y * y) / (spacing_m(grid, anchors_xy, floor) / 2) ** 2
        near = np.exp(-squared.clip(max=60)) * (grid.floor == floor[:, None])
        busy = (heard / heard.sum(axis=1, keepdims=True).clip(1)).sum(axis=0)
        nearby = silent / (1 + UNENCLOSED * len(heard) / SAMPLE)  # many tags show their own places
        enclosed += nearby * (within(grid, grid.on_site * (busy @ near)) - enclosed)
    wider = [within(grid, grid.on_site / (1 + (grid.beyond / margin) ** 6)) for margin in MARGINS[1:]]
    prior: Table = shares.astype(np.float32) @ np.array([enclosed, *wider])
    return prior


def crowded(prior: Table, beliefs: Table, heard: Flags) -> Table:
    """Drawn towards the sum of the nodes' `beliefs`. That tells only on a site far wider than radio range."""
    worth = float(1 - heard.mean()) ** 2
    crowded: Table = (worth * beliefs + SAMPLE * prior) / (worth * len(heard) + SAMPLE)
    return crowded
