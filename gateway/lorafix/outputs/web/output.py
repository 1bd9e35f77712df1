"""The page as one of the daemon's outputs."""

import asyncio
import contextlib
import importlib
from collections.abc import Callable
from pathlib import Path

from lorafix.outputs.web import plans
from lorafix.outputs.web.passes import Passes, key_path
from lorafix.outputs.web.source import DaemonView
from lorafix.site.model import Site
from lorafix.system.threads import in_thread
from lorafix.track.events import (
    AvailabilityChanged,
    Event,
    NodeForgotten,
    Output,
    PositionChanged,
    SiteChanged,
)

PLANS_CHECKED_S = 30.0  # and twice a second while somebody looks


class WebOutput(Output):
    """It serves under the `[web]` settings as they were at the start; a reload does not change them."""

    def __init__(self, source: DaemonView, report: Callable[[str | None], None], state_folder: Path) -> None:
        """`report` is told what is wrong with the page, and None once nothing is."""
        self.source, self.web = source, source.settings.web
        self.passes = Passes.new(self.web.host, self.web.port)
        self.site = Site()
        self.site_changes = self.node_changes = 0
        self._report, self._problems = report, dict.fromkeys(("port", "key", "plans"), "")
        self._key_path = key_path(state_folder, source.settings.site.id)

    def handle(self, event: Event) -> None:
        if isinstance(event, SiteChanged):
            self.site = event.site
            self.site_changes += 1
            self.check_plans()
        if isinstance(event, SiteChanged | PositionChanged | AvailabilityChanged | NodeForgotten):
            self.node_changes += 1

    async def run(self) -> None:
        # The web libraries take seconds to load on a Pi, which must not hold up the radios.
        server = await in_thread(lambda: importlib.import_module("lorafix.outputs.web.server"))
        listeners = await server.listen(self.web, lambda problem: self._set("port", problem))
        watching = asyncio.create_task(self._watch_plans(), name="floor plans")
        try:
            self.passes = self.passes._replace(port=listeners[0].getsockname()[1])
            await self._save_key()
            await server.serve(self, listeners)
        finally:
            watching.cancel()
            for listener in listeners:
                listener.close()
            with contextlib.suppress(OSError):
                self._key_path.unlink()

    def check_plans(self) -> list[plans.PlanState | None]:
        """One for each floor."""
        states = [plans.state_of(floor.plan.path) if floor.plan else None for floor in self.site.floors]
        self._set("plans", next((state.problem for state in states if state and state.problem), ""))
        return states

    async def _watch_plans(self) -> None:
        while True:
            await asyncio.sleep(PLANS_CHECKED_S)
            self.check_plans()

    async def _save_key(self) -> None:
        try:
            await in_thread(lambda: self.passes.save(self._key_path))
        except OSError as error:
            cause = f"`lorafix edit` will not work, as {self._key_path} cannot be written ({error.strerror})"
            self._set("key", f"{cause}; check the state folder and the disk, and restart")

    def _set(self, part: str, problem: str) -> None:
        if problem != self._problems[part]:
            self._problems[part] = problem
            self._report(next(filter(None, self._problems.values()), None))
