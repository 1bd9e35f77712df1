"""Presence on a whole site: floors, zones, and the tracker's word on nodes."""

import asyncio
import math
import time
from dataclasses import replace

import numpy as np
import pytest

from lorafix.daemon.sensing import Sensing
from lorafix.locate.position import Position
from lorafix.presence.events import OccupancyChanged, PresenceChanged
from lorafix.presence.monitor import Monitor
from lorafix.presence.replay import replay
from lorafix.readings.columns import Readings
from lorafix.site.model import Floor, Site, SiteNode, Zone
from lorafix.system.problems import Problems
from lorafix.track.events import AvailabilityChanged, PositionChanged, SiteChanged
from lorafix.track.state import NodeState
from tests.presence.room import Room, ring

XY = ring(12, 8)
SEAT = (2.0, 4.4)
LEFT, RIGHT, WHOLE = (((a, 0), (b, 0), (b, 8), (a, 8)) for a, b in ((0, 4), (4, 8), (0, 8)))
FLAT = replace(
    Site.flat({f"n{k}": tuple(at) for k, at in enumerate(XY)}),
    zones=(Zone("all", WHOLE), Zone("left", LEFT), Zone("right", RIGHT)),
)


def house(upstairs=12):
    nodes = {
        f"{name}{k}": SiteNode(position=tuple(at), floor=floor)
        for floor, (name, count) in enumerate((("down", 12), ("up", upstairs)))
        for k, at in enumerate(XY[:count])
    }
    return Site(
        nodes,
        (Floor("ground"), Floor("first", "Upstairs", 3)),
        (Zone("den", LEFT), Zone("bed", LEFT, floor=1)),
    )


def steps_in(site, occupied_floor):
    """Somebody sits down after 25 s. Links between the floors swing wildly, and must not count."""
    names = [f"{name}{k}" for name in ("down", "up") for k in range(12)]
    rooms, parts, random = [Room(XY, seed=floor) for floor in (0, 1)], [], np.random.default_rng(0)
    for second in range(1, 41):
        for floor, room in enumerate(rooms):
            heard = room.readings(1, [SEAT] * (second > 25 and floor == occupied_floor))
            parts.append(
                replace(heard, nodes=tuple(names), tx=heard.tx + 12 * floor, rx=heard.rx + 12 * floor)
            )
        across = np.arange(12), 12 + np.roll(np.arange(12), 6), random.normal(-80, 9, 12)
        parts.append(Readings.of(names, *across, time_s=np.full(12, second)))
    readings, count = Readings.joined(parts), len(site.nodes)
    kept = readings.rows((readings.tx < count) & (readings.rx < count))
    return list(replay(replace(kept, nodes=tuple(names[:count])), site))


@pytest.mark.parametrize(
    ("floor", "name", "zone", "other"), [(0, "ground", "den", "bed"), (1, "first", "bed", "den")]
)
def test_a_person_is_on_one_floor_and_the_zone_above_or_below_is_empty(floor, name, zone, other):
    steps = steps_in(house(), floor)
    assert (steps[24].presence.present, steps[24].presence.reason) == (False, None)
    [person] = steps[-1].presence.people
    assert (person.floor, person.zone, steps[-1].floor) == (name, zone, floor)
    assert math.dist((person.x, person.y), SEAT) < 0.7
    assert steps[-1].occupancy[zone] > 0.9
    assert steps[-1].occupancy[other] < 0.05


def test_a_floor_with_too_few_nodes_is_named_and_its_zones_have_no_answer():
    last = steps_in(house(upstairs=3), 0)[-1]
    assert (last.presence.capability, last.presence.present, last.occupancy["bed"]) == (
        "tracking",
        True,
        None,
    )
    assert last.presence.reason.startswith("Upstairs: needs 4")


@pytest.mark.parametrize(("status", "capability"), [("located", "tracking"), ("ambiguous", "none")])
def test_only_nodes_that_are_located_and_online_are_used(status, capability):
    monitor, room = Monitor(Site()), Room(XY)
    states = [NodeState(Position(f"n{k}", x, y, 0.5, status), "") for k, (x, y) in enumerate(XY)]
    for state in states:
        monitor.handle(PositionChanged(0, state))
    for _ in range(20):
        monitor.add(room.readings(1, []))
        step = monitor.update(room.time_s)
    assert step.presence.capability == capability
    for state in states[3:]:
        monitor.handle(AvailabilityChanged(0, replace(state, online=False)))
    assert "needs 4" in monitor.update(room.time_s).presence.reason


def sense(seconds, room, sensing, bodies=()):
    async def run():
        for _ in range(seconds):
            sensing.add(room.readings(1, bodies))
            await sensing.update()

    asyncio.run(run())


@pytest.fixture
def sensed():
    room, events, problems = Room(XY), [], Problems(time.monotonic)
    sensing = Sensing("auto", events.append, problems, lambda: room.time_s)
    sensing.handle(SiteChanged(0, FLAT))
    sense(25, room, sensing)
    return room, sensing, events, problems


def test_the_daemon_emits_changes_only_and_a_person_is_in_the_smallest_zone(sensed):
    room, sensing, events, _ = sensed
    sense(15, room, sensing, [SEAT])
    left = [
        event.occupied for event in events if isinstance(event, OccupancyChanged) and event.zone == "left"
    ]
    said = [event.presence for event in events if isinstance(event, PresenceChanged)]
    assert left == [None, False, True]
    assert len(said) <= 5
    assert said[-1].people[0].zone == "left"


def test_a_failure_is_reported_and_presence_starts_again(sensed):
    room, sensing, _, problems = sensed
    sensing.add(Readings.of(["n0"], [0], [7], [-60]))  # a node that is not there
    sense(1, room, sensing)
    assert sensing.latest.present is None
    assert "starts again" in problems.current()[0].message
    sense(25, room, sensing)
    assert (sensing.latest.present, problems.current()) == (False, [])
