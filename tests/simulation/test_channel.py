from dataclasses import replace

import numpy as np
import pytest

from firmware_protocol import AirProfile
from lorafix.simulation.channel import Channel, Conditions

CLEAN = Conditions(shadowing_db=0, fading_db=0, gain_db=0)
PROFILE = AirProfile()


def line(*xs, conditions=CLEAN):
    return Channel(np.array([(x, 0) for x in xs]), PROFILE, conditions)


def heard(channel, transmission):
    return {radio: rssi_dbm for radio, rssi_dbm, _ in channel.receptions(transmission)}


def alone(channel, sender, now_s, body=None):
    return heard(channel, channel.transmit(sender, 30, now_s, body))


def test_readings_are_whole_db_down_to_the_sensitivity():
    channel = line(0, 10, 25, 1500, 1700)
    assert channel.receptions(channel.transmit(0, 30, 0)) == [(1, -57, 10), (2, -69, 10), (3, -122, -6.75)]


@pytest.mark.parametrize("effect", ["shadowing_db", "gain_db"])
def test_shadowing_and_gains_are_fixed_and_the_same_both_ways(effect):
    channel = line(0, *[10] * 400, conditions=replace(CLEAN, **{effect: 4}))
    first = alone(channel, 0, 0)
    assert np.std(list(first.values())) == pytest.approx(4, abs=0.5)
    assert alone(channel, 0, 1) == first
    assert all(alone(channel, radio, 1 + radio)[0] == first[radio] for radio in range(1, 20))


def test_fading_differs_from_packet_to_packet():
    channel = line(0, 10, conditions=replace(CLEAN, fading_db=2))
    readings = [alone(channel, 0, second)[1] for second in range(500)]
    assert (np.mean(readings), np.std(readings)) == pytest.approx((-57, 2), abs=0.3)


@pytest.mark.parametrize(("to", "low", "high"), [((0, 0.05), 0.9, 1), ((20, 0), -0.2, 0.2)])
def test_shadowing_changes_with_the_distance_moved(to, low, high):
    channel = line(0, *[10] * 400, conditions=replace(CLEAN, shadowing_db=4))
    before = list(alone(channel, 0, 0).values())
    channel.move(0, to)
    after = list(alone(channel, 0, 1).values())
    assert low < np.corrcoef(before, after)[0, 1] < high
    assert np.std(after) == pytest.approx(4, abs=0.5)


def test_overlapping_packets_reach_only_radios_that_are_listening_and_much_nearer_to_one():
    channel = line(0, 100, 10, 50, 90)
    left, right = channel.transmit(0, 30, 0), channel.transmit(1, 30, PROFILE.airtime_s(30) - 0.001)
    after = channel.transmit(0, 30, right.end_s)
    assert [set(heard(channel, packet)) for packet in (left, right, after)] == [{2}, {4}, {1, 2, 3, 4}]


def test_a_body_weakens_only_links_that_pass_near_it():
    channel = line(0, 10)

    def mean_loss_db(body, start_s):
        return -57 - np.mean([alone(channel, 0, start_s + second, body)[1] for second in range(200)])

    assert mean_loss_db((5, 0), 0) == pytest.approx(CLEAN.body_db, abs=0.6)
    assert 1 < mean_loss_db((5, 1), 200) < 4
    assert mean_loss_db((5, 3), 400) == mean_loss_db((12, 0), 600) == 0
