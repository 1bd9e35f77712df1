"""Floors, rooms and walls."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.sites import PLANS, Plan, build, rectangle
from lorafix.locate.areas import Areas
from lorafix.locate.grid import lay
from lorafix.locate.propagation import WALL
from lorafix.locate.sampler import solve as sampler
from lorafix.locate.solver import solve
from lorafix.site.model import SiteNode
from tests.support.scoring import covered, score

ROOMS, FLOORS, HOUSE = PLANS["rooms"], PLANS["three floors"], PLANS["house, tags"]


def solved(plan, seed=0):
    scene = build(plan, seed)
    return scene, solve(scene.links(seed), scene.site())


@pytest.mark.parametrize(
    ("plan", "seeds", "most_m", "least_right"),
    [(ROOMS, 2, 1.3, 0.95), (FLOORS, 2, 1.7, 0.95), (HOUSE, 8, 1.5, 0.86)],
)
def test_nodes_are_found_in_their_rooms_and_on_their_floors(plan, seeds, most_m, least_right):
    results = [solved(plan, seed) for seed in range(seeds)]
    assert np.mean([scene.errors(found) for scene, found in results]) < most_m
    assert np.mean([scene.right(found) for scene, found in results]) >= least_right
    assert np.mean([covered(*each) for each in results]) >= 0.88


def test_a_zone_is_right_about_as_often_as_its_probability_says():
    results = [solved(replace(HOUSE, wall_db=3), seed) for seed in range(12)]
    said = [found.estimates.zone_probabilities[HOUSE.anchors :, 0] for _, found in results]
    assert np.mean([scene.right(found) for scene, found in results]) == pytest.approx(np.mean(said), abs=0.1)


def test_the_loss_of_a_wall_is_learned_and_an_open_plan_has_none():
    walled, open_plan = (solved(replace(ROOMS, wall_db=loss))[1].radio_map for loss in (5, 0))
    assert walled.propagation.values[WALL] == pytest.approx(5, abs=2)
    assert open_plan.propagation.values[WALL] == 0


@pytest.mark.parametrize("wall_db", [0, 4])
def test_drawing_zones_does_not_make_tags_surer_than_their_links_allow(wall_db):
    """Each tag's antenna has lobes, so its links to neighbouring anchors err together."""
    plan = Plan(104, 24, rectangle(30, 20), shadowing_db=2, pattern_db=5, tags=True, wall_db=wall_db)
    error_m, inside, _ = score(replace(plan, rooms=(3, 2)))
    assert inside >= 0.88
    assert error_m < 1.05 * score(plan, outline=plan.corners)[0]


def test_rooms_with_no_outline_round_them_keep_their_nodes():
    scene = build(Plan(24, 4, rectangle(12, 9), shadowing_db=7, rooms=(8, 6), wall_db=0))
    site = scene.site()
    solution = solve(scene.links(), replace(site, floors=(replace(site.floors[0], outline=None),)))
    assert sum(row.zone is None for row in solution.positions(site)) <= 2


def test_floors_need_no_zones():
    scene, solution = solved(replace(FLOORS, rooms=None))
    assert scene.right(solution).all()
    assert solution.estimates.floor_probability.min() > 0.9
    assert scene.errors(solution).mean() < 1.6


def test_a_node_that_is_given_a_floor_stays_on_it():
    scene = build(HOUSE)
    site, other = scene.site(), 1 - int(scene.floor[-1])
    site = replace(site, nodes={**site.nodes, scene.names[-1]: SiteNode(floor=other)})
    found = solve(scene.links(), site).positions(site)[-1]
    assert (found.floor, found.floor_probability) == (f"f{other}", pytest.approx(1))


def test_a_mesh_wider_than_its_radio_range_unfolds_on_every_floor():
    error_m, inside, _ = score(Plan(130, 10, rectangle(90, 45), 30, floors=2), seeds=1)
    assert error_m < 4
    assert inside >= 0.88


def test_an_attenuation_field_undoes_a_wall_that_nobody_drew(monkeypatch):
    plan = Plan(80, 8, rectangle(16, 16), exponent=2, shadowing_db=3)

    def divided(scene):
        east = scene.xy[:, 0] > 7
        return replace(scene, offset_db=scene.offset_db - 10 * (east[:, None] != east))

    error_m, inside, _ = score(plan, seeds=4, change=divided)
    monkeypatch.setattr(sampler, "FIELD_PAIRS", np.inf)
    assert error_m < 0.8 * score(plan, seeds=4, change=divided)[0]
    assert inside >= 0.88


@pytest.mark.parametrize("seed", range(4))
def test_the_grid_counts_the_walls_on_a_straight_path(seed):
    site, random = build(ROOMS).site(), np.random.default_rng(seed)
    grid = lay(Areas(site.floors, site.zones), tuple(site.anchors.values()))
    rooms = random.integers(ROOMS.rooms, size=(2, 50, 2))
    rooms[1, :, 1] = rooms[0, :, 1]  # in one row, so that no path cuts a corner
    a, b = grid.column((rooms + random.uniform(0.2, 0.8, rooms.shape)) * ROOMS.corners[2] / ROOMS.rooms)
    assert (grid.half_walls[0, a, b] + grid.half_walls[0, b, a] == abs(rooms[0] - rooms[1])[:, 0]).all()
