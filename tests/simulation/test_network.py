import math
from itertools import pairwise

import numpy as np
import pytest

from firmware_protocol import AirProfile, NodeConfig, ReplayGuard, decode_beacon
from lorafix.simulation.channel import Conditions
from lorafix.simulation.motion import Carried, Walker, scatter
from lorafix.simulation.network import Simulation
from lorafix.site.geometry import inside

KEY = bytes(range(16))
ROOM = np.array([(0, 0), (20, 0), (20, 15), (0, 15)])
NODES = dict(enumerate(scatter(ROOM, 16, seed=0), start=1))
CLEAN = Conditions(shadowing_db=0, fading_db=0, gain_db=0)
JITTERED = NodeConfig(0, KEY)
SLOTTED = NodeConfig(0, KEY, AirProfile(869_850_000, 7, 250_000, 7), interval_s=1.4, slots=16)


def site(template=JITTERED, nodes=NODES, **options):
    return Simulation(template, nodes, {"gateway": (10, 7)}, **options)


def beacons(simulated, until_s):
    return [(simulated.now_s, heard, decode_beacon(heard.payload, KEY)) for heard in simulated.run(until_s)]


def test_the_seed_decides_the_bytes_however_time_is_cut():
    whole, stepped = list(site(seed=1).run(200)), site(seed=1)
    assert [arrival for until_s in range(1, 201) for arrival in stepped.run(until_s)] == whole
    assert list(site(seed=2).run(200)) != whole


def test_reports_follow_the_true_positions():
    simulated = site(conditions=CLEAN)
    for until_s, moved_to in (300, (100, 40)), (700, None):
        truth, links = simulated.truth(), 0
        for _, frame, beacon in beacons(simulated, until_s)[-60:]:
            readings = [*zip(beacon.neighbours, beacon.rssi_dbm, strict=True), ("gateway", frame.rssi_dbm)]
            for other, rssi_dbm in readings:
                range_m = math.dist(truth[str(beacon.node)], truth[str(other)])
                assert rssi_dbm == pytest.approx(14 - 41 - 30 * math.log10(max(range_m, 0.3)), abs=0.51)
                links += 1
        assert links > 600
        if moved_to:
            simulated.carry("3", moved_to)
    assert simulated.truth()["3"] == (100, 40)


def test_jittered_beacons_collide_and_slotted_ones_do_not():
    assert 0.8 < len(beacons(site(), 100 * 30)) / 1600 < 0.95
    simulated = site(SLOTTED)
    beacons(simulated, 6 * 1.4)
    settled = beacons(simulated, 56 * 1.4)
    assert len(settled) == pytest.approx(16 * 50, abs=1)
    assert all(len(beacon.neighbours) == 15 for *_, beacon in settled)


def test_nodes_count_from_the_first_counter():
    assert min(beacon.counter for *_, beacon in beacons(site(first_counter=1000), 200)) == 1000


@pytest.mark.parametrize("template", [JITTERED, SLOTTED])
def test_the_replay_guard_believes_an_honest_site_with_weak_links_and_two_receivers(template):
    nodes = dict(enumerate(scatter(ROOM * 80, template.slots or 40, seed=1)))
    simulated = Simulation(template, nodes, {"west": (0, 600), "east": (1600, 600)})
    guard, readings = ReplayGuard(), []
    for time_s, heard, beacon in beacons(simulated, 80 * template.interval_s):
        if guard.admit(beacon, heard.receiver, time_s).report:
            dated = guard.date(beacon, time_s)
            assert None not in dated
            pairs = zip(beacon.neighbours, dated, strict=True)
            readings += [
                (beacon.node, other, sent.counter) for other, sent in pairs if sent.counter is not None
            ]
    assert len(set(readings)) == len(readings) > 3000


def test_routes_stay_inside_at_a_walk_and_can_be_asked_in_any_order():
    times_s = np.arange(0, 600, 0.5).tolist()
    roaming, walker = Carried(ROOM, 100, (0,)), Walker(ROOM, 30, 600, (1,))
    assert walker(29) is None
    assert roaming(0) == roaming(70) != roaming(100)
    for route in roaming, walker:
        track = [route(30 + time_s) for time_s in times_s]
        assert inside(ROOM, np.array(track)).all()
        assert 0.2 < max(math.dist(*step) for step in pairwise(track)) <= 0.601
        assert route(30 + times_s[77]) == track[77]


def test_a_moving_node_and_a_walker_reach_the_channel():
    def last_rssi_dbm(placement, walker):
        simulated = site(nodes={1: placement}, conditions=CLEAN, walker=walker)
        return np.mean([frame.rssi_dbm for _, frame, _ in beacons(simulated, 1500)[-30:]])

    assert last_rssi_dbm(lambda time_s: (0 if time_s < 100 else -90, 7), None) == -87
    assert last_rssi_dbm((0, 7), lambda _: (5, 7)) == pytest.approx(-57 - 7, abs=1.5)


def test_scatter_fills_a_concave_outline_and_refuses_a_flat_one():
    corner = np.array([(0, 0), (10, 0), (10, 2), (2, 2), (2, 10), (0, 10)])
    points = np.array(scatter(corner, 500, seed=0))
    assert len(points) == 500
    assert points.min(axis=1).max() < 2
    assert (points.max(axis=0) > 9.5).all()
    with pytest.raises(ValueError, match="no area"):
        scatter(corner[:2], 1, seed=0)
