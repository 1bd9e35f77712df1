"""Whether our positions come back on our own subscription.

MQTT has no word for a message that an ACL keeps from a reader, and 3.1.1 none for a refused publish.
"""

import math
import time

ECHO_S = 10.0  # from the broker's acknowledgement


class Echoes:
    """Of one connection. Topics other than positions are ignored."""

    def __init__(self) -> None:
        self._due_s: dict[str, float] = {}  # by topic; infinite until it is acknowledged

    def sent(self, topic: str) -> None:
        if topic.endswith("/position"):
            self._due_s.setdefault(topic, math.inf)

    def acknowledged(self, topic: str) -> None:
        if topic in self._due_s:  # the echo may have come first
            self._due_s[topic] = min(self._due_s[topic], time.monotonic() + ECHO_S)

    def received(self, topic: str) -> bool:
        """Whether this echo was overdue, which is a sign that the broker's ACL has been mended."""
        return self._due_s.pop(topic, math.inf) < time.monotonic()

    def missing(self) -> list[str]:
        now_s = time.monotonic()
        return [topic for topic, due_s in self._due_s.items() if due_s < now_s]
