"""If it is not locating, it says why; and a sound site, however slow, raises no alarm."""

import random

import pytest

from firmware_protocol import AirProfile, Beacon, NodeConfig, encode_beacon
from lorafix.config import Settings
from lorafix.daemon.outcomes import SiteCheck
from lorafix.readings.reading import Packet, Reading
from lorafix.simulation.network import Simulation
from lorafix.sources.base import RadioStatus
from lorafix.system.problems import Problems, Verdict
from lorafix.track.pipeline import Pipeline
from tests.support.daemon import ANCHORS, THINGS, one_round

KEY = bytes(range(16))
EVERYONE = ANCHORS | THINGS
BEACONING = {"radios": [{"kind": "framed", "port": "x", "node": "100", "beacon": True}]}


class Gateway:
    """The pipeline and its judge on a simulated clock."""

    def __init__(self, anchors=ANCHORS, **tables):
        nodes = [{"id": id_, "position": at} for id_, at in anchors.items()]
        base = {"nodes": nodes, "radios": [{"kind": "text", "port": "x"}], "network": {"key": KEY.hex()}}
        settings = Settings(**base | tables)
        self.now_s, self.rng, self.seen = 0.0, random.Random(0), set()
        self.pipeline = Pipeline(settings.to_site(), self.clock, lambda event: None, key=KEY)
        self.ingest = self.pipeline.ingest
        self.outcomes = SiteCheck(self.pipeline, [RadioStatus("text", "x", True)], settings, self.clock)
        self.problems = Problems(self.clock)
        self.problems.watch(self.outcomes.problems)

    def clock(self):
        return self.now_s

    def wait(self, seconds, step_s=5.0):
        until_s = self.now_s + seconds
        while self.now_s < until_s:
            self.now_s = min(self.now_s + step_s, until_s)
            self.pipeline.tick()
            if len(self.pipeline.site.anchors) >= 3 and (job := self.pipeline.prepare()):
                self.pipeline.finish(job, *job.run())
            self.verdict = Verdict.of(self.problems.current(), self.outcomes.waiting_for)
            self.seen.add(self.verdict.state)
        return self.verdict

    def talk(self, places, rounds, interval_s=5.0):
        for _ in range(rounds):
            for reading in one_round(places, self.rng):
                self.ingest.reading(Reading(*reading))
            self.wait(interval_s, max(5, interval_s / 10))
        return self.verdict


@pytest.mark.parametrize("interval_s", [1, 30, 600])
def test_a_sound_site_starts_and_is_then_ok_at_any_pace(interval_s):
    gateway = Gateway()
    assert gateway.wait(5).state == "starting"
    assert gateway.talk(EVERYONE, 8, interval_s) == Verdict("ok")
    assert gateway.seen == {"starting", "ok"}


def test_a_failure_that_returns_is_logged_again_only_after_good_news(caplog):
    problems = Problems(lambda: 0.0)
    for message in ("down", None, "down", None):
        problems.set("broker", message, blocking=True)
    problems.log_recovery()
    problems.set("broker", "down", blocking=True)
    assert caplog.messages == ["down", "working again", "down"]


def test_anchors_alone_are_ok():
    assert Gateway().talk(ANCHORS, 8) == Verdict("ok")


@pytest.mark.parametrize(("foreign", "code"), [(True, "wrong_key"), (False, "nothing_heard")])
def test_its_own_beacons_do_not_hide_a_wrong_key_or_deafness(foreign, code):
    gateway = Gateway(**BEACONING)
    for counter in range(1, 8):
        gateway.ingest.packet(Packet(encode_beacon(Beacon(100, counter, 14, 30), KEY), "100", 0.0, None))
        if foreign:
            gateway.ingest.packet(Packet(encode_beacon(Beacon(7, counter, 14, 30), bytes(16)), "100", -70, 5))
        gateway.wait(30)
    assert gateway.verdict[:2] == ("failing", code)


def test_another_sites_beacons_are_harmless_beside_ours():
    gateway = Gateway()
    for _ in range(8):
        gateway.talk(EVERYONE, 1)
        for _ in range(50):
            gateway.ingest.rejected("bad_tag")
        gateway.wait(5)
    assert gateway.verdict == Verdict("ok")
    assert "failing" not in gateway.seen


@pytest.mark.parametrize(
    ("listed", "on_air", "advice"),
    [
        ("Door-{}", "door_{}", "'Door-1' as 'door_1'"),
        ("north{}", "x{}", "(5, 6, 7, 8, x1, x2, x3, x4 can be heard)"),
    ],
)
def test_anchor_ids_that_differ_from_those_on_air_are_named(listed, on_air, advice):
    gateway = Gateway({listed.format(id_): at for id_, at in ANCHORS.items()})
    for id_ in ANCHORS:  # known from an earlier run, so that they are not taken for the listed ones
        gateway.pipeline.roster.add(on_air.format(id_), 0)
    verdict = gateway.talk({on_air.format(id_): at for id_, at in ANCHORS.items()} | THINGS, 6)
    assert verdict[:2] == ("failing", "anchors_not_heard")
    assert advice in verdict.fix


def test_anchors_that_die_warn_then_fail_and_recover():
    gateway, places = Gateway(), dict(EVERYONE)
    gateway.talk(places, 40)
    del places["4"]
    assert gateway.talk(places, 10)[:3] == (
        "warning",
        "anchor_not_heard",
        "not every anchor can be heard (4 cannot)",
    )
    del places["3"]
    verdict = gateway.talk(places, 10)
    assert verdict[:2] == ("failing", "anchors_not_heard")
    assert "only 2 of the 4 anchors" in verdict.cause
    assert gateway.talk(EVERYONE, 4) == Verdict("ok")


@pytest.mark.parametrize(("garbage", "code"), [(0, "all_offline"), (3, "unreadable")])
def test_a_site_that_falls_silent_or_turns_to_garbage_fails(garbage, code):
    gateway = Gateway()
    gateway.talk(EVERYONE, 40)
    for _ in range(12):
        for _ in range(garbage):
            gateway.ingest.rejected("bad_line")
        gateway.wait(5)
    assert gateway.verdict[:2] == ("failing", code)


def test_a_lorawan_site_waits_for_its_anchors_and_names_binary_events():
    gateway = Gateway({}, radios=[{"kind": "chirpstack"}])
    assert gateway.wait(3600, 600).state == "starting"
    for _ in range(3):
        gateway.ingest.rejected("not_json")
    assert gateway.wait(1)[:2] == ("failing", "not_json")


def test_too_few_anchors_fail_at_once():
    verdict = Gateway({"1": (0, 0)}).wait(1)
    assert verdict[:2] == ("failing", "too_few_anchors")
    assert "lorafix edit" in verdict.fix


def test_nodes_that_no_chain_joins_to_an_anchor_fail():
    gateway = Gateway()
    for _ in range(10):
        for reading in one_round(THINGS, gateway.rng):
            gateway.ingest.reading(Reading(*reading))
        gateway.talk(ANCHORS, 1)
    assert gateway.verdict[:3] == (
        "failing",
        "nothing_located",
        "nodes are heard (5, 6, 7, 8), but none can be placed",
    )


def test_a_check_that_cannot_wait_gets_the_same_cause():
    gateway = Gateway()
    assert [problem.code for problem in gateway.outcomes.problems(patient=False)] == ["nothing_heard"]
    gateway.talk({"1": ANCHORS["1"]} | THINGS, 2, 1)
    assert [problem.code for problem in gateway.outcomes.problems(patient=False)] == ["anchors_not_heard"]


@pytest.mark.parametrize(("nodes", "interval_s", "overloaded"), [(300, 2, True), (30, 30, False)])
def test_an_overloaded_channel_is_named(nodes, interval_s, overloaded):
    rng = random.Random(0)
    places = {n: (rng.uniform(0, 20), rng.uniform(0, 20)) for n in range(5, nodes + 1)}
    template = NodeConfig(0, KEY, AirProfile(869_850_000, tx_power_dbm=7), interval_s)
    site = Simulation(template, places | {int(n): at for n, at in ANCHORS.items()}, {"gateway": (9, 9)})
    gateway = Gateway()
    for _ in range(15):
        for packet in site.run(site.now_s + interval_s):
            gateway.ingest.packet(packet)
        gateway.wait(interval_s, 30)
    assert (gateway.verdict.code == "channel_overloaded") == overloaded
