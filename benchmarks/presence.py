"""The tracker's cost and accuracy, beside the paper's method. docs/validation.md holds the results.

python -m benchmarks.presence [FOLDER EMPTY_UNTIL_S]

FOLDER holds a measured walk: links.csv, nodes.csv, and truth.csv with time,x,y.
"""

import os
import sys

os.environ["OPENBLAS_NUM_THREADS"] = "1"


import time
import tracemalloc
from pathlib import Path

import numpy as np

from lorafix.cli import output
from lorafix.files import read_anchors, read_links
from lorafix.presence.replay import replay
from lorafix.presence.tracker import PeopleTracker
from tests.presence.room import Room, errors_m, ring, scattered, stroll

METHODS = ("auto", "tikhonov")
MISS_M = 4.0  # charged for a step in which the walker is not placed
LEARNING_ROUNDS = 20
ROOMS = {
    "12 nodes, 8 m": {"xy": ring(12, 8)},
    "12 nodes, 8 m, echoes, 4 channels": {"xy": ring(12, 8), "reflectors": 12, "channels": 4},
    "20 nodes, 14 m, echoes, 2 s": {"xy": ring(20, 14), "reflectors": 12, "interval_s": 2},
    "30 nodes, 20 m, 2 dB": {"xy": ring(30, 20), "fading_db": 2},
}
COSTS = [  # method, nodes, beacon interval
    ("auto", ring(30, 20), 1),
    ("tikhonov", ring(30, 20), 1),
    ("auto", scattered(50, 30), 30),
    ("auto", scattered(50, 1000), 30),
    ("auto", scattered(500, 40), 30),
]


def rmse_m(error_m):
    return float(np.sqrt(np.mean(np.nan_to_num(error_m, nan=MISS_M) ** 2)))


def scores(results):
    """RMSE, the share of positions within their radius, and the median radius."""
    error_m = errors_m(results)
    radius_m = np.array([presence.people[0].radius95 for presence, _ in results if presence.people])
    return (
        rmse_m(error_m),
        float(np.mean(error_m[np.isfinite(error_m)] <= radius_m)),
        float(np.median(radius_m)),
    )


def learned(method, **options):
    room = Room(**options, tracker=PeopleTracker(method))
    room.run(LEARNING_ROUNDS * room.interval_s)
    return room


def cost(method, xy, interval_s):
    """One update a second, with a walker. The peak includes a change of geometry, and the room's arrays."""
    walk, spent_ms = stroll(np.ptp(xy)), []
    tracemalloc.start()
    room = learned(method, xy=xy, interval_s=interval_s, fading_db=2)
    room.run(10, walk, step_s=1)
    room.move(0, xy[0] + 2)
    room.tell_of_move(0)
    room.tracker.image()
    peak_mb = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    for second in range(10, 310):
        readings = room.readings(1, walk(second))
        began = time.process_time()
        presence = room.feed(readings)
        spent_ms.append(1e3 * (time.process_time() - began))
    site = f"{len(xy)} nodes, {np.ptp(xy):.0f} m, {interval_s} s"
    return site, method, presence.capability, np.mean(spent_ms), np.percentile(spent_ms, 99), peak_mb


def synthetic(name, method):
    room = learned(method, **ROOMS[name])
    return name, method, *scores(room.run(300 * room.interval_s, stroll(np.ptp(room.xy))))


def empty(interval_s, hours):
    room = learned("auto", xy=ring(16, 12), interval_s=interval_s, fading_db=2, loss=0.2)
    return (
        f"16 nodes, 12 m, {interval_s} s",
        hours,
        sum(p.present is not False for p, _ in room.run(hours * 3600)),
    )


def measured(folder, empty_until_s, method, thinned):
    """Thinned is every third sweep of one channel, averaged over the channels."""
    links, site = read_links(folder / "links.csv"), read_anchors(folder / "nodes.csv")
    truth = np.loadtxt(folder / "truth.csv", delimiter=",", skiprows=1)
    slow = np.isin(links.time_s, np.unique(links.time_s)[::3])
    subsets = [slow & (links.channel == c) for c in np.unique(links.channel)] if thinned else [slice(None)]
    found = []
    for rows in subsets:
        results = [
            (presence, [[np.interp(time_s, truth[:, 0], axis) for axis in truth[:, 1:].T]])
            for time_s, presence, *_ in replay(links.rows(rows), site, method, empty_until_s)
            if truth[0, 0] <= time_s <= truth[-1, 0]
        ]
        found.append(scores(results))
    return "measured, thinned" if thinned else "measured", method, *np.mean(found, axis=0)


def table(title, header, jobs):
    rows = []
    with output.progress(title) as progress:
        for job, *arguments in jobs:
            rows.append(job(*arguments))
            progress(len(rows) / len(jobs))
    print(f"\n{title}")
    output.print_table(header, rows)


if __name__ == "__main__":
    walks = [(synthetic, name, method) for name in ROOMS for method in METHODS]
    if sys.argv[1:]:
        data = Path(sys.argv[1]), float(sys.argv[2])
        walks += [(measured, *data, method, thinned) for thinned in (False, True) for method in METHODS]
    header = ("site", "method", "capability", "mean ms", "99 % ms", "peak MB")
    table("Cost", header, [(cost, *case) for case in COSTS])
    table("Accuracy", ("site", "method", "RMSE m", "within radius", "median radius m"), walks)
    table("False alarms", ("empty site", "hours", "steps not called empty"), [(empty, 1, 3), (empty, 30, 24)])
