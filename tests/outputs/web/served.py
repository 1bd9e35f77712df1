"""A solved site on a simulated channel, and the real page on a loop of its own."""

import asyncio
import http.client
import json
import threading
import time
from contextlib import closing, suppress
from dataclasses import fields
from functools import cache

import numpy as np

from firmware_protocol import AirProfile
from lorafix.config import load
from lorafix.errors import InputError
from lorafix.locate.averaging import average
from lorafix.locate.position import Position
from lorafix.locate.solver import solve
from lorafix.outputs.payloads import model_row
from lorafix.outputs.web.output import WebOutput
from lorafix.outputs.web.passes import PASS_HEADER
from lorafix.readings.columns import Readings
from lorafix.simulation.channel import Channel, Conditions
from lorafix.simulation.motion import scatter
from lorafix.site.model import Site
from lorafix.track.events import PositionChanged, SiteChanged
from lorafix.track.state import NodeState
from tests.support.broker import free_port, wait_for

TOKEN = "correct horse+battery/staple"
OUTLINE = ((0, 0), (20, 0), (20, 12), (0, 12))
NODES = tuple(map(str, range(1, 13)))
ONE_FLOOR = "[site]\noutline = [[0, 0], [20, 0], [20, 12], [0, 12]]\n"
TWO_FLOORS = (
    ONE_FLOOR
    + """
[[floors]]
id = "ground"
name = "Ground floor"

[[floors]]
id = "upper"
name = "Upstairs"

[[zones]]
id = "kitchen"
name = "Kitchen"
floor = "ground"
polygon = [[0, 0], [10, 0], [10, 12], [0, 12]]

[[zones]]
id = "workshop"
name = "Workshop"
floor = "ground"
polygon = [[10, 0], [20, 0], [20, 12], [10, 12]]

[[zones]]
id = "office"
name = "Office"
floor = "upper"
polygon = [[0, 0], [20, 0], [20, 12], [0, 12]]
"""
)


@cache
def solved():
    places = np.array([*OUTLINE, *scatter(np.array(OUTLINE), len(NODES) - 4, seed=1)], dtype=float)
    channel = Channel(places, AirProfile(), Conditions(shadowing_db=2), seed=1)
    heard = [
        (sender, reception.radio, reception.rssi_dbm)
        for sender in range(len(NODES))
        for reception in channel.receptions(channel.transmit(sender, 40, float(sender)))
    ]
    links = average(Readings.of(NODES, *map(np.array, zip(*heard, strict=True))))
    return links, solve(links, Site.flat(dict(zip(NODES, OUTLINE, strict=False)), outline=OUTLINE))


def node(id_, x, y, **changes):
    """A node that was heard just now. `changes` are fields of its position or of its state."""
    place = {"status": "unlocated"} if x is None else {"status": "located", "radius95": 1.0}
    place |= {field.name: changes.pop(field.name) for field in fields(Position) if field.name in changes}
    now_s = time.time()
    state = {"name": f"Node {id_}", "time_s": now_s, "online": True, "last_seen_s": now_s}
    return NodeState(Position(id_, x, y, **place), **state | {"battery_percent": 80} | changes)


def until(condition):
    return wait_for(condition, 30)


def events(response):
    while line := response.readline():
        if line.startswith(b"event: "):
            yield line[7:].decode().strip(), json.loads(response.readline().removeprefix(b"data: "))


class Daemon:
    """A DaemonView with a real config file, whose state a test sets through its attributes."""

    def __init__(self, folder, site=ONE_FLOOR, **web):
        web = {"port": free_port()} | web
        self.config, self.state = folder / "config.toml", folder / "state"
        self.config.write_text("[web]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in web.items()) + site)
        self.settings = load(self.config)
        self.port, self.url = web["port"], f"http://127.0.0.1:{web['port']}/"
        self.latest = solved()
        positions = self.latest[1].positions(self.settings.to_site())
        self._nodes = [node(p.node, p.x, p.y, status=p.status, radius95=p.radius95) for p in positions]
        self.radio = {
            "kind": "text",
            "source": "ttyUSB0",
            "connected": True,
            "problem": None,
            "reconnects": 2,
        }
        self.problems, self.reports, self.requests = [], [], []
        self.people = self.picture = self.history = self.output = self._thread = None
        self.reads = 0

    def show(self, *nodes):
        self._nodes = list(nodes)
        for state in nodes[:1] or [node("gone", None, None)]:
            self.output.handle(PositionChanged(time.time(), state))

    def nodes(self):
        self.reads += 1
        return self._nodes

    def health(self):
        worst = self.problems[0] if self.problems else {"cause": None, "fix": None, "blocking": False}
        state = "failing" if worst["blocking"] else "warning" if self.problems else "ok"
        return {
            "version": "0.1.0",
            "uptime_s": 60,
            "healthy": state != "failing",
            "verdict": {"state": state, "cause": worst["cause"], "fix": worst["fix"]},
            "problems": self.problems,
            "warnings": [problem["cause"] for problem in self.problems],
            "radios": [self.radio],
            "broker": {"connected": True, "problem": None, "reconnects": 0},
            "frames": {"accepted": 120, "bad_crc": 3},
            "readings": 132,
            "nodes": dict.fromkeys(("known", "online", "located"), len(self._nodes)),
            "links": 132,
            "model": model_row(self.latest and self.latest[1].model),
            "solves": int(bool(self.latest)),
            "solve_ms": self.latest and 40.0,
            "presence": None,
        }

    def site_file(self):
        return self.settings.site.file

    def presence(self):
        return self.people

    async def image(self, floor):
        return self.picture

    def solved(self):
        return self.latest

    async def reload(self):
        self.settings = load(self.config)
        self.output.handle(SiteChanged(time.time(), self.settings.to_site()))

    async def request(self, action, payload):
        self.requests.append((action, payload))
        if action == "forget" and payload["node"] not in {state.id for state in self._nodes}:
            raise InputError("no node has that id")
        return {"references": []}

    def start(self):
        """Returns once the page has answered, or has reported that it cannot listen."""

        def has_key():
            return any(self.state.glob("*.json"))

        async def run():
            self._loop, self._task = asyncio.get_running_loop(), asyncio.current_task()
            self.output.handle(SiteChanged(time.time(), self.settings.to_site()))
            with suppress(asyncio.CancelledError):
                await self.output.run()

        self.output = WebOutput(self, self.reports.append, self.state)
        self._thread = threading.Thread(target=asyncio.run, args=[run()], daemon=True)
        self._thread.start()
        until(lambda: has_key() or any("listen" in str(report) for report in self.reports))
        if has_key():  # it is saved before the server starts and logs that
            self.get("/healthz")
        return self

    def stop(self):
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._task.cancel)
            until(lambda: not self._thread.is_alive())

    def edit_by_hand(self, old, new):
        """As a person would, followed by SIGHUP."""
        assert old in self.config.read_text()
        self.config.write_text(self.config.read_text().replace(old, new))
        asyncio.run_coroutine_threadsafe(self.reload(), self._loop).result()

    def open(self, path, method="GET", body=None, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=20)
        connection.request(method, path, body, {"connection": "close", **headers})
        return connection.getresponse()

    def get(self, path, **options):
        with closing(self.open(path, **options)) as response:
            response.text = response.read().decode(errors="replace")
        if response.headers["content-type"] == "application/json":
            response.json = json.loads(response.text)
        return response

    def edit(self, method, path, body=None, **headers):
        """A request of somebody who has opened the link."""
        body = json.dumps(body) if isinstance(body, dict) else body
        headers = {PASS_HEADER: self.output.passes.issue("edit")} | headers
        return self.get(f"/api/edit/{path}", method=method, body=body, **headers)
