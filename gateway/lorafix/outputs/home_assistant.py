"""Home Assistant device discovery: one device for the gateway, and one for each node and each zone."""

import contextlib
import json
import re
from typing import Any

from lorafix import VERSION
from lorafix.broker.client import Broker
from lorafix.broker.session import Message
from lorafix.broker.topics import Topics
from lorafix.config.services import HomeAssistant
from lorafix.outputs.payloads import position_fields
from lorafix.site.model import Site
from lorafix.track.events import Event, NodeForgotten, Output, PositionChanged, SiteChanged

Component = dict[str, Any]
_DIAGNOSTIC: Component = {"entity_category": "diagnostic"}
_NOISY: Component = _DIAGNOSTIC | {"enabled_by_default": False}
_METRES: Component = _NOISY | {"unit_of_measurement": "m"}
# A node's entities that only some sites call for, and the field of a position that each needs.
_NEEDS_FIELD = {"floor": "floor", "on_site": "on_site", "tracker": "latitude"}
# The templates read new or optional fields with `get`, since a retained position may be from before them.
_ROOM = "none if value_json.x is none else value_json.zone_name or 'elsewhere'"
_VERDICT_ATTRIBUTES = (
    "{% set verdict = value_json.get('verdict', {}) %}"
    "{{ {'cause': verdict.get('cause'), 'fix': verdict.get('fix')} | tojson }}"
)
_FLOOR_ATTRIBUTES = "{{ {'probability': value_json.get('floor_probability')} | tojson }}"
# Home Assistant warns of null coordinates, so a tracker without a place has none, and is unavailable.
_PLACED = "value_json is defined and value_json.get('latitude') is not none"
_TRACKER_ATTRIBUTES = (
    "{{ ({'latitude': value_json.latitude, 'longitude': value_json.longitude, "
    f"'gps_accuracy': value_json.radius95}} if {_PLACED} else {{}}) | tojson }}}}"
)


def _slug(text: str) -> str:
    """Letters, digits and hyphens only, and different for different texts."""
    return re.sub(r"[^A-Za-z0-9]", lambda found: f"-{ord(found[0]):x}-", text)


def _sensor(name: str, topic: str, value: str, options: Component | None = None) -> Component:
    """A null renders as `None`, which Home Assistant takes as unknown."""
    return {
        "platform": "sensor",
        "name": name,
        "state_topic": topic,
        "value_template": f"{{{{ {value} }}}}",
    } | (options or {})


def _flag(name: str, topic: str, value: str, options: Component) -> Component:
    state = f"none if ({value}) is none else 'ON' if ({value}) else 'OFF'"
    return _sensor(name, topic, state, {"platform": "binary_sensor"} | options)


def _occupancy(topic: str, key: str) -> Component:
    return _flag("Occupancy", topic, f"value_json.{key}", {"device_class": "occupancy"})


def _removal(platform: str) -> Component:
    """A component with nothing but its platform removes that entity."""
    return {"platform": platform}


class Discovery(Output):
    """While it is switched off it announces nothing, and removes what an earlier run announced."""

    def __init__(self, broker: Broker, site_id: str, settings: HomeAssistant, presence: bool) -> None:
        self._broker, self._topics = broker, Topics(site_id)
        self._enabled, self._id = settings.enabled, f"lorafix_{_slug(site_id)}"
        self._root = f"{settings.prefix}/device/{self._id}"
        self._zones: set[str] = set()
        self._presence = presence
        self._wanted: list[str] = []  # the keys of `_NEEDS_FIELD` that the site calls for
        self._ever_wanted: dict[str, None] = {}
        broker.subscribe(f"{self._root}/+/config", self._found)
        if self._enabled:
            broker.subscribe(f"{settings.prefix}/status", self._birth)

    def handle(self, event: Event) -> None:
        match event:
            case SiteChanged(site=site):
                self._announce_site(site)
            case PositionChanged(node=node):
                self._announce_node(node.id, node.name)
            case NodeForgotten(node=node_id):
                self._remove(f"node_{_slug(node_id)}")

    def _announce_site(self, site: Site) -> None:
        topics = self._topics
        fields = position_fields(site)
        self._wanted = [key for key, field in _NEEDS_FIELD.items() if field in fields]
        self._ever_wanted |= dict.fromkeys(self._wanted)
        verdict = {
            "device_class": "problem",
            "json_attributes_topic": topics.health,
            "json_attributes_template": _VERDICT_ATTRIBUTES,
        }
        components = {
            "nodes": _sensor("Nodes online", topics.health, "value_json.nodes.online", _DIAGNOSTIC),
            "problem": _flag(
                "Problem", topics.health, "not value_json.get('healthy', true)", _DIAGNOSTIC | verdict
            ),
            "warnings": _sensor("Warnings", topics.health, "value_json.warnings | length", _DIAGNOSTIC),
            "solve": _sensor(
                "Solve time", topics.health, "value_json.solve_ms", _NOISY | {"unit_of_measurement": "ms"}
            ),
        }
        if self._presence:
            components["occupancy"] = _occupancy(topics.presence, "present")
        self._announce("gateway", f"lorafix {site.id}", components)
        zones = site.zones if self._presence else ()
        for zone in zones:
            occupancy = _occupancy(topics.occupancy(zone.id), "occupied")
            self._announce(f"zone_{_slug(zone.id)}", zone.name or zone.id, {"occupancy": occupancy})
        for gone in self._zones - {zone.id for zone in zones}:
            self._remove(f"zone_{_slug(gone)}")
        self._zones = {zone.id for zone in zones}

    def _announce_node(self, node_id: str, name: str) -> None:
        topic = self._topics.position(node_id)
        battery = {"device_class": "battery", "unit_of_measurement": "%"}
        components = {
            "room": _sensor("Room", topic, _ROOM, {"icon": "mdi:floor-plan"}),
            "moving": _flag("Moving", topic, "value_json.get('moving')", {"device_class": "moving"}),
            "status": _sensor("Fix", topic, "value_json.status", _DIAGNOSTIC),
            "battery": _sensor("Battery", topic, "value_json.battery_percent", _DIAGNOSTIC | battery),
            "x": _sensor("X", topic, "value_json.x", _METRES),
            "y": _sensor("Y", topic, "value_json.y", _METRES),
            "radius": _sensor("Error radius", topic, "value_json.radius95", _METRES),
        }
        floor_attributes = {"json_attributes_topic": topic, "json_attributes_template": _FLOOR_ATTRIBUTES}
        optional = {
            "floor": _sensor(
                "Floor", topic, "value_json.get('floor_name')", {"icon": "mdi:stairs"} | floor_attributes
            ),
            "on_site": _flag("On site", topic, "value_json.get('on_site')", {"device_class": "presence"}),
            "tracker": {
                "platform": "device_tracker",
                "name": "Location",
                "source_type": "gps",
                "json_attributes_topic": topic,
                "json_attributes_template": _TRACKER_ATTRIBUTES,
                "availability": [
                    {"topic": self._topics.status},
                    {"topic": self._topics.availability(node_id)},
                    {"topic": topic, "value_template": f"{{{{ 'online' if {_PLACED} else 'offline' }}}}"},
                ],
            },
        }
        components |= {key: _removal(optional[key]["platform"]) for key in self._ever_wanted}
        components |= {key: optional[key] for key in self._wanted}
        self._announce(f"node_{_slug(node_id)}", name, components, self._topics.availability(node_id))

    def _announce(self, thing: str, name: str, components: dict[str, Component], *availability: str) -> None:
        if not self._enabled:
            return
        identifier = f"{self._id}_{thing}"
        device = {
            "identifiers": [identifier],
            "name": name,
            "manufacturer": "lorafix",
            "model": thing.partition("_")[0],
        }
        device |= {"sw_version": VERSION} if thing == "gateway" else {"via_device": f"{self._id}_gateway"}
        payload = {
            "device": device,
            "origin": {"name": "lorafix", "sw_version": VERSION},
            "availability": [{"topic": topic} for topic in (self._topics.status, *availability)],
            "availability_mode": "all",
            "components": {
                key: part | {"unique_id": f"{identifier}_{key}"} if len(part) > 1 else part
                for key, part in components.items()
            },
        }
        self._broker.retain(f"{self._root}/{thing}/config", payload)

    def _remove(self, thing: str) -> None:
        if self._enabled:
            self._broker.clear(f"{self._root}/{thing}/config")

    def _birth(self, message: Message) -> None:
        if message.payload == b"online" and not message.retained:
            self._broker.republish()

    def _found(self, message: Message) -> None:
        """Remove the devices and entities of an earlier run that the settings no longer call for."""
        if not message.retained:
            return
        is_node = message.topic.startswith(f"{self._root}/node_")
        if not self._enabled or not (is_node or self._broker.holds(message.topic)):
            self._broker.clear(message.topic)
            return
        unwanted = (
            _NEEDS_FIELD.keys() - self._wanted if is_node else set() if self._presence else {"occupancy"}
        )
        with contextlib.suppress(ValueError, LookupError, TypeError, RecursionError):  # it is not one of ours
            config = json.loads(message.payload)
            parts = config["components"]
            if stale := [key for key in unwanted if key in parts and "unique_id" in parts[key]]:
                parts |= {key: _removal(parts[key]["platform"]) for key in stale}
                self._broker.send(message.topic, config)
