"""A radio that listens to a simulated site, in real time."""

import asyncio
import math
from collections.abc import Mapping

import numpy as np

from firmware_protocol import MAX_NODE_ID, NodeConfig
from lorafix.arrays import Floats
from lorafix.config.radios import Air, Beaconing, SimulatedRadio, beacon_id, shared_slots
from lorafix.errors import InputError
from lorafix.simulation.motion import Carried, Walker, scatter
from lorafix.simulation.network import Route, Simulation
from lorafix.site.model import Point, Site, rectangle
from lorafix.sources.base import RadioStatus, Sink

_DEFAULT_SIDE_M = 20.0  # of the site, in a direction in which the anchors do not span it
_REST_ROUNDS = 40  # between one carry of the first moving node and the next
_AWAY_ROUNDS, _PRESENT_ROUNDS = 20, 200  # the walker starts away, so that the empty site can be learned
_SCATTERED, _ROAMING, _WALKER = range(3)  # independent streams from one seed


class Simulated:
    """Anchors with numeric ids beacon. `config.node` only listens, as does any anchor with another id.

    `first_counter` must exceed every counter that the gateway remembers from an earlier run.
    """

    def __init__(
        self,
        config: SimulatedRadio,
        air: Air,
        beacon: Beaconing,
        key: bytes,
        site: Site,
        first_counter: int = 0,
    ) -> None:
        self.status = RadioStatus("simulated", f"seed {config.seed}")
        try:
            template = NodeConfig(0, key, air.profile(), beacon.interval_s, beacon.slots)
            self.simulation = _simulation(config, template, site, first_counter)
        except ValueError as error:
            raise InputError(f"simulated radio: {error}") from error

    async def run(self, sink: Sink) -> None:
        clock = asyncio.get_running_loop().time
        start_s = clock() - self.simulation.now_s
        self.status.connected = True
        try:
            while True:
                event_s = self.simulation.next_event_s
                await asyncio.sleep(start_s + event_s - clock())
                for packet in self.simulation.run(event_s):
                    sink.packet(packet)
        finally:
            self.status.connected = False


def _box(anchors: Mapping[str, Point]) -> Floats:
    points = np.array(list(anchors.values()) or [(0.0, 0.0)])
    low, size = points.min(axis=0), np.ptp(points, axis=0)
    return np.array(rectangle(*low, *low + np.where(size > 0, size, _DEFAULT_SIDE_M)))


def _simulation(config: SimulatedRadio, template: NodeConfig, site: Site, counter: int) -> Simulation:
    """Nodes go to the floors in turn, unless the site names the floor of one."""
    anchors = {name: (*xy, site.nodes[name].floor or 0) for name, xy in site.anchors.items()}
    outlines = [np.array(floor.outline) if floor.outline else _box(site.anchors) for floor in site.floors]
    seed, interval_s = abs(config.seed), template.interval_s
    numbers = {name: number for name in (*anchors, config.node) if (number := beacon_id(name)) is not None}
    beaconing = {name: number for name, number in numbers.items() if name != config.node}
    nodes: dict[int, Route] = {number: anchors[name] for name, number in beaconing.items()}
    places = [scatter(outline, 1 + config.nodes, (seed, _SCATTERED, k)) for k, outline in enumerate(outlines)]
    receivers: dict[str, Route] = {config.node: places[0][0]}
    receivers |= {name: at for name, at in anchors.items() if name not in beaconing}

    ids = _free_ids(config.nodes, list(nodes), set(numbers.values()), template.slots)
    for order, node in enumerate(ids):
        period_s = _REST_ROUNDS * interval_s * math.sqrt(1 + order)  # so that they move at different times
        named = site.nodes[str(node)].floor if str(node) in site.nodes else None
        floor = order % len(outlines) if named is None else named
        nodes[node] = (*places[floor][1 + order], floor)
        if order < config.moving and not named:
            above = outlines[1:] if named is None else []
            nodes[node] = Carried(outlines[0], period_s, (seed, _ROAMING, order), above)
    walker = Walker(outlines[0], _AWAY_ROUNDS * interval_s, _PRESENT_ROUNDS * interval_s, (seed, _WALKER))
    person = walker if config.walker else None
    return Simulation(template, nodes, receivers, site=site, walker=person, seed=seed, first_counter=counter)


def _free_ids(count: int, beaconing: list[int], taken: set[int], slots: int) -> list[int]:
    """The lowest unused ids, each in a time slot of its own if there are slots."""
    period = slots or MAX_NODE_ID + 1
    used = {node % period for node in beaconing}
    if shared_slots(beaconing, slots):
        raise ValueError(f"two anchors share a time slot; their ids must differ modulo beacon.slots, {slots}")
    ids: list[int] = []
    for node in range(1, MAX_NODE_ID + 1):
        if len(ids) == count:
            return ids
        if node not in taken and node % period not in used:
            ids.append(node)
            used.add(node % period)
    raise ValueError(
        f"{len(beaconing) + count} nodes need as many time slots; raise beacon.slots from {slots}"
    )
