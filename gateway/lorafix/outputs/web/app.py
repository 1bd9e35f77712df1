"""The routes, and those that show the site as it is now."""

import asyncio
import importlib
import json
import os
from collections.abc import Mapping
from pathlib import Path

from starlette.middleware.exceptions import ExceptionMiddleware
from starlette.requests import Request
from starlette.responses import (
    FileResponse,
    HTMLResponse,
    JSONResponse,
    PlainTextResponse,
    Response,
    StreamingResponse,
)
from starlette.routing import Mount, Route, Router
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send
from xstatic.pkg import leaflet

from lorafix.errors import InputError
from lorafix.limits import MAX_WEB_CLIENTS
from lorafix.outputs.web import plans, views
from lorafix.outputs.web.feed import Feed
from lorafix.outputs.web.guard import Guard
from lorafix.outputs.web.messages import refusal
from lorafix.outputs.web.output import WebOutput
from lorafix.system.threads import in_thread

STATIC = Path(__file__).with_name("static")
# An SVG opened on its own is a document. This one gets no script, no network and no origin.
PLAN_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'; sandbox"


def build_app(output: WebOutput, feed: Feed) -> ASGIApp:
    pages = _Pages(output, feed)
    routes = [
        Route("/", pages.index),
        Route("/edit", pages.index),
        Mount("/static/leaflet", StaticFiles(directory=leaflet.BASE_DIR)),
        Mount("/static", StaticFiles(directory=STATIC)),
        Route("/floor-plan", pages.floor_plan),
        Route("/api/events", _Events(feed), methods=["GET"]),
        Route("/api/links", pages.links),
        Route("/api/fit", pages.fit),
        Route("/api/references", pages.references),
        Mount("/api/history", _OnFirstUse("history", output)),
        Mount("/api/edit", _OnFirstUse("editing", output)),
        Route("/metrics", pages.metrics),
        Route("/healthz", pages.healthz),
    ]
    app = ExceptionMiddleware(Router(routes), {InputError: _explain})
    return Guard(app, output.web, output.passes, (STATIC / "sign-in.html").read_text("utf-8"))


async def _explain(_: Request, error: Exception) -> Response:
    return refusal(422, str(error))


class _Events:
    """An ASGI endpoint, so that the client's place is held for exactly as long as its response."""

    def __init__(self, feed: Feed) -> None:
        self._feed = feed

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._feed.clients >= MAX_WEB_CLIENTS:
            refusal = f"{MAX_WEB_CLIENTS} live maps are open, which is the limit. Close one of them.\n"
            await PlainTextResponse(refusal, 503, {"retry-after": "10"})(scope, receive, send)
            return
        with self._feed.watching():
            stream = StreamingResponse(
                () if scope["method"] == "HEAD" else self._feed.events(),
                headers={"x-accel-buffering": "no"},  # for nginx
                media_type="text/event-stream",
            )
            await stream(scope, receive, send)


class _OnFirstUse:
    """The `router` of a module that most runs of the daemon never need, and so need not load."""

    def __init__(self, module: str, output: WebOutput) -> None:
        self._module, self._output = f"{__package__}.{module}", output
        self._router: ASGIApp | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._router is None:
            module = await in_thread(lambda: importlib.import_module(self._module))
            self._router = self._router or module.router(self._output)
        await self._router(scope, receive, send)


class _Pages:
    def __init__(self, output: WebOutput, feed: Feed) -> None:
        self._output, self._source, self._feed = output, output.source, feed
        self._index = (STATIC / "index.html").read_text("utf-8")
        self._fit: tuple[object, str] = None, json.dumps(views.fit(None))
        self._scraping = asyncio.Lock()

    async def index(self, _: Request) -> Response:
        return HTMLResponse(self._index)

    async def floor_plan(self, request: Request) -> Response:
        if (path := self._plan_path(request.query_params)) is None:
            return PlainTextResponse("There is no such floor_plan.\n", 404)
        if problem := plans.state_of(path).problem:
            return PlainTextResponse(f"{problem}\n", 404)
        headers = {"content-security-policy": PLAN_POLICY}
        return FileResponse(path, headers=headers, media_type=plans.TYPES[path.suffix.lower()])

    def _plan_path(self, query: Mapping[str, str]) -> Path | None:
        """That of a `floor` by its number; or, for the editor, a `file` that is uploaded or in use."""
        paths = {str(k): floor.plan.path for k, floor in enumerate(self._output.site.floors) if floor.plan}
        site_file = self._source.site_file() or self._source.config
        if "file" not in query or not site_file:
            return paths.get(query.get("floor", "0"))
        name, folder = query["file"], site_file.absolute().parent
        in_use = {os.path.relpath(path, folder): path for path in paths.values()}
        return folder / name if plans.UPLOADED.fullmatch(name) else in_use.get(name)

    async def links(self, request: Request) -> Response:
        return JSONResponse(views.node_links(self._source.solved(), request.query_params.get("node", "")))

    async def fit(self, _: Request) -> Response:
        solved = self._source.solved()
        if (solution := solved and solved[1]) is not self._fit[0]:
            self._fit = solution, json.dumps(views.fit(solved), allow_nan=False)
        return Response(self._fit[1], media_type="application/json")

    async def references(self, _: Request) -> Response:
        return JSONResponse(await self._source.request("references", {}))

    async def metrics(self, _: Request) -> Response:
        from lorafix.outputs.web import metrics  # only those who scrape pay for its library

        async with self._scraping:
            scrape = metrics.Scrape(self._source.health(), self._source.nodes(), self._feed.clients)
            return Response(await in_thread(scrape.render), media_type=metrics.CONTENT_TYPE)

    async def healthz(self, _: Request) -> Response:
        health = self._source.health()
        if health["healthy"]:
            return PlainTextResponse("ok\n")
        verdict = health["verdict"]
        reason = "; ".join(filter(None, [verdict["cause"], verdict["fix"]]))
        return PlainTextResponse(f"unhealthy: {reason}\n", 503)
