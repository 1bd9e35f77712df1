"""`lorafix track` on simulated recordings: its speed, and its error beside a smoothed centroid.

python -m benchmarks.tracking [DATA]

With the folder of measured sites, tags are also moved from one measured place to another.
"""

import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import lorafix
from benchmarks import cases, peers
from lorafix.cli import output

SIZE_M = np.array([40.0, 20.0])
ANCHORS = np.array([(x, y) for x in (1.0, 20.0, 39.0) for y in (1.0, 19.0)])
SETTLED_ROUNDS = 5
MEASURED = ("mercator-lille", "mercator-grenoble", "sod-hcxy", "powder-campus", "antwerp-lorawan")


class Case(NamedTuple):
    nodes: int  # besides the anchors
    movers: int
    mesh: bool
    interval_s: float
    duration_s: float
    pause_s: float  # the mean, between a mover's journeys


CASES = {
    "mesh of 50, all still": Case(44, 0, True, 30, 3600, 0),
    "mesh of 50, 5 pushed about": Case(44, 5, True, 30, 3600, 600),
    "50 tags, 5 pushed about": Case(50, 5, False, 30, 3600, 600),
    "4 tags walking, every 2 s": Case(4, 4, False, 2, 600, 0),
    "500 tags, 50 pushed about": Case(500, 50, False, 30, 900, 600),
}


def routes(case: Case, times_s: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(times, nodes, 2). Movers go at 0.7 m/s from one random place to the next."""
    places = np.tile(rng.random((case.nodes, 2)) * SIZE_M, (len(times_s), 1, 1))
    for mover in range(case.movers):
        stops = np.repeat(rng.random((200, 2)) * SIZE_M, 2, axis=0)
        legs_s = np.hypot(*np.diff(stops, axis=0).T) / 0.7
        legs_s[::2] = rng.exponential(case.pause_s, 200)
        for axis in (0, 1):
            places[:, mover, axis] = np.interp(times_s, np.r_[0, legs_s.cumsum()], stops[:, axis])
    return places


def record(case: Case) -> tuple[dict[str, Any], dict[str, Any], float]:
    """Readings, the truth, and the error of the best smoothed centroid.

    Each pair has 4 dB of multipath, drawn anew when either end moves, and 2 dB of fading.
    """
    rng, first = np.random.default_rng(0), len(ANCHORS)
    times_s, size = np.arange(0, case.duration_s, case.interval_s) + 1, first + case.nodes
    places, gains_db = routes(case, times_s, rng), rng.normal(0, 2, size)
    audible = ~np.eye(size, dtype=bool) & (case.mesh | (np.arange(size) < first))
    multipath_db, rows, to_anchors, before = np.zeros((size, size)), [], [], np.zeros((size, 2))
    for time_s, others in zip(times_s, places, strict=True):
        at = np.vstack([ANCHORS, others])
        moved, before = (at != before).any(axis=1), at
        fresh_db = np.triu(rng.normal(0, 4, (size, size)), 1)
        multipath_db = np.where(moved | moved[:, None], fresh_db + fresh_db.T, multipath_db)
        level_dbm = -35 - 14 * np.log10(((at[:, None] - at) ** 2).sum(axis=2) + 1) + multipath_db
        level_dbm = (level_dbm + gains_db + gains_db[:, None] + rng.normal(0, 2, (size, size))).round()
        tx, rx = np.nonzero(audible & (rng.random((size, size)) > 0.1))
        rows.append(np.c_[time_s + 0.9 * case.interval_s * tx / size, tx, rx, level_dbm[tx, rx]])
        to_anchors.append(level_dbm[first:, :first])
    time_s, tx, rx, rssi = np.vstack(rows).T
    scored = np.s_[SETTLED_ROUNDS:, : case.movers or case.nodes]
    step, node = np.indices(places.shape[:2])[:, *scored].reshape(2, -1)
    x, y = places[step, node].T
    truth = {"time": times_s[step] + 0.99 * case.interval_s, "node": node + first, "x": x, "y": y}
    errors_m = [
        np.hypot(*(centroids(np.array(to_anchors), kept, scale_db) - places)[scored].T).mean()
        for kept in (0, 0.5, 0.9)
        for scale_db in (5, 10, 20)
    ]
    return {"time": time_s, "tx": tx.astype(int), "rx": rx.astype(int), "rssi": rssi}, truth, min(errors_m)


def centroids(levels_dbm: np.ndarray, kept: float, scale_db: float) -> np.ndarray:
    """Of the anchors, weighted by each one's exponentially smoothed level."""
    for step in range(1, len(levels_dbm)):
        levels_dbm[step] += kept * (levels_dbm[step - 1] - levels_dbm[step])
    weight = 10 ** (levels_dbm / scale_db)
    return np.asarray(weight @ ANCHORS / weight.sum(axis=2, keepdims=True))


def carried(site: cases.Case, seed: int) -> tuple[Any, float]:
    """Five tags send every minute for two hours, and each is at a new measured place after one packet in 20.

    Fading of 2 dB is added, and a tenth of the receptions are lost. Also returns the best centroid's error,
    which is told of every move and sees no fading.
    """
    rng, first = np.random.default_rng(seed), len(site.site.anchors)
    stays = np.cumsum(rng.random((120, 5)) < 1 / 20, axis=0)
    places = rng.choice(site.scored, stays.shape)[stays, np.arange(5)]
    level_dbm = peers.levels(site.links)[places, :first] + rng.normal(0, 2, (*places.shape, first))
    step, tag, anchor = np.nonzero(np.isfinite(level_dbm) & (rng.random(level_dbm.shape) > 0.1))
    links = {
        "time": 60 * step + 5 * tag,
        "tx": first + tag,
        "rx": anchor,
        "rssi": level_dbm[step, tag, anchor],
    }
    step, tag = np.indices(places.shape)[:, SETTLED_ROUNDS:].reshape(2, -1)
    x, y = site.xy[places[step, tag]].T
    anchors = {"node": np.arange(first), "x": site.xy[:first, 0], "y": site.xy[:first, 1]}
    score = lorafix.track(
        links, anchors=anchors, truth={"time": 60 * step + 59, "node": first + tag, "x": x, "y": y}
    ).score
    found = (
        peers.centroid(site.links, site.xy[:first], site.floor[:first], k) for k in peers.CENTROID_SCALES_DB
    )
    return score, min(np.hypot(*(xy - site.xy)[places[step, tag]].T).mean() for xy in found)


def measured(data: Path) -> None:
    table = []
    for name in MEASURED:
        (site,) = cases.measured(data / name, 0)
        runs = [carried(site, seed) for seed in range(1000, 1006)]
        error_m, inside, centroid_m = np.mean(
            [(s.mean_error, s.coverage, peer_m) for s, peer_m in runs], axis=0
        )
        table.append([name, float(error_m), float(centroid_m), f"{inside:.0%}"])
    output.print_table(("five tags on", "error, m", "centroid, m", "inside"), table)


def main() -> None:
    anchors = {"node": np.arange(len(ANCHORS)), "x": ANCHORS[:, 0], "y": ANCHORS[:, 1]}
    outline = dict(zip("xy", (SIZE_M * [(0, 0), (1, 0), (1, 1), (0, 1)]).T, strict=True))
    table = []
    for name, case in CASES.items():
        links, truth, centroid_m = record(case)
        began_s = time.process_time()
        result = lorafix.track(links, anchors=anchors, outline=outline, truth=truth)
        speed = round(case.duration_s / (time.process_time() - began_s))
        still = [row.node for row in result.positions if int(row.node) >= len(ANCHORS) + case.movers]
        hourly = np.unique(still, return_counts=True)[1].mean() * 3600 / case.duration_s if still else None
        assert result.score is not None
        score = result.score
        table.append([name, speed, score.mean_error, float(centroid_m), f"{score.coverage:.0%}", hourly])
    header = "case", "times real time", "error, m", "centroid, m", "inside", "messages an hour, if still"
    output.print_table(header, table)
    for data in sys.argv[1:]:
        measured(Path(data))


if __name__ == "__main__":
    main()
