"""Hours of beaconing, on an event loop whose clock skips every wait."""

import asyncio
import bisect
import itertools
import json
import random
import selectors
import shutil
from pathlib import Path

import pytest

from firmware_protocol import DEFAULT_BEACON_BYTES, Beacon, decode_beacon, encode_beacon
from lorafix.config import Settings
from lorafix.daemon.node import state
from lorafix.daemon.node.beaconer import Beaconer
from lorafix.readings.reading import Packet
from lorafix.sources.base import RadioStatus
from lorafix.system.storage import state_directory
from tests.support.terminal import background

KEY = bytes(range(16))
HOUR_S = 3600


class HurriedLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self.now_s, selector = 0.0, selectors.DefaultSelector()
        selector.select = self.skip
        super().__init__(selector)

    def skip(self, timeout_s):
        self.now_s += timeout_s + 1e-6
        return []

    def time(self):
        return self.now_s

    def run_in_executor(self, executor, function, *arguments):
        done = self.create_future()
        done.set_result(function(*arguments))
        return done


def hurried(coroutine):
    with asyncio.Runner(loop_factory=HurriedLoop) as runner:
        runner.run(coroutine)


class Site:
    """A radio that notes when it is on air, and runs of a node that uses it among 40 neighbours."""

    def __init__(self, slowest_s=0.0):
        self.status = RadioStatus("rak3172", "/dev/modem", connected=True)
        self.starts_s, self.airtimes_s, self.beacons, self.reported = [], [], [], []
        self.random, self.slowest_s, self.works = random.Random(0), slowest_s, True
        self.counters = itertools.count()

    async def transmit(self, payload):
        await asyncio.sleep(self.random.uniform(0, self.slowest_s))
        self.starts_s.append(asyncio.get_running_loop().time())
        self.airtimes_s.append(self.profile.airtime_s(len(payload)))
        self.beacons.append(decode_beacon(payload, KEY))
        await asyncio.sleep(self.airtimes_s[-1])
        return self.works

    async def neighbours(self):
        while True:
            await asyncio.sleep(0)
            counter = next(self.counters)
            for node in range(100, 140):
                packet = Packet(encode_beacon(Beacon(node, counter, 14, 30.0), KEY), "1", -80, 5)
                self.beaconer.hear(packet)
            await asyncio.sleep(self.round_s)

    async def run(self, duration_s, interval_s=30.0, **air):
        settings = Settings(
            network={"key": KEY.hex()},
            air=air,
            beacon={"interval_s": interval_s},
            radios=[{"kind": "rak3172", "port": "/dev/modem", "node": 1, "beacon": True}],
        )
        self.profile, self.round_s = settings.air.profile(), interval_s
        self.beaconer = Beaconer(settings, settings.radios[0], self, self.reported.append)
        async with background(self.beaconer.run()), background(self.neighbours()):
            await asyncio.sleep(duration_s)

    def busiest_hour_s(self):
        return max(
            sum(self.airtimes_s[first : bisect.bisect_left(self.starts_s, start_s + HOUR_S)])
            for first, start_s in enumerate(self.starts_s)
        )


def fastest_s(**air):
    return Settings(air=air).air.profile().shortest_interval_s(DEFAULT_BEACON_BYTES)


@pytest.mark.parametrize("slowest_s", [0, 8])
def test_the_fastest_lawful_pace_keeps_to_one_percent_with_a_slow_modem_too(slowest_s):
    site = Site(slowest_s)
    hurried(site.run(2 * HOUR_S, fastest_s()))
    assert 25 < site.busiest_hour_s() <= 36
    assert [decode_beacon(sent.payload, KEY) for sent in site.reported] == site.beacons[: len(site.reported)]
    assert len(site.reported) >= len(site.beacons) - 1
    assert site.beacons[-1].neighbours


def test_a_crash_loop_keeps_the_duty_cycle_and_never_repeats_a_counter():
    site, rng = Site(), random.Random(1)

    async def crash_loop():
        for _ in range(250):
            await site.run(rng.uniform(1, 45), fastest_s())

    hurried(crash_loop())
    counters = [beacon.counter for beacon in site.beacons]
    assert len(counters) > 100
    assert counters == sorted(set(counters))
    assert site.busiest_hour_s() <= 36


def test_silence_owed_under_slower_settings_is_kept_after_a_restart():
    site = Site()

    async def change_settings():
        async with background(site.run(HOUR_S, fastest_s(spreading_factor=12), spreading_factor=12)):
            while len(site.beacons) < 2:  # noqa: ASYNC110
                await asyncio.sleep(1)
        await site.run(HOUR_S, fastest_s())

    hurried(change_settings())
    assert site.starts_s[2] - site.starts_s[1] > 100 * site.airtimes_s[1] > 300


def test_the_state_file_of_release_0_1_0_opens_whole():
    released = Path(__file__).with_name("released")
    shutil.copytree(released, state_directory())
    assert state.BeaconState.load(released / "node-1.json").model_dump() == {
        "version": 1,
        "counter": 64,
        "silence_s": pytest.approx(17.911544),
    }
    site = Site()
    hurried(site.run(60, 1, frequency_mhz=869.85, tx_power_dbm=7))
    assert site.beacons[0].counter == 64
    assert site.starts_s[0] == pytest.approx(17.9, abs=0.1)


def test_thousands_of_beacons_take_a_handful_of_writes(monkeypatch):
    writes, write = [], state.write_atomically
    monkeypatch.setattr(state, "write_atomically", lambda *given: writes.append(write(*given)))
    site = Site()
    site.neighbours = asyncio.Event().wait
    hurried(site.run(HOUR_S, 0.5, frequency_mhz=869.85, tx_power_dbm=7))
    assert len(site.beacons) > 7000
    assert len(writes) <= 8


@pytest.mark.parametrize(
    "content",
    [b"", b'{"version":1,"counter":12', bytes(50), b'{"version":2,"counter":5,"silence_s":1.0}'],
)
def test_a_damaged_state_file_stops_beacons_and_is_named_once_and_kept(content, caplog):
    path, site = state_directory() / "node-1.json", Site()
    path.parent.mkdir()
    path.write_bytes(content)
    hurried(site.run(600))
    assert not site.beacons
    assert [record.problem for record in caplog.records] == [site.beaconer.problem]
    assert f"{path} is damaged" in site.beaconer.problem
    assert path.read_bytes() == content


def test_nothing_is_sent_until_the_state_can_be_written():
    obstacle, site = state_directory() / "node-1.json.new", Site()
    obstacle.mkdir(parents=True)

    async def repair_later():
        async with background(site.run(HOUR_S)):
            await asyncio.sleep(600)
            assert not site.beacons
            assert "cannot write" in site.beaconer.problem
            obstacle.rmdir()
            await asyncio.sleep(600)

    hurried(repair_later())
    assert site.beaconer.problem is None
    assert json.loads((state_directory() / "node-1.json").read_text())["counter"] > site.beacons[-1].counter


def test_a_radio_that_is_away_is_given_nothing():
    site = Site()
    site.status.connected = False
    hurried(site.run(300))
    assert not site.beacons


def test_a_failed_transmission_counts_as_airtime_but_not_as_sent():
    site = Site()
    site.works = False
    hurried(site.run(HOUR_S, fastest_s()))
    assert site.busiest_hour_s() <= 36
    assert not site.reported
    assert "does not transmit" in site.beaconer.problem
