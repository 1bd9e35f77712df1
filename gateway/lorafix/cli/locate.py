"""`lorafix locate`: positions from a file of readings."""

from pathlib import Path
from typing import Any, get_args

import click

from lorafix.api.locating import locate
from lorafix.cli import options, output
from lorafix.locate.types import Method, Optimizer
from lorafix.outputs.payloads import model_row, position_fields, position_row


@click.command("locate")
@options.file_options
@click.option(
    "--method",
    type=options.choice(get_args(Method)),
    help="auto, the default, is the most accurate; the others are for comparison.",
)
@click.option(
    "--optimizer", type=options.choice(get_args(Optimizer)), help="For --method paper. [default: adam]"
)
@options.model_options
@options.plot_option("a map")
def command(output_format: str, plot: Path | None, **arguments: Any) -> None:
    """Every node's last place, from a file of readings.

    LINKS is CSV with the columns tx, rx and rssi and one row per reading, or saved LoRaWAN events.
    """
    result = locate(**arguments, progress=output.progress)
    fields, footnote = position_fields(result.site), None
    rows = [position_row(position, fields) for position in result.positions]
    model, solve_ms = model_row(result.model), round(result.solve_ms, 2)
    as_json = {"positions": rows, "model": model, "warnings": result.warnings, "solve_ms": solve_ms}
    if output_format == "table" and result.notes:
        fields, rows = (*fields, "note"), [row | {"note": result.notes.get(row["node"], "")} for row in rows]
    if fit := result.model:
        footnote = (
            f"In metres. Path loss: {fit.rssi_at_1m:.1f} dBm at 1 m, exponent {fit.exponent:.2f}, "
            f"noise {fit.sigma:.1f} dB."
        )
    output.print_result(result, output_format, fields, rows, as_json, footnote)
    if plot:
        from lorafix.cli.plots.positions import draw_positions

        draw_positions(plot, result.positions, result.site)
