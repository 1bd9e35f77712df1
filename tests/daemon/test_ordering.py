"""The daemon's tasks take turns, so readings arrive between a tick and the solve that follows it."""

import math
import random

import pytest

from firmware_protocol import Beacon, encode_beacon
from lorafix.daemon.state import SavedState
from lorafix.readings.reading import Packet, Reading
from lorafix.site.model import Site
from tests.support.daemon import ANCHORS, THINGS, one_round
from tests.support.rig import KEY, Rig

WEIGHTS = 10, 8, 6, 2, 1, 0.5, 0.3


def test_nodes_may_join_between_a_tick_and_a_solve_while_another_moves():
    rig, places = Rig(), ANCHORS | THINGS
    rig.talk(places, 8, interval_s=30)
    places["5"], pipeline = (17.0, 11.0), rig.tracking
    for number in range(8):
        for reading in one_round(places, rig.rng):
            rig.now_s += 30 / 56
            rig.ingest.reading(Reading(*reading))
            pipeline.tick()
            if reading[:2] == ("5", "6"):
                for _ in range(2):
                    rig.now_s += 0.4
                    rig.ingest.reading(Reading(f"new{number}", "1", -70))
                job = pipeline.prepare(forced=True)
                pipeline.finish(job, *job.run())
    assert "new0" in pipeline.roster.by_id
    assert math.dist(rig.xy("5"), places["5"]) < 2.5


@pytest.mark.parametrize("seed", [0, 5, 14])
def test_no_order_of_readings_requests_reloads_and_solves_raises_or_misplaces_a_node(seed):
    rng, rig, places = random.Random(seed), Rig(seed=seed), ANCHORS | THINGS
    pipeline, job = rig.tracking, None
    sites = [pipeline.site, Site.flat({id_: ANCHORS[id_] for id_ in "123"})]
    for _ in range(150):
        rig.now_s += rng.choice([0.1, 1, 1, 5, 40])
        sender, spot = rng.choice(sorted(places)), (rng.uniform(1, 19), rng.uniform(1, 19))
        match rng.choices(["hear", "tick", "solve", "place", "forget", "reload", "reset"], WEIGHTS)[0]:
            case "hear":
                for reading in one_round(places, rng):
                    if reading[0] == sender or rng.random() < 0.5:
                        rig.ingest.reading(Reading(*reading))
            case "tick":
                pipeline.tick()
            case "solve" if job:  # the thread has ended
                pipeline.finish(job, *job.run())
                job = None
            case "solve":
                job = pipeline.prepare(forced=rng.random() < 0.3)
            case "place":  # a move, or a new node
                places[str(rng.randrange(5, 13))] = spot
            case "forget":
                pipeline.forget(sender)
            case "reload":
                pipeline.configure(rng.choice(sites))
            case "reset":
                pipeline.reset_calibration()
        SavedState.of(pipeline)
    if job:
        pipeline.finish(job, *job.run())
    pipeline.configure(sites[0])
    rig.talk(places, 40)
    for node, at in places.items():
        assert math.dist(rig.xy(node), at) < 3


def test_a_battery_level_that_comes_after_the_position_is_published_at_once():
    rig = Rig()
    rig.talk(ANCHORS | THINGS, 30)
    rig.ingest.packet(Packet(encode_beacon(Beacon(5, 1, 0, 10, 80), KEY), "1", -64, 5))
    rig.wait(1, 1)
    assert rig.sent("nodes/5/position")[-1]["battery_percent"] == 80
