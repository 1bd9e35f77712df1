"""From links to a solution."""

from collections.abc import Collection
from dataclasses import replace
from time import perf_counter

import numpy as np

from gateway.errors import InputError
from gateway.positions import energy, outline, pairs, start
from gateway.positions.descent import descend
from gateway.positions.energy import DB, Problem, evaluate, split
from gateway.positions.network import build
from gateway.positions.types import Calibration, Links, Model, Options, Site, Solution

DEFAULTS = Options()


def fit(network, options):
    slope = DB * (options.exponent or 2.9)
    xy, level = start.from_paths(network, slope, options.rssi_at_1m, -35.0)
    box = outline.around(network.landmarks, 1.0)
    free = np.ones(4 * network.size + energy.SHARED)
    split(free)[0][[0, 1, 3]] = ~network.anchored
    split(free)[1][:3] = options.rssi_at_1m is None, options.exponent is None, 0
    starts = []
    if 1:
        starts.append(start.complete(network, xy, level, slope))
    if 1:
        starts.append(start.harmonic(network, xy, slope))
    fits = []
    for xy in starts:
        state = np.zeros_like(free)
        nodes, shared = split(state)
        nodes[:2] = xy
        length = np.hypot(*(xy[:, network.a] - xy[:, network.b])) + 1e-3 * box.span_m
        nodes[3] = 2 * np.log(0.15 * np.exp((level - np.median(network.rssi_dbm)) / slope))
        shared[:7] = level, slope, 0, np.log(4), np.log(1.0), -3.5, -4
        shared[7:] = np.log(0.03 * box.span_m)
        for stage in range(2):
            nodes, shared = split(state)
            noise = np.exp(2 * shared[3]) + network.fading_db2.mean()
            reach = np.exp(
                (shared[0] - network.floor_dbm + 3 * np.sqrt(noise + 2 * np.exp(2 * shared[4]))) / shared[1]
            )
            chosen = pairs.select(network, nodes[:2], reach if network.size > 100 else 1e9)
            zero = np.zeros(len(chosen.a))
            trust = 1 / (1 + 0.5 * (np.exp(2 * shared[3]) / noise if stage else 1))
            problem = Problem(network, chosen, box, free, trust, 0.1 * box.span_m, 1.0, zero, zero)
            point, curvature = descend(problem, evaluate(problem, state), 2 if stage == 0 else 5, 0.01)
            state = point.state
        fits.append((point, curvature))
    return min(fits, key=lambda fit: fit[0].energy)


def solve(
    links: Links,
    site: Site,
    options: Options = DEFAULTS,
    previous: Solution | Calibration | None = None,
    moved: Collection[str] = (),
) -> Solution:
    began = perf_counter()
    if len(site.anchors) < 3:
        raise InputError(f"at least three anchors are needed, and there are {len(site.anchors)}")
    names = tuple(dict.fromkeys((*links.nodes, *site.anchors)))
    row = {name: k for k, name in enumerate(names)}
    xy, radius, gains = np.full((len(names), 2), np.nan), np.full(len(names), np.nan), np.zeros(len(names))
    model = None
    if network := build(links, site):
        point, curvature = fit(network, options)
        nodes, shared = split(point.state)
        rows = [row[name] for name in network.names]
        xy[rows], gains[rows] = nodes[:2].T + network.origin, nodes[2]
        radius[rows] = 1.8 * np.sqrt(np.trace(curvature.covariance(), axis1=1, axis2=2))
        model = Model(float(shared[0]), float(shared[1] / DB), float(np.sqrt(point.noise_db2)))
    for name, position in site.anchors.items():
        xy[row[name]], radius[row[name]] = position, 0
    status = tuple(
        "anchor" if name in site.anchors else "unlocated" if np.isnan(r) else "located"
        for name, r in zip(names, radius, strict=True)
    )
    return Solution(names, xy, radius, status, gains, model, {}, (), 1e3 * (perf_counter() - began))
