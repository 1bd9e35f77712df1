"""`lorafix plan`: what to expect of a site before buying anything."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np

from firmware_protocol import AirProfile
from lorafix.cli import output, plan_report
from lorafix.cli.options import EXPONENT, FILE, Number, Whole, format_option, plot_option
from lorafix.errors import InputError
from lorafix.files import read_anchors, with_outline
from lorafix.limits import FEWEST_ANCHORS, MAX_NODES
from lorafix.simulation.channel import Conditions
from lorafix.simulation.planning.accuracy import MAX_PREDICTED_NODES, predict_accuracy, predictable
from lorafix.simulation.planning.advice import advise
from lorafix.simulation.planning.battery import battery_lives
from lorafix.simulation.planning.layout import Design, outlined, spread_anchors
from lorafix.simulation.planning.traffic import predict_traffic
from lorafix.site.model import STOREY_M, Polygon, Site, SiteNode, rectangle
from lorafix.site.validation import validate

USUAL_INTERVAL_S = 30.0
USUAL_ANCHORS = 4
SIDES_M = (0.5, 100_000.0)
SIZE = re.compile(r"(\d+\.?\d*|\.\d+) ?m? ?[x×*] ?(\d+\.?\d*|\.\d+) ?m?", re.IGNORECASE)


@click.command(context_settings={"show_default": True})
@click.option("--nodes", type=Whole(4, MAX_NODES), metavar="N", help="How many radios, anchors included.")
@click.option(
    "--tags",
    type=Whole(0, MAX_NODES),
    metavar="N",
    help="How many of them only send. Without --nodes, all but the anchors.",
)
@click.option("--size", metavar="WxD", help="A rectangular site in metres, such as 30x20.")
@click.option("--outline", type=FILE, help="CSV with x,y: the site's corners.")
@click.option("--floors", type=Whole(1, 20), metavar="N", help="So many storeys, all of that shape.")
@click.option("--anchors", type=FILE, help="CSV with node,x,y.")
@click.option(
    "--anchor-count",
    type=Whole(3, 500),
    metavar="N",
    help="Without --anchors, spread this many on each floor; 4 by default.",
)
@click.option("--config", type=FILE, help="Take whatever is not given here from this config.")
@click.option("--interval", type=Number(0.05, 86_400), metavar="S", help="Between beacons; 30 by default.")
@click.option(
    "--frequency", type=Number(137, 1020), metavar="MHZ", help="In the EU868 band; 868.1 by default."
)
@click.option("--spreading-factor", type=Whole(7, 12), metavar="N", help="7 by default.")
@click.option("--bandwidth", type=click.Choice([125, 250, 500]), help="In kHz; 125 by default.")
@click.option("--tx-power", type=Whole(-9, 30), metavar="DBM", help="14 by default.")
@click.option("--exponent", type=EXPONENT, default=Conditions.exponent, help="Of path loss.")
@click.option(
    "--shadowing",
    type=Number(0, 20),
    default=Conditions.shadowing_db,
    metavar="DB",
    help="How far links scatter about the path loss; more walls, more scatter.",
)
@click.option(
    "--wall-loss",
    type=Number(0, 40),
    default=Conditions.wall_db,
    metavar="DB",
    help="At each edge of a zone.",
)
@click.option(
    "--floor-loss", type=Number(0, 60), default=Conditions.floor_db, metavar="DB", help="Between two floors."
)
@click.option("--battery", type=Number(1, 1e6), default=2000, metavar="MAH", help="A node's capacity.")
@format_option(["table", "json"])
@plot_option("the error across the site")
def command(config: Path | None, output_format: str, plot: Path | None, **given: Any) -> None:
    """Airtime, collisions, error and battery life for a site, before buying anything.

    For example: lorafix plan --nodes 20 --size 30x20
    """
    site, profile, slots = Site(), AirProfile(), 0
    nodes, tags, interval_s = given["nodes"], given["tags"], given["interval"]
    if config:
        from lorafix.config.loading import load_for_files  # pydantic is slow to import

        settings = load_for_files(config, also=("air", "beacon"))
        site, profile, slots = settings.to_site(), settings.air.profile(), settings.beacon.slots
        nodes = nodes or (None if tags else len(site.nodes))
        interval_s = interval_s or settings.beacon.interval_s
        if slots and not given["nodes"]:  # only numbered nodes beacon; a gateway that listens takes no slot
            nodes = nodes and min(nodes, max(slots, sum(map(str.isdecimal, site.nodes))))
    site = _site(site, given)
    extent = site.anchors or site.zones or any(floor.outline for floor in site.floors)
    if missing := ["--nodes"] * (not nodes and not tags) + ["--size or --outline"] * (not extent):
        raise InputError(f"give {' and '.join(missing)}, as in: lorafix plan --nodes 20 --size 30x20")
    usual_anchors = min(USUAL_ANCHORS, nodes - 1) if nodes else USUAL_ANCHORS
    site = _completed(site, given["anchor_count"] or usual_anchors)
    nodes, anchors = nodes or len(site.anchors) + tags, len(site.anchors)
    if nodes <= anchors:
        raise InputError(
            f"{anchors} anchors leave nothing to locate; give --nodes above {anchors}, or --tags"
        )
    if tags and nodes < anchors + tags:
        raise InputError(
            f"{anchors} anchors and {tags} tags are more than --nodes {nodes}; leave --nodes out"
        )
    conditions = Conditions(
        exponent=given["exponent"],
        shadowing_db=given["shadowing"],
        wall_db=given["wall_loss"],
        floor_db=given["floor_loss"],
    )
    design = Design(site, nodes, _profile(profile, given), conditions, tags or 0)
    try:
        traffic = predict_traffic(design, interval_s or USUAL_INTERVAL_S, slots)
    except ValueError as error:
        raise InputError(str(error)) from error
    if plot and not predictable(design):
        raise InputError(f"--plot takes up to {MAX_PREDICTED_NODES} nodes; plan a typical part of the site")
    with output.progress("Planning") as progress:
        accuracy = predict_accuracy(design, progress) if predictable(design) else None
    warnings = advise(design, traffic, interval_s)
    days = battery_lives(given["battery"], design.profile, traffic)
    if output_format == "json":
        output.print_json(plan_report.as_json(design, traffic, accuracy, days) | {"warnings": warnings})
    else:
        click.echo(plan_report.as_text(design, traffic, accuracy, given["battery"], days))
        output.warn(*warnings)
    if plot and accuracy:
        from lorafix.cli.plots.plan import draw_plan

        draw_plan(plot, site, accuracy)


def _profile(profile: AirProfile, given: dict[str, Any]) -> AirProfile:
    fields = {
        "frequency_hz": given["frequency"] and round(given["frequency"] * 1e6),
        "spreading_factor": given["spreading_factor"],
        "bandwidth_hz": given["bandwidth"] and given["bandwidth"] * 1000,
        "tx_power_dbm": given["tx_power"],
    }
    return replace(profile, **{name: value for name, value in fields.items() if value is not None})


def _site(site: Site, given: dict[str, Any]) -> Site:
    """The config's site with the options laid over it."""
    size, outline, floors, anchors = given["size"], given["outline"], given["floors"], given["anchors"]
    if (size and outline) or (anchors and given["anchor_count"]):
        raise InputError(
            "give only one of --size and --outline, and only one of --anchors and --anchor-count"
        )
    if anchors:
        listed = read_anchors(anchors, output.warn, site.origin)
        if listed.has_floors and (site.zones or site.has_floors):
            raise InputError("the config and --anchors both describe floors; put the anchors in the config")
        site = listed if listed.has_floors else replace(site, nodes=listed.nodes, origin=listed.origin)
    elif given["anchor_count"]:
        site = replace(site, nodes={})
    if (anchors or site.anchors) and len(site.anchors) < FEWEST_ANCHORS:
        raise InputError(f"at least three anchors are needed, and there are {len(site.anchors)}; add more")
    if floors and floors != len(site.floors):
        if site.has_floors or site.anchors or site.zones:
            raise InputError("--floors is for a site without anchors or zones yet; give those their floors")
        storeys = (replace(site.floors[0], id=str(k), elevation=k * STOREY_M) for k in range(floors))
        site = replace(site, floors=tuple(storeys))
    if outline:
        site = with_outline(site, outline)
    elif size:
        site = replace(site, floors=tuple(replace(floor, outline=_of_size(size)) for floor in site.floors))
    return site


def _completed(site: Site, anchor_count: int) -> Site:
    """A missing outline follows from the anchors, and missing anchors are spread over each outline."""
    if (bounded := outlined(validate(site))) is None:
        measured = "the site" if site.outline else "the box round the anchors"
        raise InputError(f"{measured} is too thin to plan; give a wider --size or --outline")
    spread: dict[str, SiteNode] = {}
    for k, floor in enumerate(bounded.floors):
        polygon = np.array(floor.outline)
        _check_sides(*np.ptp(polygon, axis=0))
        if not site.anchors:
            for x, y in spread_anchors(polygon, anchor_count).tolist():
                spread[f"A{len(spread) + 1}"] = SiteNode(position=(x, y), floor=k)
    return replace(bounded, nodes=spread or bounded.nodes)


def _of_size(size: str) -> Polygon:
    if not (match := SIZE.fullmatch(size.strip())):
        raise InputError(f"--size {size!r}: write width and depth in metres, such as 30x20 or 7.5x4")
    _check_sides(float(match[1]), float(match[2]))
    return rectangle(0.0, 0.0, float(match[1]), float(match[2]))


def _check_sides(width_m: float, depth_m: float) -> None:
    if not SIDES_M[0] <= min(width_m, depth_m) <= max(width_m, depth_m) <= SIDES_M[1]:
        raise InputError(
            f"the site measures {width_m:g} by {depth_m:g} m; give a --size or --outline with sides from "
            f"{SIDES_M[0]:g} to {SIDES_M[1]:g} m"
        )
