"""A start for a mesh on several floors. Centroids bunch round the anchors, and a wide mesh never unfolds."""

from dataclasses import replace

import numpy as np

from lorafix.arrays import Floats, Indices
from lorafix.limits import FEWEST_ANCHORS
from lorafix.locate import centroid
from lorafix.locate.gaussian import search
from lorafix.locate.gaussian.radius import gaussian_radius
from lorafix.locate.graph import components
from lorafix.locate.grid import Grid
from lorafix.locate.network import Network
from lorafix.locate.types import Options


def first_places(network: Network, grid: Grid, options: Options) -> tuple[Floats, Indices, Floats]:
    """(n, 2) places and their radii: each node on its loudest neighbours' floor, fitted as a flat mesh.

    A floor with too few anchors keeps its centroids, and has radii of 0.
    """
    others = np.flatnonzero(~network.anchored)
    xy, floor = centroid.centroids(network, grid, network.table(others, np.arange(network.size))[0])
    radius_m = np.zeros(network.size)
    within = floor[network.a] == floor[network.b]
    component = components(network.size, network.a[within], network.b[within])
    for label in np.flatnonzero(np.bincount(component, network.anchored) >= FEWEST_ANCHORS):
        if (storey := network.only(members := component == label)).meshed:
            outline = grid.areas.floors[floor[members][0]].outline
            polygon = None if outline is None else np.array(outline, dtype=float) - network.origin
            landmarks = np.unique(network.landmarks, axis=1)
            storey = replace(storey, component=np.zeros(storey.size, np.intp), landmarks=landmarks)
            fitted, loose = search.cold(storey, options, polygon, None), members & ~network.anchored
            xy[loose] = fitted.xy.T[~storey.anchored] + network.origin
            radius_m[loose] = gaussian_radius(fitted)[~storey.anchored]
    return xy, floor, radius_m
