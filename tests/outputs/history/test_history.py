"""What goes in comes back, with its gaps."""

import random
import stat
from dataclasses import replace
from itertools import pairwise

import pytest

from lorafix.locate.position import Position
from lorafix.outputs.history import database
from lorafix.outputs.history.visits import time_per_zone, visits
from lorafix.presence.events import PresenceChanged
from lorafix.presence.types import Person, Presence
from lorafix.track.events import AvailabilityChanged, PositionChanged
from lorafix.track.state import NodeState
from tests.outputs.history.rig import DAY_S, HOUR_S, NOON_S


def on_disk(rig):
    return b"".join(file.read_bytes() for file in rig.path.parent.iterdir())


def test_every_field_comes_back_and_only_the_owner_may_read_it(rig):
    position = Position("'; --", -1.234, 5e7, 0.5, "ambiguous", "-1", 0.7, "küche", 0.6, "hall", False, True)
    position = replace(position, latitude=52.1234567, longitude=-179.9999999)
    rig.history.handle(PositionChanged(0, NodeState(position, "Trolley", 0, online=True)))
    rig.wait(5)
    assert [entry.position for entry in rig.archive.at(rig.now_s)] == [position]
    assert rig.archive.names() == {"'; --": "Trolley"}
    assert {stat.S_IMODE(file.stat().st_mode) for file in rig.path.parent.iterdir()} == {0o600}


def test_a_place_holds_from_the_time_in_its_message(rig):
    rig.place("a", 1)
    rig.wait(100)
    rig.place("a", 9, age_s=4)
    rig.wait(10)
    assert [rig.archive.at(NOON_S + s)[0].position.x for s in (95.99, 96, 110)] == [1, 9, 9]


def test_a_gap_runs_from_when_the_node_was_last_heard_until_its_next_place(rig):
    rig.place("a", 1)
    rig.wait(400)
    rig.lose("a", silent_s=150)
    rig.place("a", 1, online=False, age_s=150)  # as when a zone is renamed
    rig.wait(200)
    rig.place("a", 1)
    rig.wait(50)
    assert rig.story("a") == [(0, 1), (250, "offline"), (600, 1)]
    assert rig.archive.at(NOON_S + 300)[0].position == Position("a")


def test_a_stopped_daemon_is_a_gap_and_a_restored_place_does_not_fill_it(rig):
    rig.place("a", 1)
    rig.wait(100)
    rig.restart(after_s=500)
    rig.place("a", 1, online=None, age_s=500)
    rig.wait(30)
    rig.place("a", 2)
    rig.wait(30)
    rig.stop()
    rig.now_s += 100
    assert rig.story("a") == [(0, 1), (100, "stopped"), (600, "offline"), (630, 2), (660, "stopped")]
    assert [rig.archive.at(NOON_S + s)[0].gap for s in (-1, 50, 300, 610, 700)] == [
        *("stopped", None, "stopped", "offline", "stopped")
    ]


@pytest.mark.parametrize(("published", "end"), [(None, (100, 1)), (8, (103, 8))])
def test_a_node_that_is_heard_again_keeps_its_last_place_unless_it_is_given_another(rig, published, end):
    rig.wait(100)
    rig.history.handle(AvailabilityChanged(0, NodeState(Position("a", 1, 2, 1, "located"), "a", -999, True)))
    rig.wait(3)
    if published:
        rig.place("a", published)
    rig.wait(20)
    assert rig.story("a") == [(0, "offline"), end]


def test_a_machine_that_slept_leaves_a_gap(rig):
    rig.place("a", 1)
    rig.wait(100)
    rig.now_s += HOUR_S
    rig.flush()
    rig.wait(10)
    assert rig.story("a") == [(0, 1), (100, "stopped"), (3700, 1)]


def test_a_move_is_committed_at_once_and_a_refinement_waits(rig):
    rig.place("a", 1)
    rig.wait(2 * HOUR_S + 100)
    rig.place("a", 5)
    rig.wait(1)
    rig.place("a", 5.1)
    rig.wait(100)
    assert rig.archive.at(rig.now_s)[0].position.x == 5
    rig.wait(600)
    assert rig.story("a")[-2:] == [(7300, 5), (7301, 5.1)]


def test_a_still_nodes_refinements_are_stored_ever_more_rarely_and_a_slow_drift_is_followed(rig):
    for step in range(240):
        rig.place("still", 1 + step % 7 / 100)
        rig.place("drifting", step / 5)
        rig.wait(150)
    times_s = [time_s for time_s, _ in rig.story("still")]
    assert times_s[:4] == [0, 150, 300, 450]
    assert times_s[-1] - times_s[-2] == 1800
    for step in range(240):
        assert rig.archive.at(NOON_S + 150 * step, ["drifting"])[0].position.x >= step / 5 - 0.5


def test_visits_and_totals_leave_gaps_out_of_every_zone(rig):
    for x, zone, seconds in (1, "hall", 60), (5, "cold", 300), (6, "cold", 100):
        rig.place("a", x, zone)
        rig.wait(seconds)
    rig.restart(after_s=40)
    rig.place("a", 6, "cold")
    rig.wait(50)
    rig.place("a", 9)
    rig.wait(10)
    stays = visits(rig.archive.track("a", NOON_S + 30, rig.now_s))
    assert [(stay.zone, stay.gap, round(stay.until - stay.time)) for stay in stays] == [
        *(
            ("hall", None, 30),
            ("cold", None, 400),
            (None, "stopped", 40),
            ("cold", None, 50),
            (None, None, 10),
        )
    ]
    totals = [(total.zone, total.gap, round(total.seconds), total.visits) for total in time_per_zone(stays)]
    assert totals == [
        ("cold", None, 450, 2),
        ("hall", None, 30, 1),
        (None, None, 10, 1),
        (None, "stopped", 40, 1),
    ]


@pytest.mark.parametrize("seed", range(3))
def test_any_order_of_events_gives_the_places_that_were_published(rig, seed, monkeypatch):
    monkeypatch.setattr(database, "MAX_UNINDEXED", 15)
    chance, state, truth = random.Random(seed), {}, []
    for _ in range(150):
        node, event = chance.choice("abc"), chance.random()
        if event < 0.05:
            rig.restart(after_s=chance.uniform(1, 500))
            state = {}
        elif event < 0.07:
            rig.forget(node)
            for known in state, *(past for _, past in truth):
                known.pop(node, None)
        elif event < 0.2:
            rig.lose(node, silent_s=0)
            state.pop(node, None)
        else:
            state[node] = chance.randrange(50)
            rig.place(node, state[node])
        truth.append((rig.now_s + 0.5, dict(state)))
        rig.wait(chance.uniform(1, 40))
    rig.stop()
    tracks = {node: rig.archive.track(node, NOON_S, rig.now_s) for node in "abc"}
    assert all(a.until_s == b.time_s for track in tracks.values() for a, b in pairwise(track))
    for time_s, places in truth:
        held = [
            entry for track in tracks.values() for entry in track if entry.time_s <= time_s < entry.until_s
        ]
        for entries in held, rig.archive.at(time_s):
            assert {entry.position.node: entry.position.x for entry in entries if not entry.gap} == places


@pytest.mark.parametrize("enabled", [True, False])
def test_forget_leaves_no_trace_of_the_node_even_with_history_switched_off(rig, enabled):
    for x in range(200):
        rig.place("secret-tag", x, name="Grandmother")
        rig.place("other", x)
        rig.wait(1)
    rig.restart(after_s=10, enabled=enabled)
    rig.wait(1)
    assert rig.history.knows("secret-tag")
    rig.forget("other", requested=False)
    rig.forget("secret-tag")
    rig.wait(1)
    assert not rig.history.knows("secret-tag")
    assert b"secret-tag" not in on_disk(rig)
    assert b"Grandmother" not in on_disk(rig)
    rig.restart(after_s=10)
    assert rig.archive.names() == {"other": "other"}
    assert [x for _, x in rig.story("other")][:200] == list(range(200))


def test_switched_off_it_makes_no_file(rig, tmp_path):
    rig.start(enabled=False)
    rig.place("a", 1)
    rig.forget("b")
    rig.wait(100)
    assert (rig.archive, list(tmp_path.iterdir())) == (None, [])


@pytest.mark.parametrize("people", [False, True])
def test_untagged_people_are_stored_only_if_that_is_switched_on(rig, people):
    rig.start(people=people)
    for present, found in (True, (Person(3, 4, 1, zone="hall"),)), (False, ()), (None, ()), (True, ()):
        rig.history.handle(PresenceChanged(0, Presence("tracking", None, present, None, found)))
        rig.wait(10)
    assert rig.archive.names() == {}
    assert (b"person 1" in on_disk(rig)) == people
    if people:
        entries = rig.archive.people.track("person 1", NOON_S, rig.now_s)
        assert [entry.gap or entry.position.zone for entry in entries] == ["hall", "nobody", "unknown", None]


def test_old_places_are_erased_with_the_names_of_nodes_that_have_no_others(rig):
    rig.start(keep_days=0.1)
    rig.place("gone-for-good", 1)
    for _ in range(16):
        rig.place("anchor", 7, status="anchor")
        rig.wait(900)
    rig.stop()
    assert b"gone-for-good" not in on_disk(rig)
    assert 0.1 * DAY_S <= rig.now_s - rig.archive.span()[0] <= 0.12 * DAY_S
    assert rig.archive.at(rig.now_s - HOUR_S)[0].position.x == 7


def test_the_size_limit_erases_the_oldest_and_says_so(rig):
    rig.start(max_mb=1)
    for step in range(60):
        for node in range(500):
            rig.place(str(node), step + node / 7)
        rig.wait(10)
        assert len(on_disk(rig)) < 1.1e6
    assert "max_mb" in rig.problems.current()[0].message
    (_, gap), *kept = rig.story("0")
    assert gap == "stopped"
    assert [x for _, x in kept][-30:] == list(range(30, 60))


def test_a_lowered_size_limit_shrinks_the_file(rig):
    for step in range(70):
        for node in range(500):
            rig.place(str(node), step + node / 7)
        rig.wait(10)
    rig.restart(after_s=1, max_mb=1)
    assert rig.path.stat().st_size > 1.1e6
    rig.wait(1)
    assert len(on_disk(rig)) < 1e6
    assert rig.archive.at(rig.now_s - 5, ["0"])[0].position.x == 69
