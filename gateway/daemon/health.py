"""The `health` topic, which solving and forwarding gateways share."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from gateway import VERSION
from gateway.daemon.problems import Problems
from gateway.daemon.receivers import Receivers
from gateway.mqtt.broker import Broker
from gateway.reports.stamps import stamp

ROUTINE_S = 10.0  # news goes out at once, and running totals this often
STRANGERS_ONLY_AFTER = 20  # refused packets, with none accepted
ADVICE = {
    "bad_tag": "beacons are heard, but none carries this site's key; check [network] key on every node",
    "replay": "every beacon is refused as a replay; if nodes were flashed anew, forget each by request",
}


class Health:
    def __init__(
        self, topic: str, broker: Broker, receivers: Receivers, problems: Problems, now_s: float
    ) -> None:
        self._topic, self._broker, self._receivers, self._problems = topic, broker, receivers, problems
        self._started_s, self._sent_s = now_s, -math.inf
        self._news: object = None

    def payload(self, frames: Mapping[str, int], now_s: float) -> dict[str, Any]:
        return {
            "time": stamp(),
            "version": VERSION,
            "uptime_s": round(now_s - self._started_s),
            "radios": [asdict(radio.status) for radio in self._receivers.radios],
            "broker": asdict(self._broker.status),
            "frames": dict(frames),
            "warnings": [*self._receivers.problems(), *self._problems.messages()],
        }

    def publish(self, payload: Mapping[str, Any], now_s: float) -> None:
        frames = payload["frames"]
        if not frames["accepted"] and sum(frames.values()) >= STRANGERS_ONLY_AFTER:
            other = "nothing that the radio delivers can be read; check its kind and baud rate"
            self._problems.set("frames", ADVICE.get(max(frames, key=frames.get), other))
        else:
            self._problems.set("frames", None)
        news = (
            [payload.get(key) for key in ("radios", "broker", "nodes")],
            [payload.get("model") is None, (payload.get("presence") or {}).get("capability")],
            [outcome for outcome, count in frames.items() if count],
            len(payload["warnings"]),
        )
        if news != self._news or now_s - self._sent_s >= ROUTINE_S:
            self._news, self._sent_s = news, now_s
            self._broker.retain(self._topic, payload)
