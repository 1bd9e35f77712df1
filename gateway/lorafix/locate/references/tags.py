"""Placing tags again, on the fingerprints that references give."""

from collections.abc import Collection
from dataclasses import replace
from functools import cache

import numpy as np

from lorafix.arrays import Floats, Indices
from lorafix.locate import caveats
from lorafix.locate.belief import normalised, summarise
from lorafix.locate.propagation import Places
from lorafix.locate.radio_map import misfit
from lorafix.locate.references.fingerprints import Levels
from lorafix.locate.references.places import chunks
from lorafix.locate.references.survey import Survey
from lorafix.locate.references.surveyed_map import SurveyedMap, learned, mean_levels
from lorafix.locate.types import Links, Solution
from lorafix.site.model import Site

SAMPLED = 200  # nodes, from which the present state of the site is judged
LEAST_ELSEWHERE = 0.02  # the share of nodes that are expected away from all references, however many


def place_tags(
    solution: Solution, links: Links, site: Site, survey: Survey, moved: Collection[str]
) -> tuple[Solution, Indices]:
    """The better solution, and the references that were not believed."""
    base = solution.radio_map
    assert base is not None
    anchors = tuple(sorted((name for name in site.anchors if name in base.row), key=site.anchors.__getitem__))
    if (taught := learned(survey, base, anchors)) is None:
        return solution, np.zeros(0, np.intp)
    tags, levels = _levels(links, site, anchors, moved)
    grid, coarse = taught.grid, len(base.grid)
    usual = np.r_[base.prior, np.zeros(len(grid) - coarse)]

    # How the site has changed, and what share of nodes are where references are, from a sample of the nodes.
    order = np.lexsort(np.nan_to_num(levels.dbm).T)
    sample = levels.rows(order[:: len(tags) // SAMPLED + 1])
    prints = taught.fingerprints.adapted(sample, np.log(usual + taught.density + 1e-30))
    fits = normalised(prints.log_likelihood(sample)) @ np.c_[taught.density, usual]
    share = _share(fits, min(1 - taught.anywhere, 1 - LEAST_ELSEWHERE))
    surveyed_prior = share * taught.density + (1 - share) * usual

    sources = np.array([base.row[name] for name in anchors])
    height_m = np.full(len(grid), base.cells.z[0] - base.grid.elevations[0])
    cells = Places.at(base.grid, grid.xy, grid.floor, height_m, grid.size_m**2 / 6, height_m * 0 > 0)
    tables, log_usual = base.tables(sources, cells=cells), np.log(usual + 1e-30).astype(np.float32)
    estimates, gains_db = solution.estimates.rows(np.arange(len(solution.nodes))), solution.gains_db.copy()
    for rows in chunks(len(tags), len(grid) // 3):
        some = levels.rows(rows)
        modelled = misfit(tables, base.evidence(some.dbm, some.tried & ~some.heard, sources)).log_likelihood
        surveyed, gain_db = prints.scored(some)
        weight = taught.trust(normalised(modelled + log_usual) @ taught.support)[:, None]
        log_belief = weight * surveyed + (1 - weight) * modelled
        # The references' density would hold a node that has just moved to the surveyor's route.
        settled = weight * np.array([links.nodes[tag] not in moved for tag in tags[rows]])[:, None]
        log_belief += np.log(settled * surveyed_prior + (1 - settled) * usual + 1e-30)
        for row, tag in zip(log_belief, tags[rows], strict=True):
            if (node := site.nodes.get(links.nodes[tag])) and node.floor is not None:
                row[grid.floor != node.floor] = -np.inf
        belief = normalised(log_belief)
        estimates.put(tags[rows], summarise(grid, belief))
        gains_db[tags[rows]] += weight[:, 0] * ((belief * gain_db).sum(axis=1) - gains_db[tags[rows]])

    status, reasons = list(solution.status), dict(solution.reasons)
    for tag, heard in zip(tags.tolist(), levels.heard.sum(axis=1).tolist(), strict=True):
        name = links.nodes[tag]
        status[tag] = "ambiguous" if estimates.ambiguous[tag] else "located"
        if estimates.ambiguous[tag]:
            reasons.setdefault(name, caveats.ONE_LINK if heard == 1 else caveats.ELSEWHERE)
        elif solution.status[tag] == "ambiguous" or estimates.radius95[tag] < solution.radius95[tag] / 2:
            reasons.pop(name, None)

    @cache
    def radio_map() -> SurveyedMap:
        of_map, row = base.gains_db.copy(), base.row
        for tag in tags.tolist():
            if links.nodes[tag] in row:
                of_map[row[links.nodes[tag]]] = gains_db[tag]
        trust = float(taught.trust(usual @ taught.support))
        prior = usual + trust * (surveyed_prior - usual)
        return SurveyedMap.of(base, taught._replace(fingerprints=prints), trust, prior, of_map)

    better = replace(solution, estimates=estimates, gains_db=gains_db, status=tuple(status), reasons=reasons)
    return replace(better, make_radio_map=radio_map), taught.doubted


def _levels(
    links: Links, site: Site, anchors: tuple[str, ...], moved: Collection[str]
) -> tuple[Indices, Levels]:
    """The nodes other than anchors that have a link to one, and those links."""
    number = {name: k for k, name in enumerate(links.nodes)}
    posts = np.array([number[name] for name in anchors])
    column = np.full(len(number), -1)
    column[posts] = np.arange(len(posts))
    own, other = np.r_[links.tx, links.rx], column[np.r_[links.rx, links.tx]]
    kept = (other >= 0) & ~np.array([name in site.anchors for name in links.nodes])[own]
    tags, row = np.unique(own[kept], return_inverse=True)
    level_dbm = mean_levels(row, other[kept], np.tile(links.rssi_dbm, 2)[kept], (len(tags), len(posts)))
    settled = np.array([name not in moved for name in links.nodes])
    sends, listens = links.transmits & settled, links.listens & settled
    tried = sends[tags, None] & listens[posts] | listens[tags, None] & sends[posts]
    return tags, Levels(level_dbm, tried | np.isfinite(level_dbm))


def _share(fits: Floats, most: float) -> float:
    """The weight of the first of two priors, from each node's likelihood under both."""
    share = 0.5
    for _ in range(20):
        weighted = fits * (share, 1 - share) + 1e-300
        share = ((weighted[:, 0] / weighted.sum(axis=1)).sum() + 1) / (len(fits) + 2)
    return float(min(share, most))
