import numpy as np
import pytest

from benchmarks.planning import box, design, rooms
from firmware_protocol import AirProfile
from lorafix.simulation.building import Building
from lorafix.simulation.channel import Channel, Conditions
from lorafix.simulation.motion import Carried

SITE = design(box(30, 10), 9, floors=2, zones=rooms(30, 10, 2, 3)).site


@pytest.mark.parametrize(
    ("first", "second", "walls", "slabs"),
    [
        ((1, 1, 0), (9, 4, 0), 0, 0),
        ((0, 0, 0), (30, 0, 0), 2, 0),  # along the outer wall, where anchors are
        ((1, 1, 1), (15, 9, 1), 2, 0),
        ((5, 2, 0), (5, 2, 1), 0, 1),
        ((5, 2, 0), (25, 2, 1), 2, 1),
    ],
)
def test_a_wall_that_two_rooms_share_counts_once(first, second, walls, slabs):
    ends = np.array([first, second], float)
    loss_db = Building(SITE).obstruction_db(ends, ends[::-1], 0.01, 0.1)
    assert loss_db == pytest.approx([0.01 * walls + 0.1 * slabs] * 2, rel=0.01)


def test_a_radio_that_is_carried_upstairs_is_heard_through_the_floor():
    quiet = Conditions(shadowing_db=0, fading_db=0, gain_db=0)
    channel = Channel([(1, 1), (5, 1)], AirProfile(), quiet, site=SITE)
    before_dbm = channel.transmit(0, 20, 0).power_dbm[1]
    channel.move(1, (5, 1, 1))
    slab_db = 50 * (1 - np.exp(-16 / 50))
    assert before_dbm - channel.transmit(0, 20, 9).power_dbm[1] == pytest.approx(
        slab_db + 30 * np.log10(5 / 4)
    )


def test_a_roaming_node_visits_every_floor():
    outline = np.array(box(30, 10), float)
    route = Carried(outline, 100, (1,), [outline])
    assert {route(time_s)[2] for time_s in range(0, 2000, 7)} == {0, 1}
