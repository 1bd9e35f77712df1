"""Cold solves against known truth."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.sites import CLEAN, LEVEL_DBM, PLANS, Plan, build, rectangle
from lorafix.errors import InputError
from lorafix.locate.averaging import average
from lorafix.locate.solver import solve
from lorafix.locate.types import Options
from lorafix.readings.columns import Readings
from lorafix.site.model import Floor, Site, SiteNode, Zone
from tests.support.scoring import covered, score

OFFICE, FIELD, FLOOR = PLANS["office"], PLANS["open field"], PLANS["L-shaped floor"]
EXACT = replace(FIELD, fading_db=0)
ROOM = rectangle(30, 20)
LINE = [(0, 10), (10, 10), (20, 10), (30, 10)]


@pytest.mark.parametrize(
    ("name", "most_m"),
    [
        ("open field", 0.35),
        ("sparse", 0.35),
        ("office", 1.6),
        ("office, random anchors", 1.8),
        ("office, uneven antennas", 2.3),
        ("L-shaped floor", 2.4),
        ("tags", 3.8),
        ("campus", 26),
    ],
)
def test_errors_are_small_and_radii_honest(name, most_m):
    error_m, inside, width = score(PLANS[name], seeds=2 if name == "campus" else 6)
    assert error_m < most_m
    assert inside >= 0.88
    assert width < 4


@pytest.mark.parametrize("exponent", [1.5, 3, 6])
@pytest.mark.parametrize("packets", [1, 5])
def test_exact_readings_give_exact_positions_and_the_model(exponent, packets):
    scene = build(replace(EXACT, exponent=exponent, packets=packets))
    solution = solve(scene.links(), scene.site())
    assert scene.errors(solution).max() < 0.01
    assert (solution.model.rssi_at_1m, solution.model.exponent) == pytest.approx(
        (LEVEL_DBM, exponent), abs=0.02
    )


@pytest.mark.parametrize("anchors", [3, 4])
def test_a_few_links_that_fit_exactly_are_not_taken_to_be_noiseless(anchors):
    scene = build(Plan(anchors + 1, anchors, ROOM, **CLEAN, fading_db=0, tags=True), 0, ROOM[:anchors])
    scene = scene.moving(anchors, (21, 6))
    solution = solve(scene.links(), scene.site(), Options(rssi_at_1m=LEVEL_DBM, exponent=3))
    assert scene.errors(solution).max() < 2
    assert solution.radius95[anchors] > 4
    assert (solution.model.rssi_at_1m, solution.model.exponent) == (LEVEL_DBM, 3)


def test_many_tags_without_noise_are_placed_more_finely_than_the_grid():
    assert score(replace(PLANS["tags"], **CLEAN, fading_db=0.5))[0] < 0.3


def test_tags_whose_anchors_are_joined_only_by_other_tags_are_solved():
    for seed in range(6):
        scene = build(Plan(230, 30, rectangle(600, 10), 40, tags=True), seed)
        assert np.nanmean(scene.errors(solve(scene.links(), scene.site()))) < 8


def test_a_listening_node_among_a_few_tags_helps_to_place_them():
    corners, places = list(ROOM), np.array([*ROOM, (16, 4), (7, 6), (22, 14)], dtype=float)
    for seed in range(10):
        built = build(Plan(7, 4, ROOM, shadowing_db=0.5, fading_db=0.5, gain_db=0.5), seed, corners)
        scene = replace(built, xy=places)
        readings = Readings.of(scene.names, *scene.readings(seed))
        solution = solve(average(readings.rows(readings.rx < 5)), scene.site())
        assert scene.errors(solution).max() < 2.5
        assert solution.radius95.max() < 10


def test_a_receiver_without_a_position_is_located_and_does_the_tags_no_harm():
    scene = build(Plan(116, 16, rectangle(40, 30), gain_db=6, pattern_db=3, tags=True))
    site = Site.flat({name: xy for name, xy in scene.site().anchors.items() if name != "n9"})
    solution, readings = solve(scene.links(), site), Readings.of(scene.names, *scene.readings())
    without = solve(average(readings.rows(readings.rx != 9)), site)
    assert scene.errors(solution).mean() < 1.03 * scene.errors(without).mean()
    assert np.hypot(*(solution.xy[9] - scene.xy[9])) < solution.radius95[9] < 25


def test_one_noisy_tag_and_no_model_gets_an_honest_radius():
    scenes = [build(Plan(5, 4, ROOM, tags=True), seed, ROOM) for seed in range(25)]
    solutions = [solve(scene.links(), scene.site()) for scene in scenes]
    assert np.mean(list(map(covered, scenes, solutions))) >= 0.88
    assert np.mean([scene.errors(found) for scene, found in zip(scenes, solutions, strict=True)]) < 5


@pytest.mark.parametrize("step_db", [1, 10], ids=["whole decibels", "many ties"])
@pytest.mark.parametrize("name", ["campus", "L-shaped floor", "tags", "house, tags", "rooms"])
def test_names_and_row_order_change_nothing(name, step_db):
    scene, random = build(PLANS[name]), np.random.default_rng(1)
    tx, rx, rssi_dbm = scene.readings(packets=1)
    rssi_dbm, site = (rssi_dbm / step_db).round() * step_db, scene.site()
    rows, place = random.permutation(len(tx)), random.permutation(len(scene.xy))
    names = [f"x{k}" for k in range(len(place))]
    renamed = {names[place[k]]: site.nodes[f"n{k}"] for k in reversed(range(scene.plan.anchors))}
    first = solve(average(Readings.of(scene.names, tx, rx, rssi_dbm)), site)
    links = average(Readings.of(names, place[tx][rows], place[rx][rows], rssi_dbm[rows]))
    second = solve(links, replace(site, nodes=renamed))
    assert (first.xy == second.xy[place]).all()
    assert (first.radius95 == second.radius95[place]).all()


def test_coordinates_far_from_the_origin_change_nothing():
    far = score(OFFICE, change=lambda scene: replace(scene, xy=np.add(scene.xy, (5e5, 6e6))))
    assert far == pytest.approx(score(OFFICE), rel=0.01)


def test_an_outline_keeps_nodes_inside_and_settles_a_mirror_image():
    scene = build(replace(OFFICE, anchors=4), 0, [(x, 0) for x, _ in LINE])
    solution = solve(scene.links(), scene.site(outline=ROOM))
    assert set(solution.status) == {"anchor", "located"}
    assert scene.errors(solution).mean() < 2.5
    assert score(FLOOR, outline=FLOOR.corners)[0] < 2.3


@pytest.mark.parametrize("known", [FIELD.anchors, FIELD.nodes])
def test_heights_are_allowed_for_even_if_only_the_anchors_have_them(known):
    z = np.where(np.arange(FIELD.nodes) < FIELD.anchors, 6.0, 1.0)
    heights = {f"n{k}": z[k] for k in range(known)}
    assert (
        score(replace(FIELD, fading_db=2), change=lambda scene: replace(scene, z=z), heights=heights)[0] < 0.2
    )


def test_saturated_links_do_not_bend_the_model():
    scene = build(replace(FIELD, fading_db=2, ceiling_dbm=-55))
    solution = solve(scene.links(), scene.site())
    assert solution.model.exponent == pytest.approx(3, abs=0.1)
    assert scene.errors(solution).mean() < 0.25


@pytest.mark.parametrize("told", [True, False])
def test_mixed_transmit_powers_cost_little(told):
    scene = build(OFFICE)
    tx, rx, rssi_dbm = scene.readings()
    power_dbm = np.random.default_rng(0).choice([2.0, 14, 22], OFFICE.nodes)[tx]
    links = average(
        Readings.of(scene.names, tx, rx, rssi_dbm + power_dbm - 14, tx_power_dbm=power_dbm if told else None)
    )
    usual_m = scene.errors(solve(scene.links(), scene.site())).mean()
    assert scene.errors(solve(links, scene.site())).mean() < 1.3 * usual_m


def test_pairs_missing_at_random_or_listed_one_way_are_not_taken_for_distance():
    scene = build(replace(EXACT, range_m=np.inf))
    tx, rx, rssi_dbm = scene.readings()
    kept = np.triu(np.random.default_rng(0).random((45, 45)) < 0.5)[tx, rx]
    assert (
        scene.errors(
            solve(average(Readings.of(scene.names, tx[kept], rx[kept], rssi_dbm[kept])), scene.site())
        ).max()
        < 0.02
    )


@pytest.mark.parametrize("tags", [False, True])
def test_anchors_in_a_line_leave_every_node_ambiguous(tags):
    scene = build(replace(OFFICE, anchors=4, tags=tags), 0, LINE)
    solution = solve(scene.links(), scene.site())
    assert set(solution.status[4:]) == {"ambiguous"}
    assert "mirror" in solution.reasons["n9"]
    assert covered(scene, solution) > 0.95


def with_extras(scene, names, *extra):
    """The scene's links, and five readings of each extra (tx, rx, rssi)."""
    names = [*scene.names, *names]
    tx, rx, rssi_dbm = zip(
        *[(names.index(a), names.index(b), value) for a, b, value in extra] * 5, strict=True
    )
    return average(Readings.of(names, *map(np.append, scene.readings(), (tx, rx, rssi_dbm))))


def test_islands_rings_and_unheard_anchors_are_told_apart():
    scene = build(OFFICE)
    links = with_extras(scene, ["i", "j", "mute", "far", "ring"], ("i", "j", -60), ("ring", "far", -68))
    solution = solve(links, Site.flat({**scene.site().anchors, "far": (300, 0), "off": (5, 5)}))
    status = dict(zip(solution.nodes, solution.status, strict=True))
    assert [status[name] for name in ("i", "mute", "ring", "off")] == [
        "unlocated",
        "unlocated",
        "ambiguous",
        "anchor",
    ]
    assert np.isnan(solution.xy[solution.nodes.index("i")]).all()
    assert "chain" in solution.reasons["j"]
    assert "ring" in solution.reasons["ring"]
    assert solution.radius95[solution.nodes.index("ring")] > 15  # twice its range
    assert scene.errors(solution).mean() < 2


def test_no_links_place_nothing():
    nothing = np.zeros(0, dtype=np.intp)
    solution = solve(average(Readings.of(["a"], nothing, nothing, np.zeros(0))), build(OFFICE).site())
    assert solution.status == ("unlocated", *["anchor"] * 6)
    assert solution.model is None
    assert "a" not in solution.calibration().positions


@pytest.mark.parametrize(
    ("anchors", "message"),
    [({"a": (0, 0), "b": (1, 1)}, "three anchors"), (dict.fromkeys("abc", (0, 0)), "same")],
)
def test_anchors_that_cannot_work_are_refused(anchors, message):
    with pytest.raises(InputError, match=message):
        solve(build(OFFICE).links(), Site.flat(anchors))


def test_readings_unrelated_to_distance_give_one_warning_and_wide_radii():
    scene = build(replace(OFFICE, exponent=0.01, range_m=np.inf))
    solution = solve(scene.links(), scene.site())
    assert [notice.code for notice in solution.warnings] == ["poor_fit"]
    assert covered(scene, solution) >= 0.85


def test_anchors_in_the_wrong_unit_give_one_warning():
    scene = build(OFFICE)
    solution = solve(scene.links(), replace(scene, xy=scene.xy * 1e4).site())
    assert [notice.code for notice in solution.warnings] == ["calibration_limit"]
    assert "metres" in solution.warnings[0].message


@pytest.mark.parametrize("method", ["paper", "trilateration"])
def test_other_methods_get_the_learned_model_and_a_radius_that_covers_them(method):
    scene = build(replace(FIELD, range_m=np.inf, fading_db=1))
    solution = solve(scene.links(), scene.site(), Options(method))
    assert scene.errors(solve(scene.links(), scene.site())).mean() < scene.errors(solution).mean() < 1.5
    assert covered(scene, solution) >= 0.95


def test_memory_follows_the_links_on_a_large_site():
    scene = build(PLANS["city"])
    links = scene.links()
    tracemalloc.start()
    solution = solve(links, scene.site())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150e6
    assert scene.errors(solution).mean() < 26
    assert covered(scene, solution) >= 0.88


def storeyed(site, names, random, scale_m):
    """With up to three floors, a few zones anywhere, and some nodes held to a floor."""
    count = random.integers(1, 4)
    floors = tuple(
        Floor(f"f{k}", None, 3.0 * k, site.outline if random.random() < 0.8 else None) for k in range(count)
    )
    boxes = [
        np.add(rectangle(*random.uniform(0.1, 2, 2)), random.uniform(-1, 2, 2)) * scale_m for _ in range(3)
    ]
    zones = tuple(
        Zone(f"z{k}", tuple(map(tuple, boxes[k])), None, random.integers(count))
        for k in range(random.integers(4))
    )
    placed = [name for name in names if name in site.anchors or random.random() < 0.2]
    nodes = {name: replace(site.nodes.get(name, SiteNode()), floor=random.integers(count)) for name in placed}
    return Site(nodes, floors, zones)


def odd_input(seed):
    """A few nodes with arbitrary links, levels, anchors, heights, floors, zones, outline and options."""
    random = np.random.default_rng(seed)
    size, rows, scale_m = (
        random.integers(3, 14),
        random.choice([1, 3, 10, 40, 300]),
        10.0 ** random.integers(-2, 7),
    )
    names = [f"n{k}" for k in range(size)]
    rssi_dbm = (
        random.normal(random.uniform(-150, 0), random.choice([0, 1, 10, 60]), rows).clip(-200, 30).round()
    )
    xy = random.integers(3, size=(random.integers(3, size + 1), 2)) * scale_m
    receivers = random.choice([size, len(xy)])  # a mesh, or tags
    links = average(Readings.of(names, *random.integers([[size], [receivers]], size=(2, rows)), rssi_dbm))
    xy[0] = -scale_m
    site = Site.flat(
        dict(zip(names, map(tuple, xy), strict=False)),
        {name: random.uniform(0, 30) for name in names if random.random() < 0.1},
        rectangle(*random.uniform(0.5, 3, 2) * scale_m) if random.random() < 0.3 else None,
    )
    if random.random() < 0.5:
        site = storeyed(site, names, random, scale_m)
    return (
        links,
        site,
        Options(rssi_at_1m=random.choice([None, None, -40]), exponent=random.choice([None, None, 2])),
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(0, 120, 4))
def test_any_input_gives_finite_answers_or_none(seed):
    solution = None
    for step in (0, 0, 1, 2, 3):
        links, site, options = odd_input(seed + step)
        solution = solve(links, site, options, solution)
        placed = np.array(solution.status) != "unlocated"
        assert (np.isfinite(solution.xy).all(axis=1) == placed).all()
        assert (np.isfinite(solution.radius95) == placed).all()
        assert all(name in solution.reasons for name in np.array(solution.nodes)[~placed])


def test_a_floor_whose_links_are_all_at_the_ceiling_is_still_placed():
    plan = Plan(24, 6, rectangle(12, 9), floors=2, ceiling_dbm=-55)
    scene = build(plan)
    upstairs = scene.floor == 1
    scene = replace(scene, offset_db=scene.offset_db + 60 * (upstairs & upstairs[:, None]))
    solution = solve(scene.links(), scene.site())
    assert np.isfinite(solution.xy).all()
    assert np.isfinite(solution.radius95).all()
