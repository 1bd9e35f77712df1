"""The error to expect of a mesh, from the information that links carry about positions.

For seeded layouts, invert the joint Fisher information of every position, every gain and the path-loss model,
with the outline as a prior. A radio put at a trial place then gives two answers: as a node, the error there;
as an anchor, how much the others gain.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from firmware_protocol import NodeConfig
from lorafix.arrays import Floats, Indices
from lorafix.simulation.planning.forecast import predict_tags
from lorafix.simulation.planning.layout import Accuracy, Design, round_the_edge

MAX_PREDICTED_NODES = 500  # the joint covariance is dense
MAP_CELLS, MOST_CELLS = 200, 400  # on one floor, and on all
EDGE_PLACES = 32
# An anchor on the edge also keeps the network from shrinking or folding there, which gradients do not show.
# So the edge is chosen if it promises this share of the best gain.
EDGE_SHARE = 0.5
SAMPLED_NODES = 240  # over all layouts
MOST_LAYOUTS = 24
PASSES = 3  # of working out the uncertainty that blurs each link's direction
DB_PER_E_FOLD = 10 / math.log(10)
READINGS = 10  # behind a link's average
MODEL_PRIOR_DB = (20.0, 5.0)  # standard deviations of the level at 1 m, and of the slope per e-fold
# The solver also gains from the outline's hard edges, which a Gaussian prior does not show. This is its usual
# share of the Gaussian error, over the sites of benchmarks/planning.py.
HARD_EDGES = 0.85
BATCH_ENTRIES = 200_000


class _Gradients(NamedTuple):
    """Of the links from each of some places to each of some nodes."""

    position: Floats  # (places, nodes, 2): dB gained per metre that the node moves
    model: Floats  # (places, nodes, 2): dB gained per unit of level and of slope
    weight: Floats  # (places, nodes): the chance of being heard, over the variance of the link's average


def _gradients(design: Design, place: Floats, node: Floats, margin_db: Floats, blur_m2: Floats) -> _Gradients:
    """`place` and `node` broadcast, and `blur_m2` is the variance of the two ends along one axis.

    The exact gradient grows without limit as two nodes meet, and promises what no solver delivers: a
    neighbour nearer than one's own error says nothing of direction. The blur takes that out.
    """
    conditions = design.conditions
    offset_m, squared_m2 = (place - node)[..., :2], design.building.squared_m2(place, node)
    blurred_m2 = squared_m2 + 2 * blur_m2 + 1e-6  # the expected square
    noise_db2 = conditions.shadowing_db**2 + conditions.fading_db**2 / READINGS
    # The logistic curve with this slope is within 0.01 of the normal distribution function.
    sigmas = margin_db / math.sqrt(noise_db2 + 2 * conditions.gain_db**2)
    heard = (1 + np.tanh(0.851 * sigmas)) / 2
    return _Gradients(
        position=DB_PER_E_FOLD * conditions.exponent * offset_m / blurred_m2[..., None],
        model=np.stack([np.ones_like(blurred_m2), -np.log(blurred_m2) / 2], axis=-1),
        weight=heard / noise_db2,
    )


def _loudest(margin_db: Floats) -> Indices:
    """For each row, the nodes that fit in a neighbour table."""
    return np.argsort(-margin_db, axis=1)[:, : NodeConfig.table_size]


def _covariance(design: Design, xy: Floats, margin_db: Floats, prior: Floats, blur_m2: Floats) -> Floats:
    """Of each node's x, y and gain in turn, then the level and the slope."""
    size, anchors = len(xy), len(design.anchors)
    links = _gradients(design, xy[:, None], xy, margin_db, blur_m2[:, None] + blur_m2)
    kept = np.zeros((size, size), dtype=bool)
    np.put_along_axis(kept, _loudest(margin_db), True, axis=1)
    kept[~design.listens] = False
    weight = links.weight * (kept | kept.T) * (1 - np.eye(size))
    far = np.concatenate([links.position, np.ones((size, size, 1))], axis=2)
    near = far.transpose(1, 0, 2)
    weighed = weight[..., None] * near

    blocks = np.einsum("ija,ijb->iajb", weighed, far)
    own = weighed.transpose(0, 2, 1) @ near
    own[:, :2, :2] += prior
    own[:, 2, 2] += design.conditions.gain_db**-2
    blocks[np.arange(size), :, np.arange(size)] = own
    mixed = (weighed.transpose(0, 2, 1) @ links.model).reshape(-1, 2)
    shared = np.einsum("ij,ija,ijb->ab", weight, links.model, links.model, optimize=True) / 2
    shared += np.diag(np.array(MODEL_PRIOR_DB) ** -2)
    information = np.block([[blocks.reshape(3 * size, -1), mixed], [mixed.T, shared]])

    unknown = np.setdiff1d(np.arange(len(information)), 3 * np.arange(anchors)[:, None] + [0, 1])
    covariance = np.zeros_like(information)
    covariance[np.ix_(unknown, unknown)] = np.linalg.inv(information[np.ix_(unknown, unknown)])
    return covariance


def _axis_variance(diagonal: Floats) -> Floats:
    """Per node, the mean of the variances of x and y."""
    return (diagonal[..., 0:-2:3] + diagonal[..., 1:-2:3]) / 2


def _mean_error(variance_m2: Floats) -> Floats:
    """The mean of the Rayleigh distribution."""
    return HARD_EDGES * np.sqrt(math.pi / 2 * np.maximum(variance_m2, 0))


def _range_scatter(design: Design) -> float:
    """How many times the true squared range a single link suggests, on average: a log-normal mean."""
    conditions = design.conditions
    noise_db2 = conditions.shadowing_db**2 + 2 * conditions.gain_db**2
    return math.exp(2 * noise_db2 / (DB_PER_E_FOLD * conditions.exponent) ** 2)


def _try_places(
    design: Design, xy: Floats, prior: Floats, covariance: Floats, places: Floats
) -> tuple[Floats, Floats]:
    """For each place, the error of a node there, and the mean error of the nodes with an anchor there."""
    blur_m2 = _axis_variance(covariance.diagonal())
    margin_db = design.margin_db(places[:, None], xy)
    nodes = _loudest(margin_db)
    margin_db = np.take_along_axis(margin_db, nodes, axis=1)
    # The unknowns that each link depends on: its node's x, y and gain, then the level and the slope.
    columns = np.dstack([3 * nodes[..., None] + [0, 1, 2], np.broadcast_to([-2, -1], (*nodes.shape, 2))])

    def observe(margin_db: Floats, own_blur_m2: Floats) -> tuple[Floats, Floats, Floats]:
        """Whitened: the links' gradient by the place, their covariance with the unknowns, and their own."""
        links = _gradients(
            design, places[:, None], xy[nodes], margin_db, blur_m2[nodes] + own_blur_m2[:, None]
        )
        root = np.sqrt(links.weight)[..., None]
        entries = root * np.dstack([links.position, np.ones(nodes.shape), links.model])
        rows = np.zeros((*nodes.shape, len(covariance)))
        np.put_along_axis(rows, columns, entries, axis=2)
        cross = (entries[..., None, :] @ covariance[columns])[..., 0, :]
        own = cross @ rows.mT + design.conditions.gain_db**2 * root * root.mT + np.eye(nodes.shape[1])
        return root * links.position, cross, own

    _, cross, own = observe(margin_db, np.zeros(len(places)))
    after = covariance.diagonal() - (cross * (np.linalg.inv(own) @ cross)).sum(axis=1)
    with_anchor_m = _mean_error(_axis_variance(after)[:, len(design.anchors) :]).mean(axis=1)

    # What a gradient misses: a loud link to a neighbour puts a node on a small ring round it.
    if design.tags:  # the map is then a tag's, which other tags do not hear
        margin_db = np.where(design.listens[nodes], margin_db, -1e3)
    squared_m2 = design.building.squared_m2(places[:, None], xy[nodes])
    rings_m2 = squared_m2 * _range_scatter(design) / 2 + blur_m2[nodes]
    ring_m2 = rings_m2.min(axis=1, initial=np.inf, where=margin_db > 0)
    gradient, _, own = observe(margin_db, np.minimum(ring_m2, blur_m2[len(design.anchors) :].mean()))
    information = gradient.mT @ np.linalg.solve(own, gradient) + prior
    variance_m2 = np.trace(np.linalg.inv(information), axis1=1, axis2=2) / 2
    return _mean_error(np.minimum(variance_m2, ring_m2)), with_anchor_m


def predictable(design: Design) -> bool:
    return design.nodes <= MAX_PREDICTED_NODES or design.tags == design.nodes - len(design.anchors)


def predict_accuracy(design: Design, progress: Callable[[float], None] = lambda share: None) -> Accuracy:
    """The design must have at least one node that is not an anchor, and be `predictable`."""
    random, others = np.random.default_rng(0), design.nodes - len(design.anchors)
    if design.tags == others:
        return predict_tags(design)
    floors = range(len(design.outlines))
    places, cell_m = design.cells(min(MAP_CELLS, MOST_CELLS // len(floors)), floors)
    prior = np.linalg.inv(np.cov(places[:, :2].T, bias=True) + np.diag(cell_m[0] ** 2 / 12)).astype(float)
    edges = [round_the_edge(design, floor, max(EDGE_PLACES // len(floors), 4)) for floor in floors]
    trials = np.concatenate([places, *edges])
    entries = len(trials) * min(design.nodes, NodeConfig.table_size) * 3 * design.nodes
    batches = math.ceil(entries / BATCH_ENTRIES)

    means_m, tried, layouts = [], [], min(math.ceil(SAMPLED_NODES / design.nodes), MOST_LAYOUTS)
    for layout in range(layouts):
        xy, blur_m2 = design.layout(random), np.zeros(design.nodes)
        margin_db = design.margin_db(xy[:, None], xy)
        for _ in range(PASSES):
            covariance = _covariance(design, xy, margin_db, prior, blur_m2)
            blur_m2 = _axis_variance(covariance.diagonal())
        means_m.append(_mean_error(blur_m2[-others:]).mean())
        parts = []
        for part in np.array_split(trials, batches):
            parts.append(_try_places(design, xy, prior, covariance, part))
            progress((layout + len(parts) / batches) / layouts)
        tried.append(np.concatenate(parts, axis=1))
    error_m, with_anchor_m = np.mean(tried, axis=0)
    mean_m, error_m = float(np.mean(means_m)), error_m[: len(places)]
    gain_m = mean_m - with_anchor_m
    on_edge = len(places) + gain_m[len(places) :].argmax()
    best = on_edge if gain_m[on_edge] >= EDGE_SHARE * gain_m.max() else gain_m.argmax()
    error_m *= mean_m / error_m.mean()  # a trial radio has one neighbour more than the site's nodes have
    return Accuracy(mean_m, places, cell_m, error_m, trials[best], float(with_anchor_m[best]))
