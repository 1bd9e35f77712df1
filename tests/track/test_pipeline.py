"""What subscribers see over hours, as nodes stand, move, go quiet and come back."""

import math
import random
import tracemalloc

import pytest

from firmware_protocol import AirProfile, NodeConfig
from lorafix.daemon.state import SavedState
from lorafix.readings.reading import Reading
from lorafix.simulation.network import Simulation
from tests.support.daemon import ANCHORS, THINGS
from tests.support.rig import KEY, Rig

EVERYONE = ANCHORS | THINGS
HALVES = [
    {"id": "west", "polygon": [[-5, -5], [10, -5], [10, 25], [-5, 25]]},
    {"id": "east", "name": "East wing", "polygon": [[10, -5], [25, -5], [25, 25], [10, 25]]},
]


@pytest.mark.parametrize(
    ("seed", "interval_s", "shadowing_db"), [(0, 10, 0), (1, 30, 0), (2, 5, 0), (3, 30, 4), (4, 10, 4)]
)
def test_a_still_node_by_a_wall_keeps_its_zone_and_says_little(seed, interval_s, shadowing_db):
    rig, places = Rig(seed=seed, zones=HALVES), EVERYONE | {"9": (10.2, 9.0)}
    rig.talk(places, round(3600 / interval_s), interval_s, fading_db=4, shadowing_db=shadowing_db)
    assert (
        sum(event[:2] == ("zone_entered", "9") for event in rig.events()) <= 2
    )  # its arrival, and one change
    for node in places:
        assert 4 <= len(rig.sent(f"nodes/{node}/position")) <= 12
        assert rig.sent(f"nodes/{node}/availability") == ["online"]
    assert not rig.movers()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("fading_db", [1, 3])
def test_a_carried_node_is_placed_anew_within_three_rounds_and_drags_nobody(seed, fading_db):
    rig = Rig(seed=seed, zones=HALVES)
    rig.talk(EVERYONE, 40, fading_db=fading_db)
    before, carried_s = {node: rig.xy(node) for node in THINGS}, rig.now_s + 1
    rig.talk(EVERYONE | {"5": (17.0, 11.0)}, 3, fading_db=fading_db)
    assert math.dist(rig.xy("5"), (17, 11)) < 2
    assert rig.movers() == {"5"}
    assert rig.events(carried_s) == [("zone_left", "5", "west"), ("zone_entered", "5", "east")]
    assert all(math.dist(rig.xy(node), before[node]) < 0.3 for node in "678")


def test_a_tag_that_only_anchors_hear_is_followed():
    rig = Rig()
    rig.talk(ANCHORS | {"tag": (4.0, 5.0)}, 40, senders=["tag"], fading_db=1)
    rig.talk(ANCHORS | {"tag": (16.0, 14.0)}, 3, senders=["tag"], fading_db=1)
    assert rig.movers() == {"tag"}
    assert math.dist(rig.xy("tag"), (16, 14)) < 5


def test_a_node_carried_out_of_its_neighbours_reach_is_followed():
    anchors = {f"a{x}{y}": (x, y) for x in (0, 20, 40, 60) for y in (0, 15)}
    rig = Rig(anchors)
    rig.talk(anchors | {"9": (5.0, 6.0)}, 20, reach_m=26)
    rig.talk(anchors | {"9": (53.0, 9.0)}, 3, reach_m=26)
    assert math.dist(rig.xy("9"), (53, 9)) < 2.5


def test_somebody_standing_by_a_node_does_not_move_it():
    rig, rng = Rig(), random.Random(1)
    rig.talk(EVERYONE, 40, 2, fading_db=1)
    came_s, shadow_db = rig.now_s + 1, {node: rng.choice([0, 3, 6, 9]) for node in EVERYONE}
    rig.talk(
        EVERYONE,
        6,
        2,
        fading_db=1,
        loss=lambda *ends: sum(shadow_db[end] for end in ends if end != "5") * ("5" in ends),
    )
    rig.talk(EVERYONE, 10, 2, fading_db=1)
    assert not rig.movers()
    assert not any(rig.sent(f"nodes/{node}/position", came_s) for node in THINGS)


def test_a_quiet_node_goes_offline_keeps_its_last_place_and_pushes_nobody():
    anchors = {f"a{x}{y}": (x, y) for x in (0, 10, 20) for y in (0, 10, 20)}
    rig, places = Rig(anchors), anchors | THINGS | {"9": (6.0, 6.5)}
    rig.talk(places, 40, reach_m=13)
    quiet_s = rig.now_s + 1
    del places["9"]
    rig.talk(places, 6, reach_m=13)
    assert rig.sent("nodes/9/availability") == ["online", "offline"]
    assert rig.events(quiet_s) == [("node_lost", "9", None)]
    rig.talk(places, 100, reach_m=13)
    assert not rig.sent("nodes/9/position", quiet_s)
    assert all(math.dist(rig.xy(node), at) < 0.7 for node, at in THINGS.items())
    rig.talk(places | {"9": (15.0, 11.0)}, 3, reach_m=13)
    assert rig.sent("nodes/9/availability")[-1] == "online"
    assert math.dist(rig.xy("9"), (15, 11)) < 1.5


def test_a_node_that_sends_many_times_a_second_goes_offline_too():
    rig = Rig()
    rig.talk(EVERYONE, 30, 0.1)
    rig.wait(35)
    assert rig.sent("nodes/5/availability") == ["online", "offline"]


def test_slow_and_irregular_senders_are_not_declared_away():
    rig, rng = Rig(), random.Random(2)
    for _ in range(60):
        rig.talk(EVERYONE, 1, 1)
        rig.wait(rng.uniform(300, 900), step_s=100)
    assert all(rig.sent(f"nodes/{node}/availability") == ["online"] for node in EVERYONE)


def test_a_sender_of_bursts_is_learned_but_one_long_absence_is_not():
    rig = Rig()
    for _ in range(7):
        rig.talk(EVERYONE, 40, 1)
        rig.wait(600, step_s=20)
    assert rig.sent("nodes/5/availability") == ["online", "offline", "online"]

    rig = Rig()
    for away_s in (4 * 3600, 100):
        rig.talk(EVERYONE, 12)
        rig.wait(away_s, step_s=100)
    assert rig.sent("nodes/5/availability") == ["online", "offline"] * 2


@pytest.mark.parametrize("seed", range(3))
def test_a_move_of_a_few_metres_changes_zone_promptly(seed):
    rig = Rig(seed=seed, zones=HALVES)
    rig.talk(EVERYONE | {"9": (7.0, 10.0)}, 40, 1)
    rig.talk(EVERYONE | {"9": (13.0, 10.0)}, 3, 1)
    assert rig.sent("nodes/9/position")[-1]["zone"] == "east"
    assert math.dist(rig.xy("9"), (13, 10)) < 1.5


def test_when_the_radio_falls_silent_every_node_keeps_its_last_position():
    places = {int(node): at for node, at in EVERYONE.items()}
    rig = Rig(zones=HALVES)
    rig.listen(Simulation(NodeConfig(0, KEY, AirProfile(), 30), places, {"gateway": (9, 9)}), 1800, 15)
    before, silent_s = {node: rig.xy(node) for node in THINGS}, rig.now_s + 1
    rig.wait(600)
    assert all(math.dist(rig.xy(node), before[node]) < 0.5 for node in THINGS)
    assert {event for event, *_ in rig.events(silent_s)} == {"node_lost"}


def test_a_reload_reaches_nodes_that_are_away():
    rig = Rig(ANCHORS | {"typo": (9.0, 9.0)}, zones=HALVES)
    rig.talk(EVERYONE, 10)
    rig.wait(200)
    rig.tracking.configure(Rig(nodes=[*rig.settings.nodes[:4], {"id": 5, "name": "Trolley"}]).tracking.site)
    rig.wait(5)
    assert rig.sent("nodes/typo/position")[-1] is None
    row = rig.sent("nodes/5/position")[-1]
    assert (row["name"], row["zone"], row["status"]) == ("Trolley", None, "located")


def test_a_moved_anchor_is_named_once():
    anchors = ANCHORS | {"n": (10.0, 20.0), "s": (10.0, 0.0)}
    rig = Rig(anchors)
    rig.talk(anchors | THINGS, 30)
    rig.talk(anchors | THINGS | {"s": (3.0, 9.0)}, 30)
    assert rig.events() == [("anchor_moved", "s", None)]
    assert len(rig.tracking.notices.current()) == 1
    assert all(math.dist(rig.xy(node), at) < 1 for node, at in THINGS.items())


def test_a_restart_flickers_nobody_and_leaves_nobody_online_who_is_absent():
    first = Rig(zones=HALVES)
    first.talk(EVERYONE, 20)
    rig = Rig(zones=HALVES, state=SavedState.of(first.tracking))
    rig.wait(10)
    rig.talk({node: at for node, at in EVERYONE.items() if node != "8"}, 6)
    assert rig.sent("nodes/5/availability") == ["online"]
    assert rig.sent("nodes/8/availability") == ["offline"]
    assert rig.sent("nodes/8/position") == first.sent("nodes/8/position")[-1:]
    assert {row["status"] for row in rig.sent("nodes/5/position")} == {"located"}
    assert rig.events() == []


def test_an_island_is_published_as_unlocated():
    rig = Rig()
    rig.talk(EVERYONE | {"far": (500.0, 0.0), "farther": (505.0, 0.0)}, 10, reach_m=50)
    [row] = rig.sent("nodes/far/position")
    assert (row["status"], row["x"], row["radius95"], row["zone"]) == ("unlocated", None, None, None)


def test_a_node_that_is_away_for_a_month_is_forgotten():
    rig = Rig()
    rig.talk(EVERYONE, 10)
    rig.wait(31 * 86_400, step_s=86_400)
    assert rig.sent("nodes/5/position")[-1] is None
    assert rig.sent("nodes/5/availability") == ["online", "offline", None]
    assert set(rig.tracking.roster.by_id) == set(ANCHORS)


def test_one_off_ids_evict_nobody_reach_no_topic_and_take_no_more_memory():
    rig = Rig()

    def flood(ids):
        for number in ids:
            for anchor in "12":
                rig.ingest.reading(Reading(f"x{number}", anchor, -70))
            if number % 5000 == 0:
                rig.talk(EVERYONE, 1)
        return tracemalloc.get_traced_memory()[0]

    rig.talk(EVERYONE, 40)
    tracemalloc.start()
    try:
        early, late = flood(range(15_000)), flood(range(15_000, 50_000))
    finally:
        tracemalloc.stop()
    assert late - early < 500_000
    assert set(rig.tracking.roster.by_id) == set(EVERYONE)
    assert not any("/x" in topic for _, topic, _ in rig.broker.messages)


def test_a_full_roster_refuses_newcomers_until_it_can_drop_the_absent(monkeypatch):
    monkeypatch.setattr("lorafix.readings.roster.MAX_NODES", len(EVERYONE))
    rig, newcomer = Rig(), {"9": (9.0, 9.0)}
    rig.talk(EVERYONE, 6)
    rig.talk(EVERYONE | newcomer, 3)
    assert rig.ingest.frames["too_many_nodes"]
    assert set(rig.tracking.roster.by_id) == set(EVERYONE)
    rig.talk({node: at for node, at in EVERYONE.items() if node != "8"} | newcomer, 10)
    assert math.dist(rig.xy("9"), (9, 9)) < 1.5


def test_lossy_beacons_with_rotating_reports_give_steady_positions_and_follow_a_move():
    rng = random.Random(5)
    anchors = {"1": (0, 0), "2": (30, 0), "3": (30, 20), "4": (0, 20), "5": (15, 0), "6": (15, 20)}
    places = (
        anchors | {str(n): (rng.uniform(1, 29), rng.uniform(1, 19)) for n in range(7, 31)} | {"7": (3, 3)}
    )
    site = Simulation(
        NodeConfig(0, KEY, AirProfile(), 30), {int(n): at for n, at in places.items()}, {"gateway": (14, 9)}
    )
    rig = Rig(anchors)
    rig.listen(site, 3600, solve_every_s=15)
    assert sum(math.dist(rig.xy(node), at) for node, at in places.items()) / 24 < 2
    assert all(rig.sent(f"nodes/{node}/availability") == ["online"] for node in places)
    assert max(len(rig.sent(f"nodes/{node}/position")) for node in places) <= 12
    assert rig.sent("nodes/7/position")[-1]["battery_percent"] == 100
    site.carry("7", (26, 16))
    rig.listen(site, 90)
    assert rig.movers() == {"7"}
    assert math.dist(rig.xy("7"), (26, 16)) < 4


@pytest.mark.parametrize("seed", range(3))
def test_a_few_tags_are_followed_through_a_building_far_wider_than_their_range(seed):
    anchors = {f"a{x}-{y}": (x, y) for x in range(0, 141, 20) for y in (0, 20)}
    rig, rng, errors_m = Rig(anchors, seed=seed), random.Random(seed), []
    tags = {name: (rng.uniform(0, 30), rng.uniform(0, 20)) for name in ("t1", "t2", "t3")}

    def walls(tx, rx):
        return 0.8 * math.dist(places[tx], places[rx]) if rx in anchors else math.inf

    for stop in range(9):
        places = anchors | tags
        rig.talk(places, 8, 30, shadowing_db=5, reach_m=24, loss=walls, senders=list(tags))
        errors_m += [math.dist(rig.xy(name), at) for name, at in tags.items()]
        tags[f"t{stop % 3 + 1}"] = rng.uniform(0, 140), rng.uniform(0, 20)
    assert sum(errors_m) / len(errors_m) < 7
    assert max(errors_m) < 25


def test_an_anchor_that_is_being_carried_is_not_put_back_on_the_map():
    anchors = {f"a{x}-{y}": (x, y) for x in (0, 20, 40) for y in (0, 20)}
    rig, rng = Rig(anchors), random.Random(0)
    tags = {f"t{k}": (rng.uniform(0, 40), rng.uniform(0, 20)) for k in range(8)}

    def loss(tx, rx):
        return math.inf if rx in tags else 0

    def talk(places, rounds):
        rig.talk(places | tags, rounds, 60, fading_db=1, shadowing_db=4, loss=loss, senders=list(tags))

    talk(anchors, 12)
    records, index = rig.tracking.records, rig.tracking.roster.by_id["a20-0"].index
    for _ in range(10):
        if not records.states.moving[index]:
            talk(anchors | {"a20-0": (rng.uniform(16, 24), rng.uniform(0, 5))}, 1)
    job = rig.tracking.prepare(forced=True)
    rig.tracking.finish(job, *job.run())
    rig.now_s += 60
    rig.ingest.reading(Reading("t0", "a20-0", -70))
    rig.tracking.tick()
    assert records.states.moving[index]
    assert records.nodes["anchor"][index]
    assert not records.mapped[index]
