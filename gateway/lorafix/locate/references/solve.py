"""A solve that learns from references. docs/references.md gives the method."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from time import perf_counter

import numpy as np

from lorafix.arrays import Indices
from lorafix.locate import solver
from lorafix.locate.references import known_nodes
from lorafix.locate.references.survey import Survey
from lorafix.locate.types import Calibration, Links, Notice, Options, Solution
from lorafix.site.model import Site

SURELY = 0.9  # the chance of being still at its reference from which a node serves a mesh as an anchor
LASTING_DOUBT = 0.25  # the power of the unaided radius that stays in a mesh's: walls still bend its map
USUAL_MISFITS = 0.02  # the share of a large survey that fits badly, and is left out in silence


def solve(
    links: Links,
    site: Site,
    options: Options = solver.DEFAULTS,
    previous: Solution | Calibration | None = None,
    moved: Collection[str] = (),
    survey: Survey | None = None,
) -> Solution:
    """As `solver.solve`. The comparison methods take no references."""
    began = perf_counter()
    solution = solver.solve(links, site, options, previous, moved)
    if not survey or options.method != "auto" or (radio_map := solution.radio_map) is None:
        return solution
    doubted = np.zeros(0, np.intp)
    if not radio_map.meshed:
        from lorafix.locate.references.tags import place_tags  # only those who use it pay for its import

        solution, doubted = place_tags(solution, links, site, survey, moved)

    staying = {
        k: chance
        for k, chance in known_nodes.staying(survey, links).items()
        if survey.references[k].node not in site.anchors
    }
    visits = np.array(list(staying), np.intp)
    believed = known_nodes.plausible(solution, [survey.references[k].node for k in staying], survey, visits)
    doubted = np.union1d(doubted, visits[~believed])
    stayed = {k: staying[k] for k in np.setdiff1d(visits, doubted).tolist()}
    aided = solution
    if radio_map.meshed:
        known = {survey.references[k].node: k for k, chance in stayed.items() if chance >= SURELY}
        again = partial(solver.solve, options=options, previous=solution, moved=moved)
        aided, refused = _mesh(again, solution, links, site, survey, known, list(staying))
        doubted = np.union1d(doubted, refused)
        stayed = {k: chance for k, chance in stayed.items() if k not in refused}
    aided = known_nodes.put_at_references(aided, solution, site, survey, stayed)
    warnings = (*aided.warnings, *_doubts(survey, site, doubted))
    return replace(aided, warnings=warnings, solve_ms=1e3 * (perf_counter() - began))


def _mesh(
    again: Callable[[Links, Site], Solution],
    unaided: Solution,
    links: Links,
    site: Site,
    survey: Survey,
    known: dict[str, int],
    present: list[int],
) -> tuple[Solution, Indices]:
    """Solved again with references as anchors; and those that did not fit.

    The `known` nodes are still at theirs. All but the `present` references join as nodes of their own.
    """
    joined, visits = known_nodes.with_visits(links, survey, present)
    names = joined.nodes[len(links.nodes) :]
    believed = known_nodes.plausible(again(joined, site) if names else unaided, names, survey, visits)
    known = known | {names[k]: int(visits[k]) for k in np.flatnonzero(believed)}
    if not known:
        return unaided, visits[~believed]
    aided = again(joined, known_nodes.anchored(site, survey, known))
    released = np.array([known[name] for name in aided.released & known.keys()], np.intp)
    return _only(aided, unaided, site), np.union1d(visits[~believed], released)


def _only(aided: Solution, unaided: Solution, site: Site) -> Solution:
    """The rows of the real nodes. Only the user's own anchors can be said to have moved."""
    aided = aided.only(unaided.nodes)
    radius_m = (
        aided.radius95 ** (1 - LASTING_DOUBT) * np.fmax(aided.radius95, unaided.radius95) ** LASTING_DOUBT
    )
    return replace(
        aided,
        estimates=aided.estimates._replace(radius95=radius_m),
        warnings=tuple(each for each in aided.warnings if each.node is None or each.node in site.anchors),
        released=aided.released & frozenset(site.anchors),
    )


def _doubts(survey: Survey, site: Site, doubted: Indices) -> list[Notice]:
    if len(doubted) <= USUAL_MISFITS * len(survey):
        return []
    first = survey.references[doubted.min()]
    message = (
        f"{len(doubted):,} of {len(survey):,} references do not fit their readings and are left out, "
        f"the first being {first.node} at {solver.shown(site, (first.x, first.y))}; "
        "check their places, floors and times"
    )
    return [Notice("references_doubted", message)]
