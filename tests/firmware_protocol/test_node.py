import random
from bisect import bisect_left
from collections import Counter
from itertools import accumulate, pairwise

import pytest

from firmware_protocol import (
    GUARD_MS,
    MAX_COUNTER,
    AirProfile,
    Beacon,
    Node,
    NodeConfig,
    ProtocolError,
    decode_beacon,
    encode_beacon,
)
from tests.firmware_protocol.samples import FAST, KEY, named


def boot(node=0, counter=0, reserve=lambda _: None, now_s=0, seed=0, **settings):
    return Node(NodeConfig(node, KEY, **settings), counter=counter, reserve=reserve, now_s=now_s, seed=seed)


def hear(node, sender, counter=0, rssi_dbm=-70, now_s=None, interval_s=30.0):
    packet = encode_beacon(Beacon(sender, counter, 14, interval_s), KEY)
    node.hear(packet, rssi_dbm, 5.0, node.due_s if now_s is None else now_s)


def send(node):
    return decode_beacon(node.beacon(node.due_s), KEY)


@pytest.mark.parametrize(**named("nodes"))
def test_vectors(vector):
    stored = []
    settings = vector["config"] | {"profile": AirProfile(**vector["config"]["profile"])}
    start = {"counter": vector["counter"], "seed": vector["seed"], "now_s": vector["start_ms"] / 1000}
    node = boot(reserve=stored.append, **start, **settings)
    for step in vector["steps"]:
        now_s = step["time_ms"] / 1000
        if "transmit" in step:
            assert node.due_s == now_s
            assert node.beacon(now_s, step["battery_percent"]).hex() == step["transmit"]
            assert stored == step["stores"]
            stored.clear()
        elif step["result"] == "ok":
            node.hear(bytes.fromhex(step["hear"]), step["rssi_dbm"], step["snr_db"], now_s)
        else:
            with pytest.raises(ProtocolError, match=step["result"]):
                node.hear(bytes.fromhex(step["hear"]), step["rssi_dbm"], step["snr_db"], now_s)


def test_the_newest_reading_is_reported_once():
    node = boot()
    hear(node, 4, 256, -80)
    hear(node, 4, 257, -60)
    first, second = send(node), send(node)
    assert (first.neighbours, first.rssi_dbm, first.heard_counters) == ((4,), (-60,), (1,))
    assert second.neighbours == ()
    assert second.covers(4)


@pytest.mark.parametrize("spread", [100, 65_536])
def test_rotation_is_fair_and_never_calls_a_heard_node_silent(spread):
    rng = random.Random(spread)
    crowd = rng.sample(range(1, spread), 60)
    node, waiting, turns = boot(), set(), Counter()
    for counter in range(200):
        for sender in rng.sample(crowd, 45):
            hear(node, sender, counter)
            waiting.add(sender)
        beacon = send(node)
        assert set(beacon.neighbours) == set(filter(beacon.covers, waiting))
        waiting -= set(beacon.neighbours)
        turns.update(beacon.neighbours)
    assert min(turns[sender] for sender in crowd) >= 0.85 * max(turns.values())


def test_a_replay_is_refused_until_its_sender_has_long_been_quiet():
    node = boot()
    hear(node, 4, 900, now_s=0)
    for counter, now_s in (900, 1), (3, 63 * 30):
        with pytest.raises(ProtocolError, match="replay"):
            hear(node, 4, counter, now_s=now_s)
    hear(node, 4, 3, now_s=64 * 30)
    assert decode_beacon(node.beacon(64 * 30), KEY).heard_counters == (3,)


def test_a_stale_reading_is_not_reported():
    node = boot()
    hear(node, 4, now_s=0)
    hear(node, 5, now_s=2)
    assert decode_beacon(node.beacon(8 * 30 + 1), KEY).neighbours == (5,)


def test_a_full_table_keeps_the_strongest_and_says_so_for_a_while():
    node = boot(table_size=2)
    for sender, rssi_dbm in (1, -90), (2, -60), (3, -70), (4, -95):
        hear(node, sender, rssi_dbm=rssi_dbm)
    beacons = [send(node) for _ in range(12)]
    assert beacons[0].neighbours == (2, 3)
    assert not beacons[0].covers(4)
    assert beacons[-1].covers(4)


def test_a_tag_reports_nothing_and_may_beacon_faster():
    node = boot(listens=False, interval_s=6)
    hear(node, 4)
    beacon = send(node)
    assert (beacon.listens, beacon.neighbours) == (False, ())


def test_counters_never_repeat_across_reboots_and_writes_are_rare():
    rng, stored, counters = random.Random(0), [0], []
    for _ in range(30):
        node = boot(counter=stored[-1], reserve=stored.append)
        counters += [send(node).counter for _ in range(rng.choice([0, 1, 64, 65, 200]))]
    assert counters == sorted(set(counters))
    stored.clear()
    node = boot(reserve=stored.append)
    assert [send(node).counter for _ in range(2880)][-1] < stored[-1]
    assert len(stored) == 6


def test_no_beacon_is_made_without_a_stored_counter():
    def full_disk(_):
        raise OSError("full")

    node = boot(reserve=full_disk)
    for _ in range(2):
        with pytest.raises(OSError, match="full"):
            send(node)
    node = boot(counter=MAX_COUNTER)
    assert send(node).counter == MAX_COUNTER
    with pytest.raises(ValueError, match="new id"):
        send(node)


@pytest.mark.parametrize("slots", [0, 4])
@pytest.mark.parametrize("profile", [AirProfile(), AirProfile(864_000_000, 9), AirProfile(869_525_000, 12)])
def test_no_hour_exceeds_the_duty_cycle_even_with_reboots(profile, slots):
    rng = random.Random(0)
    settings = {"profile": profile, "interval_s": profile.shortest_interval_s(104), "slots": slots}
    node, starts_s, airtimes_s = boot(**settings), [], []
    for counter in range(700):
        for sender in range(1, rng.choice([21, 21, 21, 3])):
            hear(node, sender, counter)
        assert node.beacon(node.due_s - 0.002) is None
        starts_s.append(node.due_s)
        airtimes_s.append(profile.airtime_s(len(node.beacon(node.due_s))))
        if rng.random() < 0.02:
            node = boot(now_s=starts_s[-1], seed=counter, **settings)
    total_s = [0, *accumulate(airtimes_s)]
    busiest_s = max(total_s[bisect_left(starts_s, t + 3600)] - total_s[i] for i, t in enumerate(starts_s))
    assert 0.7 < busiest_s / (3600 * profile.sub_band().duty_cycle) <= 1


def test_jitter_keeps_the_stated_interval():
    node, times_s = boot(), []
    for _ in range(1000):
        times_s.append(node.due_s)
        send(node)
    gaps_s = [later - earlier for earlier, later in pairwise(times_s)]
    assert 22.499 < min(gaps_s) < 23 < 37 < max(gaps_s) < 37.501
    assert sum(gaps_s) / len(gaps_s) == pytest.approx(30, abs=0.5)


def test_a_slot_that_has_passed_is_given_up():
    node = boot(profile=FAST, interval_s=1.6, slots=16)
    due_s = node.due_s
    assert node.beacon(due_s + 0.05) is None
    assert node.due_s == pytest.approx(due_s + 1.6)
    assert node.beacon(node.due_s + GUARD_MS / 1000)


@pytest.mark.parametrize(("reach", "latency_s"), [(1, 0), (2, 0.004), (12, 0), (12, 0.02)])
@pytest.mark.parametrize("seed", range(3))
def test_slots_are_agreed_along_a_corridor_despite_drift_latency_and_a_reboot(reach, latency_s, seed):
    """Each node hears `reach` others to either side, on a clock of its own that is up to 100 ppm out."""
    rng = random.Random(seed)
    ids, rounds = rng.sample(range(12), 12), 150
    clocks = [(rng.uniform(0, 1e6), 1 + rng.uniform(-1e-4, 1e-4)) for _ in ids]
    settings = {"profile": FAST, "interval_s": 1.2, "slots": 12, "seed": seed}

    def local_s(place, time_s):
        return clocks[place][0] + clocks[place][1] * time_s

    nodes = [boot(node, now_s=local_s(place, 0), **settings) for place, node in enumerate(ids)]
    now_s, on_air = 0, []
    for step in range(12 * rounds):
        if step == 6 * rounds:  # the node that gave the timebase
            nodes[ids.index(0)] = boot(0, 1000, now_s=local_s(ids.index(0), now_s), **settings)
        due_s, place = min(((n.due_s - clocks[p][0]) / clocks[p][1], p) for p, n in enumerate(nodes))
        now_s = max(now_s, due_s)
        if packet := nodes[place].beacon(local_s(place, now_s)):
            end_s = now_s + FAST.airtime_s(len(packet))
            on_air.append((now_s, end_s))
            for other in set(range(max(0, place - reach), min(12, place + reach + 1))) - {place}:
                nodes[other].hear(packet, -70, 5, local_s(other, end_s + latency_s))
    settled = on_air[12 * 20 :]
    assert len(on_air) > 0.95 * 12 * rounds
    assert all(earlier[1] < later[0] for earlier, later in pairwise(settled))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"interval_s": 10}, r"duty cycle of 1 %; use an interval of 18.09\d* s"),
        ({"profile": FAST, "interval_s": 1, "slots": 40}, r"interval of 4 s"),
        ({"profile": AirProfile(tx_power_dbm=20)}, "14 dBm at most"),
        ({"node": 70_000}, "0 to 65535"),
        ({"slots": 4, "listens": False}, "must listen"),
        ({"max_bytes": 25}, "26 to 255"),
    ],
)
def test_bad_settings_say_what_to_change(settings, message):
    with pytest.raises(ValueError, match=message):
        boot(**settings)


def test_the_key_stays_out_of_logs():
    assert "key" not in repr(NodeConfig(1, KEY))
