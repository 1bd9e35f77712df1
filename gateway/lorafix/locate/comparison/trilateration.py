"""Positions from squared ranges to anchors, in closed form."""

from collections.abc import Mapping

import numpy as np

from lorafix.arrays import Flags, Floats, Indices
from lorafix.limits import MAX_COORDINATE_M
from lorafix.locate.symmetry import NEGLIGIBLE
from lorafix.locate.types import Links, Model


def anchor_positions(links: Links, anchors: Mapping[str, tuple[float, float]]) -> tuple[Floats, Flags]:
    """A position for every node, NaN except at anchors, and which nodes are anchors."""
    xy = np.array([anchors.get(node, (np.nan, np.nan)) for node in links.nodes], dtype=float).reshape(-1, 2)
    return xy, ~np.isnan(xy[:, 0])


def squared_ranges(links: Links, model: Model) -> tuple[Indices, Indices, Floats]:
    """Both ends and the squared range of each heard pair, from its mean RSSI over both directions."""
    size = len(links.nodes)
    keys = np.minimum(links.tx, links.rx) * size + np.maximum(links.tx, links.rx)
    pairs, pair = np.unique(keys, return_inverse=True)
    rssi_dbm = np.bincount(pair, links.count * links.rssi_dbm) / np.bincount(pair, links.count)
    most = np.log10(MAX_COORDINATE_M)  # keeps powers of a range finite under any model
    decades = np.clip((model.rssi_at_1m - rssi_dbm) / (10 * model.exponent), -most, most)
    return pairs // size, pairs % size, 100.0**decades


def linear(anchors_xy: Floats, squared_m2: Floats) -> Floats:
    """Equation 4 of the matrix-completion paper: (m, 2) anchors and (k, m) squared ranges give (k, 2).

    All NaN if the anchors lie in a line.
    """
    offsets = anchors_xy[1:] - anchors_xy[:1]
    if len(offsets) < 2 or np.linalg.matrix_rank(offsets, rtol=NEGLIGIBLE) < 2:
        return np.full((len(squared_m2), 2), np.nan)
    sides = ((offsets**2).sum(axis=1) - squared_m2[:, 1:] + squared_m2[:, :1]) / 2
    xy: Floats = anchors_xy[0] + sides @ np.linalg.pinv(offsets).T
    return xy


def weighted(size: int, node: Indices, origins_xy: Floats, squared_m2: Floats, weights: Floats) -> Floats:
    """(size, 2) positions, where range k runs from `origins_xy[k]` to `node[k]` and has a positive weight.

    Noise in dB gives a squared range a variance in proportion to its square, so weigh by the inverse of that.
    NaN for a node with fewer than three origins, or with all of them in a line.
    """

    def total(values: Floats) -> Floats:
        return np.stack([np.bincount(node, column, size) for column in values.T], axis=1).astype(float)

    def moments(weight: Floats) -> tuple[Floats, Floats, Floats]:
        share = weight[:, None] / np.bincount(node, weight, size)[node, None]
        centre = total(share * origins_xy)
        offset = origins_xy - centre[node]
        scatter = total(share * offset[:, [0, 0, 1, 1]] * offset[:, [0, 1, 0, 1]]).reshape(size, 2, 2)
        return centre, scatter, total(share * offset * ((offset**2).sum(axis=1) - squared_m2)[:, None])

    # About the weighted centre, |p - a|² = d² gives p = (Σ w a aᵀ)⁻¹ Σ w a (|a|² - d²) / 2.
    centre, scatter, pull = moments(weights)
    width, length = np.linalg.eigvalsh(moments(np.ones(len(node)))[1]).T
    xy: Floats = centre + (np.linalg.pinv(scatter, hermitian=True) @ pull[:, :, None])[:, :, 0] / 2
    xy[width <= NEGLIGIBLE**2 * length] = np.nan
    return xy


def locate_trilateration(links: Links, anchors: Mapping[str, tuple[float, float]], model: Model) -> Floats:
    """(n, 2) positions of `links.nodes`, each from its own links to anchors alone; NaN where too few."""
    xy, is_anchor = anchor_positions(links, anchors)
    first, second, squared_m2 = squared_ranges(links, model)
    useful = is_anchor[first] != is_anchor[second]
    anchor, node = np.where(is_anchor[first], (first, second), (second, first))[:, useful]
    found = weighted(len(xy), node, xy[anchor], squared_m2[useful], squared_m2[useful] ** -2)
    return np.where(is_anchor[:, None], xy, found)
