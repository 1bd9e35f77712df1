"""What outputs are told of untagged people: on a change, and on a slow heartbeat."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from lorafix.presence.types import Presence
from lorafix.track.events import Event

HEARTBEAT_S = 900.0
OCCUPIED_ABOVE, VACANT_BELOW = 0.7, 0.3
STEP_RADII = 0.5  # a person who has moved less is not published again


@dataclass(frozen=True, slots=True)
class PresenceChanged(Event):
    presence: Presence


@dataclass(frozen=True, slots=True)
class OccupancyChanged(Event):
    zone: str
    occupied: bool | None  # None: cannot tell
    probability: float | None


class PresenceReports:
    """Says which steps are worth an event."""

    def __init__(self) -> None:
        self._presence: PresenceChanged | None = None
        self._zones: dict[str, OccupancyChanged] = {}

    def events(
        self, time_s: float, presence: Presence, occupancy: Mapping[str, float | None]
    ) -> Iterator[Event]:
        last = self._presence
        if last is None or time_s - last.time_s >= HEARTBEAT_S or _differs(last.presence, presence):
            self._presence = PresenceChanged(time_s, presence)
            yield self._presence
        self._zones = {zone: sent for zone, sent in self._zones.items() if zone in occupancy}
        for zone, probability in occupancy.items():
            sent = self._zones.get(zone)
            threshold = VACANT_BELOW if sent and sent.occupied else OCCUPIED_ABOVE
            occupied = None if probability is None else probability > threshold
            if sent is None or time_s - sent.time_s >= HEARTBEAT_S or sent.occupied != occupied:
                self._zones[zone] = OccupancyChanged(time_s, zone, occupied, probability)
                yield self._zones[zone]


def _differs(old: Presence, new: Presence) -> bool:
    if (old.present, old.capability, old.reason) != (new.present, new.capability, new.reason):
        return True
    return len(old.people) != len(new.people) or any(
        a.floor != b.floor or math.dist((a.x, a.y), (b.x, b.y)) > STEP_RADII * b.radius95
        for a, b in zip(old.people, new.people, strict=True)
    )
