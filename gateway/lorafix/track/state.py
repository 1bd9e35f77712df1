"""What is known of a node now. Every output reads this one form."""

from dataclasses import dataclass

from lorafix.locate.position import Position


@dataclass(frozen=True, slots=True)
class NodeState:
    """Times are Unix seconds in the daemon, and the file's own in `lorafix track`."""

    position: Position  # as last published; an offline node keeps it
    name: str
    time_s: float | None = None  # of the newest reading behind the position; None before the first
    online: bool | None = None  # None: neither heard nor timed out since the start
    last_seen_s: float | None = None
    battery_percent: int | None = None
    reason: str | None = None  # why it is unlocated, ambiguous or very uncertain

    @property
    def id(self) -> str:
        return self.position.node
