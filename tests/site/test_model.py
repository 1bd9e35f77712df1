import math

import numpy as np
import pytest

from lorafix.site.geodesy import Origin
from lorafix.site.geometry import area, inside
from lorafix.site.ids import is_id, normal_id

# Two survey marks in Victoria, whose distance is 54,972.271 m on the ellipsoid.
FLINDERS = -(37 + 57 / 60 + 3.72030 / 3600), 144 + 25 / 60 + 29.52440 / 3600
BUNINYONG = -(37 + 39 / 60 + 10.15610 / 3600), 143 + 55 / 60 + 35.38390 / 3600


def test_a_known_geodesic_keeps_its_length():
    assert math.hypot(*Origin(*FLINDERS).to_metres(*BUNINYONG)) == pytest.approx(54_972.271, abs=1)


@pytest.mark.parametrize("origin", [Origin(52, 4), Origin(-33.9, 179.99, 30), Origin(78, -15, -90)])
def test_metres_come_back_from_degrees(origin):
    xy = np.random.default_rng(0).uniform(-20_000, 20_000, (100, 2))
    np.testing.assert_allclose(origin.to_metres(*origin.to_degrees(xy).T), xy, atol=0.01)


def test_the_bearing_turns_the_y_axis():
    latitude, longitude = Origin(0, 0, bearing=90).to_degrees([0, 1113.195])
    assert (latitude, longitude) == pytest.approx((0, 0.01), abs=1e-7)


def test_a_chosen_origin_ignores_order_and_one_wild_place():
    places = [(51.201, 4.401), (51.203, 4.402), (51.202, 4.403), (0.0, 0.0), (51.204, 4.404)]
    assert Origin.near(places) == Origin.near(reversed(places)) == Origin(51.2, 4.4)


def test_the_edge_of_a_polygon_is_inside_it():
    bent = np.array([(0, 0), (4, 0), (4, 2), (2, 2), (2, 4), (0, 4)], float)
    points = np.array([[(1, 1), (3, 3)], [(4, 1), (np.nan, 0)]])
    assert inside(bent, points).tolist() == [[True, False], [True, False]]
    assert area(bent) == area(bent[::-1]) == 12


def test_an_id_has_one_spelling():
    assert normal_id(" cafe\u0301") == "caf\u00e9"
    assert all(map(is_id, ["👩\u200d🔧", "می\u200cرود", "a b"]))
    assert not any(map(is_id, ["a\u200db", "\u200d👩", "a\u200b", "a\n", " a", "", "a" * 65]))
