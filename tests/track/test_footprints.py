"""What a small mesh learns from the places that its nodes have left."""

import math
import random

import numpy as np
import pytest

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
    return rig.tracking.records.footprints.current(rig.tracking.records.states.nodes["moved_s"], rig.now_s)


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
