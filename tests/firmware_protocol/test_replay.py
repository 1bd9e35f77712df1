import random
from collections import Counter

from firmware_protocol import LATE_S, Admission, Beacon, ProtocolError, ReplayGuard, Sent

FIRST, AGAIN = Admission(report=True, reading=True), Admission(report=False, reading=True)


def admit(guard, counter, now_s, receiver="a", node=1, power=14):
    try:
        return guard.admit(Beacon(node, counter, power, 30.0), receiver, now_s)
    except ProtocolError as error:
        return error.reason


def date(guard, counter, now_s):
    """What the guard makes of node 2's claim to have heard this beacon of node 1."""
    return guard.date(Beacon(2, 0, 14, 30.0, None, (1,), (-70,), (None,), (counter & 0xFF,)), now_s)[0]


def test_a_report_counts_once_and_each_receiver_once():
    guard = ReplayGuard()
    assert [admit(guard, 5, 0.1 * i, name) for i, name in enumerate("abab")] == [
        FIRST,
        AGAIN,
        *["duplicate"] * 2,
    ]


def test_a_late_copy_is_no_new_receivers_reading():
    guard = ReplayGuard()
    admit(guard, 5, 0)
    assert admit(guard, 5, LATE_S - 0.1, "b") == AGAIN
    assert admit(guard, 5, LATE_S + 0.1, "c") == "replay"


def test_a_beacon_that_was_missed_cannot_be_played_later():
    guard = ReplayGuard()
    admit(guard, 5, 0)
    admit(guard, 100, 3000)
    assert admit(guard, 50, 3000.1) == "replay"
    assert admit(guard, 99, 3001) == FIRST
    assert admit(guard, 99, 3002.5, "b") == admit(guard, 98, 3002.5) == "replay"


def test_shuffled_and_replayed_arrivals_each_count_exactly_once():
    rng = random.Random(0)
    heard = [(n, c, r) for n in range(3) for c in range(200) for r in "abc" if rng.random() < 0.7]
    arrivals = [(c / 2 + rng.uniform(0, 1.5), n, c, r) for n, c, r in heard]
    arrivals += [(t + rng.uniform(0, 5), n, c, r) for t, n, c, r in arrivals]
    arrivals += [(c / 2 + rng.uniform(4, 50), n, c, "d") for n, c, _ in heard]
    guard, reports, readings = ReplayGuard(), Counter(), Counter()
    for time_s, node, counter, receiver in sorted(arrivals):
        if isinstance(admission := admit(guard, counter, time_s, receiver, node), Admission):
            reports[node, counter] += admission.report
            readings[node, counter, receiver] += admission.reading
    assert readings == Counter(heard)
    assert reports == Counter({(node, counter) for node, counter, _ in heard})


def test_counters_survive_a_restart():
    guard = ReplayGuard()
    admit(guard, 7, 0)
    admit(guard, 6, 0)
    assert guard.export() == ReplayGuard(guard.export()).export() == {1: 7}
    assert admit(ReplayGuard(guard.export()), 7, 0) == "replay"


def test_after_a_power_cut_a_recording_gives_no_reading_before_the_node_overtakes_it():
    guard = ReplayGuard({1: 100})  # the node has got to 220 since this was saved
    assert [admit(guard, 101 + second, 500 + second).reading for second in range(37)] == [False] * 37
    assert admit(guard, 221, 537.4).report  # the latest that the node itself can be heard
    assert admit(guard, 140, 538) == "replay"
    assert admit(guard, 222, 567) == FIRST


def test_a_node_new_to_a_restarted_gateway_counts_at_once():
    assert admit(ReplayGuard({2: 100}), 0, 0) == FIRST


def test_a_reflashed_node_is_refused_until_forgotten():
    guard = ReplayGuard({1: 5000})
    assert admit(guard, 0, 0) == "replay"
    guard.forget(1)
    assert admit(guard, 1, 30) == FIRST


def test_the_node_heard_longest_ago_makes_room():
    guard = ReplayGuard({7: 1, 8: 1, 9: 1}, max_nodes=2)
    admit(guard, 2, 0, node=8)
    admit(guard, 0, 1, node=1)
    assert guard.export() == {8: 2, 1: 0}


def test_a_reading_is_dated_with_the_power_of_its_own_beacon():
    guard = ReplayGuard()
    assert date(guard, 511, 5) == Sent(None, 5, None)
    admit(guard, 511, 10, power=14)
    admit(guard, 513, 70, power=2)
    assert [date(guard, counter, 105) for counter in (511, 512, 513, 514)] == [
        Sent(511, 10, 14),
        Sent(512, 40, 2),
        Sent(513, 70, 2),
        Sent(514, 100, 2),
    ]


def test_a_recording_played_to_a_node_is_found_out_unless_its_low_bits_are_recent():
    guard = ReplayGuard()
    for counter in range(1000):
        admit(guard, counter, 30 * counter)
    believed = [counter for counter in range(744, 1000) if date(guard, counter, 29_980)]
    assert believed == list(range(989, 1000))


def test_a_node_out_of_the_gateways_earshot_is_still_believed():
    guard = ReplayGuard()
    admit(guard, 0, 0)
    assert all(date(guard, counter, 30 * counter + 20) for counter in range(2000))
