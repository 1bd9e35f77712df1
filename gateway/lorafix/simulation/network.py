"""Nodes that run the real node logic on a simulated channel, and receivers that hear them."""

import heapq
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from firmware_protocol import Node, NodeConfig, decode_beacon
from lorafix.readings.reading import Packet
from lorafix.simulation.channel import Channel, Conditions, Transmission
from lorafix.simulation.motion import FloorPoint, on_floor
from lorafix.site.model import Point, Site

Route = FloorPoint | Callable[[float], FloorPoint]  # fixed, or a function of time such as Carried

_BATTERY_LIFE_S = 2 * 365 * 86_400


class Simulation:
    """Time starts at 0 and passes only in `run`. The same arguments and calls give the same packets.

    Every node takes the settings of `template` under its own id, and counts from `first_counter`.
    In `truth` and `carry`, nodes and receivers alike go by their ids as text.
    `site` gives the floors, and the zones whose edges are walls.
    """

    def __init__(
        self,
        template: NodeConfig,
        nodes: Mapping[int, Route],
        receivers: Mapping[str, Route],
        *,
        site: Site | None = None,
        conditions: Conditions | None = None,
        walker: Callable[[float], Point | None] | None = None,
        seed: int = 0,
        first_counter: int = 0,
    ) -> None:
        self.now_s = 0.0
        self._key, self._slotted = template.key, bool(template.slots)
        self._walker = walker
        self._names, self._routes = [*map(str, nodes), *receivers], [*nodes.values(), *receivers.values()]
        if len(set(self._names)) < len(self._names):
            raise ValueError("a receiver has the id of a node")
        self._moving = [index for index, route in enumerate(self._routes) if callable(route)]
        places = np.array([self._place(index) for index in range(len(self._names))])
        self._channel = Channel(places, template.profile, conditions or Conditions(), seed, site)
        boot = partial(Node, counter=first_counter, reserve=lambda counter: None, now_s=0.0, seed=seed)
        self._nodes = [boot(replace(template, node=node)) for node in nodes]
        self._due_s = np.array([node.due_s for node in self._nodes])
        self._on_air: list[tuple[float, int, bytes, Transmission]] = []  # a heap, by the time each ends

    def truth(self) -> dict[str, Point]:
        """Where every node and receiver is now."""
        return {name: self._place(index)[:2] for index, name in enumerate(self._names)}

    def walker(self) -> Point | None:
        """Where the person is, if there is one on the site."""
        return self._walker(self.now_s) if self._walker else None

    def carry(self, name: str, to: FloorPoint) -> None:
        """Put a node or receiver somewhere else, at once and for good."""
        index = self._names.index(name)
        self._routes[index] = to
        self._channel.move(index, to)

    @property
    def next_event_s(self) -> float:
        """Nothing happens before this time."""
        return min(float(self._due_s.min(initial=math.inf)), self._on_air[0][0] if self._on_air else math.inf)

    def run(self, until_s: float) -> Iterator[Packet]:
        """Let time pass, as the iterator is consumed, and yield what the receivers hear at `now_s`."""
        while (event_s := self.next_event_s) <= until_s:
            self.now_s = max(self.now_s, event_s)
            if self._on_air and self._on_air[0][0] == event_s:
                yield from self._deliver(*heapq.heappop(self._on_air)[2:])
            else:
                self._transmit(int(self._due_s.argmin()))
        self.now_s = max(self.now_s, until_s)

    def _place(self, index: int) -> tuple[float, float, float]:
        route = self._routes[index]
        return on_floor(route(self.now_s) if callable(route) else route)

    def _transmit(self, index: int) -> None:
        battery_percent = max(0, round(100 - 100 * self.now_s / _BATTERY_LIFE_S))
        packet = self._nodes[index].beacon(self.now_s, battery_percent)
        self._due_s[index] = self._nodes[index].due_s
        if packet is not None:
            for moving in self._moving:
                self._channel.move(moving, self._place(moving))
            transmission = self._channel.transmit(index, len(packet), self.now_s, self.walker())
            heapq.heappush(self._on_air, (transmission.end_s, index, packet, transmission))

    def _deliver(self, packet: bytes, transmission: Transmission) -> list[Packet]:
        beacon, heard = decode_beacon(packet, self._key), []
        for index, rssi_dbm, snr_db in self._channel.receptions(transmission):
            if index < len(self._nodes):
                self._nodes[index].hear_decoded(beacon, len(packet), rssi_dbm, snr_db, self.now_s)
                if self._slotted:
                    self._due_s[index] = self._nodes[index].due_s
            else:
                heard.append(Packet(packet, self._names[index], rssi_dbm, snr_db))
        return heard
