"""`lorafix history`: where nodes were, from the file that the daemon keeps."""

import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, tzinfo
from itertools import pairwise
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import click

from lorafix.cli import output
from lorafix.cli.options import FILE, format_option
from lorafix.config import Settings, load
from lorafix.errors import InputError, listed
from lorafix.files.text import natural_order, quoted
from lorafix.outputs.history.archive import COLUMNS, Archive
from lorafix.outputs.history.geojson import track_features, zone_features
from lorafix.outputs.history.schema import history_path
from lorafix.outputs.history.typed_times import Typed, parse_time
from lorafix.outputs.history.visits import Visit, ZoneTime, time_per_zone, visits
from lorafix.site.ids import loose_id, normal_id
from lorafix.system.storage import state_directory

DEFAULT_SPAN_S = 86_400
GAPS = {
    "offline": "gap: not heard",
    "stopped": "gap: nothing was being recorded",
    "unknown": "gap: place unknown",
    "nobody": "not there",
}


@click.command("history")
@click.option("--config", type=FILE, required=True, help="The daemon's settings file.")
@click.option("--node", "nodes", multiple=True, metavar="ID", help="An id or a name. [default: every node]")
@click.option("--at", metavar="TIME", help="Where it was then, as in 'yesterday 14:00' or '2 h ago'.")
@click.option("--from", "start", metavar="TIME", help="Its track from then. [default: a day before --to]")
@click.option("--to", "end", metavar="TIME", help="Its track until then. [default: now]")
@click.option("--visits", "by_visit", is_flag=True, help="List each stay in a zone, in place of the track.")
@click.option("--totals", is_flag=True, help="Give the time spent in each zone, in place of the track.")
@click.option("--zone", metavar="ID", help="Show only this zone, and the gaps.")
@click.option("--people", is_flag=True, help="Ask about untagged people in place of nodes.")
@click.option("--timezone", metavar="NAME", help="Such as Europe/Berlin or UTC. [default: this machine's]")
@click.option("--file", "path", type=FILE, help="Read this history file, not the one in the state folder.")
@format_option()
def command(
    config: Path,
    nodes: tuple[str, ...],
    at: str | None,
    start: str | None,
    end: str | None,
    by_visit: bool,
    totals: bool,
    zone: str | None,
    people: bool,
    timezone: str | None,
    path: Path | None,
    output_format: str,
) -> None:
    """Where nodes were: at a time, over a span, or zone by zone.

    With no time, it gives the last 24 hours of a --node, or else every node's place now.
    """
    spanned = start is not None or end is not None or by_visit or totals
    if at is not None and spanned:
        raise InputError("--at asks about one moment; leave it out to use --from, --to, --visits or --totals")
    if by_visit and totals:
        raise InputError("give --visits or --totals, not both")
    settings, local, now_s = load(config), _time_zone(timezone), time.time()
    site, archive = settings.to_site(), _archive(settings, path, people)
    names = archive.names()
    asked = sorted({_id_meant("node", node, names) for node in nodes} or names, key=natural_order)

    if spanned or (nodes and at is None):
        from_s, to_s = _span(start, end, now_s, local)
        entries = [entry for node in asked for entry in archive.track(node, from_s, to_s)]
    else:
        from_s, to_s = _typed("--at", at or "now", now_s, local)
        if from_s != to_s:
            fix = "add the time, or give it as both --from and --to"
            raise InputError(f"--at {quoted(at or '')} is a whole day; {fix}")
        entries = sorted(archive.at(from_s, asked), key=lambda entry: natural_order(entry.position.node))
    warnings = [f"{_iso(from_s, local)} is in the future."] if from_s > now_s else []
    if (recorded_s := archive.span()) and to_s < recorded_s[0]:
        warnings.append(f"the history starts at {_iso(recorded_s[0], local)}.")
    if any(a.position.node == b.position.node and b.time_s < a.until_s for a, b in pairwise(entries)):
        warnings.append("the clock was set back, so some times come twice; the rows are in their true order.")

    stays: Sequence[Visit | ZoneTime] = time_per_zone(visits(entries)) if totals else visits(entries)
    if zone is not None:
        recorded = {stay.zone: stay.zone for stay in stays if stay.zone}
        wanted = _id_meant("zone", zone, recorded | {z.id: z.name or z.id for z in site.zones})
        stays = [stay for stay in stays if stay.gap or stay.zone == wanted]
        entries = [entry for entry in entries if entry.gap or entry.position.zone == wanted]

    by_zone = by_visit or totals
    columns = ZoneTime._fields if totals else Visit._fields if by_visit else COLUMNS
    rows = [stay._asdict() for stay in stays] if by_zone else [entry.row() for entry in entries]
    if output_format == "json":
        key = "totals" if totals else "visits" if by_visit else "positions"
        output.print_json({key: rows, "from": from_s, "to": to_s, "warnings": warnings})
        return
    if output_format == "geojson":
        origin = output.origin_for_geojson(site)
        output.print_geojson(
            zone_features(stays, site, origin) if by_zone else track_features(entries, origin)
        )
    elif output_format == "table":
        _print_table(columns, rows, names, local)
    elif "time" in columns:
        output.print_csv([*columns, "local_time"], (r | {"local_time": _iso(r["time"], local)} for r in rows))
    else:
        output.print_csv(columns, rows)
    output.warn(*warnings)


def _archive(settings: Settings, path: Path | None, people: bool) -> Archive:
    archive = Archive(path or history_path(state_directory(), settings.site.id), people=people)
    if archive.names():
        return archive
    if not settings.history.enabled:
        raise InputError("history is off; set [history] enabled = true and restart the daemon")
    if people and not (settings.history.people and settings.presence.enabled):
        raise InputError("untagged people are not stored; set [history] people = true, with [presence] on")
    raise InputError(
        f"nothing has been recorded in {archive.path}; if the daemon has been running as another user, "
        "run this as that user, or name its history with --file"
    )


def _id_meant(kind: str, typed: str, names: Mapping[str, str]) -> str:
    """The id that the user means: as it is, or else by its name or another spelling."""
    if (text := normal_id(typed)) in names:
        return text
    found = [known for known, name in names.items() if loose_id(text) in (loose_id(known), loose_id(name))]
    if len(found) == 1:
        return found[0]
    some = listed(map(quoted, found or names))
    if found:
        raise InputError(f"{quoted(typed)} names several {kind}s; give one of the ids {some}")
    raise InputError(f"the history has no {kind} {quoted(typed)}; it has {some or 'none'}")


def _time_zone(name: str | None) -> tzinfo | None:
    try:
        return None if name is None else UTC if name.upper() == "UTC" else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(f"--timezone {quoted(name or '')} is unknown; write it like Europe/Berlin") from None


def _typed(option: str, text: str, now_s: float, local: tzinfo | None, after_s: float | None = None) -> Typed:
    try:
        return parse_time(text, now_s, local, after_s)
    except InputError as error:
        raise InputError(f"{option} {error}") from None


def _span(start: str | None, end: str | None, now_s: float, local: tzinfo | None) -> tuple[float, float]:
    from_s = None if start is None else _typed("--from", start, now_s, local).start_s
    to_s = now_s if end is None else _typed("--to", end, now_s, local, from_s).end_s
    if from_s is None:
        return to_s - DEFAULT_SPAN_S, to_s
    if from_s >= to_s:
        raise InputError(f"--from is {_iso(from_s, local)}, which is not before the end, {_iso(to_s, local)}")
    return from_s, to_s


def _print_table(
    columns: Sequence[str], rows: Sequence[dict[str, Any]], names: Mapping[str, str], local: tzinfo | None
) -> None:
    """In local time and in words, without the columns that no row has a value for."""
    for row in rows:
        row |= {key: _iso(row[key], local).replace("T", " ") for key in ("time", "until") if key in row}
        row["name"] = names[row["node"]] if names[row["node"]] != row["node"] else None
        row["duration"] = _duration(row["seconds"]) if "seconds" in row else None
        outside = "off the site" if row["on_site"] is False else None
        nowhere = "in no zone" if "seconds" in row and row["zone"] is None else None
        row["note"] = GAPS.get(row["gap"]) or outside or nowhere or ("moving" if row.get("moving") else None)
    order = "time until node name floor zone x y radius95 status latitude longitude duration visits note"
    shown = [name for name in order.split() if any(row.get(name) is not None for row in rows)]
    output.print_rows_as_table(shown or columns, rows)


def _iso(unix_s: float, local: tzinfo | None) -> str:
    return datetime.fromtimestamp(unix_s, UTC).astimezone(local).isoformat(timespec="seconds")


def _duration(seconds: float) -> str:
    minutes, past_s = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours} h {minutes:02} min"
    return f"{minutes} min {past_s:02} s" if minutes else f"{past_s} s"
