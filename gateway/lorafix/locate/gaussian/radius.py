"""The circle that holds a node 95 times in 100, as far as a Gaussian describes it."""

import math

import numpy as np

from lorafix.arrays import Floats
from lorafix.locate.belief import COVERAGE
from lorafix.locate.drift import LEAST_BENT, bounded, drift_m
from lorafix.locate.gaussian.search import SHARED_LINKS, Estimate
from lorafix.locate.priors import WORTH

RIVAL = 16.0  # in a building, what the mean squared distance between the two layouts counts for


def gaussian_radius(estimate: Estimate) -> Floats:
    """From each node's own variance, its share in the whole map's, the model's drift and the rival layout."""
    fit = estimate.fit
    network, outline, trust = fit.objective.network, fit.objective.outline, fit.objective.trust
    own_m2, shared = fit.point.variance_m2, network.degree * fit.point.loose.mean() / SHARED_LINKS
    variance_m2 = own_m2 + fit.map_m2 * (1 + np.minimum(shared, 1)) ** 2
    freedom = max(network.spare_links, 0) * trust + WORTH  # of Student's t, since the noise is uncertain too
    random_m = np.sqrt(variance_m2 * freedom * (math.pow(1 - COVERAGE, -2 / freedom) - 1))
    # Anchors round the edge hold a map in shape, and leave only the doubt of whether they are.
    bent = estimate.correlated * max(1 - estimate.on_edge, LEAST_BENT)
    drifted_m = drift_m(network, estimate.xy, fit.model(), bent, fit.floppiness)
    apart_m2 = ((estimate.boxed_xy - estimate.free_xy) ** 2).sum(axis=0).mean()
    heard = network.degree / network.size  # the more of the mesh a node hears, the more it shares in that
    rival_m2 = RIVAL * estimate.correlated * fit.model().relative_error * apart_m2 * heard
    radius_m = np.sqrt(random_m**2 + drifted_m**2 + rival_m2)
    return np.where(network.anchored, 0, bounded(radius_m, outline.span_m, estimate.enclosed))
