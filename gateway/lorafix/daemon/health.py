"""The `health` payload and topic, which solving and forwarding gateways share."""

import asyncio
import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from lorafix import VERSION
from lorafix.broker.client import Broker
from lorafix.outputs.stamps import stamp
from lorafix.sources.base import RadioStatus
from lorafix.system.problems import Problem, Problems, Verdict

PERIOD_S, CPU_SHARE = 1.0, 0.02
ROUTINE_S = 10.0  # news goes out at once, and running totals this often
RECOVERIES_APART_S = 600.0  # in the log, which a fault that comes and goes must not fill


class Health:
    """`figures` gives `frames` and the gateway's other counts, and `waiting_for` what its start lacks."""

    def __init__(
        self,
        topic: str,
        broker: Broker,
        radios: Sequence[RadioStatus],
        problems: Problems,
        figures: Callable[[], Mapping[str, Any]],
        waiting_for: Callable[[], str | None],
    ) -> None:
        # Given the payload while the broker may not pass it on, and then None.
        self.on_undelivered: Callable[[dict[str, Any] | None], None] = lambda payload: None
        self._topic, self._broker, self._radios = topic, broker, radios
        self._problems, self._figures, self._waiting_for = problems, figures, waiting_for
        self._started_s, self._sent_s = time.monotonic(), -math.inf
        self._found: list[Problem] = []
        self._verdict = Verdict.of([], "the broker")
        self._failed = False  # and the log has not yet said that it is over
        self._recovered_s = -math.inf
        self._news: object = None
        broker.on_lost = problems.current  # which logs the cause, though it may be over by our next look

    def payload(self) -> dict[str, Any]:
        """With the verdict of the last second or so."""
        return {
            "time": stamp(),
            "version": VERSION,
            "uptime_s": round(time.monotonic() - self._started_s),
            "healthy": self._verdict.state != "failing",
            "verdict": self._verdict._asdict(),
            "problems": [
                {"code": p.code, "cause": p.cause, "fix": p.fix or None, "blocking": p.blocking}
                for p in self._found
            ],
            "warnings": [problem.message for problem in self._found],
            "radios": [asdict(radio) for radio in self._radios],
            "broker": asdict(self._broker.status),
            **self._figures(),
        }

    async def run(self) -> None:
        """Once a second, or less often where many nodes make it costly."""
        while True:
            began_s = time.thread_time()
            self._update()
            await asyncio.sleep(max(PERIOD_S, min((time.thread_time() - began_s) / CPU_SHARE, ROUTINE_S)))

    def _update(self) -> None:
        """Judge, and publish if it is news or due."""
        self._found = self._problems.current()
        self._verdict = Verdict.of(
            self._found, self._waiting_for() if self._broker.status.connected else "the broker"
        )
        payload, now_s = self.payload(), time.monotonic()
        self._failed |= self._verdict.state == "failing"
        working = self._verdict.state in ("ok", "warning")
        if self._failed and working and now_s - self._recovered_s >= RECOVERIES_APART_S:
            self._failed, self._recovered_s = False, now_s
            self._problems.log_recovery()
        news = (
            [payload.get(key) for key in ("radios", "broker", "nodes")],
            [payload.get("model") is None, (payload.get("presence") or {}).get("capability")],
            [outcome for outcome, count in payload["frames"].items() if count],
            [self._verdict.state, *(problem.code for problem in self._found)],
        )
        if news != self._news:
            self.on_undelivered(payload if any(self._broker.problems()) else None)
        if news != self._news or now_s - self._sent_s >= ROUTINE_S:
            self._news, self._sent_s = news, now_s
            self._broker.retain(self._topic, payload)
