"""The radio map of a site of tags, corrected by references."""

from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np

from lorafix.arrays import Flags, Floats, Indices
from lorafix.locate.belief import draw
from lorafix.locate.grid import Grid
from lorafix.locate.propagation import Places, Table
from lorafix.locate.radio_map import RadioMap, Tables
from lorafix.locate.references import learning, shadowing
from lorafix.locate.references.fingerprints import Fingerprints, Levels
from lorafix.locate.references.places import bell, chunks, draw_like, group
from lorafix.locate.references.survey import Survey

CELLS_PER_REFERENCE, MOST_CELLS, DRAWS_PER_CELL = 40, 2000, 12  # of those that are added near references
RIVALS = 200  # places against which a reference's own is tested
MOST_ENTRIES = 2_000_000  # references × anchors; a larger survey is thinned evenly
# References count as much as the path-loss model when they are this many, and when this many lie near.
HALF_TRUST, HALF_SUPPORT = 5.0, 0.15
STALE_DB = 3.0  # how far the path-loss model may drift before its correction is learned again


class Learned(NamedTuple):
    """The cells are those of the radio map's grid, followed by finer ones where the references are."""

    grid: Grid
    anchors: tuple[str, ...]
    fingerprints: Fingerprints
    density: Floats  # of the references, over the cells
    anywhere: float  # the share of references that lie away from all others
    support: Floats  # how many distinct references lie near each cell
    distinct: int  # and how many there are in all
    doubted: Indices  # the references that were left out

    def trust(self, support: Floats) -> Floats:
        """The weight of fingerprints against the path-loss model, which holds where no reference is near."""
        return self.distinct / (self.distinct + HALF_TRUST) * support / (support + HALF_SUPPORT)


class _Memo(NamedTuple):
    grid: Grid
    anchors: tuple[str, ...]
    places: Floats
    expected_dbm: Floats  # at those
    learned: Learned | None


def learned(survey: Survey, radio_map: RadioMap, anchors: tuple[str, ...]) -> Learned | None:
    """None if no reference is of use. The survey keeps the work while the radio map stays much the same."""
    rows = np.array([radio_map.row[name] for name in anchors])

    def expected(places: Floats) -> Floats:
        parts = [places[part] for part in chunks(len(places), len(rows))]
        return np.vstack([radio_map.expected_dbm(rows, at[:, :2], at[:, 2].astype(np.intp)) for at in parts])

    memo = survey.memo.get(__name__)
    if (
        isinstance(memo, _Memo)
        and memo.grid is radio_map.grid
        and memo.anchors == anchors
        and np.std(expected(memo.places) - memo.expected_dbm) < STALE_DB
    ):
        return memo.learned
    result = _learn(survey, radio_map, anchors, expected)
    places = _places(radio_map.grid)[_likely_cells(radio_map, 50)]
    survey.memo[__name__] = _Memo(radio_map.grid, anchors, places, expected(places), result)
    return result


def _learn(
    survey: Survey, radio_map: RadioMap, names: tuple[str, ...], expected: learning.PathLoss
) -> Learned | None:
    grid, own = radio_map.grid, radio_map.places.rows([radio_map.row[name] for name in names])
    anchors = np.c_[np.c_[own.x, own.y] + grid.xy[0], own.floor]
    used, visits = _visits(survey, names)
    if not len(used):
        return None
    anywhere = _places(grid)[_likely_cells(radio_map, RIVALS)]
    # The site's span, as far as either the references or the nodes show it.
    spans_m = [
        np.hypot(*np.ptp(np.quantile(at[:, :2], [0.1, 0.9], axis=0), axis=0))
        for at in (visits.places, anywhere)
    ]
    span_m = 1.5 * float(np.clip(spans_m[0], spans_m[1] / 2, 4 * spans_m[1])) + grid.step_m
    lesson = learning.screen(visits, anchors, expected, span_m, anywhere)
    places = lesson.visits.places
    if not len(places):
        return None

    count = min(CELLS_PER_REFERENCE * len(places), MOST_CELLS)
    drawn, stray = draw_like(places, group(places, learning.MOST_GROUPS), span_m, DRAWS_PER_CELL * count)
    # Like the references, the draws are on the site or off it.
    source = places[np.arange(len(drawn)) * len(places) // len(drawn)]
    crossed = _on_site(grid, drawn) != _on_site(grid, source)
    drawn[crossed] = source[crossed]
    cells = group(drawn, count)
    scatter_m2 = cells.sums((drawn - cells.places[cells.label])[:, :2] ** 2).sum(axis=1) / cells.weight
    finer = _with_cells(grid, cells.places, np.sqrt(6 * scatter_m2 + (grid.step_m / 8) ** 2))
    spots = np.c_[np.floor(places[:, :2] / (shadowing.PATCH * span_m / 4)), places[:, 2]]
    distinct, every = places[np.unique(spots, axis=0, return_index=True)[1]], _places(finer)
    support = [
        bell(every[rows], distinct, learning.NEAR * span_m).sum(axis=1)
        for rows in chunks(len(every), len(distinct))
    ]
    return Learned(
        finer,
        names,
        learning.learn(lesson, anchors, expected, span_m, every),
        np.r_[np.zeros(len(grid)), cells.weight / len(drawn)],
        stray,
        np.concatenate(support),
        len(distinct),
        used[~lesson.believed],
    )


def _visits(survey: Survey, anchors: tuple[str, ...]) -> tuple[Indices, learning.Visits]:
    """The references with a link to one of these anchors, in an order that the survey's own cannot change."""
    places, time_s = np.c_[survey.xy, survey.floor], survey.time_s
    column = survey.peer_columns(anchors)
    links = (column >= 0) & survey.current
    used = np.unique(survey.place[links])
    used = used[np.lexsort((*places[used].T, time_s[used]))]
    used = used[:: len(used) * len(anchors) // MOST_ENTRIES + 1]
    row = np.full(len(survey), -1)
    row[used] = np.arange(len(used))
    links &= row[survey.place] >= 0
    level_dbm = mean_levels(
        row[survey.place[links]], column[links], survey.level_dbm[links], (len(used), len(anchors))
    )
    time_s = time_s[used]
    installed_s = np.array([survey.installed_s.get(name, -np.inf) for name in anchors])
    # An anchor that no reference heard may not have been there.
    tried = ~(time_s[:, None] < installed_s) & np.isfinite(level_dbm).any(axis=0)
    age = np.nan_to_num(np.fmax.reduce(time_s, initial=-np.inf) - time_s)
    return used, learning.Visits(places[used], age / age.max(initial=1), Levels(level_dbm, tried))


def mean_levels(row: Indices, column: Indices, level_dbm: Floats, shape: tuple[int, int]) -> Floats:
    """A table with the mean of each pair's two directions, and NaN where there is no link."""
    total, count = (
        np.bincount(row * shape[1] + column, part, shape[0] * shape[1]) for part in (level_dbm, None)
    )
    mean_dbm: Floats = (total / np.where(count, count, np.nan)).reshape(shape)
    return mean_dbm


def _places(grid: Grid) -> Floats:
    places: Floats = np.c_[grid.xy, grid.floor]
    return places


def _likely_cells(radio_map: RadioMap, count: int) -> Indices:
    """Among the anchors, or within the outline."""
    cells: Indices = draw((radio_map.prior * (radio_map.grid.beyond == 0) + 1e-30)[None], count)[0]
    return cells


def _on_site(grid: Grid, places: Floats) -> Flags:
    return grid.areas.on_site(places[:, :2], places[:, 2].astype(np.intp))


def _with_cells(grid: Grid, places: Floats, size_m: Floats) -> Grid:
    xy, floor = places[:, :2], np.rint(places[:, 2]).astype(np.intp)
    return replace(
        grid,
        xy=np.vstack([grid.xy, xy]),
        floor=np.r_[grid.floor, floor],
        size_m=np.r_[grid.size_m, size_m],
        zone=np.r_[grid.zone, grid.areas.zone(xy, floor)],
        on_site=np.r_[grid.on_site, grid.areas.on_site(xy, floor)],
        beyond=np.r_[grid.beyond, grid.beyond[grid.column(xy)]],
    )


@dataclass
class SurveyedMap(RadioMap):
    """For following nodes between solves. The anchors' tables are drawn towards the fingerprints."""

    learned: Learned
    trust: float  # one for all cells, since a node would be drawn to those with the more lenient table
    unsurveyed_prior: Table

    @classmethod
    def of(
        cls, base: RadioMap, learned: Learned, trust: float, prior: Floats, gains_db: Floats
    ) -> "SurveyedMap":
        """`prior` is over the learned cells, and `gains_db` has a value for each of the map's nodes."""
        grid, finer = base.grid, learned.grid
        added = slice(len(grid), None)
        cell = finer.floor[added] * grid.shape[1] * grid.shape[2] + grid.column(finer.xy[added])
        coarse = prior[: len(grid)] + np.bincount(cell, prior[added], len(grid))
        given = {each.name: getattr(base, each.name) for each in fields(RadioMap)}
        return replace(
            cls(**given, learned=learned, trust=trust, unsurveyed_prior=base.prior),
            prior=coarse.astype(np.float32),
            gains_db=gains_db,
            least_radius_m=0.0,  # references show how far the site reaches
        )

    @property
    def knows_reach(self) -> bool:
        return True

    @property
    def passing_prior(self) -> Table:
        """The references' density would hold a node to the surveyor's route."""
        return self.unsurveyed_prior

    def tables(self, sources: Indices, places: Places | None = None, cells: Places | None = None) -> Tables:
        """Any `cells` must be at the places of the grid's own."""
        tables, learned, coarse = super().tables(sources, places, cells), self.learned, slice(len(self.grid))
        column = {self.row[name]: k for k, name in enumerate(learned.anchors)}
        taught = [k for k, source in enumerate(sources) if source in column]
        columns, prints = [column[source] for source in sources[taught].tolist()], learned.fingerprints
        mean_dbm, variance_db2, chance = (
            table[coarse, columns].T for table in (prints.mean_dbm, prints.variance_db2, prints.chance)
        )
        own = [(mean_dbm - self.usual_dbm) ** power / variance_db2 for power in range(3)]
        own += [np.log(chance / np.sqrt(variance_db2)), np.log1p(-chance)]
        tables.stacked[:, taught] += self.trust * (np.array(own) - tables.stacked[:, taught])
        return tables
