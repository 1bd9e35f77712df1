"""Cutting a file down to each node's last place."""

import numpy as np
import pytest

from lorafix.readings.columns import Readings
from lorafix.track.stays import last_stays

PLACES = {"a": (0, 0), "b": (30, 0), "c": (30, 20), "d": (0, 20), "t1": (5, 6), "t2": (20, 9), "t3": (12, 15)}
ANCHORS = set("abcd")


def recording(spells, seed=0, mesh=True):
    """Each spell is (times, places, a step in dB on all links). A pair of places keeps its multipath."""
    rng, multipath, rows, names = np.random.default_rng(seed), {}, [], list(PLACES)
    for times_s, places, step_db in spells:
        for tx, here in places.items():
            for rx, there in places.items():
                if tx != rx and (mesh or (rx in ANCHORS and tx not in ANCHORS)):
                    level = -40 - 28 * np.log10(np.hypot(*np.subtract(here, there))) + step_db
                    level += multipath.setdefault(frozenset((here, there)), rng.normal(0, 4))
                    rows += [(names.index(tx), names.index(rx), level + rng.normal(0, 2), t) for t in times_s]
    tx, rx, rssi, time_s = rng.permutation(rows).T
    return Readings.of(names, tx, rx, rssi.round(), time_s=time_s)


@pytest.mark.parametrize("mesh", [True, False])
@pytest.mark.parametrize("seed", range(4))
def test_only_the_readings_from_the_last_place_are_kept(seed, mesh):
    spells = [
        (range(0, 900, 30), PLACES, 0),
        (range(900, 1500, 30), PLACES | {"t1": (25, 4)}, 0),
        (range(1500, 1890, 30), PLACES | {"t1": (4, 17)}, 0),
    ]
    readings = recording(spells, seed, mesh)
    kept, moved = last_stays(readings, ANCHORS)
    assert moved == {"t1": 1500}
    assert len(kept) == np.sum((readings.time_s >= 1500) | ((readings.tx != 4) & (readings.rx != 4)))


@pytest.mark.parametrize("seed", range(4))
def test_a_step_on_every_link_is_no_move(seed):
    readings = recording([(range(0, 900, 30), PLACES, 0), (range(900, 1800, 30), PLACES, 4)], seed)
    assert last_stays(readings, ANCHORS)[1] == {}


def test_a_file_without_times_is_left_alone():
    readings = recording([([0] * 9, PLACES, 0), ([0] * 9, PLACES | {"t1": (25, 4)}, 0)])
    kept, moved = last_stays(readings, ANCHORS)
    assert (kept is readings, moved) == (True, {})


def test_a_node_whose_only_peer_has_moved_since_is_not_dropped():
    without = {node: at for node, at in PLACES.items() if node != "t3"}
    early = recording([(range(0, 300, 30), {node: PLACES[node] for node in ("t1", "t3")}, 0)])
    late = recording([(range(0, 900, 30), without, 0), (range(900, 1500, 30), without | {"t1": (25, 4)}, 0)])
    kept, moved = last_stays(Readings.joined([early, late]), ANCHORS)
    assert set(moved) == {"t1"}
    assert set(kept.tx) == set(range(len(PLACES)))


def test_a_move_is_found_in_a_file_that_is_too_long_to_look_at_whole(monkeypatch):
    from lorafix.track import stays

    monkeypatch.setattr(stays, "SAMPLE", 3000)
    readings = recording(
        [(range(0, 3000, 5), PLACES, 0), (range(3000, 4000, 5), PLACES | {"t2": (3, 17)}, 0)]
    )
    assert last_stays(readings, ANCHORS)[1] == {"t2": pytest.approx(3000, abs=60)}


def test_an_early_move_is_found_in_such_a_file_too(monkeypatch):
    from lorafix.track import stays

    monkeypatch.setattr(stays, "SAMPLE", 6000)
    spells = [(range(0, 1000, 2), PLACES, 0), (range(1000, 4000, 2), PLACES | {"t2": (3, 17)}, 0)]
    assert last_stays(recording(spells), ANCHORS)[1] == {"t2": pytest.approx(1000, abs=60)}


@pytest.mark.parametrize("seed", range(4))
def test_in_a_file_of_a_week_a_sudden_move_is_found_and_slow_drift_is_none(seed):
    moved_s, week_s = 600 * (150 + 170 * seed), 7 * 86_400
    spells = [(range(0, moved_s, 600), PLACES, 0), (range(moved_s, week_s, 600), PLACES | {"t1": (17, 4)}, 0)]
    readings = recording(spells, seed, mesh=False)
    drift_db = np.random.default_rng(seed).normal(0, 6, (7, 7))[readings.tx, readings.rx]
    readings.rssi_dbm[:] += drift_db * readings.time_s / week_s
    assert last_stays(readings, ANCHORS)[1] == {"t1": pytest.approx(moved_s, abs=600)}
