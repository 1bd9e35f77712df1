"""A short run of the daemon's own stages on what `check` hears, to give the daemon's own verdict."""

import secrets
import time
from collections.abc import Iterator, Sequence

from firmware_protocol import JITTER, KEY_BYTES
from lorafix.cli.setup import Finding, counted
from lorafix.cli.setup.listening import RadioCheck
from lorafix.config import Settings
from lorafix.config.radios import LorawanRadio, PacketRadio
from lorafix.daemon.outcomes import SiteCheck
from lorafix.limits import FEWEST_ANCHORS
from lorafix.locate.types import Options
from lorafix.track.pipeline import Pipeline

ENOUGH_ROUNDS = 3
ENOUGH_UPLINKS = 20
# These may only mean that `check` has not listened for long enough.
MAY_BE_PREMATURE = ("anchors_not_heard", "nothing_located")


class DryRun:
    """It publishes and stores nothing."""

    def __init__(self, settings: Settings) -> None:
        solver, self._settings = settings.solver, settings
        self._pipeline = Pipeline(
            settings.to_site(),
            time.monotonic,
            lambda event: None,
            options=Options(solver.method, solver.optimizer, solver.rssi_at_1m, solver.exponent),
            key=settings.network.key_bytes or secrets.token_bytes(KEY_BYTES),
        )
        self.ingest = self._pipeline.ingest
        # It is given no radios, so it leaves their silence to their own findings.
        self._outcomes = SiteCheck(self._pipeline, [], settings, time.monotonic)

    def findings(self, checks: Sequence[RadioCheck], listen_s: float) -> Iterator[Finding]:
        pipeline = self._pipeline
        pipeline.tick()
        solvable = self.ingest.readings and len(pipeline.site.anchors) >= FEWEST_ANCHORS
        if solvable and (job := pipeline.prepare(forced=True)):
            pipeline.finish(job, *job.run())
        heard = any(each.accepted for each in checks)
        lorawan = any(isinstance(radio, LorawanRadio) for radio in self._settings.radios)
        conclusive = len(checks) == len(self._settings.radios) and self._heard_enough(listen_s, lorawan)
        problems = self._outcomes.problems(patient=False)
        for problem in problems if heard or not lorawan else ():  # a server's anchors come with its uplinks
            doubtful = problem.code in MAY_BE_PREMATURE or (lorawan and problem.code == "too_few_anchors")
            if doubtful and not conclusive:
                text = f"in {listen_s:g} s, {problem.cause}; raise --listen to be sure"
                yield Finding("note", "health", text)
            else:
                yield Finding("FIX" if problem.blocking else "note", "health", problem.message)
        located = pipeline.solved[1].status.count("located") if pipeline.solved else 0
        if located and not any(problem.blocking for problem in problems):
            yield Finding("ok", "health", f"{counted(located, 'node')} can be located from what was heard")

    def _heard_enough(self, listen_s: float, lorawan: bool) -> bool:
        """Whether every node that is there should have been heard by now."""
        if lorawan:
            return self.ingest.frames["accepted"] >= ENOUGH_UPLINKS
        beacons = all(isinstance(radio, PacketRadio) for radio in self._settings.radios)
        if beacons and listen_s >= 2 * self._settings.beacon.interval_s * (1 + JITTER):
            return True
        return self.ingest.readings >= ENOUGH_ROUNDS * self._pipeline.window.links > 0
