"""The solve loop: one solve at a time, off the event loop."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

from lorafix.errors import InputError
from lorafix.limits import FEWEST_ANCHORS
from lorafix.outputs.payloads import model_row, rounded
from lorafix.system.problems import Problems
from lorafix.system.threads import in_thread
from lorafix.track.job import Job
from lorafix.track.pipeline import TICK_S, Pipeline

FIRST_OVERRUN_S, LATER_OVERRUN_S = 10.0, 60.0  # once there is a map, positions do not wait for solves


class Solving:
    def __init__(
        self, pipeline: Pipeline, interval_s: float, problems: Problems, take_readings: Callable[[], None]
    ) -> None:
        self._pipeline, self._interval_s, self._problems = pipeline, interval_s, problems
        self._take_readings = take_readings
        self._lock = asyncio.Lock()
        self._began_s: float | None = None

    def busy_for_s(self) -> float:
        return 0.0 if self._began_s is None else time.monotonic() - self._began_s

    def figures(self) -> dict[str, Any]:
        """The pipeline's part of the `health` payload."""
        pipeline = self._pipeline
        solution = pipeline.solved[1] if pipeline.solved else None
        online = [node for node in pipeline.nodes() if node.online]
        return {
            "frames": dict(pipeline.ingest.frames),
            "readings": pipeline.ingest.readings,
            "nodes": {
                "known": len(pipeline.roster.by_id),
                "online": len(online),
                "located": sum(node.position.status == "located" for node in online),
            },
            "links": pipeline.window.links,
            "model": model_row(solution.model if solution else None),
            "solves": pipeline.solves,
            "solve_ms": rounded(solution.solve_ms, 1) if solution else None,
        }

    async def now(self) -> None:
        """Solve, even without new readings. Raises InputError with the cause of a failure."""
        if failure := await self._solve(forced=True):
            raise InputError(failure)

    async def run(self) -> None:
        while True:
            await self._solve(forced=False)
            await asyncio.sleep(min(self._interval_s, TICK_S))

    async def _solve(self, forced: bool) -> str | None:
        async with self._lock:
            if forced:
                self._take_readings()
            job = self._pipeline.prepare(forced)
            return None if job is None else await self._run(job)

    async def _run(self, job: Job) -> str | None:
        patience_s = LATER_OVERRUN_S if self._pipeline.solved else FIRST_OVERRUN_S
        slow = (
            f"a solve is taking more than {patience_s:g} s, so positions may be late; "
            "look for other work that is slowing this machine"
        )
        alarm = asyncio.get_running_loop().call_later(patience_s, self._problems.set, "solve_overrun", slow)
        self._began_s = time.monotonic()
        try:
            links, solution = await in_thread(job.run)
        except Exception as error:  # noqa: BLE001 - the next solve may well succeed
            return self._failed(job, error)
        finally:
            alarm.cancel()
            if self.busy_for_s() < patience_s:
                self._problems.set("solve_overrun", None)
            self._began_s = None
        self._problems.set("solve_failed", None)
        self._pipeline.finish(job, links, solution)
        return None

    def _failed(self, job: Job, error: Exception) -> str:
        if len(job.site.anchors) < FEWEST_ANCHORS:  # health names that by itself
            return str(error)
        expected = isinstance(error, InputError)
        cause = error if expected else f"{error!r}; please report this, with the log"
        failure = f"the solve failed, so positions are not being updated: {cause}"
        self._problems.set("solve_failed", failure, None if expected else error, blocking=True)
        self._pipeline.reset_calibration()
        return failure
