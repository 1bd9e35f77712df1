"""What each request does. A method has the name of its action."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from firmware_protocol import ReplayGuard
from lorafix.daemon.requests import Action
from lorafix.daemon.sensing import Sensing
from lorafix.daemon.solving import Solving
from lorafix.errors import InputError
from lorafix.outputs.history.output import History
from lorafix.site.ids import loose_id, normal_id
from lorafix.track.events import NodeForgotten
from lorafix.track.pipeline import Pipeline


@dataclass
class Actions:
    _pipeline: Pipeline
    _solving: Solving
    _guard: ReplayGuard
    _history: History
    _sensing: Sensing | None

    def by_name(self) -> dict[str, Action]:
        return {
            action.__name__: action
            for action in (self.forget, self.solve, self.reset_calibration, self.empty)
        }

    async def forget(self, request: Mapping[str, Any]) -> dict[str, Any]:
        if type(request.get("node")) not in (str, int):
            raise InputError('name the node, as in {"node": "7"}')
        spelling = normal_id(str(request["node"]))
        node_id = node.id if (node := self._pipeline.roster.find(spelling)) else spelling
        # A node that is locked out as a replay has a counter, and perhaps nothing else.
        number = next((number for number in self._guard.export() if str(number) == loose_id(node_id)), None)
        if number is not None and (node is None or self._pipeline.roster.find(str(number)) is node):
            self._guard.forget(number)
        if not self._pipeline.forget(node_id):
            if self._history.knows(node_id):
                self._history.handle(NodeForgotten(time.time(), node_id, requested=True))
            elif number is None:
                raise InputError("no node has that id")
        return {"node": node_id}

    async def solve(self, request: Mapping[str, Any]) -> dict[str, Any]:
        await self._solving.now()
        figures = self._solving.figures()
        return {key: figures[key] for key in ("nodes", "model", "solve_ms")}

    async def reset_calibration(self, request: Mapping[str, Any]) -> dict[str, Any]:
        self._pipeline.reset_calibration()
        self._pipeline.reports.republish()
        return await self.solve(request)

    async def empty(self, request: Mapping[str, Any]) -> dict[str, Any]:
        if self._sensing is None:
            raise InputError("presence is off; set [presence] enabled = true")
        self._sensing.mark_empty()
        return {}
