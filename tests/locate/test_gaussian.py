"""The free energy and the algebra around it, against slower ways to the same numbers."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import coo_array, csgraph
from scipy.special import exp1

from benchmarks.sites import PLANS, build
from lorafix.locate import graph, network
from lorafix.locate.gaussian import search, start
from lorafix.locate.gaussian.energy import GAIN, HEIGHT, LOG_VARIANCE, Objective, Point
from lorafix.locate.gaussian.fit import first_state
from lorafix.locate.gaussian.likelihood import LogDistance
from lorafix.locate.gaussian.newton import Equations
from lorafix.locate.gaussian.outline import Box, Polygon
from lorafix.locate.gaussian.pairs import Pairs
from lorafix.locate.types import Options


def built(scene, **extras):
    """The network, and the (2, n) true places in its order and frame."""
    net = network.build(scene.links(), scene.site(**extras))
    return net, (scene.xy[[scene.names.index(name) for name in net.names]] - net.origin).T


def slopes(energy, size):
    return np.array([(energy(step) - energy(-step)) / 2e-5 for step in 1e-5 * np.eye(size)])


def moved(state, step):
    """By a step in each node's x, y and gain, and then in the shared values."""
    nodes = state.nodes.copy()
    nodes[:LOG_VARIANCE] += step[: -len(state.shared)].reshape(3, -1)
    return state._replace(nodes=nodes, shared=state.shared + step[-len(state.shared) :])


@pytest.mark.parametrize("drawn", [False, True])
def test_the_gradient_matches_finite_differences(drawn):
    plan = replace(PLANS["L-shaped floor"], nodes=25, range_m=40, ceiling_dbm=-72)
    net, xy = built(build(plan), heights={"n0": 3.0, "n1": 5.0})
    assert net.saturated.any()
    bounds = Polygon(plan.corners - net.origin) if drawn else Box.around(net.landmarks, 80, 0.1)
    objective = Objective(net, Options(), Pairs(net, xy), bounds, 0.7)
    state = first_state(objective, xy, 12)
    size = 3 * net.size + len(state.shared)
    state = moved(state, np.random.default_rng(0).uniform(0.1, 2, size))
    point = Point(objective, state)
    expected = slopes(lambda step: Point(objective, moved(state, step)).energy, size)
    assert np.append(point.d_nodes[:LOG_VARIANCE], point.d_shared) == pytest.approx(expected, 1e-4, 1e-4)


def test_a_newton_step_undoes_a_small_move_from_the_best_fit():
    net, _ = built(build(replace(PLANS["open field"], fading_db=1)))
    fit = search.cold(net, Options(), None, None).fit
    free = np.arange(len(fit.state.shared)) < HEIGHT
    step = np.random.default_rng(0).normal(0, 0.01, (3, net.size))
    step[:GAIN, net.anchored] = 0
    before, after = (Point(fit.objective, moved(fit.state, k * np.append(step, 0.01 * free))) for k in (0, 1))
    change = (after.d_nodes - before.d_nodes)[:LOG_VARIANCE], after.d_shared - before.d_shared
    nodes, _ = Equations(fit.objective.pairs, fit.state.xy, ~net.anchored, free).solve(
        before.blocks(), *change
    )
    assert np.linalg.norm((nodes - step)[:GAIN]) < 0.2 * np.linalg.norm(step[:GAIN])


@pytest.mark.parametrize("name", ["office", "L-shaped floor", "campus"])
def test_completion_improves_on_the_shortest_paths(name):
    net, truth = built(build(PLANS[name]))
    length = start.lengths(net, 13)
    first = start.pinned(net, start.from_paths(net, length), 1)
    before_m, after_m = (np.hypot(*(xy - truth)).mean() for xy in (first, start.complete(net, first, length)))
    assert after_m < 0.9 * before_m


@pytest.mark.parametrize(("name", "expected"), [("office", 0), ("campus", 0), ("office, uneven antennas", 1)])
def test_links_that_err_together_are_told_from_independent_ones(name, expected):
    found = [search.cold(built(build(PLANS[name], seed))[0], Options(), None, None) for seed in range(2)]
    assert [each.correlated for each in found] == pytest.approx([expected] * 2, abs=0.15)


def test_links_are_not_taken_for_independent_because_a_rough_map_hides_what_they_share():
    plan = replace(PLANS["office"], nodes=50, exponent=1.6, shadowing_db=6.0, pattern_db=1.5)
    found = [search.cold(built(build(plan, seed))[0], Options(), None, None) for seed in range(5)]
    assert np.median([each.correlated for each in found]) > 0.5


def test_the_mean_log_distance_is_near_the_exact_one():
    squared = np.geomspace(1e-4, 1e3, 50)
    exact = (np.log(squared) + exp1(squared / 2)) / 2
    assert LogDistance(squared, np.ones(50)).mean == pytest.approx(exact, abs=0.015)


@pytest.mark.parametrize("seed", range(5))
def test_graph_algorithms_agree_with_scipy(seed):
    random = np.random.default_rng(seed)
    a, b = np.nonzero(np.triu(random.random((60, 60)) < 0.03, 1))
    length, sources = random.uniform(1, 9, len(a)), np.array([0, 7, 31])
    matrix = coo_array((length, (a, b)), shape=(60, 60)).tocsr()
    ours, theirs = graph.components(60, a, b), csgraph.connected_components(matrix, directed=False)[1]
    assert ((ours == ours[:, None]) == (theirs == theirs[:, None])).all()
    paths = csgraph.dijkstra(matrix, directed=False, indices=sources)
    assert graph.shortest_paths(60, a, b, length, sources) == pytest.approx(paths)
