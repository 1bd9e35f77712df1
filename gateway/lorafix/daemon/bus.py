"""The event bus. An output that fails is reported in health, and harms no other."""

import asyncio
from functools import partial

from lorafix.system.backoff import Backoff
from lorafix.system.lifetime import Run
from lorafix.system.problems import Problems
from lorafix.track.events import Event, Output, SiteChanged

RECOVERED_AFTER_S = 60.0  # of running without a failure


def _code(name: str, fault: str) -> str:
    return f"{name.lower().replace(' ', '_')}_{fault}"


class Bus:
    def __init__(self, problems: Problems) -> None:
        self._problems = problems
        self._outputs: dict[str, Output] = {}
        self._site: SiteChanged | None = None
        self._failed_on: dict[str, type[Event]] = {}

    def add(self, name: str, output: Output) -> None:
        """Outputs get each event in the order in which they were added. A late one is told the site first."""
        self._outputs[name] = output
        if self._site:
            self._deliver(name, self._site)

    def emit(self, event: Event) -> None:
        if isinstance(event, SiteChanged):
            self._site = event
        for name in self._outputs:
            self._deliver(name, event)

    def jobs(self) -> dict[str, Run]:
        return {name: partial(self._keep_running, name) for name in self._outputs}

    def _deliver(self, name: str, event: Event) -> None:
        try:
            self._outputs[name].handle(event)
        except Exception as error:  # noqa: BLE001 - the other outputs must get the event
            self._failed_on[name] = type(event)
            problem = f"the {name} output missed an event ({error!r}); please report this, with the log"
            self._problems.set(_code(name, "missed_event"), problem, error)
        else:
            if self._failed_on.get(name) is type(event):
                del self._failed_on[name]
                self._problems.set(_code(name, "missed_event"), None)

    async def _keep_running(self, name: str) -> None:
        """Start an output's task again whenever it raises."""
        backoff = Backoff(first_s=1.0, longest_s=RECOVERED_AFTER_S)
        code, task = _code(name, "failed"), asyncio.current_task()
        while True:
            recovery = asyncio.get_running_loop().call_later(
                RECOVERED_AFTER_S, self._problems.set, code, None
            )
            try:
                return await self._outputs[name].run()
            except Exception as error:  # noqa: BLE001 - the other outputs must go on
                problem = f"the {name} output failed ({error!r}) and starts again; please report this"
                self._problems.set(code, problem, error)
                if task and task.cancelling():  # it failed on its way out
                    return None
                recovery.cancel()
            await asyncio.sleep(backoff.next_s())
