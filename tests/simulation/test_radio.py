import asyncio

import numpy as np
import pytest

from firmware_protocol import ReplayGuard, decode_beacon
from lorafix.config.radios import Air, Beaconing, SimulatedRadio
from lorafix.errors import InputError
from lorafix.site.geometry import inside
from lorafix.site.model import Site
from lorafix.sources.simulated import Simulated
from tests.support.asynchronous import on_event_loop

KEY = bytes(range(16))
AIR = Air(frequency_mhz=869.85, bandwidth_khz=250, tx_power_dbm=7)
ANCHORS = {"1": (0.0, 0.0), "2": (10.0, 0.0), "gateway": (0.0, 8.0)}


def radio(anchors=ANCHORS, outline=None, slots=4, interval_s=0.25, first_counter=0, **config):
    config = SimulatedRadio(kind="simulated", **{"nodes": 2} | config)
    return Simulated(
        config,
        AIR,
        Beaconing(interval_s=interval_s, slots=slots),
        KEY,
        Site.flat(anchors, outline=outline),
        first_counter,
    )


class Collector(asyncio.Queue):
    packet = rejected = asyncio.Queue.put_nowait


async def listen(simulated, count):
    sink = Collector()
    task = asyncio.create_task(simulated.run(sink))
    packets = [await asyncio.wait_for(sink.get(), 30) for _ in range(count)]
    assert simulated.status.connected
    task.cancel()
    await asyncio.wait([task])
    assert not simulated.status.connected
    return packets


@on_event_loop
async def test_packets_arrive_no_faster_than_real_time_and_a_restart_is_no_replay():
    guard, clock = ReplayGuard(), asyncio.get_running_loop().time
    for _ in range(2):
        started_s = clock()
        packets = await listen(radio(first_counter=max(guard.export().values(), default=0) + 1), 12)
        assert clock() - started_s > 3 * 0.25
        beacons = [decode_beacon(packet.payload, KEY) for packet in packets]
        assert {packet.receiver for packet in packets} == {"gateway"}
        assert {beacon.node for beacon in beacons} == {1, 2, 3, 4}
        assert all(guard.admit(beacon, "gateway", 0).report for beacon in beacons)
        guard = ReplayGuard(guard.export())


@on_event_loop
async def test_anchors_that_cannot_beacon_listen():
    simulated = radio(ANCHORS | {"007": (5.0, 5.0)}, node="2", nodes=1)
    packets = await listen(simulated, 12)
    assert {packet.receiver for packet in packets} == {"2", "007", "gateway"}
    assert {decode_beacon(packet.payload, KEY).node for packet in packets} == {1, 3}


def test_anchors_stand_where_they_were_put_and_the_rest_inside_the_outline():
    outline = [(100.0, 100.0), (110.0, 100.0), (100.0, 110.0)]
    truth = radio(outline=outline, nodes=30, slots=0, moving=40).simulation.truth()
    assert {name: truth.pop(name) for name in ANCHORS} == ANCHORS
    assert len(truth) == 30
    assert inside(np.array(outline), np.array(list(truth.values()))).all()


@pytest.mark.parametrize("anchors", [{}, {"1": (5.0, 0.0), "2": (9.0, 0.0)}])
def test_anchors_that_span_no_area_still_give_a_site(anchors):
    simulated = radio(anchors, walker=True)
    assert len(set(simulated.simulation.truth().values())) == len(anchors) + 3
    assert simulated.simulation.walker() is None  # the site starts empty


def test_scattered_nodes_get_time_slots_of_their_own():
    assert set(radio({"5": (0.0, 0.0), "10": (9.0, 9.0)}).simulation.truth()) == {
        "5",
        "10",
        "3",
        "4",
        "gateway",
    }


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"nodes": 3}, "5 nodes need as many time slots"),
        ({"anchors": {"1": (0.0, 0.0), "5": (9.0, 9.0)}}, "share a time slot"),
        ({"slots": 40}, "too short for a beacon"),
    ],
)
def test_impossible_settings_are_the_users_mistake(settings, message):
    with pytest.raises(InputError, match=message):
        radio(**settings)
