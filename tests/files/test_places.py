"""References and true places."""

import pytest

from lorafix.errors import InputError
from lorafix.files import read_links, read_site
from lorafix.files.places import UNKNOWN_FLOOR, read_known_places

READINGS = read_links({"time": [1.7e9], "tx": ["tag"], "rx": ["a"], "rssi": [-60]})
HOUSE = read_site(
    {
        "a": {"x": 0, "y": 0, "floor": "ground"},
        "b": {"x": 9, "y": 0, "floor": "first"},
        "lamp": {"floor": "first"},
    }
)
TOWN = read_site({"a": {"lat": 52.1, "lon": 4.3}, "b": {"lat": 52.11, "lon": 4.3}})


def read(rows, site, name="references"):
    return read_known_places(rows, name, site, READINGS)


def test_a_floor_is_given_pinned_or_unknown():
    rows = [
        {"node": node, "x": 1, "y": 2, "floor": floor} for node, floor in [("tag", "First"), ("lamp", "")]
    ]
    assert [each.floor for each in read(rows, HOUSE)] == [1, 1]
    assert read({"tag": (1, 2)}, HOUSE, "truth")[0].floor == UNKNOWN_FLOOR
    with pytest.raises(InputError, match="references, row 0: it has no floor; give one of 'ground', 'first'"):
        read({"tag": (1, 2)}, HOUSE)


def test_degrees_are_placed_as_the_anchors_are():
    [place] = read({"tag": {"latitude": 52.11, "longitude": 4.3, "x": 5e5, "y": 5e6}}, TOWN)
    assert (place.x, place.y) == pytest.approx(TOWN.anchors["b"])
    with pytest.raises(InputError, match="it is in degrees, but the site is in metres"):
        read({"tag": {"lat": 52.1, "lon": 4.3}}, HOUSE)


def test_degrees_named_x_and_y_are_not_taken_for_metres():
    with pytest.raises(InputError, match="x and y seem to be degrees"):
        read({"tag": (4.3012, 52.1034)}, TOWN)
    assert read({"tag": (4.5, 52.25)}, TOWN)[0].x == 4.5


def test_times_are_on_the_clock_of_the_readings():
    [place] = read({"tag": {"time": "2023-11-14T22:13:20Z", "x": 1, "y": 2}}, TOWN)
    assert place.time == READINGS.time_s[0]
    from_zero = read_links({"time": [5], "tx": ["tag"], "rx": ["a"], "rssi": [-60]})
    with pytest.raises(InputError, match="its times are dates, but those of the readings are seconds"):
        read_known_places({"tag": {"time": "2023-11-14 22:13", "x": 1, "y": 2}}, "truth", TOWN, from_zero)


@pytest.mark.parametrize("name", ["references", "truth"])
def test_a_row_of_totals_is_no_place(name):
    with pytest.raises(InputError, match=f"{name}, row 1: this is a row of totals"):
        read({"tag": (1, 2), "Total": (1, 2)}, TOWN, name)
