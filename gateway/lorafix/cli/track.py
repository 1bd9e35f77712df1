"""`lorafix track`: what the daemon would have published for a file of timed readings."""

from pathlib import Path
from typing import Any

import click

from lorafix.api.tracking import track
from lorafix.cli import options, output
from lorafix.outputs.payloads import position_fields, position_row

FIRST_COLUMNS = ("time", "node", "x", "y", "radius95", "status", "floor", "zone")  # of CSV, on every site


@click.command("track")
@options.file_options
@options.model_options
@options.plot_option("the tracks")
def command(output_format: str, plot: Path | None, **arguments: Any) -> None:
    """Where each node was over time, as the daemon would have published it.

    LINKS is CSV with the columns time, tx, rx and rssi and one row per reading, or saved LoRaWAN events.
    """
    result = track(**arguments, progress=output.progress)
    fields = ("time", *position_fields(result.site, timed=True))
    rows = [position_row(position, fields) for position in result.positions]
    events = [event._asdict() for event in result.events]
    as_json = {"positions": rows, "events": events, "warnings": result.warnings}
    if output_format == "csv":
        fields = tuple(dict.fromkeys(FIRST_COLUMNS + fields))
    output.print_result(result, output_format, fields, rows, as_json)
    if plot:
        from lorafix.cli.plots.positions import draw_tracks

        draw_tracks(plot, result.positions, result.site)
