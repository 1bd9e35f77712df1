"""Where a node that has been moved may be. Unlike one that was installed, it is often off the site."""

import numpy as np

from lorafix.arrays import Flags, Floats
from lorafix.locate.belief import summarise
from lorafix.locate.place_prior import spacing_m
from lorafix.locate.position import Estimates
from lorafix.locate.priors import EXCEPTIONS
from lorafix.locate.propagation import Places
from lorafix.locate.radio_map import RadioMap

SMALL_M = 5.0  # half of all moves end off a site with this half diagonal, and fewer off a larger one
GONE = 0.8  # the chance that a node is off the site, if it was last seen on its way
WALK_M = 30.0  # the scale of how far a node is taken: seldom just outside the wall, and seldom much farther
METRES_A_DB = 0.08  # in anchor spacings: the move that shifts a node's links by about a decibel


class RoamingPrior:
    def __init__(self, radio_map: RadioMap) -> None:
        self._grid = grid = radio_map.grid
        self._usual, self._passing = radio_map.prior, radio_map.passing_prior
        beyond_m = grid.beyond * grid.half_diagonal_m + grid.step_m
        away = (~grid.on_site | (grid.beyond > 0)) * grid.size_m**2
        away *= beyond_m / (beyond_m + max(WALK_M, grid.half_diagonal_m / 2)) ** 6
        self._away = away / away.sum()
        self.leaving = max(1 / (1 + (grid.half_diagonal_m / SMALL_M) ** 2), EXCEPTIONS)
        self.log_prior = self.log_priors(np.array([self.leaving]), passing=False)[0]
        self._left = self.leaving * self._away / np.exp(self.log_prior)
        anchors = radio_map.places.rows(radio_map.places.anchored > 0)
        self.spacing_m = spacing_m(grid, np.c_[anchors.x, anchors.y], anchors.floor)
        self._least_radius_m = radio_map.least_radius_m
        self.metres_a_db = METRES_A_DB * self.spacing_m
        self.cells = _outdoors(radio_map) if grid.areas.zones and grid.outlined else None

    def log_priors(self, leaving: Floats, passing: Flags | bool) -> Floats:
        """(n, cells), for nodes with these chances of having left."""
        usual = np.where(np.reshape(passing, (-1, 1)), self._passing, self._usual)
        log_priors: Floats = np.log(usual + leaving[:, None] * (self._away - usual) + 1e-36)
        return log_priors

    def left(self, belief: Floats) -> Floats:
        """For (n, cells) probabilities, the chance that each node has left the site."""
        left: Floats = belief @ self._left
        return left

    def summarise(self, belief: Floats) -> Estimates:
        """The position is on the likelier side of the outline, and never between the two."""
        on_site = self._grid.on_site
        side = (on_site == (belief @ on_site >= 0.5)[:, None]) + np.float32(1e-6)
        return summarise(self._grid, belief, side)

    def widened(self, found: Estimates, unnoticed_db: Floats) -> Estimates:
        """With each radius widened by the move that would shift the node's links by so many decibels."""
        radius_m = np.maximum(found.radius95, self._least_radius_m * (found.radius95 > 0))
        return found._replace(radius95=np.hypot(radius_m, self.metres_a_db * unnoticed_db))


def _outdoors(radio_map: RadioMap) -> Places:
    """The map's cells, with no walls between the site's edge and those beyond it.

    What was learned of the walls of rooms says nothing of the outer wall.
    """
    grid = radio_map.grid
    inner = grid.xy[grid.on_site]
    edge = grid.xy.clip(inner.min(axis=0), inner.max(axis=0))
    return radio_map.cells._replace(column=grid.column(edge))
