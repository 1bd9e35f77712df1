"""What happens to nodes and to the site. Outputs subscribe to these."""

from dataclasses import dataclass
from typing import Literal

from lorafix.site.model import Site
from lorafix.track.state import NodeState


@dataclass(frozen=True, slots=True)
class Event:
    time_s: float  # when it was found out, on the clock of `NodeState`


@dataclass(frozen=True, slots=True)
class PositionChanged(Event):
    """A position that is worth a message, heartbeats included."""

    node: NodeState


@dataclass(frozen=True, slots=True)
class AvailabilityChanged(Event):
    node: NodeState


@dataclass(frozen=True, slots=True)
class NodeEvent(Event):
    """One message of the `events` topic."""

    kind: Literal["zone_entered", "zone_left", "site_entered", "site_left", "anchor_moved", "node_lost"]
    node: NodeState
    zone: str | None = None
    message: str | None = None


@dataclass(frozen=True, slots=True)
class NodeForgotten(Event):
    node: str
    requested: bool  # by a user, who wants its history erased too; otherwise it was only long away


@dataclass(frozen=True, slots=True)
class SiteChanged(Event):
    """Sent first of all, and again whenever the site changes."""

    site: Site


class Output:
    """A subscriber. If either method raises, that is reported and the other outputs go on."""

    def handle(self, event: Event) -> None:
        """Called on the event loop, so it must not block. It ignores kinds that it does not know."""

    async def run(self) -> None:
        """Any work of its own, until cancelled. It loses nothing on the way out."""
