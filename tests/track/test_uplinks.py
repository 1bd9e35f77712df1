"""LoRaWAN devices, which send seldom and at a power of their own choosing."""

import math

import numpy as np

from lorafix.readings.reading import Coordinates, Reception, Uplink
from tests.support.lorawan import degrees
from tests.support.town import Town


def test_a_device_that_only_a_new_gateway_hears_does_not_wait_for_a_solve():
    town = Town()
    town.hours(town.scattered(20), 1)
    town.masts = {"new": (7000, 7000)}
    town.send("late", (7050, 7000))
    town.wait(solving=False)
    assert town.error_m("late", (7050, 7000)) < min(town.position("late").radius95, 2000)


def burst_after_one_uplink():
    town = Town()
    town.send("first", (1500, 1500))
    town.wait()
    for device, xy in (places := town.scattered(40)).items():
        town.send(device, xy)
    return town, places


def test_a_burst_after_one_uplink_is_solved_at_once_and_not_placed_from_that_uplinks_map():
    town, places = burst_after_one_uplink()
    town.wait(solving=False)
    assert town.position("d0").x is None
    town.wait(0)
    assert np.mean([town.error_m(device, xy) for device, xy in places.items()]) < 1000


def test_a_burst_does_not_wait_long_for_a_slow_solve():
    town, places = burst_after_one_uplink()
    for _ in range(8):
        town.wait(solving=False)
    assert all(town.position(device).x is not None for device in places)


def test_a_device_that_was_carried_across_town_is_found_there_from_one_uplink():
    town = Town()
    town.hours(places := town.scattered(24), 4)
    far = [device for device, (x, y) in places.items() if math.hypot(x - 3000, y - 3000) > 2000][:8]
    town.hours(places := places | {d: (6000 - places[d][0], 6000 - places[d][1]) for d in far}, 1)
    assert np.median([town.error_m(device, places[device]) for device in far]) < 1500
    assert not any(town.position(device).moving for device in places.keys() - far)


def test_the_silence_of_a_gateway_counts_only_while_it_is_up():
    def listening():
        links = town.pipeline.prepare(forced=True).snapshot.links()
        return {node for node, listens in zip(links.nodes, links.listens, strict=True) if listens}

    town = Town()
    town.hours(places := town.scattered(20), 2)
    assert "g4" in listening()
    del town.masts["g4"]
    town.hours(places, 2)
    assert listening() == town.masts.keys()


def test_a_pause_in_all_traffic_is_no_outage_of_any_gateway():
    town = Town()
    for device, xy in town.scattered(300).items():
        town.now_s += 2
        town.send(device, xy)
        town.pipeline.tick()
    listening = []
    for pause_s in 0, 600:
        town.wait(pause_s, solving=False)
        job = town.pipeline.prepare(forced=True)
        listening.append(job.snapshot.listens.sum())
        town.pipeline.finish(job, *job.run())
    assert listening == [9, 9]


def test_a_gateway_that_stops_being_an_anchor_during_a_solve_is_not_made_one_again():
    town = Town()
    pipeline, places = town.pipeline, town.scattered(8)
    town.hours(places, 3)
    pipeline.ingest.gateways.note("idle", degrees((1000, 1000)))
    town.wait(solving=False)
    job = pipeline.prepare(forced=True)
    for _ in range(3):
        pipeline.ingest.uplink(Uplink("d0", (Reception("idle", -100, location=Coordinates(10, 10)),)))
    town.wait(solving=False)
    assert "idle" not in pipeline.site.anchors
    pipeline.finish(job, *job.run())
    town.send("new", (2000, 2000))
    town.wait()
    assert town.position("new").x is not None
