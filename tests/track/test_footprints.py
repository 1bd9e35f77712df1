"""What a small site learns from the places that its nodes have left."""

import math
import random

import numpy as np
import pytest

from lorafix.readings.columns import Readings
from lorafix.track import footprints
from tests.support.daemon import ANCHORS, THINGS
from tests.support.rig import ROOT, Rig

EVERYONE = ANCHORS | THINGS


def carried_about(seed, stops=10):
    rig, rng = Rig(seed=seed), random.Random(seed)
    for _ in range(stops):
        places = EVERYONE | {"cart": (rng.uniform(0, 20), rng.uniform(0, 20))}
        rig.talk(places, 8, fading_db=1, shadowing_db=4)
    return rig


def kept(rig):
    records = rig.tracking.records
    held = records.footprints.current(records.states.nodes["moved_s"], records.nodes["anchor"], rig.now_s)
    return [each.sent for each in held]


def solved_error_m(rig):
    rig.now_s += 1000
    rig.talk(EVERYONE, 3, fading_db=1, shadowing_db=4)
    solution = rig.tracking.previous
    return np.mean([math.dist(solution.xy[solution.nodes.index(node)], at) for node, at in THINGS.items()])


def test_a_cart_that_is_pushed_about_helps_to_place_the_still_nodes(monkeypatch):
    aided_m = np.mean([solved_error_m(carried_about(seed)) for seed in range(8)])
    monkeypatch.setattr(footprints, "PER_LISTENER", 0)
    assert aided_m < 0.95 * np.mean([solved_error_m(carried_about(seed)) for seed in range(8)])


def test_they_are_never_published_or_saved():
    rig = carried_about(0)
    assert kept(rig)
    real = {*EVERYONE, "cart"}
    assert set(rig.tracking.previous.nodes) == real
    assert {t.split("/")[3] for _, t, _ in rig.broker.messages if t.startswith(f"{ROOT}/nodes/")} == real


def test_their_number_is_bounded():
    assert 0 < len(kept(carried_about(1, stops=30))) <= footprints.PER_LISTENER * (len(THINGS) + 1)


@pytest.mark.parametrize("node", ["cart", "5"])
def test_a_forgotten_node_leaves_no_trace_in_them(node):
    rig = carried_about(2)
    index = rig.tracking.roster.by_id[node].index
    assert any(index in each.tx or index in each.rx for each in kept(rig))
    rig.tracking.forget(node)
    assert not any(index in each.tx or index in each.rx for each in kept(rig))


def test_a_listener_that_moves_is_taken_out_of_them():
    rig = carried_about(3)
    rig.talk(EVERYONE | {"5": (17.0, 11.0)}, 4, fading_db=1, shadowing_db=4)
    index, moved_s = rig.tracking.roster.by_id["5"].index, rig.now_s - 45
    assert kept(rig)
    assert all((each.time_s[each.rx == index] > moved_s).all() for each in kept(rig))


def test_a_crowd_that_has_been_forgotten_takes_up_no_room():
    rig = carried_about(4, stops=3)
    crowd = [f"visitor{k}" for k in range(footprints.MOST_NODES)]
    for node in [*crowd, "late"]:
        rig.tracking.roster.add(node, rig.now_s)
    rig.tracking.records.grow()
    assert not kept(rig)
    for node in crowd:
        rig.tracking.forget(node)
    for cart in [(2, 10), (18, 11), (10, 2)] * 5:
        rig.talk(EVERYONE | {"late": (10.0, 17.0), "cart": cart}, 8, fading_db=1, shadowing_db=4)
    assert any(rig.tracking.roster.by_id["late"].index in each.rx for each in kept(rig))
    assert set(rig.tracking.previous.nodes) == {*EVERYONE, "late", "cart"}


def test_a_forgotten_listener_has_no_say_in_which_are_alike():
    rig = Rig()
    rig.talk(EVERYONE, 1)
    held, listeners = rig.tracking.records.footprints, np.arange(8) < 5

    def leave(time_s, level_dbm, at_first_dbm):
        levels = [at_first_dbm, *[level_dbm] * 4]
        sent = Readings.of(rig.tracking.roster.names, [7] * 5, range(5), levels, time_s=[time_s] * 5)
        held.add(sent, listeners, anchors=np.arange(8) < 4)

    leave(1, -80, -70)
    leave(2, -60, -120)
    held.forget(0)
    leave(3, -60, -70)
    assert [each.time_s[0] for each in kept(rig)] == [1, 3]


def test_they_do_not_flip_a_mesh_whose_anchors_stand_in_a_line():
    anchors = {str(k + 1): (10.0 * k, 0.0) for k in range(4)}
    things, flips = {"5": (5.0, 8.0), "6": (15.0, 12.0), "7": (24.0, 9.0), "8": (12.0, 5.0)}, 0
    for seed in range(5):
        rig, rng, north = Rig(anchors, seed=seed), random.Random(seed), []
        for _ in range(14):
            cart = rng.uniform(0, 30), rng.uniform(2, 14)
            rig.talk(anchors | things | {"cart": cart}, 8, fading_db=1, shadowing_db=4)
            job = rig.tracking.prepare(forced=True)
            rig.tracking.finish(job, *job.run())
            solution = rig.tracking.previous
            north.append(sum(solution.xy[solution.nodes.index(node), 1] for node in things) > 0)
        flips += np.count_nonzero(np.diff(north))
    assert flips <= 9


def test_a_tag_leaves_them_where_it_stood_and_they_keep_its_anchors_on_the_map():
    anchors = {f"a{x}-{y}": (x, y) for x in range(0, 101, 20) for y in (0, 20)}
    rig = Rig(anchors)
    for at in (5.0, 8.0), (50.0, 12.0), (95.0, 9.0):
        rig.talk(anchors | {"tag": at}, 12, 60, fading_db=1, shadowing_db=4, reach_m=26, senders=["tag"])
    job = rig.tracking.prepare(forced=True)
    assert len(kept(rig)) == 2
    assert {"a0-0", "a40-0", "a100-0"} <= set(job.run()[1].radio_map.nodes)


@pytest.mark.parametrize("how", ["added", "forgotten", "moved"])
def test_an_anchor_that_came_later_is_not_taken_to_have_missed_them(how):
    anchors = {f"a{x}-{y}": (x, y) for x in (0, 20, 40) for y in (0, 20)}
    earlier = {name: at for name, at in anchors.items() if (name, how) != ("a20-0", "added")}
    rig, rng = Rig(earlier), random.Random(0)

    def stop(up):
        tags = {f"t{k}": (rng.uniform(0, 40), rng.uniform(0, 20)) for k in range(4)}
        places, loss = up | tags, lambda tx, rx: math.inf if rx in tags else 0
        rig.talk(places, 8, 60, fading_db=1, shadowing_db=4, loss=loss, senders=list(tags))

    for _ in range(4):
        stop(earlier)
    rig.now_s += 1
    if how == "added":
        rig.tracking.configure(Rig(anchors).settings.to_site())
    elif how == "forgotten":
        rig.tracking.forget("a20-0")
    late = rig.tracking.roster.by_id["a20-0"].index
    if how == "moved":
        rig.tracking.records.states.restart(late, rig.now_s + 1)
    for _ in range(3):
        stop(anchors)
    held = rig.tracking.prepare(forced=True).snapshot.footprints
    missed = [each for each in held if late not in each.sent.rx]
    assert missed
    assert not any(each.complete for each in missed)
    assert any(each.complete for each in held)
