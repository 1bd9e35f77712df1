"""One solve, sharing nothing that the event loop changes."""

from dataclasses import replace
from typing import NamedTuple

from lorafix.locate.references.solve import solve
from lorafix.locate.references.survey import Survey
from lorafix.locate.solver import anchor_moved
from lorafix.locate.types import Calibration, Links, Options, Solution
from lorafix.site.model import Site
from lorafix.track.snapshot import Snapshot
from lorafix.track.trails import refitted


class Job(NamedTuple):
    snapshot: Snapshot
    site: Site
    options: Options
    previous: Solution | Calibration | None
    moved: set[str]  # since the last solve
    carried: frozenset[str]  # anchors that are located like any other node
    survey: Survey | None
    epoch: int  # the pipeline's when the job was made

    def run(self) -> tuple[Links, Solution]:
        snapshot = self.snapshot
        links = snapshot.links()
        loose = {name: replace(self.site.nodes[name], position=None, floor=None) for name in self.carried}
        site = replace(self.site, nodes={**self.site.nodes, **loose}) if loose else self.site
        solution = self._solve(links, site)
        radio_map = solution.radio_map  # made here, since it may take a while
        if radio_map and snapshot.trails and not (radio_map.meshed or self.survey):
            radio_map = refitted(radio_map, snapshot.trails, snapshot.fading_db, self.options)
        notices = [
            anchor_moved(name, self.site, xy)
            for name, xy, status in zip(solution.nodes, solution.xy.tolist(), solution.status, strict=True)
            if name in self.carried and status != "unlocated"
        ]
        warnings, made = (*solution.warnings, *notices), (lambda: radio_map) if radio_map else None
        return links, replace(solution, warnings=warnings, make_radio_map=made)

    def _solve(self, links: Links, site: Site) -> Solution:
        """With the help of the footprints, which get no rows. The comparison methods take none."""
        if not self.snapshot.footprints or self.options.method != "auto":
            return solve(links, site, self.options, self.previous, self.moved, survey=self.survey)
        aided = self.snapshot.links(footprints=True)
        solution = solve(aided, site, self.options, self.previous, self.moved, survey=self.survey)
        return solution.only(list(dict.fromkeys((*links.nodes, *site.anchors))))
