"""Printing for the file commands: results on standard output, warnings and progress on standard error."""

import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import click

from lorafix.errors import InputError
from lorafix.files.text import Cell, csv_text, printable
from lorafix.outputs.payloads import point_feature
from lorafix.site.geodesy import Origin
from lorafix.site.model import Site

if TYPE_CHECKING:
    from lorafix.api.locating import LocateResult
    from lorafix.api.scoring import Score
    from lorafix.api.sensing import PresenceResult
    from lorafix.api.tracking import TrackResult

QUIET_FOR_S = 0.3  # a job shorter than this shows no progress
STEPS_IN_A_LOG = 4  # progress lines when standard error is not a terminal

Row = Mapping[str, Any]


def print_json(value: object) -> None:
    click.echo(json.dumps(value, allow_nan=False))


def print_result(
    result: "LocateResult | TrackResult | PresenceResult",
    output_format: str,
    fields: Sequence[str],
    rows: Iterable[Row],
    as_json: Row,
    footnote: str | None = None,
) -> None:
    """The rows, the score and the warnings. JSON is `as_json` with the score; a table has the footnote."""
    if output_format == "json":
        if result.score:
            figures = asdict(result.score).items()
            as_json = {**as_json, "score": {name: value and round(value, 4) for name, value in figures}}
        print_json(as_json)
        return
    if output_format == "geojson":
        origin_for_geojson(result.site)
        print_geojson(map(point_feature, rows))
    elif output_format == "csv":
        print_csv(fields, rows)
    else:
        print_rows_as_table(fields, rows, dated=getattr(result, "dated", False))
        if footnote:
            click.echo(f"\n{footnote}")
    if result.score:  # only a table has room for it on standard output
        click.echo(_score_text(result.score), err=output_format != "table")
    warn(*result.warnings)


def origin_for_geojson(site: Site) -> Origin:
    if site.origin is None:
        raise InputError(
            "GeoJSON needs degrees, and the site has only metres; give the anchors' latitude and longitude, "
            "or put those of x = y = 0 under [site] in a config"
        )
    return site.origin


def print_geojson(features: Iterable[Row]) -> None:
    print_json({"type": "FeatureCollection", "features": list(features)})


def print_csv(fields: Sequence[str], rows: Iterable[Row]) -> None:
    click.echo(csv_text(fields, ([row.get(name) for name in fields] for row in rows)), nl=False)


def print_rows_as_table(fields: Sequence[str], rows: Iterable[Row], *, dated: bool = False) -> None:
    """For reading: each probability stands beside its floor or zone, and degrees keep their digits."""

    def cell(name: str, row: Row) -> Cell:
        value: Cell = row.get(name)
        if dated and name == "time":
            return datetime.fromtimestamp(row[name], UTC).isoformat(timespec="milliseconds")
        if isinstance(value, bool):
            return "yes" if value else "no"
        if (probability := row.get(f"{name}_probability")) is not None:
            rival = f", or {row['other_zone']}" if name == "zone" and row.get("other_zone") else ""
            return f"{value or 'none'} ({probability:.0%}{rival})"
        return f"{value:.6f}" if value is not None and name in ("latitude", "longitude") else value

    shown = [name for name in fields if not name.endswith("_probability") and name != "other_zone"]
    print_table(shown, ([cell(name, row) for name in shown] for row in rows))


def print_table(header: Sequence[str], rows: Iterable[Sequence[Cell]], digits: int = 2) -> None:
    """Aligned columns, with numbers to the right and a dash for None."""

    def shown(cell: Cell) -> str:
        if isinstance(cell, float):
            return f"{cell:z.{digits}f}"
        return "-" if cell is None else printable(str(cell))

    columns = []
    for column in zip(header, *rows, strict=True):
        texts = [shown(cell) for cell in column]
        pad = str.ljust if any(isinstance(cell, str) for cell in column[1:]) else str.rjust
        width = max(map(len, texts))
        columns.append([pad(text, width) for text in texts])
    click.echo("\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True)))


def warn(*messages: str) -> None:
    for message in messages:
        click.echo(f"Warning: {printable(message)}", err=True)


def _score_text(score: "Score") -> str:
    lines = [f"Against the truth: {score.scored:,} scored, {score.missed:,} without a position."]
    if score.scored:
        lines += [
            f"Error: mean {score.mean_error:.2f} m, median {score.median_error:.2f} m, "
            f"95th percentile {score.p95_error:.2f} m.",
            f"Coverage: {score.coverage:.0%} within radius95 (median {score.median_radius95:.2f} m).",
        ]
    shares = {"floor": score.right_floor, "room": score.right_zone}
    lines += [f"Right {name}: {share:.0%}." for name, share in shares.items() if share is not None]
    return "\n".join(lines)


@contextmanager
def progress(label: str) -> Iterator[Callable[[float], None]]:
    """Yields a function to call with the share done, 0 to 1. A terminal gets a bar, a log a few lines."""
    terminal, began, shown = sys.stderr.isatty(), time.monotonic(), 0
    steps = 100 if terminal else STEPS_IN_A_LOG
    bar = click.progressbar(length=steps, label=printable(label), file=sys.stderr)

    def update(share: float) -> None:
        nonlocal shown
        if int(share * steps) > shown and time.monotonic() - began > QUIET_FOR_S:
            if terminal:
                (bar if shown else stack.enter_context(bar)).update(int(share * steps) - shown)
            else:
                click.echo(f"{printable(label)}: {share:.0%}", err=True)
            shown = int(share * steps)

    with ExitStack() as stack:
        yield update
