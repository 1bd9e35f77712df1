"""The circle that holds a node 95 times in 100, as far as a Gaussian describes it."""

import math

import numpy as np

from lorafix.arrays import Floats
from lorafix.locate import correlation
from lorafix.locate.belief import COVERAGE
from lorafix.locate.gaussian.outline import Polygon
from lorafix.locate.gaussian.search import Estimate
from lorafix.locate.priors import WORTH

SHARED_LINKS = 36.0  # links share a model's faults, so a map gains little from more than these to a node
RIVAL = 3.0  # in a building, what the squared distance between the two layouts counts for


def gaussian_radius(estimate: Estimate) -> Floats:
    """From each node's own variance, its share in the whole map's, the model's drift and the rival layout."""
    fit = estimate.fit
    network, outline, trust = fit.objective.network, fit.objective.outline, fit.objective.trust
    own_m2, shared = fit.point.variance_m2, network.degree * fit.point.loose.mean() / SHARED_LINKS
    map_m2 = (np.trace(fit.equations.covariance(), axis1=1, axis2=2) / 2 - own_m2).clip(0)
    variance_m2 = own_m2 + map_m2 * (1 + np.minimum(shared, 1) + shared * (1 / trust - 1)) ** 2
    freedom = max(network.spare_links, 0) * trust + WORTH  # of Student's t, since the noise is uncertain too
    random_m = np.sqrt(variance_m2 * freedom * (math.pow(1 - COVERAGE, -2 / freedom) - 1))
    heard = network.degree / network.size
    bent = estimate.correlated * (1 - heard.mean()) / 2  # walls bend a mesh that is wider than its range
    radius_m = np.hypot(random_m, correlation.drift_m(network, estimate.xy, fit.model(), bent))
    walled = 1 if isinstance(outline, Polygon) else estimate.on_edge
    radius_m /= np.hypot(1, walled * 2 * radius_m / outline.span_m)  # within walls, errors are bounded
    # The more of the mesh a node hears, the more it shares in the others' doubt.
    apart_m2 = ((estimate.edge_xy - estimate.free_xy) ** 2).sum(axis=0)
    rival_m2 = RIVAL * estimate.correlated**2 * (apart_m2 + apart_m2.mean() * heard)
    return np.where(network.anchored, 0, np.sqrt(radius_m**2 + rival_m2))
