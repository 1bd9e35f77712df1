"""Which fit a site gets: the Gaussian one, the sampler, or one after the other."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from lorafix.arrays import Flags
from lorafix.locate import audit, grid
from lorafix.locate.areas import areas_of
from lorafix.locate.gaussian import solve as gaussian
from lorafix.locate.gaussian.search import CLOSE_FIT_DB, fits_closely
from lorafix.locate.network import Network, build
from lorafix.locate.placement import Placement, extended
from lorafix.locate.priors import RARE, SAMPLE
from lorafix.locate.sampler import solve as sampler
from lorafix.locate.sampler.calibration import walled
from lorafix.locate.types import Calibration, Links, Options
from lorafix.site.model import Site

PROVING_LINKS = 20  # spare links, without which tags cannot show that a site is too precise for the grid


@dataclass(frozen=True)
class Fitting:
    links: Links
    site: Site
    options: Options
    previous: Calibration | None
    moved: Collection[str]

    def run(self, watched: Collection[str]) -> audit.Audit | None:
        """None if no link touches an anchor."""
        if (network := build(self.links, self.site, self.moved)) is None:
            return None
        by_gaussian = self._suits_gaussian(network)  # settled once, so that the audit compares like with like

        def without(released: frozenset[str], start: Placement | None) -> Placement | None:
            if (rest := build(self.links, self.site, self.moved, released)) is None:
                return None
            return self._fit(rest, by_gaussian, start.calibration() if start else self.previous)

        audited = audit.audit(
            self._fit(network, by_gaussian, self.previous), self.site.anchors, watched, without
        )
        if by_gaussian and not audited.disputed:
            return audited._replace(placement=self._with_walls(audited.placement))
        return audited

    def _suits_gaussian(self, network: Network) -> bool:
        if network.anchored.all():
            return True
        if len(self.site.floors) > 1 or network.meshed:
            return len(self.site.floors) == 1
        # Tags need it only if the first few show so little noise that the grid would be too coarse.
        some = network.only(np.cumsum(~network.anchored) <= PROVING_LINKS)
        provable = network.size <= SAMPLE and some.spare_links >= PROVING_LINKS
        return provable and fits_closely(some.only(some.degree > 0), self.options)

    def _fit(self, network: Network, by_gaussian: bool, previous: Calibration | None) -> Placement:
        """Nodes that may be far off a small site would spoil its model, so that is learned without them."""
        found = self._fit_all(network, by_gaussian, previous)
        kept = ~_astray(found)
        if kept.all() or network.size > SAMPLE or not (part := network.only(kept)).joined:
            return found
        return extended(self._fit_all(part, by_gaussian, previous), network, kept)

    def _fit_all(self, network: Network, by_gaussian: bool, previous: Calibration | None) -> Placement:
        if not by_gaussian:
            return sampler.solve(network, self._grid(network), self.options)
        areas = areas_of(self.site.floors, self.site.zones)
        return gaussian.solve(network, areas, cache(partial(self._grid, network)), self.options, previous)

    def _with_walls(self, found: Placement) -> Placement:
        """The sampler's placement, if there are walls or a field to learn and the grid is fine enough."""
        network, bent = found.network, sampler.field_shows(found)
        radius_m = found.estimates.radius95[~network.anchored]
        if not (bent or self.site.zones) or not 0 < len(radius_m) <= SAMPLE:
            return found
        if found.model.sigma < CLOSE_FIT_DB or np.median(radius_m) < self._grid(network).step_m:
            return found
        refined = sampler.solve(network, self._grid(network), self.options, found)
        return refined if bent or walled(refined.radio_map()) else found

    def _grid(self, network: Network) -> grid.Grid:
        site, areas = self.site, areas_of(self.site.floors, self.site.zones)
        if site.zones and all(floor.outline for floor in site.floors):
            return grid.lay(areas, ())  # anchors would not change it, and its walls are costly to count
        held = [site.anchors[name] for name in network.names[: network.anchored.sum()]]
        return grid.lay(areas, tuple(held if len(set(held)) > 1 else sorted(site.anchors.values())))


def _astray(found: Placement) -> Flags:
    """The nodes that are weak towards all others, and far more doubtful than most."""
    network, radius_m = found.network, found.estimates.radius95
    loose = ~network.anchored & ~network.released
    if not loose.any():
        return loose
    weak = network.total(np.where(network.rssi_dbm < network.median_dbm, 0.0, 1.0)) == 0
    astray: Flags = loose & weak & (radius_m > max(network.span_m / 2, RARE * np.median(radius_m[loose])))
    return astray
