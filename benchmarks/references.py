"""What references gain and cost, through the API and the command. docs/validation.md holds the results.

python benchmarks/references.py [FOLDER...]

A folder of measured data has nodes.csv (node, x, y, anchor, and perhaps floor) and links.csv, and the places
to draw references from in nodes_survey.csv and links_survey.csv.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import csv
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import lorafix
from lorafix.cli import output
from lorafix.simulation.motion import Touring
from lorafix.simulation.terrain import Terrain

VISIT_S = 600.0
FLOOR_DBM = -120.0


@dataclass
class Surveyed:
    """Places are rows of x, y and floor, and links are rows of tx, rx and level.

    Nodes are numbered: the anchors, then those to be found, then the places that can be visited.
    """

    places: np.ndarray
    anchors: int
    nodes: int
    links: np.ndarray

    def inputs(self, count, seed=0, wrong=0, within=None):
        """The arguments of `lorafix.locate`. One tag visits `count` places, of which some are `wrong`."""
        random, pool = np.random.default_rng(seed), np.arange(self.nodes, len(self.places))
        visited = random.permutation(pool if within is None else pool[within(self.places[pool])])[:count]
        time_s = np.full(len(self.places), np.nan)
        time_s[visited], time_s[: self.nodes] = VISIT_S * np.arange(1, len(visited) + 1), 0
        tx, rx = self.links[:, :2].T.astype(int)
        kept = np.isfinite(time_s[tx] + time_s[rx]) & (np.minimum(tx, rx) < self.nodes)
        names = np.array([*map(str, range(self.nodes)), *["surveyor"] * len(pool)])
        said = self.places[np.r_[random.choice(pool, wrong), visited[wrong:]]]
        links = {
            "time": (time_s[tx] + time_s[rx]),
            "tx": names[tx],
            "rx": names[rx],
            "rssi": self.links[:, 2],
        }
        given = {
            "links": {name: column[kept] for name, column in links.items()},
            "anchors": self._table(names[: self.anchors], self.places[: self.anchors]),
        }
        references = {"time": time_s[visited]} | self._table(names[visited], said)
        return given | ({"references": references} if count else {})

    def errors(self, positions):
        """The error, the radius and the true x of each node that was found."""
        found = [(int(row.node), row) for row in positions if row.node.isdecimal() and row.radius95]
        return np.array(
            [
                (np.hypot(*(self.places[k, :2] - (row.x, row.y))), row.radius95, self.places[k, 0])
                for k, row in found
                if k >= self.anchors
            ]
        ).T

    def located(self, count, **how):
        return self.errors(lorafix.locate(**self.inputs(count, **how)).positions)

    def nearest_neighbours_m(self, count):
        """The mean error of weighted nearest neighbours on the same references, tuned with hindsight."""
        level_dbm = np.full((len(self.places), self.anchors), np.nan)
        for node, anchor in self.links[:, :2].T.astype(int), self.links[:, 1::-1].T.astype(int):
            level_dbm[node[anchor < self.anchors], anchor[anchor < self.anchors]] = self.links[
                anchor < self.anchors, 2
            ]
        visited = np.random.default_rng(0).permutation(np.arange(self.nodes, len(self.places)))[:count]
        asked, xy, errors_m = slice(self.anchors, self.nodes), self.places[:, :2], []
        for gap_db in 1, 10:
            filled = np.nan_to_num(level_dbm, nan=np.nanmin(level_dbm) - gap_db)
            apart_db = np.array([np.linalg.norm(filled[visited] - row, axis=1) for row in filled[asked]])
            order = apart_db.argsort(axis=1)
            for k in 1, 3, 5, 9, 15:
                weight = 1 / (np.take_along_axis(apart_db, order[:, :k], axis=1)[..., None] + 1e-3)
                found = (weight * xy[visited[order[:, :k]]]).sum(axis=1) / weight.sum(axis=1)
                errors_m.append(np.hypot(*(found - xy[asked]).T).mean())
        return min(errors_m)

    def _table(self, names, places):
        floors = {"floor": places[:, 2].astype(int)} if self.places[:, 2].any() else {}
        return {"node": names, "x": places[:, 0], "y": places[:, 1], **floors}


def _lattice(side_m, columns):
    return np.indices((columns, columns)).reshape(2, -1).T * side_m / (columns - 1)


def _town_dbm(xy, seed):
    """(places, gateways): nine gateways on a 3 km square, and 7 dB of shadowing that belongs to places."""
    apart_m = np.linalg.norm(xy[:, None] - _lattice(3000, 3), axis=2)
    fading_db = np.random.default_rng(seed).normal(0, 3, apart_m.shape)
    return -12 - 32 * np.log10(apart_m + 30) - Terrain(9, 400, 7, seed).loss_db(xy) + fading_db


def town(nodes=150, visits=2000, seed=0):
    xy = np.random.default_rng(seed).uniform(0, 3000, (nodes + visits, 2))
    level_dbm = _town_dbm(xy, seed)
    tag, gateway = np.nonzero(level_dbm > FLOOR_DBM)
    places = np.pad(np.vstack([_lattice(3000, 3), xy]), ((0, 0), (0, 1)))
    return Surveyed(places, 9, 9 + nodes, np.c_[9 + tag, gateway, level_dbm[tag, gateway]])


def mesh(nodes=20, visits=60, seed=0):
    """A 30 m square, with anchors at its corners and 5 dB of scatter on each pair."""
    random = np.random.default_rng(seed)
    xy = np.vstack([_lattice(30, 2), random.uniform(0, 30, (nodes + visits, 2))])
    scatter_db = np.triu(random.normal(0, 5, (len(xy), len(xy))))
    tx, rx = np.nonzero(~np.eye(len(xy), dtype=bool))
    level_dbm = -35 - 28 * np.log10(np.hypot(*(xy[tx] - xy[rx]).T)) + (scatter_db + scatter_db.T)[tx, rx]
    links = np.c_[tx, rx, level_dbm + random.normal(0, 1, len(tx))]
    return Surveyed(np.pad(xy, ((0, 0), (0, 1))), 4, 4 + nodes, links)


def measured(folder):
    def rows(name):
        return list(csv.DictReader((folder / f"{name}.csv").read_text().splitlines()))

    nodes = sorted(rows("nodes"), key=lambda row: row["anchor"] != "1")
    visits = [row for row in rows("nodes_survey") if row["anchor"] != "1"]
    links = []
    for name, listed, first in ("links", [], 0), ("links_survey", visits, len(nodes)):
        number = {row["node"]: k for k, row in [*enumerate(nodes), *enumerate(listed, first)]}
        known = (row for row in rows(name) if row["tx"] in number and row["rx"] in number)
        links += [(number[row["tx"]], number[row["rx"]], float(row["rssi"])) for row in known]
    places = np.array([[float(row.get(key) or 0) for key in ("x", "y", "floor")] for row in nodes + visits])
    return Surveyed(places, sum(row["anchor"] == "1" for row in nodes), len(nodes), np.array(links))


def drives(hours=1.0, seed=0):
    """The arguments of `lorafix.track` for two vans in the town. One has GPS; the other is scored."""
    time_s = np.arange(0, 3600 * hours, 20.0)
    routes = [Touring(np.array([(0, 0), (3000, 0), (3000, 3000), (0, 3000)]), 8, (seed, k)) for k in (0, 1)]
    xy = np.array([route(moment) for route in routes for moment in time_s])
    level_dbm, van, times_s = _town_dbm(xy, seed), np.repeat(["gps", "van"], len(time_s)), np.tile(time_s, 2)
    packet, gateway = np.nonzero(level_dbm > FLOOR_DBM)
    path = {"time": times_s, "node": van, "x": xy[:, 0], "y": xy[:, 1]}
    scored = (van == "van") & (times_s > time_s[-1] / 2)
    return {
        "links": {
            "time": times_s[packet],
            "tx": van[packet],
            "rx": gateway,
            "rssi": level_dbm[packet, gateway],
        },
        "anchors": dict(enumerate(map(tuple, _lattice(3000, 3)))),
        "references": {name: column[van == "gps"] for name, column in path.items()},
        "truth": {name: column[scored] for name, column in path.items()},
    }


def command_cost(site, count):
    """From a small process of its own, since a child's peak memory starts at its parent's."""
    with tempfile.TemporaryDirectory() as folder:
        words = []
        for name, columns in site.inputs(count).items():
            with (path := Path(folder, f"{name}.csv")).open("w", newline="") as file:
                csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
            words += [f"--{name}"] * (name != "links") + [path]
        script = "import sys, files; print('{:.1f} s, {} MB'.format(*files.cost(*sys.argv[1:])), end='')"
        command = [sys.executable, "-c", script, "-m", "lorafix", "locate", *words]
        return subprocess.check_output(command, cwd=Path(__file__).parent, text=True)


def main():
    sites = {"town": town(), "mesh": mesh()} | {
        Path(name).name: measured(Path(name)) for name in sys.argv[1:]
    }
    cases = {"none": (0, 0), **{str(n): (n, 0) for n in (1, 3, 10, 30, 300)}, "all": (10**6, 0)}
    cases |= {"1, wrong": (1, 1), "3, all wrong": (3, 3), "30, 6 wrong": (30, 6)}
    rows = []
    with output.progress("Locating") as progress:
        for name, (count, wrong) in cases.items():
            rows.append([name])
            for site in sites.values():
                seeds = range(3 if 0 < count <= 30 else 1)
                error_m, radius_m, _ = np.hstack([site.located(count, seed=k, wrong=wrong) for k in seeds])
                rows[-1].append(f"{error_m.mean():.3g} m, {np.mean(error_m <= radius_m):.0%}")
            progress(len(rows) / len(cases))
    for name in "30", "300", "all":
        errors_m = (site.nearest_neighbours_m(cases[name][0]) for site in sites.values())
        rows.append([f"nearest neighbours, {name}", *(f"{error_m:.3g} m" for error_m in errors_m)])
    for name, count in ("cost, none", 0), ("cost, all", 10**6):
        rows.append([name, *(command_cost(site, count) for site in sites.values())])
    output.print_table(["references", *sites], rows)
    for name, more in ("without", {"references": None}), ("with", {}):
        scores = [lorafix.track(**drives(seed=seed) | more).score for seed in range(10)]
        errors_m, inside = (
            [round(each.mean_error) for each in scores],
            np.mean([each.coverage for each in scores]),
        )
        print(f"A van tracked {name} another's GPS, in ten towns: {errors_m} m, {inside:.0%}")


if __name__ == "__main__":
    main()
