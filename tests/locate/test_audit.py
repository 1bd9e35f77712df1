"""Anchors that are not where the user says, and what carries over from one solve to the next."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.sites import PLANS, Plan, build, rectangle
from lorafix.locate.solver import solve
from lorafix.locate.types import Calibration, Model
from lorafix.site.geodesy import Origin
from lorafix.site.model import Site
from tests.support.scoring import score

OFFICE = PLANS["office"]
TOWN = Plan(180, 30, rectangle(8000, 8000), 2500, shadowing_db=6, tags=True, installed=False)


def named(solution):
    return [(notice.code, notice.node) for notice in solution.warnings]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("mistake", ["moved", "mistyped", "swapped"])
def test_wrong_anchors_are_named_and_stop_distorting_the_rest(mistake, seed):
    scene = build(OFFICE, seed)
    anchors = scene.site().anchors
    wrong = {
        "moved": {"n1": tuple(scene.xy[1] - (14, 12))},
        "mistyped": {"n1": tuple(scene.xy[1] * (10, 1))},
        "swapped": {"n1": anchors["n2"], "n2": anchors["n1"]},
    }[mistake]
    solution = solve(scene.links(), Site.flat({**anchors, **wrong}))
    assert named(solution) == [("anchor_moved", name) for name in wrong]
    assert solution.status[1] == "located"
    assert scene.errors(solution).mean() < 2.2


@pytest.mark.parametrize("seed", range(6))
def test_swapped_anchors_are_named_where_links_err_together(seed):
    scene = build(replace(PLANS["office, uneven antennas"], anchors=8), seed)
    anchors = scene.site().anchors
    solution = solve(scene.links(), Site.flat({**anchors, "n0": anchors["n1"], "n1": anchors["n0"]}))
    assert solution.released == {"n0", "n1"}


def test_a_gateway_listed_far_away_is_named_in_the_users_own_terms():
    scene = build(TOWN)
    site = Site.flat({**scene.site().anchors, "n3": (47_000, 9000)})
    nodes = {**site.nodes, "n3": replace(site.nodes["n3"], name="Church")}
    solution = solve(scene.links(), replace(site, nodes=nodes, origin=Origin(51.2, 4.4)))
    assert named(solution) == [("anchor_moved", "n3")]
    assert "Church" in solution.warnings[0].message
    assert "51.2" in solution.warnings[0].message
    assert scene.errors(solution).mean() < 1.1 * scene.errors(solve(scene.links(), scene.site())).mean()


@pytest.mark.parametrize(
    "plan",
    [TOWN, replace(PLANS["rooms"], rooms=None), PLANS["office, uneven antennas"], replace(OFFICE, tags=True)],
)
def test_sound_anchors_are_not_blamed(plan):
    assert score(plan, seeds=4)[1] >= 0.88


def test_a_lone_tag_is_too_little_to_blame_an_anchor():
    for seed in range(8):
        scene = build(replace(TOWN, nodes=31), seed)
        scene.offset_db[30, np.argsort(np.hypot(*(scene.xy - scene.xy[30]).T))[18]] += 40  # a line of sight
        assert solve(scene.links(), scene.site()).released == set()


def test_of_three_anchors_none_is_blamed():
    scene = build(replace(PLANS["open field"], anchors=3), 0, [(0, 0), (20, 0), (10, 20)])
    assert named(solve(scene.links(), scene.moving(2, (10, 45)).site())) == [("anchors_disagree", None)]


def test_a_moved_anchor_stays_named_until_it_is_put_back():
    scene, solution, blamed = build(OFFICE), None, []
    moved = scene.moving(0, (18, 12))
    for seed, now in enumerate([scene, moved, moved, scene]):
        solution = solve(now.links(seed), scene.site(), previous=solution)
        blamed.append([notice.node for notice in solution.warnings])
    assert blamed == [[], ["n0"], ["n0"], []]


def test_a_restart_keeps_the_side_of_a_mirror_image():
    scene = build(replace(OFFICE, anchors=3), 0, [(0, 0), (15, 0), (30, 0)])
    saved = solve(scene.links(), scene.site()).calibration()
    flipped = replace(saved, positions={name: (x, -y) for name, (x, y) in saved.positions.items()})
    for previous in (saved, flipped):
        side = np.mean([y for _, y in previous.positions.values()])
        assert side * solve(scene.links(1), scene.site(), previous=previous).xy[:, 1].mean() > 0


def test_a_wrong_calibration_does_no_harm():
    scene = build(OFFICE)
    gains_db, places = dict.fromkeys(scene.names, 9.0), dict.fromkeys(scene.names, (400, 1))
    wrong = Calibration(Model(-90, 6, 1), gains_db, places)
    assert scene.errors(solve(scene.links(), scene.site(), previous=wrong)).mean() < 1.6
