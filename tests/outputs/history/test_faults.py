"""Wrong clocks, full disks and damaged files."""

import resource
import sqlite3
from contextlib import closing, contextmanager

import pytest

from lorafix.errors import InputError
from lorafix.outputs.history import output
from tests.outputs.history.rig import DAY_S, HOUR_S, NOON_S


@contextmanager
def full_disk():
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


@pytest.fixture
def used(rig):
    """One run of 100 s is on record."""
    rig.place("a", 1)
    rig.wait(100)
    rig.stop()
    return rig


@pytest.mark.parametrize("error_s", [-NOON_S, -3 * DAY_S, -1050, 400 * DAY_S])
def test_what_was_recorded_before_the_clock_was_set_gets_its_true_time(used, error_s):
    used.now_s, used.error_s = used.now_s + 1000, error_s
    used.start()
    used.place("a", 2)
    used.wait(200)
    used.error_s = 0
    used.wait(100)
    used.place("a", 3)
    used.wait(100)
    assert used.story("a") == [(0, 1), (100, "stopped"), (1100, 2), (1400, 3)]


def test_a_late_jump_and_its_reversal_leave_the_past_alone(rig):
    rig.place("a", 1)
    rig.wait(7 * HOUR_S)
    rig.error_s = 400 * DAY_S
    rig.flush()
    rig.wait(100)
    rig.place("a", 5)
    rig.wait(100)
    rig.error_s = 0
    rig.wait(100)
    assert rig.story("a") == [(0, 1), (7 * HOUR_S, 1), (7 * HOUR_S + 100, 5)]


def test_a_clock_that_stays_behind_overwrites_nothing(used):
    used.error_s = -60
    used.start()
    used.place("a", 2)
    used.wait(30)
    assert used.story("a")[:2] == [(0, 1), (40, 2)]
    assert [used.archive.at(NOON_S + s)[0].position.x for s in (20, 50, 90)] == [1, 2, 1]


def test_expired_places_are_hidden_at_once_and_erased_when_the_clock_has_proved_steady(used):
    used.now_s += 91 * DAY_S
    used.start()
    used.wait(10)
    assert used.archive.at(NOON_S + 50)[0].gap == "stopped"
    assert used.history.knows("a")
    used.wait(6.5 * HOUR_S)
    assert not used.history.knows("a")


def test_a_full_disk_is_reported_and_loses_nothing_once_there_is_room(rig):
    rig.place("a", 1)
    rig.wait(100)
    with full_disk():
        rig.place("a", 5)
        rig.wait(100)
    assert "cannot write the history" in rig.problems.current()[0].message
    assert rig.archive.at(rig.now_s)[0].gap == "stopped"  # not the old place
    rig.wait(20)
    assert rig.story("a") == [(0, 1), (100, 5)]
    assert rig.problems.current() == []
    assert not list(rig.path.parent.glob("*damaged*"))


def test_what_neither_disk_nor_memory_can_hold_is_a_gap(rig, monkeypatch):
    monkeypatch.setattr(output, "MAX_WAITING", 2)
    rig.wait(50)
    with full_disk():
        for x in 10, 20, 30, 40:
            rig.place("a", x)
            rig.wait(50)
    rig.wait(100)
    assert rig.story("a") == [(0, "offline"), (50, 10), (100, 20), (150, "stopped"), (300, 40)]


def test_a_stopped_daemons_history_can_be_read_on_a_full_disk(used):
    with full_disk():
        assert used.story("a") == [(0, 1)]


def garbage(path):
    path.write_bytes(b"not a database" * 500)


def cut_short(path):
    path.write_bytes(path.read_bytes()[:20_000])


def holed(path):
    data = path.read_bytes()
    path.write_bytes(data[:20_480] + b"\xff" * 2048 + data[22_528:])


def misspelt(path):
    path.write_bytes(path.read_bytes().replace(b"radius95", b"radius96"))


def not_text(path):
    path.write_bytes(path.read_bytes().replace(b"TABLE runs", b"T\xffBLE runs"))


def foreign(path):
    path.unlink()
    with closing(sqlite3.connect(path)) as sql:
        sql.execute("CREATE TABLE recipes (name)")


@pytest.mark.parametrize("spoil", [garbage, cut_short, holed, misspelt, not_text, foreign])
def test_a_damaged_file_is_set_aside_each_time_and_a_new_one_begun(rig, spoil):
    for number in 1, 2:
        for x in range(2000):
            rig.place(str(x % 50), x)
        rig.restart(after_s=10)
        spoil(rig.path)
        spoiled, kept = rig.path.read_bytes(), rig.path.with_name(f"{rig.path.name}.damaged-{number}")
        rig.place("a", number)
        rig.until(kept.exists)
        rig.wait(5)
        assert kept.read_bytes()[100:] == spoiled[100:]  # the header tells the journal's mode
        assert [(entry.position.node, entry.position.x) for entry in rig.archive.at(rig.now_s)] == [
            ("a", number)
        ]
        assert kept.name in rig.problems.current()[0].message


def test_a_reader_names_damage_and_leaves_the_file_alone(used):
    garbage(used.path)
    with pytest.raises(InputError, match="restart the daemon, which sets it aside"):
        used.archive.names()
    assert used.path.read_bytes().startswith(b"not a database")


def test_a_file_from_a_newer_version_is_left_alone(used):
    with closing(sqlite3.connect(used.path)) as sql:
        sql.execute("PRAGMA user_version = 2")
    before = used.path.read_bytes()
    used.start()
    used.place("a", 2)
    used.wait(5)
    assert "newer lorafix" in used.problems.current()[0].message
    with pytest.raises(InputError, match="newer lorafix"):
        used.archive.names()
    assert used.path.read_bytes() == before
