"""`lorafix presence`: a person's track from a file of timed readings."""

from pathlib import Path
from typing import Any, get_args

import click

from lorafix.api.sensing import PresenceStep, presence
from lorafix.cli import options, output
from lorafix.outputs.payloads import DEGREE_DIGITS, PROBABILITY_DIGITS, position_fields, rounded
from lorafix.presence.types import Method, Person
from lorafix.site.model import Site


@click.command("presence")
@options.file_options
@click.option(
    "--empty-until",
    type=options.Number(min=0),
    metavar="SECONDS",
    help="Nobody is there until this time. If the file starts later, it counts from the first reading.",
)
@click.option(
    "--method",
    type=options.choice(get_args(Method)),
    help="auto, the default, is the most accurate; tikhonov is for comparison.",
)
@options.plot_option("the track, an image and the L-curve")
def command(output_format: str, plot: Path | None, **arguments: Any) -> None:
    """A person's track from a file of timed readings.

    LINKS is CSV with the columns time, tx, rx and rssi, and one row per reading.
    """
    if plot:
        from lorafix.cli.plots.presence import PresencePlot

        picture = PresencePlot()
    result = presence(**arguments, progress=output.progress, watch=picture.watch if plot else None)
    site = result.site
    extra = [name for name in position_fields(site) if name in ("floor", "zone", "latitude", "longitude")]
    fields = ["time", "present", "x", "y", *["radius95"] * (output_format != "csv"), *extra]
    steps = [_step_row(step, site) for step in result.steps]
    rows = (row for step in steps for row in _flat_rows(step, output_format))
    output.print_result(result, output_format, fields, rows, {"steps": steps, "warnings": result.warnings})
    if plot:
        picture.draw(plot, result.steps, site)


def _flat_rows(step: dict[str, Any], output_format: str) -> list[dict[str, Any]]:
    """A row for each person; but CSV has one for each step, and a table at least one."""
    time, present, people = {"time": step["time"]}, step["present"], step["people"]
    if output_format == "geojson":
        return [time | person for person in people]
    if output_format == "csv":
        return [time | {"present": int(bool(present))} | (people or [{}])[0]]
    return [time | {"present": "unknown" if present is None else present} | each for each in people or [{}]]


def _step_row(step: PresenceStep, site: Site) -> dict[str, Any]:
    row = {name: getattr(step, name) for name in ("time", "capability", "reason", "present")}
    zones = {zone: share and rounded(share, PROBABILITY_DIGITS) for zone, share in step.zones.items()}
    row["probability"] = step.probability and rounded(step.probability, PROBABILITY_DIGITS)
    people = [_person_row(person, site) for person in step.people]
    return row | ({"zones": zones} if zones else {}) | {"people": people}


def _person_row(person: Person, site: Site) -> dict[str, Any]:
    row = {name: value for name, value in person.row().items() if name != "zone" or site.zones}
    if site.origin:
        degrees = site.origin.to_degrees([person.x, person.y]).round(DEGREE_DIGITS)
        row["latitude"], row["longitude"] = degrees.tolist()
    return row
