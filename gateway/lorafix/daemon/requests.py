"""Commands, from the page or from `request/<action>`, where each is answered on `response/<action>`."""

import asyncio
import json
import logging
import math
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from lorafix.broker.client import Broker
from lorafix.broker.session import Message
from lorafix.broker.topics import Topics
from lorafix.errors import InputError
from lorafix.limits import MAX_ID_CHARS, MAX_MESSAGE_BYTES

MAX_WAITING = 32

Action = Callable[[Mapping[str, Any]], Awaitable[dict[str, Any]]]  # raises InputError

log = logging.getLogger(__name__)


class Requests:
    def __init__(self, broker: Broker, topics: Topics, actions: Mapping[str, Action]) -> None:
        self._broker, self._root, self._actions = broker, topics.root, actions
        self._waiting: asyncio.Queue[tuple[str, dict[str, Any]]] = asyncio.Queue(MAX_WAITING)
        self._left_retained: set[str] = set()
        broker.subscribe(f"{topics.root}/request/#", self._receive, mark_retained=True)

    async def perform(self, action: str, request: Mapping[str, Any]) -> dict[str, Any]:
        """Raises InputError for the requester's mistake, or a reason why it cannot be done."""
        self._require_known(action)
        try:
            return await self._actions[action](request)
        except InputError:
            raise
        except Exception as error:  # a request must not stop the daemon
            log.exception("a request failed", extra={"action": action})
            raise InputError(f"it failed ({error!r}); please report this, with the log") from error

    async def run(self, nodes_known: asyncio.Event) -> None:
        await nodes_known.wait()  # after a crash, a request may name a node that only the broker remembers
        while True:
            action, request = await self._waiting.get()
            try:
                self._answer(action, request, status="ok", data=await self.perform(action, request))
            except InputError as error:
                self._answer(action, request, status="error", error=str(error))

    def _receive(self, message: Message) -> None:
        action = message.topic.removeprefix(f"{self._root}/request").removeprefix("/")[:MAX_ID_CHARS]
        if self._clears(action, message):
            return
        request: dict[str, Any] = {}
        try:
            request = parse(message.payload)
            self._require_known(action)
            if message.retained:
                raise InputError("a retained request would run at every connect; publish it without retain")
            if self._waiting.full():
                raise InputError(f"{MAX_WAITING} requests are waiting; try again when they are answered")
            self._waiting.put_nowait((action, request))
        except InputError as error:
            self._answer(action, request, status="error", error=str(error))

    def _clears(self, action: str, message: Message) -> bool:
        """Whether it only removes a retained request. MQTT 3.1.1 does not mark such a message as retained."""
        if not message.payload and (message.retained or action in self._left_retained):
            self._left_retained.discard(action)
            return True
        if message.retained and action in self._actions and self._broker.status.version != "5":
            self._left_retained.add(action)
        return False

    def _require_known(self, action: str) -> None:
        if action not in self._actions:
            raise InputError(f"unknown action; the actions are {', '.join(self._actions)}")

    def _answer(self, action: str, request: Mapping[str, Any], **answer: object) -> None:
        if "transaction" in request:
            answer["transaction"] = request["transaction"]
        self._broker.send(f"{self._root}/response/{action}", answer)


def parse(payload: bytes) -> dict[str, Any]:
    """A JSON object with nothing nested in it; an empty payload is an empty one. Raises InputError."""
    if len(payload) > MAX_MESSAGE_BYTES:
        raise InputError(f"a request may hold at most {MAX_MESSAGE_BYTES} bytes")
    try:
        request = json.loads(payload.strip() or b"{}")
    except (ValueError, RecursionError):
        request = None
    if not isinstance(request, dict) or not all(map(_is_plain, request.values())):
        raise InputError('send nothing, or a JSON object of text and numbers, such as {"node": "7"}')
    return request


def _is_plain(value: object) -> bool:
    return math.isfinite(value) if isinstance(value, float) else not isinstance(value, list | dict)
