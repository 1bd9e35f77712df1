"""The doubt that a warp of the whole map leaves."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.sites import Plan, build, rectangle
from lorafix.locate import network
from lorafix.locate.drift import bounded, drift_m
from lorafix.locate.solver import solve
from lorafix.locate.types import USUAL_MODEL
from lorafix.site.model import SiteNode

PLAN = Plan(12, 4, rectangle(20, 20))


def drifts(places, bent=1.0, plan=PLAN, anchors_xy=PLAN.corners):
    """Of the last nodes of a site, if they are found at these places."""
    scene = build(plan, 0, anchors_xy)
    scene.xy[-len(places) :] = places
    built = network.build(scene.links(), scene.site())
    xy = scene.xy[[scene.names.index(name) for name in built.names]] - built.origin
    found = dict(zip(built.names, drift_m(built, xy.T, USUAL_MODEL, bent, 1), strict=True))
    return np.array([found[name] for name in scene.names[-len(places) :]])


def test_it_is_nothing_at_an_anchor_and_grows_between_and_beyond_them():
    at, near, between, beyond, far = drifts([(0, 0), (2, 2), (10, 10), (35, 10), (80, 10)])
    assert at < 0.1
    assert at < near < between < beyond < far


def test_it_is_larger_in_a_building():
    assert 0 < 3 * drifts([(10, 10)], bent=0) < drifts([(10, 10)])


def test_tags_do_not_lean_on_each_other():
    assert drifts([(10, 10)], plan=replace(PLAN, tags=True)) == 0


def test_anchors_may_share_a_place_or_stand_in_a_line():
    for anchors_xy in ([(0, 0), (0, 0), (20, 0), (20, 20)], [(0, 0), (5, 0), (10, 0), (20, 0)]):
        near, far = drifts([(1, 1), (5, 20)], anchors_xy=anchors_xy)
        assert 0 < near < far < 100


@pytest.mark.filterwarnings("error")
def test_a_mesh_that_stands_wholly_at_references_has_none():
    scene = build(PLAN)
    site = scene.site()
    surveyed = {
        name: SiteNode(position=tuple(xy), surveyed=True)
        for name, xy in zip(scene.names, scene.xy, strict=True)
    }
    built = network.build(scene.links(), replace(site, nodes=surveyed | site.nodes))
    assert not drift_m(built, built.anchors_xy, USUAL_MODEL, 1, 1).any()


def test_only_known_walls_bound_a_radius():
    radius_m = np.array([1.0, 1000.0])
    assert np.allclose(bounded(radius_m, 100, enclosed=1), [1, 50], rtol=0.01)
    assert np.array_equal(bounded(radius_m, 100, enclosed=0), radius_m)


def test_a_node_placed_among_a_mesh_shares_its_doubt():
    scene = build(PLAN, 0, PLAN.corners)
    solution = solve(scene.links(), scene.site())
    near_m = solution.radio_map.radius_near(solution.xy[4:])
    assert np.allclose(near_m, solution.radius95[4:], rtol=0.3)
    tags = build(replace(PLAN, tags=True), 0, PLAN.corners)
    assert not solve(tags.links(), tags.site()).radio_map.radius_near(solution.xy).any()
