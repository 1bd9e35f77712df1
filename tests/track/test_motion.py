"""Nodes that are carried, pushed and taken away, as subscribers see them."""

import math
import random

import numpy as np
import pytest

from lorafix.daemon.state import SavedState
from lorafix.readings.reading import Reading
from lorafix.simulation.terrain import Terrain
from tests.support.daemon import ANCHORS, THINGS
from tests.support.rig import Rig

EVERYONE = ANCHORS | THINGS
OUTLINE = {"id": "test", "outline": [[-1, -1], [21, -1], [21, 21], [-1, 21]]}
ROOMS = [
    {"id": "workshop", "polygon": [[-1, -1], [10, -1], [10, 21], [-1, 21]]},
    {"id": "kitchen", "polygon": [[10, -1], [21, -1], [21, 21], [10, 21]]},
]


def deaf(tx, rx):
    """Only anchors listen."""
    return 0 if rx in ANCHORS else math.inf


def last(rig, node):
    return rig.sent(f"nodes/{node}/position")[-1]


def covers(rig, node, at):
    return math.dist(rig.xy(node), at) <= last(rig, node)["radius95"]


@pytest.mark.parametrize("shadowing_db", [0, 3])
@pytest.mark.parametrize("metres_a_round", [0.1, 0.5, 3])
def test_a_node_that_circles_is_inside_its_radius_and_moves_nobody_else(metres_a_round, shadowing_db):
    rig, inside = Rig(), []
    rig.talk(EVERYONE | {"9": (16.0, 10.0)}, 20, shadowing_db=shadowing_db)
    before = {node: (rig.xy(node), last(rig, node)["radius95"]) for node in THINGS}
    for step in range(1, 141):
        turn = step * metres_a_round / 6
        at = 10 + 6 * math.cos(turn), 10 + 6 * math.sin(turn)
        rig.talk(EVERYONE | {"9": at}, 1, shadowing_db=shadowing_db)
        inside.append(covers(rig, "9", at))
    assert sum(inside) >= 0.9 * len(inside)
    assert rig.movers() == {"9"}
    for node, (at, radius_m) in before.items():
        assert covers(rig, node, THINGS[node])
        assert math.dist(rig.xy(node), at) <= radius_m + last(rig, node)["radius95"]


@pytest.mark.parametrize("interval_s", [1, 60, 3600])
@pytest.mark.parametrize("senders", [None, ["9"]], ids=["mesh", "tag"])
def test_a_node_moves_and_stops_at_any_rate(senders, interval_s):
    rig, others = Rig(), ANCHORS if senders else EVERYONE
    rig.talk(others | {"9": (4.0, 3.0)}, 20, interval_s, senders=senders)
    assert last(rig, "9")["moving"] is False
    for at in (9.0, 6.0), (14.0, 10.0), (17.0, 16.0), (13.0, 18.0):
        rig.talk(others | {"9": at}, 1, interval_s, senders=senders)
    assert last(rig, "9")["moving"] is True
    rig.talk(others | {"9": at}, 20, interval_s, senders=senders)
    assert last(rig, "9")["moving"] is False
    assert covers(rig, "9", at)
    assert math.dist(rig.xy("9"), at) < 4


@pytest.mark.parametrize("away", [(37.0, 8.0), (220.0, 10.0)], ids=["garden", "200 m"])
@pytest.mark.parametrize("mesh", [True, False], ids=["mesh", "tag"])
def test_a_node_is_off_the_site_within_three_beacons_stays_so_and_comes_back(mesh, away):
    rig, home = Rig(site=OUTLINE, zones=ROOMS), {"9": (15.0, 8.0)}

    def talk(place, rounds):
        rig.talk(EVERYONE | place, rounds, 30, shadowing_db=2, loss=None if mesh else deaf)

    talk(home, 20)
    left_s = rig.now_s + 1
    talk({"9": away}, 3)
    assert (last(rig, "9")["on_site"], last(rig, "9")["zone"]) == (False, None)
    talk({"9": away}, 70)
    assert (last(rig, "9")["on_site"], last(rig, "9")["moving"]) == (False, False)
    assert covers(rig, "9", away)
    talk(home, 3)
    assert rig.events(left_s) == [
        ("zone_left", "9", "kitchen"),
        ("site_left", "9", None),
        ("site_entered", "9", None),
        ("zone_entered", "9", "kitchen"),
    ]


def test_a_node_that_is_off_the_site_stays_so_through_a_restart():
    first, tags = Rig(site=OUTLINE), THINGS | {"9": (15.0, 8.0)}
    first.talk(ANCHORS | tags, 20, loss=deaf)
    first.talk(ANCHORS | tags | {"9": (50.0, 8.0)}, 20, loss=deaf)
    rig = Rig(site=OUTLINE, state=SavedState.of(first.tracking))
    rig.talk(ANCHORS | tags | {"9": (50.0, 8.0)}, 40, loss=deaf)
    assert {row["on_site"] for row in rig.sent("nodes/9/position")} == {False}


@pytest.mark.parametrize("step_db", [4, -4])
def test_a_step_on_every_link_moves_nobody(step_db):
    rig = Rig(site=OUTLINE)
    rig.talk(EVERYONE, 40, fading_db=1)
    rig.talk(EVERYONE, 100, fading_db=1, loss=lambda tx, rx: -step_db)
    assert (rig.movers(), rig.events()) == (set(), [])
    assert all(math.dist(rig.xy(node), at) < 1 for node, at in THINGS.items())


@pytest.mark.parametrize("seed", range(3))
def test_zone_and_place_agree_or_the_doubt_shows(seed):
    rig = Rig(seed=seed, zones=ROOMS)
    rig.talk(EVERYONE | {"mug": (8.8, 11.0)}, 20, shadowing_db=3)
    rig.talk(EVERYONE | {"mug": (11.3, 11.0)}, 40, shadowing_db=3)
    rows = [row for node in (*THINGS, "mug") for row in rig.sent(f"nodes/{node}/position")]
    for row in (row for row in rows if -1 < row["x"] < 21 and -1 < row["y"] < 21):
        assert ("workshop" if row["x"] < 10 else "kitchen") in (row["zone"], row["other_zone"])
    assert "kitchen" in (last(rig, "mug")["zone"], last(rig, "mug")["other_zone"])


def test_a_tag_changes_floor_and_one_that_is_pinned_does_not():
    anchors = {f"{name}-{floor}": (at, floor) for name, at in ANCHORS.items() for floor in (0, 1)}
    nodes = [{"id": name, "position": at, "floor": str(floor)} for name, (at, floor) in anchors.items()]
    rig = Rig(floors=[{"id": "0"}, {"id": "1"}], nodes=[*nodes, {"id": "pinned", "floor": "0"}])
    places, floor = {name: at for name, (at, _) in anchors.items()} | THINGS, dict.fromkeys(THINGS, 0)
    floor |= {name: level for name, (_, level) in anchors.items()}

    def slab(tx, rx):
        return 18 * abs(floor[tx] - floor[rx]) if rx in anchors else math.inf

    def talk(level, at, rounds):
        floor["9"] = floor["pinned"] = level
        tags = THINGS | {"9": at, "pinned": (at[0] + 1, at[1])}
        rig.talk(places | tags, rounds, senders=list(tags), loss=slab)

    talk(0, (6.0, 9.0), 20)
    assert last(rig, "9")["floor"] == "0"
    talk(1, (8.0, 12.0), 2)
    assert (last(rig, "9")["floor"], last(rig, "pinned")["floor"]) == ("1", "0")


@pytest.mark.parametrize("mesh", [True, False], ids=["mesh", "tags"])
def test_one_of_four_anchors_is_carried_off_and_the_nodes_stay_right(mesh):
    rig = Rig()
    loss = None if mesh else deaf
    rig.talk(EVERYONE, 40, loss=loss, shadowing_db=1)
    rig.talk(EVERYONE | {"1": (12.0, 13.5)}, 15, loss=loss, shadowing_db=1)
    assert rig.events() == [("anchor_moved", "1", None)]
    assert not rig.movers() & THINGS.keys()
    assert all(covers(rig, node, at) and math.dist(rig.xy(node), at) < 5 for node, at in THINGS.items())
    rig.talk(EVERYONE, 15, loss=loss, shadowing_db=1)
    assert (last(rig, "1")["status"], rig.tracking.notices.current()) == ("anchor", [])


def test_the_first_rounds_after_a_start_an_outage_or_a_restart_publish_nothing_wrong():
    rng = random.Random(0)
    anchors = {f"a{x}-{y}": (x, y) for x in (0, 50, 100) for y in (0, 50, 100)}
    nodes = {f"n{k}": (rng.uniform(0, 100), rng.uniform(0, 100)) for k in range(110)}

    def check(rig, since_s):
        rig.talk(anchors | nodes, 5, 30, shadowing_db=4, reach_m=26)
        rows = [
            (row, at) for node, at in nodes.items() for row in rig.sent(f"nodes/{node}/position", since_s)
        ]
        errors = [(math.dist((row["x"], row["y"]), at), row["radius95"]) for row, at in rows]
        assert all(rig.xy(node)[0] is not None for node in nodes)
        assert sum(error_m <= radius_m for error_m, radius_m in errors) >= 0.85 * len(errors)
        assert sum(error_m for error_m, _ in errors) <= 5 * len(errors)

    rig = Rig(anchors)
    check(rig, 0)
    rig.wait(300)
    check(rig, rig.now_s)
    check(Rig(anchors, state=SavedState.of(rig.tracking)), 0)


def test_a_lorawan_device_is_placed_from_its_first_uplink_without_a_solve():
    gateways = {f"g{x}{y}": (2000.0 * x, 2000.0 * y) for x in range(3) for y in range(3)}
    rig, rng = Rig(gateways), random.Random(0)

    def uplink(device, at):
        rig.now_s += 1
        for gateway, there in gateways.items():
            if (level := -10 - 33 * math.log10(math.dist(at, there)) + rng.gauss(0, 3)) > -125:
                rig.ingest.reading(Reading(device, gateway, level, time_s=rig.now_s, adaptive_power=True))

    for number in range(40):
        uplink(f"d{number}", (rng.uniform(0, 4000), rng.uniform(0, 4000)))
        rig.solve()
    uplink("new", (2700.0, 900.0))
    rig.tracking.tick()
    assert covers(rig, "new", (2700, 900))
    assert last(rig, "new")["radius95"] < 2500


def test_a_van_is_inside_its_radius_although_shadowing_lasts_for_hundreds_of_metres():
    gateways = {f"g{x}{y}": (1500.0 * x, 1500.0 * y) for x in range(3) for y in range(3)}
    inside = []
    for seed in range(3):
        rig, terrain = Rig(gateways, seed=seed), Terrain(len(gateways), 400, 7, seed)
        for step in range(120):
            at = 1500 + 1100 * math.cos(step / 16), 1500 + 1100 * math.sin(step / 16)
            loss_db = dict(zip(gateways, terrain.loss_db(np.array([at]))[0], strict=True))
            rig.talk(gateways | {"van": at}, 1, 20, 3, senders=["van"], loss=lambda _, rx: loss_db[rx])  # noqa: B023
            inside += [covers(rig, "van", at)] if step >= 5 else []
        assert rig.movers() == {"van"}
    assert sum(inside) >= 0.88 * len(inside)


def test_a_tag_that_only_one_anchor_of_a_small_site_still_hears_is_far_away():
    rig = Rig(site=OUTLINE)
    rig.talk(ANCHORS | {"9": (8.0, 9.0)}, 30, senders=["9"])
    away = (220.0, 10.0)
    rig.talk(ANCHORS | {"9": away}, 12, senders=["9"], loss=lambda tx, rx: 0 if rx == "2" else math.inf)
    assert last(rig, "9")["on_site"] is False
    assert covers(rig, "9", away)


def test_a_tag_that_is_heard_by_quite_other_anchors_has_moved_at_once():
    anchors = {f"a{x}-{y}": (x, y) for x in range(0, 121, 10) for y in (0, 10)}
    rig = Rig(anchors)
    rig.talk(anchors | {"9": (12.0, 4.0)}, 30, 60, reach_m=22, senders=["9"])
    rig.talk(anchors | {"9": (103.0, 6.0)}, 1, 60, reach_m=22, senders=["9"])
    assert math.dist(rig.xy("9"), (103, 6)) < 15
