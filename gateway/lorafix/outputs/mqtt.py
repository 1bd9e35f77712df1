"""The topics of nodes, people and zones, and `events`."""

from lorafix.broker.client import Broker
from lorafix.broker.topics import Topics
from lorafix.outputs.messages import Messages, presence_payload
from lorafix.outputs.stamps import stamp
from lorafix.presence.events import OccupancyChanged, PresenceChanged
from lorafix.site.model import Site
from lorafix.track import events


class MqttOutput(events.Output):
    def __init__(self, broker: Broker, topics: Topics) -> None:
        self._broker, self._topics = broker, topics
        self._messages = Messages(Site())
        self._zones: set[str] = set()  # that have a retained message

    def handle(self, event: events.Event) -> None:
        broker, topics = self._broker, self._topics
        match event:
            case events.SiteChanged(site=site):
                self._messages = Messages(site)
                for gone in self._zones - {zone.id for zone in site.zones}:
                    self._zones.remove(gone)
                    broker.clear(topics.occupancy(gone))
            case events.PositionChanged(node=node):
                broker.retain(topics.position(node.id), self._messages.position(node))
            case events.AvailabilityChanged(node=node):
                broker.retain(topics.availability(node.id), "online" if node.online else "offline")
            case events.NodeEvent():
                broker.send(topics.events, self._messages.event(event))
            case events.NodeForgotten(node=node_id):
                broker.clear(topics.position(node_id))
                broker.clear(topics.availability(node_id))
            case PresenceChanged(presence=presence):
                broker.retain(topics.presence, presence_payload(presence))
            case OccupancyChanged(zone=zone, occupied=occupied, probability=probability):
                self._zones.add(zone)
                payload = {"occupied": occupied, "probability": probability and round(probability, 3)}
                broker.retain(topics.occupancy(zone), payload | {"time": stamp()})
