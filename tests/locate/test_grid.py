"""The cells that beliefs are kept on."""

import numpy as np

from lorafix.locate.areas import areas_of
from lorafix.locate.grid import lay
from lorafix.site.model import Floor


def test_the_interleaved_parts_together_weigh_every_cell_alike():
    grid = lay(areas_of((Floor("a"), Floor("b", None, 3.0)), ()), ((0, 0), (31, 0), (31, 17)))
    total = sum(np.bincount(cells, worth, len(grid)) for cells, worth in grid.interleaved())
    assert (total == 4).all()
