"""The routes under /api/history: the time slider, a node's visits, and its track as a file."""

import asyncio
import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route, Router

from lorafix.errors import InputError
from lorafix.files.text import csv_text
from lorafix.locate.position import Position
from lorafix.outputs.history.archive import COLUMNS, Archive, HistoryEntry
from lorafix.outputs.history.geojson import track_features
from lorafix.outputs.history.visits import time_per_zone, visits
from lorafix.outputs.web import views
from lorafix.outputs.web.output import WebOutput
from lorafix.site.geodesy import Origin
from lorafix.system.threads import in_thread

MAX_VISITS_SHOWN = 100  # the latest
MAX_TRACK_POINTS = 2_000
LATEST_S = 1e11

Answer = Callable[[Archive, Request, Origin | None], Response]


def router(output: WebOutput) -> Router:
    asking = asyncio.Lock()  # one question at a time, so that viewers cannot crowd out the solver

    async def endpoint(answer: Answer, request: Request) -> Response:
        if (archive := output.source.history) is None:
            raise InputError("history is off; set [history] enabled = true")
        async with asking:
            return await in_thread(lambda: answer(archive, request, output.site.origin))

    answers = {"/span": _span, "/places": _places, "/visits": _visits, "/track": _track}
    return Router([Route(path, partial(endpoint, answer)) for path, answer in answers.items()])


def _span(archive: Archive, _request: Request, _origin: Origin | None) -> Response:
    first_s, last_s = archive.span() or (None, None)
    return JSONResponse({"first_s": first_s, "last_s": last_s})


def _places(archive: Archive, request: Request, origin: Origin | None) -> Response:
    time_s = _time(request, "time")
    nodes, people = (
        _on_todays_map([e for e in part.at(time_s) if not e.gap], origin)
        for part in (archive, archive.people)
    )
    return JSONResponse(
        {"time": time_s, "nodes": views.position_table(nodes), "people": views.position_table(people)}
    )


def _visits(archive: Archive, request: Request, origin: Origin | None) -> Response:
    entries = _entries(archive, request)
    while entries and entries[0].gap:  # the time before anything was known of it is no gap worth listing
        entries.pop(0)
    stays = visits(entries)
    return JSONResponse(
        {
            "count": len(stays),
            "visits": [stay._asdict() for stay in reversed(stays[-MAX_VISITS_SHOWN:])],
            "totals": [total._asdict() for total in time_per_zone(stays) if not total.gap],
            "track": _legs(entries, origin),
        }
    )


def _track(archive: Archive, request: Request, origin: Origin | None) -> Response:
    entries, name = _entries(archive, request), request.query_params.get("format", "json")
    headers = {"content-disposition": f'attachment; filename="track.{name}"'}
    if name == "csv":
        text = csv_text(COLUMNS, [list(entry.row().values()) for entry in entries])
        return Response(text, headers=headers, media_type="text/csv")
    if name == "json":
        return JSONResponse([entry.row() for entry in entries], headers=headers)
    if name == "geojson" and origin:
        collection = {"type": "FeatureCollection", "features": track_features(entries, origin)}
        return JSONResponse(collection, headers=headers, media_type="application/geo+json")
    raise InputError("format is csv or json, or geojson on a site with latitude and longitude")


def _entries(archive: Archive, request: Request) -> list[HistoryEntry]:
    return archive.track(request.query_params.get("node", ""), _time(request, "from"), _time(request, "to"))


def _on_todays_map(entries: list[HistoryEntry], origin: Origin | None) -> list[Position]:
    """The origin may have moved since, and then only latitude and longitude still hold."""
    positions = [entry.position for entry in entries]
    on_earth = {k: (p.latitude, p.longitude) for k, p in enumerate(positions) if p.latitude is not None}
    if origin and on_earth:
        metres = origin.to_metres(*np.array(list(on_earth.values())).T).tolist()
        for k, (x, y) in zip(on_earth, metres, strict=True):
            positions[k] = replace(positions[k], x=x, y=y)
    return positions


def _legs(entries: list[HistoryEntry], origin: Origin | None) -> list[dict[str, Any]]:
    """The track, cut at each gap and change of floor, and thinned to what a map can show."""
    step = math.ceil(len(entries) / MAX_TRACK_POINTS) or 1
    runs = groupby(entries, lambda e: (e.position.floor, e.position.x is not None))
    legs = [(floor, list(leg)[::step]) for (floor, placed), leg in runs if placed][-MAX_TRACK_POINTS:]
    positions = iter(_on_todays_map([entry for _, leg in legs for entry in leg], origin))
    return [
        {"floor": floor, "points": [(p.x, p.y, e.time_s) for e, p in zip(leg, positions, strict=False)]}
        for floor, leg in legs
    ]


def _time(request: Request, name: str) -> float:
    """Now, if it is left out."""
    try:
        if 0 <= (time_s := float(request.query_params.get(name, time.time()))) < LATEST_S:
            return time_s
    except ValueError:
        pass
    raise InputError(f"give `{name}` as a Unix time in seconds")
