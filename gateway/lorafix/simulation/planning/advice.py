"""What in a plan will not work as the user hopes."""

import numpy as np

from lorafix.limits import FEWEST_ANCHORS
from lorafix.simulation.planning.accuracy import MAX_PREDICTED_NODES, predictable
from lorafix.simulation.planning.layout import Design, squared_ranges
from lorafix.simulation.planning.traffic import TOLERABLE_LOSS, Traffic

FEWEST_NEIGHBOURS = 8.0  # on average; with fewer, parts of the network can fold over
UNCOVERED = 0.1  # the share of the site that may be out of reach without a warning
IN_A_LINE = 0.05  # the anchors' width, as a share of their length


def advise(design: Design, traffic: Traffic, asked_interval_s: float | None) -> list[str]:
    warnings = []
    if asked_interval_s and asked_interval_s < traffic.shortest_interval_s:
        warnings.append(
            f"a beacon every {asked_interval_s:g} s breaks the duty cycle, and a node would refuse it; "
            f"this plan is for {traffic.interval_s:g} s"
        )
    if traffic.collision_loss > TOLERABLE_LOSS:
        warnings.append(
            f"collisions take {100 * traffic.collision_loss:.0f} % of readings, which slows updates; "
            f"use an interval of {traffic.quiet_interval_s:g} s{', or time slots' * (not design.tags)}"
        )
    if design.tags:
        places = design.layout(np.random.default_rng(0))[design.listens][:MAX_PREDICTED_NODES]
        cells, _ = design.cells(100, range(len(design.outlines)))
        share = np.mean((design.margin_db(cells[:, None], places) > 0).sum(axis=1) < FEWEST_ANCHORS)
        if share > UNCOVERED:
            warnings.append(
                f"on {share * 100:.0f} % of the site fewer than three listeners hear a tag; add anchors or "
                "raise the spreading factor"
            )
    elif traffic.neighbours < min(FEWEST_NEIGHBOURS, 0.7 * (design.nodes - 1)):
        warnings.append(
            f"a node hears only {traffic.neighbours:.1f} others, so some will be unlocated or worse than "
            "predicted; add nodes or raise the spreading factor"
        )
    corners = np.vstack(design.outlines)
    middle = (corners.min(axis=0) + corners.max(axis=0)) / 2
    if squared_ranges(corners, middle[None]).max() > design.range_m**2:
        warnings.append(
            f"one gateway cannot hear the whole site; put one within {design.range_m:.0f} m of every node"
        )
    length, width = np.linalg.svd((design.anchors - design.anchors.mean(axis=0))[:, :2], compute_uv=False)
    if width <= IN_A_LINE * length:
        warnings.append(
            "the anchors lie nearly in a line, and the predicted error leaves out mirror images across it; "
            "move one away from the line if the site allows"
        )
    for k, floor in enumerate(design.site.floors):
        if k not in design.anchors[:, 2]:
            warnings.append(f"floor {floor.id} has no anchor, so nodes there may be put on another; add one")
    if not predictable(design):
        warnings.append(
            f"error is predicted for up to {MAX_PREDICTED_NODES} nodes; plan a typical part of the site"
        )
    return warnings
