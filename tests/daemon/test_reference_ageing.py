"""Which of the stored references, and of their links, still count as the site changes."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from lorafix.daemon.references import collection as module
from lorafix.daemon.references.collection import ReferenceStore
from lorafix.daemon.references.file import SavedReferences, Spot
from lorafix.locate.position import Position
from lorafix.readings.columns import Readings
from lorafix.readings.reading import Coordinates
from lorafix.site.geodesy import Origin
from lorafix.site.model import Floor, Site

ORIGIN = Origin(51.2, 4.4)
ANCHORS = {"a": (0.0, 0.0), "b": (900.0, 0.0), "c": (0.0, 900.0)}
HEARD = Readings.of(["tag", "a", "b", "c", "lamp"], [0, 0, 0, 0], [1, 2, 3, 4], [-70.0, -80, -90, -60])


def site(origin=ORIGIN, **anchors):
    return replace(Site.flat(ANCHORS | anchors), origin=origin)


@pytest.fixture
def stored():
    collection = ReferenceStore(SavedReferences(), itertools.count(1e9).__next__)
    collection.change_site(site())
    collection.peers.follow(Position("lamp", 50, 50, 10, "located"))
    collection.add("tag", Spot(x=100, y=200), "request", HEARD)
    return collection


def peers(collection, reference=0):
    survey = collection.survey()
    return {survey.peers[k] for k in survey.peer[survey.current & (survey.place == reference)]}


def fix(collection, x, y):
    return collection.add_fix("tag", Coordinates(*ORIGIN.to_degrees((x, y)).tolist()), HEARD)


def test_a_moved_anchor_loses_its_links_until_the_edit_is_undone(stored):
    stored.change_site(site(a=(2.0, 0.0), b=(500.0, 0.0)))
    assert peers(stored) == {"a", "c", "lamp"}
    stored.change_site(site())
    assert peers(stored) == {"a", "b", "c", "lamp"}


def test_an_anchor_that_was_carried_off_counts_only_in_later_references(stored):
    assert stored.peers.carried_off("b")
    stored.add("tag", Spot(x=300, y=200), "request", HEARD)
    assert not stored.peers.carried_off("b")
    assert (peers(stored), peers(stored, 1)) == ({"a", "c", "lamp"}, {"a", "b", "c", "lamp"})


def test_a_link_to_another_node_holds_while_that_stays(stored):
    assert not stored.peers.follow(Position("lamp", 55, 50, 10, "located"))
    assert stored.peers.follow(Position("lamp", 90, 50, 10, "located"))
    assert peers(stored) == {"a", "b", "c"}


def test_references_keep_their_place_on_earth_when_the_origin_moves(stored):
    origin = Origin(51.21, 4.41)
    moved = {name: tuple(origin.to_metres(*ORIGIN.to_degrees(xy))) for name, xy in ANCHORS.items()}
    stored.change_site(site(origin, **moved))
    assert origin.to_degrees(stored.survey().xy[0]) == pytest.approx(ORIGIN.to_degrees((100, 200)), abs=1e-7)
    assert peers(stored) == {"a", "b", "c", "lamp"}


def test_a_reference_on_a_floor_that_is_gone_is_kept_but_unused(stored):
    stored.change_site(replace(site(), floors=(Floor("ground"), Floor("attic", elevation=3))))
    stored.add("tag", Spot(x=1, y=2, floor="attic"), "request", HEARD)
    assert stored.survey().floor.tolist() == [0, 1]
    assert not fix(stored, 5, 5)
    stored.change_site(site())
    assert (len(stored.survey()), len(stored.saved.references)) == (1, 2)


def test_a_parked_tracker_gives_one_reference(stored):
    assert [fix(stored, x, 0) for x in (300, 305, 296, 400)] == [True, False, False, True]


def test_at_the_limit_gps_references_give_way_and_the_users_stay(stored, monkeypatch):
    monkeypatch.setattr(module, "MAX_STORED_REFERENCES", 50)
    for x, y in np.random.default_rng(0).uniform(0, 900, (200, 2)):
        fix(stored, x, y)
    kept = stored.saved.references
    assert 40 < len(kept) <= 50
    assert (kept[0].source, kept[-1].id) == ("request", stored.saved.next_id - 1)
