"""How far a site is expected to reach beyond its anchors."""

import numpy as np
import pytest

from lorafix.locate.areas import areas_of
from lorafix.locate.grid import lay
from lorafix.locate.place_prior import margin_shares
from lorafix.site.model import Floor

CORNERS = [(0, 0), (30, 0), (30, 20), (0, 20)]
UNEVEN = [(0, 0), (30, 17), (27, 20), (9, 12)]  # in the same box


def enclosed(anchors, floors=1):
    """The chance that the site ends at the anchors, if each floor has these."""
    grid = lay(areas_of(tuple(Floor(f"f{k}", None, 3.0 * k) for k in range(floors)), ()), tuple(anchors))
    xy = np.array(anchors * floors, float)
    return margin_shares(grid, xy, np.repeat(np.arange(floors), len(anchors)))[0]


def test_a_few_unevenly_spaced_anchors_are_not_taken_to_stand_on_the_edge():
    assert enclosed(UNEVEN) < 0.1 < 0.5 < enclosed(CORNERS)


def test_anchors_above_one_another_are_evenly_spaced():
    assert enclosed(CORNERS, floors=3) == pytest.approx(enclosed(CORNERS))


def test_many_anchors_cover_a_site_however_they_are_spaced():
    assert enclosed(list(map(tuple, np.random.default_rng(0).uniform(0, 30, (40, 2))))) > 0.8
