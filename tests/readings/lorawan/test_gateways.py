"""Gateways become anchors, whatever real servers say of their locations."""

import math
import random

import pytest

from lorafix.readings.lorawan.gateways import Gateways
from lorafix.readings.reading import Coordinates
from lorafix.site.model import Site, SiteNode
from tests.support.lorawan import GATEWAYS, ORIGIN, degrees

ON_EARTH = Site(origin=ORIGIN)


def told(*places, gateways=None):
    gateways = gateways or Gateways()
    for place in places:
        gateways.note("g", degrees(place))
        gateways.added_to(ON_EARTH)
    return gateways


def where(gateways):
    return pytest.approx(gateways.added_to(ON_EARTH).anchors["g"], abs=0.05)


def test_a_wandering_gateway_settles_where_it_mostly_is():
    rng = random.Random(1)
    scatters_m = [5000 if rng.random() < 0.2 else 20 for _ in range(300)]
    gateways = told((4000, 0), *((rng.gauss(0, m), rng.gauss(0, m)) for m in scatters_m))
    assert math.hypot(*gateways.added_to(ON_EARTH).anchors["g"]) < 30
    assert gateways.revision <= 4


def test_a_stray_location_moves_nothing_and_a_corrected_one_is_followed():
    gateways = told((0, 0), (-5000, -5000), *[(0, 0)] * 100, *[(900, 0)] * 20)
    assert (where(gateways), gateways.revision) == ((0, 0), 1)
    assert where(told(*[(900, 0)] * 15, gateways=gateways)) == (900, 0)


def test_the_config_wins_and_keeps_its_names():
    given = {"g": SiteNode(position=(5, 5)), "h": SiteNode(name="Roof", height=30)}
    gateways = told((0, 0))
    gateways.note("h", degrees((70, 0)))
    site = gateways.added_to(Site(given, origin=ORIGIN))
    assert site.anchors == {"g": (5, 5), "h": pytest.approx((70, 0), abs=0.05)}
    assert (site.nodes["h"].name, site.nodes["h"].height) == ("Roof", 30)


def test_the_origin_stays_as_gateways_come_and_after_a_restart():
    gateways, origins = Gateways(), set()
    for gateway, xy in GATEWAYS.items():
        gateways.note(gateway, degrees((xy[0] * 5, xy[1] * 5)))
        origins.add(gateways.added_to(Site()).origin)
    (restarted := Gateways()).restore(*gateways.export())
    restarted.note(gateway, degrees((0, 40_000)))
    assert len(origins) == 1
    assert restarted.added_to(Site()) == gateways.added_to(Site())


def test_a_gateway_on_another_continent_is_named_even_if_it_comes_first():
    gateways = Gateways()
    gateways.note("lost", Coordinates(22.5, 114.0))
    gateways.added_to(Site())
    for gateway, xy in GATEWAYS.items():
        gateways.note(gateway, degrees(xy))
    assert set(gateways.added_to(Site()).anchors) == set(GATEWAYS)
    assert "gateway lost is said to be" in gateways.problem


def test_degrees_are_not_mixed_into_a_site_in_metres():
    gateways, site = told((0, 0)), Site.flat({"a": (0, 0)})
    assert gateways.added_to(site) == site
    assert "latitude and longitude under [site]" in gateways.problem


def test_gateways_give_an_empty_site_its_origin():
    gateways = Gateways()
    gateways.note("a", Coordinates(51.2, 4.4))
    gateways.note("b", Coordinates(51.21, 4.4))
    site = gateways.added_to(Site({"a": SiteNode("Mast")}))
    assert [node.name for node in site.nodes.values()] == ["Mast", None]
    assert math.dist(*site.anchors.values()) == pytest.approx(1112.5, abs=0.1)
    gateways = Gateways()
    gateways.note("a", Coordinates(50.0, 4.0))
    gateways.note("c", Coordinates(51.3, 4.5))
    later = gateways.added_to(site)
    assert (later.origin, later.anchors["a"], len(later.anchors)) == (site.origin, site.anchors["a"], 3)
