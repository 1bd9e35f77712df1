"""What the tracker promises, on synthetic rooms."""

import json
import math
import tracemalloc

import numpy as np
import pytest

from lorafix.presence.layout import PlacedNode
from lorafix.presence.tracker import PeopleTracker
from lorafix.readings.columns import Readings
from tests.presence.room import Room, errors_m, nobody, ring, scattered, share_present, stroll

SEAT = (3.4, 4.4)
LEFT, RIGHT = (np.array([(x, 0), (x + 4, 0), (x + 4, 8), (x, 8)], dtype=float) for x in (0, 4))


def learned(xy=None, **options):
    room = Room(ring(12, 8) if xy is None else xy, **options)
    room.run(20 * room.interval_s)
    return room


def sitting(time_s):
    return [SEAT]


def test_with_no_nodes_it_says_why_it_cannot_tell():
    tracker = PeopleTracker()
    tracker.mark_empty()
    tracker.add(Readings.of("ab", [0], [1], [-60]))
    presence = tracker.update(0.0)
    assert (presence.capability, presence.present, presence.people) == ("none", None, ())
    assert "needs 4" in presence.reason
    assert tracker.image() is None
    assert tracker.occupancy(LEFT) is None


def test_it_learns_the_empty_site_by_itself():
    results = Room(ring(12, 8)).run(20)
    assert "learning" in results[3][0].reason
    assert results[3][0].present is None
    last = results[-1][0]
    assert (last.capability, last.reason, last.present) == ("tracking", None, False)


def test_links_that_vary_too_much_give_no_verdict_instead_of_nobody():
    last = Room(ring(12, 8), fading_db=7).run(40, sitting)[-1][0]
    assert (last.capability, last.present) == ("none", None)
    assert "vary too much" in last.reason


def test_it_learns_with_somebody_walking_about_from_the_start():
    results = Room(ring(12, 8)).run(80, stroll(8))
    assert np.median(errors_m(results[30:])) < 0.5


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"fading_db": 2, "loss": 0.4},
        {"reflectors": 12, "channels": 4},
        {"interval_s": 2, "reflectors": 12},
    ],
)
def test_it_follows_a_walk_within_its_radius_and_sees_the_person_leave(options):
    room = learned(**options)
    results = room.run(80 * room.interval_s, stroll(8))[5:]
    error_m = errors_m(results)
    assert np.sqrt(np.mean(error_m**2)) < 0.8
    assert {len(presence.people) for presence, _ in results} == {1}
    assert np.mean(error_m < [presence.people[0].radius95 for presence, _ in results]) >= 0.95
    assert room.run(20 * room.interval_s)[-1][0].present is False


def test_it_copes_with_irregular_steps_and_empty_ones():
    room, walk = learned(), stroll(8, 0.5)
    results = []
    for step_s in room.random.exponential(0.7, 120):
        bodies = walk(room.time_s)
        results.append((room.feed(room.readings(step_s, bodies)), bodies))
    assert np.median(errors_m(results[10:])) < 0.5


def test_coordinates_far_from_the_origin_change_nothing():
    offset = np.array([5e5, 6e6])
    results = learned(ring(12, 8) + offset).run(10, lambda time_s: [tuple(offset + SEAT)])
    assert errors_m(results)[-1] < 0.5


@pytest.mark.parametrize(("interval_s", "duration_s"), [(1, 900), (30, 2 * 3600)])
def test_an_empty_site_with_fading_loss_and_drift_raises_no_alarm(interval_s, duration_s):
    room = Room(ring(12, 8), interval_s=interval_s, fading_db=2, loss=0.2)
    for _ in range(30):
        room.drift_db -= 0.2
        assert share_present(room.run(duration_s / 30, step_s=min(interval_s, 15))) == 0
    assert share_present(room.run(20 * interval_s, sitting)) > 0.5


def test_a_sudden_change_in_every_link_is_nobody():
    room = learned()
    room.drift_db -= 5
    assert share_present(room.run(30)) == 0


@pytest.mark.parametrize("reflectors", [0, 12])
def test_somebody_who_sits_still_for_an_hour_stays_and_leaves_no_ghost(reflectors):
    room = learned(interval_s=10, reflectors=reflectors)
    room.run(100, sitting, step_s=10)
    for _ in range(12):
        room.drift_db += 0.25
        assert share_present(room.run(300, sitting, step_s=10)) == 1
    assert share_present(room.run(600, step_s=10)[30:]) == 0


@pytest.mark.parametrize("reflectors", [0, 12])
def test_a_sleeper_is_never_nobody_and_leaves_no_ghost(reflectors):
    room = learned(interval_s=120, reflectors=reflectors)
    answers = [presence.present for presence, _ in room.run(10 * 3600, sitting, step_s=120)]
    assert (set(answers[10:110]), set(answers[130:])) == ({True}, {None})
    assert room.tracker.occupancy(LEFT) is None
    assert room.tracker.occupancy(RIGHT + np.array([1, 0])) < 0.1
    assert room.run(3600, step_s=120)[-1][0].present is False


def test_what_has_not_moved_for_a_day_is_furniture():
    results = learned(interval_s=300).run(28 * 3600, sitting, step_s=300)
    assert {presence.present for presence, _ in results[-10:]} == {False}


@pytest.mark.parametrize("fading_db", [1, 2.5])
@pytest.mark.parametrize("people", [sitting, nobody])
def test_one_round_of_an_empty_site_is_enough_to_find_somebody_who_then_stands_still(people, fading_db):
    room = Room(ring(16, 8), fading_db=fading_db, tracker=PeopleTracker(empty_until_s=1.5))
    room.run(1)
    results = room.run(60, people)
    if people is nobody:
        assert (share_present(results), results[-1][0].present) == (0, False)
    else:
        assert errors_m(results[15:]).max() < 1


def test_while_a_node_is_carried_the_answer_is_not_nobody():
    room = learned()
    room.tell(moving=["n3"])
    for step in range(10):
        room.move(3, (1 + step / 2, 4))
        presence = room.run(1)[0][0]
        assert (presence.present, room.tracker.occupancy(LEFT)) == (None, None)
    assert "carrying" in presence.reason
    room.tell()
    assert {presence.present for presence, _ in room.run(30)} == {False}


def test_somebody_learned_as_part_of_the_room_leaves_no_lasting_ghost():
    room = Room(ring(12, 8))
    room.run(40, sitting)
    assert share_present(room.run(80)[40:]) == 0


def test_mark_empty_accepts_the_site_as_it_is():
    room = learned()
    assert room.run(15, sitting)[-1][0].present
    room.tracker.mark_empty()
    assert share_present(room.run(40, sitting)) == 0
    assert errors_m(room.run(10, lambda time_s: [SEAT, (6, 2)][::-1]))[-1] < 0.7


def test_mark_empty_cuts_learning_short():
    room = Room(ring(12, 8))
    assert room.run(6)[-1][0].present is None
    room.tracker.mark_empty()
    assert room.run(1)[-1][0].present is False


def test_readings_measured_before_mark_empty_do_not_bring_the_person_back():
    room = learned()
    room.tracker.mark_empty()
    before_s = room.time_s - 0.1
    for _ in range(6):
        readings = room.readings(1, [SEAT])
        readings.time_s[:] = before_s
        assert room.feed(readings).present is False


@pytest.mark.parametrize("interval_s", [1, 30])
@pytest.mark.parametrize("seed", range(3))
def test_a_node_that_moves_is_no_ghost_before_or_after_the_tracker_is_told(interval_s, seed):
    room = learned(interval_s=interval_s, seed=seed, reflectors=12 * (seed % 2))
    room.move(seed, room.xy[seed] + (1.5, 1.5))
    assert share_present(room.run(15 * interval_s)) == 0
    room.tell_of_move(seed)
    results = room.run(5 * interval_s)
    assert {presence.present for presence, _ in results} == {False}  # the other links need no learning


def test_a_node_that_moves_does_not_draw_the_track_away():
    room, walk = learned(), stroll(8)
    room.run(20, walk)
    room.move(1, room.xy[1] + (0.5, 1.5))
    assert np.median(errors_m(room.run(30, lambda time_s: walk(time_s + 20)))) < 0.5
    assert room.run(40)[-1][0].present is False


def test_a_node_that_dies_is_no_ghost_and_a_silent_site_is_not_called_empty():
    room = learned()
    room.alive[3] = False
    assert {presence.present for presence, _ in room.run(20)} == {False}
    room.tell()
    assert errors_m(room.run(8, sitting))[-1] < 0.7
    room.alive[:] = False
    presence = room.run(20)[-1][0]
    assert (presence.capability, presence.present) == ("none", None)


def test_a_track_survives_a_change_of_geometry():
    room = learned()
    room.run(10, sitting)
    room.move(0, (-2, -2))
    room.tell_of_move(0)
    assert errors_m(room.run(5, sitting)).max() < 0.7


def test_badly_located_nodes_are_left_out():
    room = Room(ring(12, 8))
    room.tell(radius_m=5.0)
    assert "has 0" in room.run(20)[-1][0].reason


@pytest.mark.parametrize("options", [{}, {"reflectors": 12, "channels": 4}, {"seed": 1}, {"seed": 2}])
def test_two_people_are_never_one_midway(options):
    places = [(2.0, 3.5), (6.0, 4.5)]
    results = learned(**options).run(30, lambda time_s: places)[5:]
    for presence, _ in results:
        assert all(min(math.dist((p.x, p.y), at) for at in places) < 1.2 for p in presence.people)
    assert len(results[-1][0].people) == 2


def test_slow_links_give_occupancy_and_no_position():
    room = learned(interval_s=30)
    results = room.run(600, stroll(8))[30:]
    assert share_present(results) == 1
    assert {(presence.capability, presence.people) for presence, _ in results} == {("occupancy", ())}
    assert "every 3 s" in results[-1][0].reason


@pytest.mark.parametrize("interval_s", [1, 30])
def test_zones_tell_where_somebody_sits(interval_s):
    room = learned(interval_s=interval_s)
    assert room.tracker.occupancy(LEFT) < 0.05
    room.run(10 * interval_s, lambda time_s: [(2.0, 4.4)])
    assert room.tracker.occupancy(LEFT) > 0.9
    assert room.tracker.occupancy(RIGHT) < 0.1
    assert room.tracker.occupancy(RIGHT + np.array([20, 0])) is None


@pytest.mark.parametrize("method", ["auto", "tikhonov"])
def test_the_image_is_brightest_at_the_person_and_dark_without_one(method):
    room = learned(ring(16, 8), tracker=PeopleTracker(method))
    assert room.tracker.image().values.max() < 0.3
    assert errors_m(room.run(8, sitting))[-1] < 1
    image = room.tracker.image()
    row, col = np.unravel_index(image.values.argmax(), image.values.shape)
    brightest = (image.x0 + (col + 0.5) * image.pixel_m, image.y0 + (row + 0.5) * image.pixel_m)
    assert math.dist(brightest, SEAT) < 1
    assert 0 <= image.values.min() < 0.9 < image.values.max() <= 1


def test_nobody_is_placed_outside_the_outline():
    results = learned(tracker=PeopleTracker(outline=LEFT)).run(40, stroll(8))
    assert max(person.x for presence, _ in results for person in presence.people) <= 4


def test_a_site_too_wide_for_a_body_to_matter_says_so():
    presence = Room(scattered(50, 1000), interval_s=30).run(600, step_s=30)[-1][0]
    assert (presence.capability, presence.present) == ("none", None)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(8))
def test_any_order_of_events_gives_well_formed_answers(seed):
    random = np.random.default_rng(seed)
    xy = scattered(9, 8, seed) * (1, seed % 4 > 0)  # some sites are a line
    room = Room(xy, channels=2, seed=seed, tracker=PeopleTracker(("auto", "tikhonov")[seed % 2]))
    for _ in range(250):
        node, event = random.integers(9), random.integers(60)
        if event == 0:
            room.alive[node] ^= True
            room.tell()
        elif event == 1:
            room.move(node, room.xy[random.integers(9)])
            room.tell(moving=[f"n{node}", "unknown"])
        elif event == 2:
            room.tracker.mark_empty()
        step_s = random.choice([0, 0.01, 1, 1e6], p=[0.05, 0.05, 0.895, 0.005])
        bodies = random.uniform(0, 8, (event % 5 * (room.time_s > 20), 2))
        readings = room.readings(step_s, bodies)
        readings.rssi_dbm[: event // 57] = random.choice([np.nan, -200, 30])
        presence = room.feed(readings)
        json.dumps(presence.row(), allow_nan=False)
        assert presence.present is None or presence.capability != "none"
        assert presence.present is not None or presence.reason
        assert 0 <= (room.tracker.occupancy(LEFT) or 0) <= 1
        if image := room.tracker.image():
            assert 0 <= image.values.min() <= image.values.max() <= 1


def test_memory_is_bounded_however_many_nodes_and_channels():
    positions = {f"n{k}": PlacedNode(x, y, 0.0) for k, (x, y) in enumerate(scattered(500, 60))}
    tx, rx = np.transpose([(a, b) for a in range(4) for b in range(500) if a != b])
    tracemalloc.start()
    tracker = PeopleTracker()
    tracker.set_nodes(positions)
    for step in range(40):
        steps = np.full(len(tx), step)
        tracker.add(Readings.of(list(positions), tx, rx, np.full(len(tx), -70), channel=steps, time_s=steps))
        tracker.update(step)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16e6
