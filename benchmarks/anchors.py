"""Measured meshes with anchors that were put up carelessly or typed in wrongly, for docs/validation.md."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

from dataclasses import replace
from itertools import product
from pathlib import Path

import click
import numpy as np

from benchmarks import cases, peers, sites
from lorafix.cli import output
from lorafix.files import read_anchors, read_links
from lorafix.locate.averaging import average
from lorafix.locate.solver import solve
from lorafix.readings.columns import Readings
from lorafix.site.model import Site

# Each folder, with the nodes and anchors of one draw from it.
MESHES = {
    "mercator-lille": (50, 6),
    "mercator-grenoble": (150, 10),
    "mercator-strasbourg": (40, 6),
    "patwari-44": (36, 6),
    "flocklab-lora": (16, 5),
    "rti-basement-1": (10, 4),
    "rti-utah-outdoor": (24, 5),
}
LAYOUTS = ("round the edge", "at random", "well inside")
INSET = 0.12  # of the site's width and depth
MISTAKES = {"none": 0, "half a diagonal off": 0.5, "one diagonal off": 1, "three off": 3, "two swapped": None}
FIRST_SEED, DRAWS = 1000, 12


def order_of(xy, anchors, layout):
    """Of the shuffled nodes, anchors first. None if too few of them lie well inside."""
    if layout == "at random":
        return np.arange(len(xy))
    share = (xy - xy.min(axis=0)) / np.ptp(xy, axis=0)
    offered = np.flatnonzero((np.abs(share - 0.5) <= 0.5 - INSET * (layout == "well inside")).all(axis=1))
    if len(offered) < anchors:
        return None
    first = offered[sites.anchors_first(xy[offered], anchors, share[offered].sum(axis=1).argmin())[:anchors]]
    return np.r_[first, np.setdiff1d(np.arange(len(xy)), first)]


def draws(folder, layout, tags=False):
    """Parts of a mesh. As `tags`, only the anchors listen."""
    (size, anchors), readings = MESHES[folder.name], read_links(folder / "links.csv")
    truth = read_anchors(folder / "nodes.csv").anchors
    xy = np.array([truth[name] for name in readings.nodes])
    for seed in range(FIRST_SEED, FIRST_SEED + DRAWS):
        drawn = np.random.default_rng(seed).permutation(len(xy))[:size]
        if (order := order_of(xy[drawn], anchors, layout)) is None:
            continue
        drawn, rank = drawn[order], np.full(len(xy), -1)
        rank[drawn] = np.arange(size)
        names, tx, rx = [f"n{k}" for k in range(size)], rank[readings.tx], rank[readings.rx]
        kept = (tx >= anchors * tags) & (rx >= 0) & (rx < (anchors if tags else size))
        links = average(Readings.of(names, tx[kept], rx[kept], readings.rssi_dbm[kept]))
        site = Site.flat(dict(zip(names, map(tuple, xy[drawn[:anchors]].tolist()), strict=False)))
        yield cases.Case(links, site, xy[drawn], np.zeros(size, int), None)


def outlined(case):
    low, high = case.xy.min(axis=0) - 0.3, case.xy.max(axis=0) + 0.3
    outline = tuple(map(tuple, np.add(sites.rectangle(*(high - low)), low).tolist()))
    return case._replace(site=Site.flat(case.site.anchors, outline=outline))


def mistyped(case, diagonals, seed):
    """The case with one anchor so far off, or else swapped with the farthest; and the wrong ones' names."""
    anchors, random = dict(case.site.anchors), np.random.default_rng(seed)
    one, bearing = random.integers(len(anchors)), random.uniform(0, 2 * np.pi)
    if diagonals is None:
        other = np.linalg.norm(case.xy[: len(anchors)] - case.xy[one], axis=1).argmax()
        wrong = {f"n{one}": anchors[f"n{other}"], f"n{other}": anchors[f"n{one}"]}
    else:
        shift_m = (
            diagonals * np.hypot(*np.ptp(case.xy, axis=0)) * np.array([np.cos(bearing), np.sin(bearing)])
        )
        wrong = {f"n{one}": tuple((case.xy[one] + shift_m).tolist())} if diagonals else {}
    return replace(case.site, nodes=Site.flat(anchors | wrong).nodes), wrong.keys()


def inside(case, solution):
    return np.mean(case.errors(solution.xy) <= solution.radius95[case.scored])


def centroid_m(group):
    def error_m(case, scale_db):
        anchors = len(case.site.anchors)
        return case.errors(
            peers.centroid(case.links, case.xy[:anchors], case.floor[:anchors], scale_db)
        ).mean()

    return min(np.mean([error_m(case, scale_db) for case in group]) for scale_db in peers.CENTROID_SCALES_DB)


def cell(group):
    """The error over the best centroid's, and the share inside radius95."""
    if not group:
        return None
    pairs = [(case, solve(case.links, case.site)) for case in group]
    error_m = np.mean([case.errors(solution.xy).mean() for case, solution in pairs])
    return f"{error_m / centroid_m(group):.2f}, {np.mean([inside(*pair) for pair in pairs]):.0%}"


def mistakes(group):
    """For each of MISTAKES: trials, those named, those with a sound anchor blamed, and the share inside."""
    for label, diagonals in MISTAKES.items():
        named, blamed, shares = 0, 0, []
        for seed, case in enumerate(group):
            site, wrong = mistyped(case, diagonals, seed)
            solution = solve(case.links, site)
            named += bool(wrong) and wrong <= solution.released
            blamed += bool(solution.released - wrong)
            shares.append(inside(case, solution))
        yield [label, len(group), named, blamed, f"{np.mean(shares):.0%}"]


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(data):
    folders = [data / name for name in MESHES if (data / name).exists()]
    for kind, tags in (("mesh", False), ("tags", True)):
        rows = []
        for folder in folders:
            groups = [list(draws(folder, layout, tags)) for layout in LAYOUTS]
            rows.append([folder.name, *map(cell, groups), *(cell(list(map(outlined, g))) for g in groups)])
        output.print_table([kind, *LAYOUTS, *(f"{layout}, outline" for layout in LAYOUTS)], rows)
        click.echo()
    group = [case for each in product(folders, LAYOUTS[:2]) for case in draws(*each)]
    output.print_table(["mistake", "trials", "named", "sound one blamed", "inside"], list(mistakes(group)))


if __name__ == "__main__":
    main()
