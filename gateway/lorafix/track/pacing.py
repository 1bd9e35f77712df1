"""When a position is worth a message: when the last one no longer covers the belief."""

import math

from lorafix.locate.position import Position

HEARTBEAT_S = 900.0
HOUR_S = 3600.0
CORRECTIONS_UP_TO = 7  # messages in an hour; with four heartbeats and a change of zone, that makes twelve
SHIFT = 0.1  # of the radius: a smaller shift is not worth a message
WIDER, NARROWER = 1.1, 0.75  # nor is a radius between these shares of the last
FIRST_WAIT_S = 5.0  # from a node's first message to a correction of that least size
VAGUE = 3.0  # a last message with this many times the radius is always replaced
SMALLEST_RADIUS_M = 0.05  # a noiseless site would otherwise report millimetres


class LastMessage:
    """Of one node."""

    __slots__ = ("_recent_s", "sent", "sent_s")

    def __init__(self) -> None:
        self.sent: Position | None = None
        self.sent_s = -math.inf
        self._recent_s: list[float] = []  # when its messages were sent, since it last moved

    def due_s(self, new: Position, now_s: float) -> float:
        """When to publish `new`. Infinite if it can wait for the heartbeat."""
        old = self.sent
        if old is None or _discrete_state(old) != _discrete_state(new):
            return now_s
        if old.x is None or old.y is None or new.x is None or new.y is None:
            return math.inf
        shift_m = math.dist((old.x, old.y), (new.x, new.y))
        if new.status == "anchor":
            return now_s if shift_m else math.inf
        old_m, new_m = (max(row.radius95 or 0, SMALLEST_RADIUS_M) for row in (old, new))
        if shift_m > max(old_m, new_m) or old_m > VAGUE * new_m:
            return now_s
        covered = shift_m < SHIFT * new_m and NARROWER < new_m / old_m < WIDER
        if covered and (old.status, old.other_zone) == (new.status, new.other_zone):
            return math.inf
        if new.moving:
            return now_s
        recent = sum(now_s - time_s < HOUR_S for time_s in self._recent_s)
        if recent >= CORRECTIONS_UP_TO:
            return math.inf
        # The first, rough estimates must not use up the hour, so waits double. A larger change waits less.
        size = max(shift_m / new_m, abs(math.log(new_m / old_m)), SHIFT)
        return self.sent_s + FIRST_WAIT_S * 2.0 ** (recent - 1) * SHIFT / size

    def note(self, new: Position, now_s: float) -> None:
        self._recent_s = [] if new.moving else [*self._recent_s[1 - CORRECTIONS_UP_TO :], now_s]
        self.sent, self.sent_s = new, now_s


def _discrete_state(row: Position) -> tuple[object, ...]:
    """What is published at once whenever it changes."""
    return row.x is None, row.status == "anchor", row.floor, row.zone, row.on_site, row.moving
