"""The solving gateway: every stage is made and joined here, and nothing else is done."""

import asyncio
import gc
import secrets
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from firmware_protocol import KEY_BYTES
from lorafix.broker.client import Broker
from lorafix.broker.topics import Topics
from lorafix.config import Settings
from lorafix.config.radios import LorawanRadio
from lorafix.daemon.actions import Actions
from lorafix.daemon.bus import Bus
from lorafix.daemon.health import Health
from lorafix.daemon.lock import SiteLock
from lorafix.daemon.outcomes import SiteCheck
from lorafix.daemon.persistence import Persistence
from lorafix.daemon.receivers import Receivers
from lorafix.daemon.references.file import references_path
from lorafix.daemon.references.output import References
from lorafix.daemon.reloading import Reloader
from lorafix.daemon.requests import Requests
from lorafix.daemon.retained import Reconciler
from lorafix.daemon.sensing import Sensing
from lorafix.daemon.solving import Solving
from lorafix.locate.types import Options
from lorafix.outputs.history.output import History
from lorafix.outputs.history.schema import history_path
from lorafix.outputs.home_assistant import Discovery
from lorafix.outputs.messages import presence_payload
from lorafix.outputs.mqtt import MqttOutput
from lorafix.outputs.stamps import unix_time
from lorafix.outputs.web.output import WebOutput
from lorafix.outputs.web.source import DaemonView
from lorafix.readings.reading import Reading
from lorafix.system import footprint
from lorafix.system.lifetime import Run, run_until_stopped
from lorafix.system.problems import Problem, Problems
from lorafix.system.storage import state_directory
from lorafix.track.pipeline import TICK_S, Pipeline

STALLED_S = 300.0  # work that has taken this long is hung, and starves the watchdog


def _record(add: Callable[[Reading], None], time_s: float, reading: Reading) -> None:
    add(reading._replace(time_s=unix_time(time_s)))


class Service:
    def __init__(
        self, settings: Settings, config: Path | None, record: Path | None = None, state: Path | None = None
    ) -> None:
        """`config` is read again on SIGHUP, and `state` is the state folder. Raises InputError."""
        site, folder, solver = settings.to_site(), state or state_directory(), settings.solver
        problems, topics = Problems(time.monotonic), Topics(site.id)
        bus, broker = Bus(problems), Broker(settings.mqtt, topics.status)
        lock = SiteLock(folder, site.id)
        lorawan = any(isinstance(radio, LorawanRadio) for radio in settings.radios)
        persistence = Persistence(folder, site, settings.network.key_bytes, problems, lorawan=lorawan)
        recorder = None
        if record:
            from lorafix.outputs.recorder import Recorder  # only those who record pay for its import

            bus.add("recording", recorder := Recorder(record, settings.record, problems))

        key = settings.network.key_bytes or secrets.token_bytes(KEY_BYTES)  # a simulation needs none given
        self._pipeline = pipeline = Pipeline(
            site,
            time.monotonic,
            bus.emit,
            options=Options(solver.method, solver.optimizer, solver.rssi_at_1m, solver.exponent),
            interval_s=solver.interval_s,
            calendar=unix_time,
            key=key,
            guard=persistence.guard,
            record=partial(_record, recorder.add) if recorder else None,
        )
        persistence.loaded.restore(pipeline)
        self._solving = Solving(pipeline, solver.interval_s, problems, self._take_readings)
        first_counter = max(persistence.guard.export().values(), default=0) + 1
        self.receivers = receivers = Receivers(settings, key, broker, pipeline.ingest, first_counter)
        reloader = Reloader(settings, config, problems, pipeline.configure)

        # In the order of the data's path, since the first fault is the verdict.
        outcomes = SiteCheck(pipeline, receivers.statuses, settings, time.monotonic)
        problems.watch(receivers.problems, logged=True)
        for source in outcomes.problems, receivers.refusals, self._pipeline_problems, broker.problems:
            problems.watch(source)
        health = Health(
            topics.health, broker, receivers.statuses, problems, self._figures, lambda: outcomes.waiting_for
        )
        health.on_undelivered = lock.leave_note

        discovery = Discovery(broker, site.id, settings.home_assistant, settings.presence.enabled)
        bus.add("Home Assistant", discovery)  # before MQTT, so that a device is announced before its state
        bus.add("MQTT", mqtt := MqttOutput(broker, topics))
        bus.add("history", history := History(settings.history, history_path(folder, site.id), problems))
        bus.add("references", references := References(references_path(folder, site.id), pipeline, problems))
        sensing = None
        if settings.presence.enabled:
            bus.add(
                "presence", sensing := Sensing(settings.presence.method, bus.emit, problems, time.monotonic)
            )
        self._sensing = sensing

        actions = Actions(pipeline, self._solving, persistence.guard, history, sensing)
        requests = Requests(broker, topics, actions.by_name() | references.actions)
        reconciler = Reconciler(broker, topics, pipeline, [discovery, mqtt])
        shown = DaemonView(
            settings,
            config,
            history.archive,
            site_file=lambda: reloader.settings.site.file,
            nodes=pipeline.nodes,
            health=health.payload,
            presence=lambda: presence_payload(sensing.latest) if sensing else None,
            image=sensing.image if sensing else None,
            solved=lambda: pipeline.solved,
            reload=reloader.reload,
            request=requests.perform,
        )
        self.web = WebOutput(shown, partial(problems.set, "web"), folder)
        if settings.web.enabled:
            bus.add("web", self.web)

        self._jobs: dict[str, Run] = {
            "broker": broker.run,
            **bus.jobs(),
            "state": partial(persistence.run, pipeline),
            "ticks": self._tick,
            "solves": self._solving.run,
            "health": health.run,
            "lock": lock.run,
            "requests": partial(requests.run, reconciler.done),
            "reloads": reloader.run,
            "retained topics": reconciler.run,
            **receivers.jobs(),
        }

    async def run(self, stop: asyncio.Event | None = None) -> None:
        gc.collect()
        gc.freeze()  # what exists now lasts, so the collector need not walk it again
        await run_until_stopped(self._jobs, {"site": self._pipeline.site.id}, self._making_progress, stop)

    def _figures(self) -> dict[str, Any]:
        latest = self._sensing and self._sensing.latest
        return self._solving.figures() | {
            "presence": latest and {"capability": latest.capability, "reason": latest.reason}
        }

    def _pipeline_problems(self) -> Iterator[Problem]:
        for notice in self._pipeline.notices.current():
            yield Problem.of(notice.code, notice.message, subject=notice.node)
        if not self._making_progress():
            yield Problem.of(
                "stalled", "a solve or the presence tracker hangs; restart lorafix", blocking=True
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
            footprint.release()
            await asyncio.sleep(self._sensing.period_s if self._sensing else TICK_S)
