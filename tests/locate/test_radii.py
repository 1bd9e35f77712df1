"""Layouts that invite a confident wrong answer."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.sites import CLEAN, PLANS, Plan, build, rectangle
from lorafix.locate.averaging import average
from lorafix.locate.solver import solve
from lorafix.readings.columns import Readings
from tests.support.scoring import covered, score

OFFICE, ROOM = PLANS["office"], rectangle(30, 20)
BOTH_KINDS = pytest.mark.parametrize("tags", [False, True], ids=["mesh", "tags"])


def test_tags_beyond_the_anchors_are_within_their_radii():
    square = rectangle(600, 600)
    scene = build(Plan(7, 4, square, **CLEAN, fading_db=0, tags=True), 0, square)
    scene = scene.moving(4, (200, 300)).moving(5, (1400, 300)).moving(6, (-1200, -900))
    assert covered(scene, solve(scene.links(), scene.site())) == 1


def test_gateways_in_the_middle_of_a_farm_give_honest_radii():
    plan = Plan(34, 4, rectangle(2000, 1500), shadowing_db=6, tags=True)
    assert score(plan, 5, anchors_xy=np.add(rectangle(800, 600), (600, 450)))[1] >= 0.88


@BOTH_KINDS
@pytest.mark.parametrize("away", [(50, 10), (230, 10), (15, -600)])
def test_a_node_off_the_site_is_not_placed_on_it(away, tags):
    scene = build(replace(OFFICE, nodes=18, range_m=np.inf, blocked=0, tags=tags)).moving(17, away)
    site = scene.site(outline=ROOM)
    solution = solve(scene.links(), site)
    *others, gone = solution.positions(site)
    assert scene.errors(solution)[-1] <= gone.radius95
    assert gone.on_site is False or (tags and away == (50, 10))  # six links cannot tell that from a weak tag
    assert all(other.on_site for other in others)


@BOTH_KINDS
def test_a_weak_transmitter_is_not_sent_off_the_site(tags):
    scene = build(replace(OFFICE, anchors=10, range_m=np.inf, blocked=0, tags=tags))
    weak = np.arange(OFFICE.nodes) == 20
    scene = replace(scene, offset_db=scene.offset_db - 12 * (weak | weak[:, None])).moving(20, (6, 6))
    found = solve(scene.links(), site := scene.site(outline=ROOM)).positions(site)[20]
    assert found.on_site
    assert np.hypot(found.x - 6, found.y - 6) < min(found.radius95, 6)


def test_one_tag_is_never_sure_by_chance():
    scenes = [build(Plan(4 + k % 2, 3 + k % 2, ROOM, tags=True), k, ROOM[: 3 + k % 2]) for k in range(40)]
    solutions = [solve(scene.links(), scene.site()) for scene in scenes]
    assert all(
        scene.errors(found) < 1.5 * found.radius95[-1] for scene, found in zip(scenes, solutions, strict=True)
    )
    assert np.mean(list(map(covered, scenes, solutions))) >= 0.9


@BOTH_KINDS
def test_anchors_bunched_in_a_corner_widen_the_radii(tags):
    scenes = [build(replace(OFFICE, anchors=4, tags=tags), seed, rectangle(8, 6)) for seed in range(5)]
    assert np.mean([covered(scene, solve(scene.links(), scene.site())) for scene in scenes]) >= 0.88


def test_tags_show_that_the_site_reaches_beyond_its_anchors():
    inner = np.add(rectangle(15, 10), (7.5, 5))
    error_m, inside, width = score(replace(OFFICE, anchors=4, tags=True, blocked=0), 8, anchors_xy=inner)
    assert error_m < 4.5
    assert inside >= 0.88
    assert width < 3.5


def test_weak_tags_are_not_taken_for_distant_ones():
    def weakened(scene):
        loss_db = 12.0 * (np.arange(OFFICE.nodes) % 3 == 0) * (np.arange(OFFICE.nodes) >= OFFICE.anchors)
        return replace(scene, offset_db=scene.offset_db - loss_db - loss_db[:, None])

    plan = replace(OFFICE, tags=True, blocked=0, exponent=2.2, range_m=np.inf)
    _, inside, width = score(plan, 8, weakened)
    assert inside >= 0.88
    assert width < 3.5


@BOTH_KINDS
@pytest.mark.parametrize("outline", [None, rectangle(30, 20)], ids=["no outline", "outline"])
def test_a_node_far_off_the_site_leaves_the_others_as_they_were(tags, outline):
    for seed in range(4):
        scene = build(replace(OFFICE, nodes=20, tags=tags, range_m=np.inf), seed).moving(19, (230, 10))
        site, heard = scene.site(outline=outline), Readings.of(scene.names, *scene.readings())
        alone = solve(average(heard.rows((heard.tx != 19) & (heard.rx != 19))), site)
        found = solve(average(heard), site)
        assert np.median(found.radius95[6:19]) < 1.1 * np.median(alone.radius95[6:19])
        assert "ambiguous" not in found.status[:19]
        assert scene.errors(found)[-1] < found.radius95[19]


def test_anchors_well_inside_a_building_are_not_taken_for_its_walls():
    inner = np.add(rectangle(15, 10), (7.5, 5))
    error_m, inside, _ = score(replace(PLANS["office, uneven antennas"], anchors=4), 5, anchors_xy=inner)
    assert error_m < 3.2
    assert inside >= 0.88


def partitioned(scene):
    """With a wall that nobody drew."""
    east = scene.xy[:, 0] > 20
    return replace(scene, offset_db=scene.offset_db - 8 * (east != east[:, None]))


CARELESS = replace(
    PLANS["office, uneven antennas"], nodes=80, installed=False, exponent=2.2, range_m=np.inf, shadowing_db=4
)


def test_a_building_does_not_swell_beyond_anchors_that_stand_anywhere():
    error_m, inside, width = score(CARELESS, 6, partitioned)
    assert error_m < 3.7
    assert inside >= 0.93
    assert width < 3.5


def test_an_outline_does_not_make_a_warped_map_sure():
    assert score(CARELESS, 6, partitioned, outline=ROOM)[1] >= 0.93


def round_a_courtyard(scene):
    """With every node in a corridor along the walls. A signal that turns a corner is 10 dB weaker."""
    along_m = np.r_[0, 60, 86, 146, 30, 116, 73, 159, scene.xy[8:, 0] / 60 * 172]
    xy = np.array(
        [
            np.interp(along_m, [0, 60, 86, 146, 172], [*axis, 0])
            for axis in zip(*rectangle(60, 26), strict=True)
        ]
    ).T
    return replace(scene, xy=xy, offset_db=scene.offset_db - 10 * ~(xy[:, None] == xy).any(axis=2))


def test_an_outline_does_not_buckle_the_nodes_along_corridors():
    plan = Plan(110, 8, rectangle(60, 26), 22, exponent=4, pattern_db=2, shadowing_db=3)
    error_m, inside, _ = score(plan, 4, round_a_courtyard, outline=((-1, -1), (61, -1), (61, 27), (-1, 27)))
    assert error_m < 1.15 * score(plan, 4, round_a_courtyard)[0]
    assert inside >= 0.88


def test_anchors_outside_the_outline_stay_there_on_the_map():
    scene = round_a_courtyard(
        build(Plan(110, 8, rectangle(60, 26), 22, exponent=4, pattern_db=2, shadowing_db=3))
    )
    radio_map = solve(scene.links(), scene.site(outline=((2, -1), (61, -1), (61, 27), (2, 27)))).radio_map
    corner = radio_map.places.rows(radio_map.row["n0"])
    assert np.allclose(radio_map.grid.xy[0] + (corner.x, corner.y), (0, 0), atol=1e-3)


@BOTH_KINDS
def test_anchors_high_above_the_nodes_need_no_heights(tags):
    z = np.where(np.arange(OFFICE.nodes) < OFFICE.anchors, 6.0, 1.0)
    assert score(replace(OFFICE, tags=tags), 5, lambda scene: replace(scene, z=z))[1] >= 0.88


@BOTH_KINDS
def test_a_corridor_needs_no_outline(tags):
    error_m, inside, _ = found = score(replace(OFFICE, corners=rectangle(80, 3), anchors=5, tags=tags), 4)
    assert error_m < (3.5 if tags else 1.5)
    assert inside >= 0.88
    assert found[2] < 4.5


def test_anchors_a_little_inside_a_building_leave_room_for_nodes_beyond_them():
    inner = np.add(rectangle(21, 14), (4.5, 3))
    _, inside, width = score(replace(PLANS["office, uneven antennas"], anchors=4), 5, anchors_xy=inner)
    assert inside >= 0.92
    assert width < 3.5


def test_a_mesh_that_few_anchors_hold_loosely_is_not_mirrored():
    close = [(2, 3), (9, 4), (6, 8), (11, 9)]
    scenes = [build(replace(OFFICE, anchors=4), seed, close) for seed in range(6)]
    assert max(scene.errors(solve(scene.links(), scene.site())).mean() for scene in scenes) < 6


def test_a_room_full_of_echoes_is_not_taken_for_a_poor_fit():
    plan = replace(PLANS["office, uneven antennas"], nodes=60, exponent=1.5, shadowing_db=5)
    _, inside, width = score(plan)
    assert inside >= 0.88
    assert width < 3.5
