"""The broker as the rest of the daemon sees it: always there, and brought up to date on each connect."""

import asyncio
import contextlib
import json
import logging
import secrets
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from paho.mqtt.client import topic_matches_sub

from lorafix.broker.echoes import Echoes
from lorafix.broker.session import BrokerError, Message, Session
from lorafix.config.services import Mqtt
from lorafix.system.backoff import Backoff
from lorafix.system.problems import Problem

MAX_WAITING = 10_000  # events and forwarded frames; past this the oldest are dropped
LONGEST_RETRY_S = 5.0
STEADY_S = 10.0  # a connection shorter than this is a sign of a second client with our id
FAREWELL_S = 1.5
ONE_SOLVER = "check that no other gateway runs with this [site] id"
RETRY_REFUSED_S = 10.0  # the broker's access rules may be mended while we stay connected

Payload = Mapping[str, Any] | str | bytes
log = logging.getLogger(__name__)


@dataclass
class BrokerStatus:
    connected: bool = False
    problem: str | None = None
    reconnects: int = 0
    version: str | None = None  # of MQTT, on the latest connection


def _encoded(payload: Payload) -> bytes:
    if isinstance(payload, bytes):
        return payload
    return (payload if isinstance(payload, str) else json.dumps(payload, allow_nan=False)).encode()


class Broker:
    """While offline it keeps the latest payload of each retained topic, and nothing else.

    Without a `status_topic` it has no will and a client id of its own, as suits one that only subscribes.
    `table` is where the user finds the settings.
    """

    def __init__(self, settings: Mqtt, status_topic: str | None = None, table: str = "[mqtt]") -> None:
        self.status = BrokerStatus()
        self.connected = asyncio.Event()  # set at the first connection
        self.refused_filters: set[str] = set()
        self.on_lost: Callable[[], object] = lambda: None  # called once `problems` has the cause
        self._settings, self._status_topic, self._table = settings, status_topic, table
        self._session: Session | None = None
        self._handlers: dict[str, Callable[[Message], None]] = {}
        self._marking_retained: set[str] = set()
        self._refused: dict[str, str] = {}  # the broker's reason, by topic
        self._clearing: set[str] = set()  # retained topics that the broker has yet to agree to clear
        self._retained: dict[str, bytes] = {}
        self._unsent: dict[str, None] = {}  # retained topics, in order; one with no payload is to be cleared
        self._waiting: deque[tuple[str, bytes]] = deque(maxlen=MAX_WAITING)
        self._echoes = Echoes()
        self._losses = 0  # of the connection, since it was last steady

    def subscribe(
        self, topic_filter: str, handler: Callable[[Message], None], *, mark_retained: bool = False
    ) -> None:
        """Call before `run`. For `mark_retained`, see `Session.subscribe`."""
        self._handlers[topic_filter] = handler
        if mark_retained:
            self._marking_retained.add(topic_filter)

    def holds(self, topic: str) -> bool:
        return topic in self._retained

    def retain(self, topic: str, payload: Payload) -> None:
        encoded = _encoded(payload)
        if self._retained.get(topic) != encoded:
            self._retained[topic] = encoded
            self._unsent[topic] = None
            self._flush()

    def clear(self, topic: str) -> None:
        self._retained.pop(topic, None)
        self._clearing.add(topic)
        self._unsent[topic] = None
        self._flush()

    def send(self, topic: str, payload: Payload) -> None:
        """Not retained, and dropped while offline."""
        if self._session:
            self._waiting.append((topic, _encoded(payload)))
            self._flush()

    def republish(self) -> None:
        """Everything, with `online` last, so that nobody takes an earlier run's state for this one's."""
        self._unsent |= dict.fromkeys(self._retained)
        if self._status_topic:
            self._unsent.pop(self._status_topic, None)
            self._retained[self._status_topic], self._unsent[self._status_topic] = b"online", None
        self._flush()

    def problems(self) -> Iterator[Problem]:
        if problem := self.status.problem:
            yield Problem.of("broker_unavailable", problem, blocking=True, subject=problem)
        user = f"the user {self._settings.username}" if self._settings.username else "clients without a login"
        root = "/".join((self._status_topic or "").split("/")[:2])
        if self._refused:
            results = [topic for topic in self._refused if topic.endswith(("/position", "/frames"))]
            topic, others = next(iter(results or self._refused)), len(self._refused) - 1
            what = f"{topic} and {others} more" if others else topic
            cause = f"the broker refuses what is published on {what} ({self._refused[topic]})"
            fix = f"in the broker's ACL, let {user} write to {root}/#"
            yield Problem("publish_refused", cause, fix, blocking=bool(results))
        if self.refused_filters:
            cause = f"the broker refuses the subscription to {', '.join(sorted(self.refused_filters))}"
            fix = f"in the broker's ACL, let {user} subscribe and read"
            yield Problem("subscription_refused", cause, fix)
        elif self._echoes.missing():
            unconfirmed = self.status.version != "5"
            loss = "it may be dropping them" if unconfirmed else "requests may not arrive"
            cause = f"the broker does not send our own positions back, so {loss}"
            fix = f"in the broker's ACL, let {user} read and write {root}/#"
            yield Problem("no_echo", cause, fix, blocking=unconfirmed)
        if self.status.connected and self._unsteady:
            yield Problem("broker_unsteady", "the connection to the broker keeps dropping", ONE_SOLVER)

    async def run(self) -> None:
        """Stay connected. When cancelled, publish `offline` and leave."""
        backoff = Backoff(longest_s=LONGEST_RETRY_S)
        name = (self._status_topic or f"lorafix/{secrets.token_hex(6)}").removesuffix("/status")
        client_id = name.replace("/", "-")  # ACL patterns refuse a slash
        while True:
            try:
                session = await Session.open(self._settings, client_id, self._status_topic, self._table)
            except BrokerError as error:
                self.status.problem = str(error)
            else:
                steadying = asyncio.get_running_loop().call_later(STEADY_S, self._steady, backoff)
                problem = await self._serve(session)
                steadying.cancel()
                self._losses += 1
                if self._unsteady:
                    problem += f". If this keeps happening, {ONE_SOLVER}"
                self.status.problem = problem
                self.on_lost()
            await asyncio.sleep(backoff.next_s())

    @property
    def _unsteady(self) -> bool:
        """Two clients with one id throw each other off the broker in turn."""
        return self._losses > 2 and self._status_topic is not None

    def _steady(self, backoff: Backoff) -> None:
        backoff.reset()
        self._losses = 0

    async def _serve(self, session: Session) -> str:
        if self._losses < 2:
            log.info(
                "broker connected", extra={"host": self._settings.host, "port": self._settings.address[1]}
            )
        self._session, session.on_message, session.on_room = session, self._deliver, self._flush
        session.on_published, session.on_subscribed = self._published, self._subscribed
        self._subscribe(session, self._handlers)  # first, since another thread may act on `status`
        self.status.connected, self.status.problem, self.status.version = True, None, session.version
        self.status.reconnects += self.connected.is_set()
        retrying = asyncio.create_task(self._retry_refused(session), name="broker retries")
        try:
            self.republish()
            self.connected.set()
            return await session.until_lost()
        except asyncio.CancelledError:
            await self._leave(session)
            raise
        finally:
            retrying.cancel()
            session.abort()
            self._session, self.status.connected = None, False
            self._waiting.clear()
            self._unsent |= dict.fromkeys(self._clearing)
            self._refused.clear()
            self._echoes = Echoes()

    async def _leave(self, session: Session) -> None:
        """If the broker does not acknowledge in time, the will says `offline` instead."""
        if self._status_topic:
            self.retain(self._status_topic, "offline")
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(FAREWELL_S):
                while self._unsent or session.unacknowledged:  # noqa: ASYNC110 - once, and briefly
                    await asyncio.sleep(0.005)
            session.close()

    def _flush(self) -> None:
        while self._session and self._session.has_room:
            if self._unsent:
                topic = next(iter(self._unsent))
                del self._unsent[topic]
                self._echoes.sent(topic)
                self._session.publish(topic, self._retained.get(topic, b""), retain=True)
            elif self._waiting:
                self._session.publish(*self._waiting.popleft(), retain=False)
            else:
                return

    def _deliver(self, message: Message) -> None:
        if message.retained and message.topic in self._clearing:
            return  # it was removed while the broker was away
        if not message.retained and self._echoes.received(message.topic):
            self._unsent |= dict.fromkeys(self._echoes.missing())  # some of which are to be cleared
            self._echoes = Echoes()
            self.republish()
        for topic_filter, handler in self._handlers.items():
            if topic_matches_sub(topic_filter, message.topic):
                handler(message)

    def _subscribe(self, session: Session, filters: Iterable[str]) -> None:
        for topic_filter in filters:
            session.subscribe(topic_filter, mark_retained=topic_filter in self._marking_retained)

    def _subscribed(self, topic_filter: str, refusal: str | None) -> None:
        (self.refused_filters.add if refusal else self.refused_filters.discard)(topic_filter)

    def _published(self, topic: str, refusal: str | None) -> None:
        if refusal is None:
            self._refused.pop(topic, None)
            self._clearing.discard(topic)
            self._echoes.acknowledged(topic)
        elif len(self._refused) < MAX_WAITING:
            self._refused[topic] = refusal

    async def _retry_refused(self, session: Session) -> None:
        while True:
            await asyncio.sleep(RETRY_REFUSED_S)
            self._subscribe(session, self.refused_filters)
            self._unsent |= {t: None for t in self._refused if t in self._retained or t in self._clearing}
            if session.version != "5" and (missing := self._echoes.missing()):
                self._unsent[secrets.choice(missing)] = None  # if this one gets through, the rest follow
            self._flush()
