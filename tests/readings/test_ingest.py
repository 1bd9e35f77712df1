"""Beacons become readings: authentic, fresh, once each, and with transmit power taken out."""

import random

import pytest

from firmware_protocol import Beacon, ReplayGuard, encode_beacon
from lorafix.readings.diagnosis import input_problems
from lorafix.readings.ingest import Ingest
from lorafix.readings.reading import Packet, Reading
from lorafix.readings.roster import Roster
from tests.support.daemon import ANCHORS, THINGS, one_round
from tests.support.lorawan import GATEWAYS, degrees, eui, uplink_at

KEY = bytes(range(16))


class Gateway:
    def __init__(self, known=("1", "2", "3", "gw", "far")):
        self.now_s, self.roster, self.guard = 0.0, Roster(), ReplayGuard()
        self.ingest = Ingest(self.roster, KEY, self.guard, lambda: self.now_s)
        for node in known:
            self.roster.add(node, 0.0)

    def hear(self, node, counter, heard=(), receiver="gw", key=KEY, power=14, after_s=1.0, **more):
        """`heard` holds (neighbour, rssi, counter)."""
        self.now_s += after_s
        ids, rssi, counters = zip(*heard, strict=True) if heard else ((), (), ())
        beacon = Beacon(node, counter, power, 10, None, ids, rssi, (None,) * len(ids), counters, **more)
        self.ingest.packet(Packet(encode_beacon(beacon, key), receiver, -60.0, None))

    def read(self, lines):
        self.now_s += 1
        for line in lines:
            self.ingest.reading(Reading(*line))
        return self.readings()

    def problems(self):
        return {problem.code: problem for problem in input_problems(self.ingest, self.now_s)}

    def readings(self):
        batch = self.ingest.take()
        return [
            (batch.nodes[t], batch.nodes[r], v)
            for t, r, v in zip(batch.tx, batch.rx, batch.level_dbm, strict=True)
        ]


def test_transmit_power_is_taken_out_of_direct_and_reported_readings():
    gateway = Gateway()
    gateway.hear(1, 5, power=4)
    gateway.hear(2, 9, [(1, -80, 5)])
    assert gateway.readings() == [("1", "gw", -50), ("2", "gw", -60), ("1", "2", -70)]


def test_a_beacon_through_two_receivers_gives_its_report_once_and_both_their_readings():
    gateway = Gateway()
    gateway.hear(2, 9, [(1, -80, 5)])
    gateway.hear(2, 9, [(1, -80, 5)], receiver="far", after_s=0.1)
    gateway.hear(2, 9, [(1, -80, 5)], receiver="far", after_s=0.1)
    assert gateway.readings() == [("2", "gw", -60), ("1", "2", -80), ("2", "far", -60)]
    assert gateway.ingest.frames == {"accepted": 2, "duplicate": 1}


def test_a_reading_that_is_reported_again_counts_once():
    gateway = Gateway()
    for counter in (1, 2):
        gateway.hear(2, counter, [(1, -80, 5)])
    assert gateway.readings().count(("1", "2", -80)) == 1


def test_a_gateway_that_beacons_does_not_count_its_own_readings_twice():
    gateway = Gateway()
    gateway.hear(1, 5, receiver="3")
    gateway.hear(3, 1, [(1, -60, 5)], receiver="3")
    assert gateway.readings() == [("1", "3", -60)]


def test_forged_and_replayed_beacons_give_nothing():
    gateway = Gateway()
    gateway.hear(1, 5)
    gateway.readings()
    gateway.hear(1, 6, key=bytes(16))
    gateway.hear(1, 5, receiver="far", after_s=10)
    assert gateway.readings() == []
    assert gateway.ingest.frames == {"accepted": 1, "bad_tag": 1, "replay": 1}


def test_an_impossible_level_in_a_report_is_counted_and_left_out():
    gateway = Gateway()
    gateway.hear(2, 1, [(1, -255, 5), (3, -80, 5)])
    assert gateway.readings() == [("2", "gw", -60), ("3", "2", -80)]
    assert gateway.ingest.frames["out_of_range"] == 1


def test_silence_means_something_only_when_the_reports_have_covered_every_id():
    gateway = Gateway()
    node = gateway.roster.by_id["1"]
    gateway.hear(1, 1, first=10, last=99)
    gateway.hear(1, 2, first=200, last=9)
    assert not node.reports_all
    gateway.hear(1, 3, first=100, last=199)
    assert node.reports_all
    gateway.hear(1, 4, overflowed=True)
    assert not node.reports_all


@pytest.mark.parametrize("rounds", [1, 2, 3])
def test_unknown_nodes_lose_and_double_none_of_their_first_readings(rounds):
    gateway, names = Gateway(known=()), "abcdefg"
    given = [(tx, rx, -50.0 - n) for n in range(rounds) for tx in names for rx in names if tx != rx]
    for reading in given:
        gateway.ingest.reading(Reading(*reading))
    assert sorted(gateway.readings()) == sorted(given)


def test_our_own_beacons_are_not_somebody_heard():
    gateway = Gateway(known=["003"])
    gateway.ingest.packet(Packet(encode_beacon(Beacon(3, 1, 14, 10), KEY), "3", 0.0, None))
    assert (gateway.ingest.frames["accepted"], gateway.ingest.heard_s, gateway.readings()) == (0, None, [])


def test_a_reading_keeps_its_own_time():
    gateway = Gateway()
    gateway.ingest.reading(Reading("1", "2", -70, 4.5, time_s=-12.5))
    readings = gateway.ingest.take()
    assert (readings.time_s[0], readings.snr_db[0], readings.adaptive_power[0]) == (-12.5, 4.5, False)


def test_a_first_uplink_is_one_packet_of_unknown_power_from_named_nodes():
    gateway, fixes = Gateway(known=()), []
    gateway.ingest.on_fix = lambda node, fix, readings: fixes.append((node, fix, len(readings)))
    gateway.ingest.uplink(uplink_at(1, (300, 400), fix=degrees((300, 400))))
    readings = gateway.ingest.take()
    assert [readings.nodes[k] for k in readings.rx] == list(GATEWAYS)
    assert (readings.adaptive_power.all(), len(set(readings.time_s))) == (True, 1)
    assert (gateway.roster.by_id[eui(1)].name, gateway.ingest.frames) == ("sensor-1", {"accepted": 1})
    assert fixes == [(eui(1), degrees((300, 400)), 5)]


def test_a_node_that_was_flashed_anew_is_named_until_it_is_forgotten():
    gateway = Gateway()
    for counter in (500, 501, 1, 2, 3):
        gateway.hear(1, counter, after_s=10)
    assert '{"node": "1"}' in gateway.problems()["counter_went_back"].fix
    gateway.guard.forget(1)
    gateway.hear(1, 4, after_s=10)
    assert gateway.problems() == {}


@pytest.mark.parametrize("behind", [0, 1, 400])
def test_two_nodes_with_one_id_are_named_until_one_stops(behind):
    gateway = Gateway()
    for counter in range(500, 505):
        gateway.hear(1, counter, [(2, -70, 1)], after_s=5)
        gateway.hear(1, counter - behind, [(2, -90, 1)], after_s=5)
    assert list(gateway.problems()) == ["shared_id"]
    gateway.hear(1, 510, after_s=60)
    assert gateway.problems() == {}


def test_late_copies_from_a_slow_forwarder_are_no_clash():
    gateway = Gateway()
    for counter in range(1, 10):
        gateway.hear(1, counter, after_s=5)
        gateway.hear(1, counter, receiver="far", after_s=5)
    assert (gateway.ingest.frames["replay"], gateway.problems()) == (9, {})


def garbled(node, rng):
    return str(int(node) ^ 1 << rng.randrange(4, 8)) if rng.random() < 0.05 else node


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("whose", ["the sender's", "the reporter's"])
def test_garbled_ids_make_no_nodes_but_a_newcomer_gets_in(seed, whose):
    gateway, rng = Gateway(known=ANCHORS), random.Random(seed)
    for number in range(110):
        lines = one_round(ANCHORS | THINGS, rng)
        if whose == "the sender's":
            lines = [(garbled(tx, rng), rx, rssi) for tx, rx, rssi in lines]
        else:
            heard_as = {node: garbled(node, rng) if number > 1 else node for node in ANCHORS | THINGS}
            lines = [(tx, heard_as[rx], rssi) for tx, rx, rssi in lines]
            lines += [(sent_as, "1", -60) for node, sent_as in heard_as.items() if sent_as != node]
        gateway.read(
            lines + [("slow", anchor, -70 - int(anchor)) for anchor in ANCHORS] * (number % 50 == 40)
        )
    assert set(gateway.roster.by_id) == {*ANCHORS, *THINGS, "slow"}
    assert list(gateway.problems()) == ["garbled_ids"]


@pytest.mark.parametrize("stand_in", [0, -200, -150])
def test_a_level_that_stands_for_no_measurement_is_left_out_and_counted(stand_in):
    gateway = Gateway(known=ANCHORS | THINGS)
    lines = one_round(ANCHORS | THINGS, random.Random(0))
    assert gateway.read([(tx, rx, stand_in) for tx, rx, _ in lines[:9]] + lines[9:]) == lines[9:]
    assert (gateway.ingest.frames["no_measurement"], gateway.problems()) == (9, {})


@pytest.mark.parametrize(
    ("code", "fault"), [("no_minus_sign", lambda rssi: -rssi / 2), ("constant_level", lambda rssi: -64)]
)
def test_a_fault_of_every_receiver_or_of_one_is_named_until_it_is_mended(code, fault):
    lines = one_round(ANCHORS | THINGS, random.Random(0))
    gateway = Gateway(known=ANCHORS | THINGS)
    kept = gateway.read([(tx, rx, fault(rssi)) for tx, rx, rssi in lines])
    assert gateway.problems()[code].blocking
    assert all(rssi < 0 for *_, rssi in kept)

    gateway = Gateway(known=ANCHORS | THINGS)
    kept = gateway.read([(tx, rx, fault(rssi) if rx == "3" else rssi) for tx, rx, rssi in lines])
    assert kept == [line for line in lines if line[1] != "3"]
    assert "receiver 3" in gateway.problems()[code].cause
    for _ in range(40):
        kept = gateway.read(lines)
    assert (kept, gateway.problems()) == (lines, {})
