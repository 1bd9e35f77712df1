"""`lorafix plan` beside the solver and the simulated channel. docs/validation.md holds the results.

python benchmarks/planning.py
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

from collections import Counter
from dataclasses import replace
from unittest.mock import patch

import numpy as np

from firmware_protocol import KEY_BYTES, AirProfile, NodeConfig
from lorafix.cli import output
from lorafix.locate.averaging import average
from lorafix.locate.solver import solve
from lorafix.readings.columns import Readings
from lorafix.simulation.channel import Channel, Conditions
from lorafix.simulation.network import Simulation
from lorafix.simulation.planning.accuracy import predict_accuracy
from lorafix.simulation.planning.layout import Design, spread_anchors
from lorafix.simulation.planning.traffic import predict_traffic
from lorafix.site.model import Floor, Site, SiteNode, Zone

READINGS = 5  # per direction
LOSS_LAYOUTS = 6


def box(width_m, depth_m):
    return [(0, 0), (width_m, 0), (width_m, depth_m), (0, depth_m)]


def rooms(width_m, depth_m, floors, columns):
    """Two rows of rooms on each floor."""
    width_m, depth_m = width_m / columns, depth_m / 2
    return tuple(
        Zone(
            f"{floor}-{x}-{y}",
            tuple(map(tuple, np.add(box(width_m, depth_m), (x * width_m, y * depth_m)))),
            floor=floor,
        )
        for floor, x, y in np.ndindex(floors, columns, 2)
    )


def design(outline, nodes, anchors=4, tags=0, floors=1, zones=(), **conditions):
    """`anchors` is a list of places or a number to spread, on each floor."""
    places = spread_anchors(np.array(outline, float), anchors) if isinstance(anchors, int) else anchors
    listed = [SiteNode(position=tuple(map(float, xy)), floor=k) for k in range(floors) for xy in places]
    corners = tuple(map(tuple, outline))
    storeys = tuple(Floor(str(k) if floors > 1 else None, None, 3.0 * k, corners) for k in range(floors))
    site = Site({str(k): node for k, node in enumerate(listed)}, storeys, zones)
    return Design(site, nodes, AirProfile(), Conditions(**conditions), tags)


def with_anchor(plan, place):
    node = SiteNode(position=(float(place[0]), float(place[1])), floor=int(place[2]))
    site = replace(plan.site, nodes={**plan.site.nodes, str(len(plan.anchors)): node})
    return replace(plan, site=site, nodes=plan.nodes + 1)


def simulated_error_m(plan, layouts):
    """The solver's mean error over seeded layouts, given the site. Unlocated nodes are left out."""
    names, errors_m, listens = [str(k) for k in range(plan.nodes)], [], plan.listens
    for seed in range(1, layouts + 1):
        places = plan.layout(np.random.default_rng(seed))
        channel = Channel(places, plan.profile, plan.conditions, seed, plan.site)
        readings = [
            (turn % plan.nodes, heard.radio, int(heard.rssi_dbm))
            for turn in range(READINGS * plan.nodes)
            for heard in channel.receptions(channel.transmit(turn % plan.nodes, 20, 10.0 * turn))
            if listens[heard.radio]
        ]
        tx, rx, rssi_dbm = np.transpose(readings)
        solution = solve(average(Readings.of(names, tx, rx, rssi_dbm.astype(float))), plan.site)
        errors_m.extend(np.linalg.norm(solution.xy - places[:, :2], axis=1)[len(plan.anchors) :])
    return float(np.nanmean(errors_m))


def simulated_loss(site, interval_s, beacons):
    """The share of receptions that overlaps spoil, with the real node logic on the simulated channel."""
    counts, total = Counter(), Counter()

    class Counting(Channel):
        def receptions(self, transmission):
            heard = super().receptions(transmission)
            audible = np.delete(transmission.power_dbm, transmission.sender) >= site.profile.sensitivity_dbm
            counts.update(heard=len(heard), audible=int(audible.sum()))
            return heard

    template = NodeConfig(0, bytes(KEY_BYTES), site.profile, interval_s)
    for seed in range(LOSS_LAYOUTS):
        xy = site.layout(np.random.default_rng(seed))
        with patch("lorafix.simulation.network.Channel", Counting):
            running = Simulation(
                template,
                dict(enumerate(map(tuple, xy))),
                {},
                site=site.site,
                conditions=site.conditions,
                seed=seed,
            )
        list(running.run(4 * interval_s))  # until the tables are full and the start is forgotten
        before = counts.copy()
        list(running.run(running.now_s + interval_s * beacons / LOSS_LAYOUTS / site.nodes))
        total += counts - before
    return 1 - total["heard"] / total["audible"]


L_SHAPE = [(0, 0), (60, 0), (60, 30), (30, 30), (30, 60), (0, 60)]
SITES = {
    "30 x 20 m, 8 nodes": design(box(30, 20), 8),
    "30 x 20 m, 20 nodes": design(box(30, 20), 20),
    "the same, 1 dB": design(box(30, 20), 20, shadowing_db=1),
    "the same, exponent 2.4, 6 dB": design(box(30, 20), 20, exponent=2.4, shadowing_db=6),
    "30 x 20 m, 45 nodes, 8 anchors": design(box(30, 20), 45, 8),
    "60 m L, 40 nodes, 6 anchors, exponent 4.5, 7 dB": design(L_SHAPE, 40, 6, exponent=4.5, shadowing_db=7),
    "100 x 8 m, 20 nodes": design(box(100, 8), 20),
    "60 x 20 m, 20 nodes, 3 anchors at one end": design(box(60, 20), 20, [(0, 0), (0, 20), (12, 10)]),
    "2 km square, 80 nodes, 10 anchors, exponent 3.5, 6 dB": design(
        box(2000, 2000), 80, 10, exponent=3.5, shadowing_db=6
    ),
    "40 x 18 m, 10 rooms, 30 nodes, 6 anchors": design(box(40, 18), 30, 6, zones=rooms(40, 18, 1, 5)),
    "the same on 3 floors, 60 nodes, 12 anchors": design(
        box(40, 18), 60, floors=3, zones=rooms(40, 18, 3, 5)
    ),
    "30 x 20 m, 6 listeners, 20 tags": design(box(30, 20), 30, tags=20),
    "30 x 20 m, 20 tags": design(box(30, 20), 24, tags=20),
    "100 x 8 m, 20 tags, 6 anchors": design(box(100, 8), 26, 6, tags=20),
    "60 m L, 30 tags, 8 anchors, exponent 4, 7 dB": design(L_SHAPE, 38, 8, 30, exponent=4, shadowing_db=7),
    "12 x 9 m, 2 floors of 6 rooms, 10 tags": design(box(12, 9), 18, 4, 10, 2, rooms(12, 9, 2, 3)),
    "2 x 1.5 km, 30 tags, exponent 2.8, 6 dB": design(
        box(2000, 1500), 34, 4, 30, exponent=2.8, shadowing_db=6
    ),
    "the same, anchors in the middle": design(
        box(2000, 1500), 34, np.add(box(800, 600), (600, 450)), 30, exponent=2.8, shadowing_db=6
    ),
}
NODES_SOLVED = 300  # per site
BEACONS = 3_000


def main():
    rows = []
    with output.progress("Simulating") as progress:
        for name, site in SITES.items():
            accuracy, traffic = predict_accuracy(site), predict_traffic(site, 30)
            layouts = NODES_SOLVED // site.nodes
            more = with_anchor(site, accuracy.next_anchor)
            rows.append(
                [
                    name,
                    accuracy.mean_error_m,
                    simulated_error_m(site, layouts),
                    accuracy.mean_error_with_next_m,
                    simulated_error_m(more, layouts),
                    100 * traffic.collision_loss,
                    None if site.tags else 100 * simulated_loss(site, 30, BEACONS),
                ]
            )
            progress(len(rows) / len(SITES))
    output.print_table(["site", "error m", "solver", "with next", "solver", "loss %", "simulated"], rows)


if __name__ == "__main__":
    main()
