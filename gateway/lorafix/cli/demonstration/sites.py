"""The configs of the two demos."""

from typing import Any

import tomlkit

from lorafix.site.model import rectangle

WIDTH_M, DEPTH_M = 18, 12
FLOORS = {"ground": "Ground floor", "upper": "Upper floor"}
ANCHORS = {
    "ground": {
        "South-west": (0, 0),
        "South": (9, 0),
        "South-east": (18, 0),
        "North-east": (18, 12),
        "North": (9, 12),
        "North-west": (0, 12),
    },
    "upper": {
        "Lab corner": (0, 0),
        "Store corner": (18, 0),
        "Library corner": (18, 12),
        "Lounge corner": (0, 12),
    },
}
ROOMS = {  # left, bottom, right and top
    "ground": {
        "Workshop": (0, 0, 10, 6),
        "Kitchen": (10, 0, 18, 6),
        "Meeting room": (0, 6, 7, 12),
        "Office": (7, 6, 18, 12),
    },
    "upper": {
        "Lab": (0, 0, 11, 6),
        "Store": (11, 0, 18, 6),
        "Lounge": (0, 6, 8, 12),
        "Library": (8, 6, 18, 12),
    },
}
CARRIED = ("Toolbox", "Laptop")
THINGS = (*CARRIED, "Trolley", "Projector", "Printer", "Ladder", "First aid", "Plant", "Scanner", "Keys")
GROUNDED = ("Trolley", "Printer", "Ladder", "Plant")  # so that enough links cross the floor where one walks
SLOT_S = 0.0875


def office(mqtt_port: int, web_port: int, seed: int) -> str:
    nodes: list[dict[str, Any]] = [
        {"name": name, "position": xy, "floor": floor}
        for floor, anchors in ANCHORS.items()
        for name, xy in anchors.items()
    ]
    nodes += [{"name": name, "floor": "ground"} if name in GROUNDED else {"name": name} for name in THINGS]
    radio = {"kind": "simulated", "seed": seed, "nodes": len(THINGS), "moving": len(CARRIED), "walker": True}
    return _config(
        mqtt_port,
        web_port,
        site={"id": "demo", "outline": rectangle(0, 0, WIDTH_M, DEPTH_M)},
        # The band without a duty cycle, in time slots, is fast enough to follow a person.
        air={"frequency_mhz": 869.85, "bandwidth_khz": 250, "tx_power_dbm": 7},
        beacon={"interval_s": round(SLOT_S * len(nodes), 2), "slots": len(nodes)},
        presence={"enabled": True},
        radios=[radio],
        floors=[{"id": floor, "name": name} for floor, name in FLOORS.items()],
        nodes=[*({"id": k, **node} for k, node in enumerate(nodes, 1)), {"id": "gateway", "name": "Gateway"}],
        zones=[
            {"id": name.split()[0].lower(), "name": name, "floor": floor, "polygon": rectangle(*box)}
            for floor, rooms in ROOMS.items()
            for name, box in rooms.items()
        ],
    )


def town(mqtt_port: int, web_port: int) -> str:
    """The gateways and their places come from the messages."""
    return _config(mqtt_port, web_port, site={"id": "demo"}, radios=[{"kind": "chirpstack"}])


def _config(mqtt_port: int, web_port: int, **tables: object) -> str:
    ports = {"mqtt": {"port": mqtt_port}, "web": {"port": web_port}}
    return tomlkit.dumps({**ports, "solver": {"interval_s": 2}, "log": {"level": "warning"}, **tables})
