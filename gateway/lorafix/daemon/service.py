"""The solving gateway: every stage is made and joined here, and nothing else is done."""

import asyncio
import gc
import secrets
import time
from collections.abc import Callable, Coroutine, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from firmware_protocol import KEY_BYTES
from lorafix.broker.client import Broker
from lorafix.broker.topics import Topics
from lorafix.config import Settings
from lorafix.config.radios import LorawanRadio
from lorafix.daemon.actions import Actions
from lorafix.daemon.bus import Bus
from lorafix.daemon.health import Health
from lorafix.daemon.lock import SiteLock
from lorafix.daemon.outcomes import Outcomes
from lorafix.daemon.persistence import Persistence
from lorafix.daemon.radio_counts import RadioCounts
from lorafix.daemon.receivers import Receivers
from lorafix.daemon.references.file import references_path
from lorafix.daemon.references.output import References
from lorafix.daemon.reloading import Reloader
from lorafix.daemon.requests import Requests
from lorafix.daemon.retained import Reconciler
from lorafix.daemon.solving import Solving
from lorafix.daemon.view import View
from lorafix.locate.types import Options
from lorafix.outputs.history.output import History
from lorafix.outputs.history.schema import history_path
from lorafix.outputs.home_assistant import Discovery
from lorafix.outputs.mqtt import NodeTopics
from lorafix.outputs.people import PeopleTopics
from lorafix.outputs.recorder import Recorder
from lorafix.outputs.stamps import unix_time
from lorafix.outputs.web.output import WebOutput
from lorafix.readings.reading import Reading
from lorafix.site.model import Site
from lorafix.system import footprint
from lorafix.system.lifetime import run_until_stopped
from lorafix.system.problems import Problem, Problems
from lorafix.system.storage import state_directory
from lorafix.track.pipeline import Pipeline

if TYPE_CHECKING:
    from lorafix.daemon.sensing import Sensing

TICK_S = 1.0
RELEASE_EVERY_S = 10.0
STALLED_S = 300.0  # work that has taken this long is hung, and starves the watchdog


def _record(recorder: Recorder, time_s: float, reading: Reading) -> None:
    recorder.add(reading._replace(time_s=unix_time(time_s)))


async def _release_memory() -> None:
    """What the event loop's own work has freed."""
    while True:
        await asyncio.sleep(RELEASE_EVERY_S)
        footprint.release()


class Service:
    def __init__(
        self, settings: Settings, config: Path | None, record: Path | None = None, state: Path | None = None
    ) -> None:
        """`config` is read again on SIGHUP, and `state` is the state folder. Raises InputError."""
        site, folder, solver = settings.to_site(), state or state_directory(), settings.solver
        self._problems = problems = Problems(time.monotonic)
        self._topics, self._bus = topics, bus = Topics(site.id), Bus(problems)
        self._broker = broker = Broker(settings.mqtt, topics.status)
        lock = SiteLock(folder, site.id)
        lorawan = any(isinstance(radio, LorawanRadio) for radio in settings.radios)
        persistence = Persistence(folder, site, settings.network.key_bytes, problems, lorawan=lorawan)
        recorder = Recorder(record, settings.record, problems) if record else None

        key = settings.network.key_bytes or secrets.token_bytes(KEY_BYTES)  # a simulation needs none given
        self._pipeline = pipeline = Pipeline(
            site,
            time.monotonic,
            bus.emit,
            options=Options(solver.method, solver.optimizer, solver.rssi_at_1m, solver.exponent),
            interval_s=solver.interval_s,
            memory=persistence.memory,
            calendar=unix_time,
            key=key,
            guard=persistence.guard,
            record=partial(_record, recorder) if recorder else None,
        )
        self._solving = Solving(pipeline, solver.interval_s, problems, self._take_readings)
        first_counter = max(persistence.guard.export().values(), default=0) + 1
        self._counts = [
            RadioCounts(pipeline.ingest, number, lorawan=isinstance(radio, LorawanRadio))
            for number, radio in enumerate(settings.radios, 1)
        ]
        self.receivers = Receivers(settings, key, broker, self._counts, first_counter)
        reloader = Reloader(settings, config, problems, self._change_site)
        health = self._judge(settings)
        health.on_undelivered = lock.leave_note

        discovery = Discovery(broker, site.id, settings.home_assistant, settings.presence.enabled)
        node_topics = NodeTopics(broker, topics)
        history = History(settings.history, history_path(folder, site.id), problems)
        bus.add("Home Assistant", discovery)  # first, so that a device is announced before its state
        bus.add("MQTT", node_topics)
        bus.add("history", history)
        references = References(references_path(folder, site.id), pipeline, problems)
        bus.add("references", references)
        self._sensing = self._add_presence(settings) if settings.presence.enabled else None

        actions = Actions(pipeline, self._solving, persistence.guard, history, self._sensing)
        requests = Requests(broker, topics, actions.by_name | references.actions)
        reconciler = Reconciler(broker, topics, pipeline, [discovery, node_topics])
        view = View(pipeline, health, reloader, requests, self._sensing, history.archive)
        self.web = WebOutput(view, partial(problems.set, "web"), folder)
        if settings.web.enabled:
            bus.add("web", self.web)

        self._jobs: dict[str, Callable[[], Coroutine[Any, Any, None]]] = {
            "broker": broker.run,
            **bus.jobs(),
            **({"recording": partial(bus.keep_running, "recording", recorder.run)} if recorder else {}),
            "state": partial(persistence.run, pipeline),
            "ticks": self._tick,
            "solves": self._solving.run,
            "health": health.run,
            "memory": _release_memory,
            "lock": lock.run,
            "requests": partial(requests.run, reconciler.done),
            "reloads": reloader.run,
            "retained topics": reconciler.run,
        }

    async def run(self, stop: asyncio.Event | None = None) -> None:
        jobs = {name: start() for name, start in self._jobs.items()} | self.receivers.jobs()
        gc.collect()
        gc.freeze()  # what exists now lasts, so the collector need not walk it again
        await run_until_stopped(jobs, {"site": self._pipeline.site.id}, self._making_progress, stop)

    def _judge(self, settings: Settings) -> Health:
        """The sources of problems, in the order of the data's path: the first fault is the verdict."""
        radios, problems = self.receivers.statuses, self._problems
        outcomes = Outcomes(self._pipeline, radios, settings, time.monotonic)
        problems.watch(self.receivers.problems, logged=True)
        problems.watch(outcomes.problems)
        for counts in self._counts:
            problems.watch(counts.problems)
        problems.watch(self._pipeline_problems)
        problems.watch(self._broker.problems)
        return Health(
            self._topics.health, self._broker, radios, problems, self._figures, lambda: outcomes.waiting_for
        )

    def _add_presence(self, settings: Settings) -> "Sensing":
        from lorafix.daemon.sensing import Sensing  # only those who use it pay for its import

        sensing = Sensing(settings.presence.method, self._bus.emit, self._problems, time.monotonic)
        self._bus.add("people", PeopleTopics(self._broker, self._topics))
        self._bus.add("presence", sensing)
        return sensing

    def _change_site(self, site: Site) -> None:
        self._pipeline.configure(site)
        self._solving.wake()

    def _figures(self) -> dict[str, Any]:
        latest = self._sensing and self._sensing.latest
        return self._solving.figures() | {
            "presence": latest and {"capability": latest.capability, "reason": latest.reason}
        }

    def _pipeline_problems(self) -> Iterator[Problem]:
        for notice in self._pipeline.warnings():
            yield Problem.of(notice.code, notice.message, subject=notice.node)
        if not self._making_progress():
            yield Problem(
                "stalled", "a solve or the presence tracker hangs", "restart lorafix", blocking=True
            )

    def _making_progress(self) -> bool:
        return max(self._solving.busy_for_s(), self._sensing.busy_for_s() if self._sensing else 0) < STALLED_S

    def _take_readings(self) -> None:
        readings = self._pipeline.tick()
        if self._sensing:
            self._sensing.add(readings)

    async def _tick(self) -> None:
        while True:
            self._take_readings()
            await asyncio.sleep(self._sensing.period_s if self._sensing else TICK_S)
