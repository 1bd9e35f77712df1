"""Checks through the broker. With an id of its own and no will, they evict nobody and publish nothing."""

import contextlib
import secrets

from pydantic import BaseModel, ValidationError

from lorafix.broker.session import BrokerError, Session
from lorafix.broker.topics import Topics
from lorafix.cli.setup import Finding
from lorafix.cli.setup.listening import until
from lorafix.config import Settings
from lorafix.daemon.lock import read_note
from lorafix.sources.base import RadioStatus
from lorafix.system.storage import state_directory

RETAINED_S = 0.5  # for the broker to send what it holds, once it has confirmed the subscriptions
CONFIRMED_S = 5.0


class _Reported(BaseModel):
    cause: str
    fix: str | None = None
    blocking: bool = False


class RunningDaemon(BaseModel):
    """What `check` uses of a daemon's `health`. Release 0.1.0 gives only radios and warnings."""

    radios: list[RadioStatus]
    warnings: list[str] = []
    problems: list[_Reported] | None = None
    verdict: dict[str, str | None] = {}

    def findings(self) -> list[Finding]:
        """Its own verdict, since it has been listening for longer than `check` can."""
        findings = [
            Finding("ok", "radio", f"the running lorafix reports {radio.source} as connected")
            for radio in self.radios
            if radio.connected
        ]
        problems = self.problems
        if problems is None:
            faults = [radio.problem for radio in self.radios if radio.problem]
            problems = [_Reported(cause=text, blocking=text in faults) for text in {*faults, *self.warnings}]
        for problem in problems:
            text = "; ".join(filter(None, (problem.cause, problem.fix)))
            findings.append(Finding("FIX" if problem.blocking else "note", "health", text))
        if self.verdict.get("state") == "starting":
            findings.append(Finding("note", "health", f"the running lorafix is {self.verdict.get('cause')}"))
        elif not problems:
            findings.append(Finding("ok", "health", "the running lorafix finds nothing wrong"))
        return findings


async def check_broker(settings: Settings) -> tuple[Finding, RunningDaemon | None]:
    """Log in, and find out whether a daemon is running this site, even one that the broker shuts out."""
    daemon = _parsed(read_note(state_directory(), settings.site.id))
    try:
        session = await Session.open(settings.mqtt, f"lorafix-check-{secrets.token_hex(4)}")
    except BrokerError as error:
        return Finding("FIX", "broker", str(error)), daemon
    with contextlib.closing(session):
        daemon = daemon or await _running_daemon(session, settings)
    return Finding("ok", "broker", "{}:{} accepts us".format(*settings.mqtt.address)), daemon


async def _running_daemon(session: Session, settings: Settings) -> RunningDaemon | None:
    """Its will sets the status to `offline`, so `online` is never left over from an earlier run."""
    topics = Topics(settings.site.id)
    status, health = topics.status, topics.health
    if (forwarders := settings.packet_radios) and not settings.solver.enabled:
        status, health = (topics.gateway(forwarders[0].node, leaf) for leaf in ("status", "health"))
    held: dict[str, bytes] = {}
    session.on_message = lambda message: held.update({message.topic: message.payload})
    session.subscribe(status)
    session.subscribe(health)
    await until(lambda: not session.unacknowledged, CONFIRMED_S)
    await until(lambda: len(held) == 2, RETAINED_S)
    return _parsed(held.get(health, b"")) if held.get(status) == b"online" else None


def _parsed(health: bytes) -> RunningDaemon | None:
    try:
        return RunningDaemon.model_validate_json(health)
    except ValidationError:
        return None
