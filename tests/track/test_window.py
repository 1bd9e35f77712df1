"""The window's bounds, and whose silence it lets count."""

import random

import numpy as np

from lorafix.readings.reading import Reading
from lorafix.track import notices, window
from tests.support.daemon import ANCHORS, THINGS
from tests.support.rig import Rig


def links_of(rig):
    rig.tracking.tick()
    return rig.tracking.prepare(forced=True).snapshot.links()


def flagged(links, flags):
    return {node for node, flag in zip(links.nodes, flags, strict=True) if flag}


def test_each_link_keeps_its_newest_readings_however_they_are_batched():
    for seed in range(5):
        rig, rng, given = Rig(), random.Random(seed), {}
        for _ in range(600):
            rig.now_s += 0.01
            link = tuple(rng.sample(sorted(ANCHORS), 2))
            given.setdefault(link, []).append(rng.uniform(-61, -59))
            rig.ingest.reading(Reading(*link, given[link][-1]))
            if rng.random() < 0.02:
                links_of(rig)
        links = links_of(rig)
        for tx, rx, rssi, count in zip(links.tx, links.rx, links.rssi_dbm, links.count, strict=True):
            newest = given[links.nodes[tx], links.nodes[rx]][-window.DEPTH :]
            assert count == len(newest)
            assert abs(rssi - np.mean(newest)) < 0.1


def test_a_link_that_is_no_longer_heard_expires():
    rig = Rig()
    rig.talk(ANCHORS, 5, 30)
    rig.talk(ANCHORS, 70, 30, reach_m=25)
    assert len(links_of(rig).tx) == 8


def test_too_many_links_lose_the_weakest_and_say_so(monkeypatch):
    for module in (window, notices):
        monkeypatch.setattr(module, "MAX_LINKS", 8)
    rig = Rig()
    rig.talk(ANCHORS, 2, fading_db=0)
    assert links_of(rig).rssi_dbm.tolist() == [-76] * 8
    assert any("weakest are left out" in notice.message for notice in rig.tracking.notices.current())


def test_newcomers_and_quiet_nodes_are_not_taken_to_be_far_away():
    rig = Rig()
    rig.talk(ANCHORS | THINGS, 10)
    places = ANCHORS | {"5": THINGS["5"], "6": THINGS["6"]}
    rig.talk(places | {"new": (9.0, 9.0)}, 2)
    links = links_of(rig)
    assert {"7", "8", "new"} <= set(links.nodes)
    senders, listeners = flagged(links, links.transmits), flagged(links, links.listens)
    assert senders & listeners >= places.keys()
    for one, other in (senders, listeners), (listeners, senders):
        assert not ("new" in one and other & {"7", "8"})
