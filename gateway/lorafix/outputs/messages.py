"""Node states, events and presence as MQTT payloads, and a position read back from one."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any, Self

from pydantic import AwareDatetime, ConfigDict, Field, field_serializer, model_validator

from lorafix.config.table import Id, Metres, Table
from lorafix.locate.position import Position, Status
from lorafix.outputs.payloads import position_fields, position_row
from lorafix.outputs.stamps import stamp
from lorafix.presence.types import Presence
from lorafix.site.model import Site
from lorafix.track.events import NodeEvent
from lorafix.track.state import NodeState

Payload = dict[str, Any]
_ALL_FIELDS = [field.name for field in fields(Position)]
_ZONE_FIELDS = ("zone", "zone_probability")  # these are sent even by a site without zones


def _message(node: NodeState, names: Sequence[str]) -> Payload:
    time = None if node.time_s is None else stamp(node.time_s)
    return position_row(node.position, names) | {"battery_percent": node.battery_percent, "time": time}


def presence_payload(presence: Presence) -> Payload:
    return presence.row() | {"time": stamp()}


class Messages:
    """The payloads of one site. A field to which the site gives no meaning is left out."""

    def __init__(self, site: Site) -> None:
        self._zone_names = {zone.id: zone.name or zone.id for zone in site.zones}
        self._floor_names = {floor.id: floor.name or floor.id for floor in site.floors}
        self._fields = (*position_fields(site, timed=True), *_ZONE_FIELDS)

    def position(self, node: NodeState) -> Payload:
        place, payload = node.position, _message(node, self._fields)
        payload |= {"name": node.name, "zone_name": self._zone_names.get(place.zone or "")}
        if place.zone is None:
            payload["zone_probability"] = None
        if "floor" in payload:
            payload["floor_name"] = self._floor_names.get(place.floor)
        return payload

    def event(self, event: NodeEvent) -> Payload:
        payload = {"event": event.kind, "node": event.node.id, "name": event.node.name}
        if event.zone is not None:
            payload |= {"zone": event.zone, "zone_name": self._zone_names.get(event.zone, event.zone)}
        if event.message is not None:
            payload["message"] = event.message
        return payload | {"time": stamp(event.time_s)}


class SavedPosition(Table):
    """The part of a position message that outlives a restart, in the state file and on the broker."""

    model_config = ConfigDict(extra="ignore")

    x: Metres | None = None
    y: Metres | None = None
    radius95: float | None = Field(None, ge=0)
    status: Status
    floor: Id | None = None
    floor_probability: float | None = Field(None, ge=0, le=1)
    zone: Id | None = None
    zone_probability: float | None = Field(None, ge=0, le=1)
    other_zone: Id | None = None
    on_site: bool | None = None
    moving: bool | None = None
    latitude: float | None = Field(None, ge=-90, le=90)
    longitude: float | None = Field(None, ge=-180, le=180)
    battery_percent: int | None = Field(None, ge=0, le=100)
    time: AwareDatetime

    @classmethod
    def of(cls, node: NodeState) -> Self:
        return cls.model_validate(_message(node, _ALL_FIELDS))

    def state(self, node_id: str) -> NodeState:
        position = Position(node_id, **self.model_dump(include=set(_ALL_FIELDS)))
        return NodeState(position, node_id, self.time.timestamp(), battery_percent=self.battery_percent)

    @field_serializer("time")
    def _as_published(self, time: AwareDatetime) -> str:
        return stamp(time.timestamp())

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if {value is None for value in (self.x, self.y, self.radius95)} != {self.status == "unlocated"}:
            raise ValueError("x, y and radius95 are null exactly when it is unlocated")
        return self
