"""The part of each radius that more links would not remove.

A model's biases do not average out. They warp the map smoothly, and only the anchors pin it. So the doubt
is that of interpolating a random field from the anchors (ordinary kriging): it is small near one, larger
between them, and grows quickly beyond them.
"""

import numpy as np

from lorafix.arrays import Floats
from lorafix.locate.graph import far_apart
from lorafix.locate.network import Network
from lorafix.locate.priors import RARE, SAMPLE
from lorafix.locate.types import Model

SMOOTHNESS = 1.5  # the variogram's power: 1 for a random walk, and 2 for a map that only turns or swells
DRIFT = 0.1  # its height at one link's length, over the variance of that length
BENDING = 10.0  # and what walls add to that, where the model does not explain them
LEAST_BENT = 0.25  # the share of that which stays unless the walls are drawn


def drift_m(network: Network, xy: Floats, model: Model, bent: float, floppiness: float) -> Floats:
    """`xy` is (2, n), from the network's origin. `bent` runs from 0 in the open to 1 in a building.

    `floppiness` is that of the Gaussian fit.
    """
    if not network.meshed or network.anchored.all():
        return np.zeros(network.size)
    link_m = float(np.median(np.hypot(*(xy[:, network.a] - xy[:, network.b])))) or 1.0
    points, loose = [1, 1j] @ xy / link_m, ~network.anchored
    pinning = ~loose[network.a] & loose[network.b]  # an anchor that only other anchors hear pins nothing
    anchors = np.unique(network.a[pinning])
    if len(anchors) > SAMPLE:
        anchors = anchors[far_apart(xy[:, anchors], SAMPLE)[0]]
    # The last row makes the weights add up to 1. The nugget lets anchors share a place.
    towards = np.vstack([np.abs(points - points[anchors, None]) ** SMOOTHNESS, np.ones(network.size)])
    among = np.c_[towards[:, anchors], np.r_[np.ones(len(anchors)), 0]] - 1e-6 * np.eye(len(towards))
    variance = (np.linalg.inv(among) @ towards * towards).sum(axis=0).clip(0)
    # Far from a bunch of anchors, the map's scale and bearing are lost, and only a rough distance is known.
    leverage = np.maximum(2 * link_m * np.abs(points - points[anchors].mean()) / (network.span_m + 1e-9), 1)
    relative = model.relative_error
    # A warp grows in chains that no long links brace, and as nodes lean on each other and not on anchors.
    slack = (1 - network.degree.mean() / network.size) * min(floppiness, 2) ** 2 / 2
    leaning = 2 * np.count_nonzero(loose[network.a]) / network.degree[loose].sum()
    height = relative * (DRIFT * relative * leverage**4 + BENDING * bent * leaning * (relative + slack))
    drift: Floats = link_m * np.sqrt(variance * height.clip(max=RARE**2))
    return drift


def bounded(radius_m: Floats, span_m: float, enclosed: float) -> Floats:
    """No error is larger than a site, as far as it is known to be `enclosed`."""
    within: Floats = radius_m / np.hypot(1, enclosed * 2 * radius_m / span_m)
    return within
