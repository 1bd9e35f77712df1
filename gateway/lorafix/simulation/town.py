"""A LoRaWAN network in a town: gateways, sensors that stay put, and vans, of which some have GPS."""

import json
import math
from collections.abc import Iterator
from datetime import UTC, datetime

import numpy as np

from firmware_protocol import AirProfile
from lorafix.config.radios import UPLINK_TOPICS
from lorafix.readings.reading import Coordinates, Reception, Uplink
from lorafix.simulation.channel import HIGHEST_SNR_DB
from lorafix.simulation.motion import Touring, scatter
from lorafix.simulation.terrain import Terrain
from lorafix.site.geodesy import Origin
from lorafix.site.model import Point

ORIGIN = Origin(52.09, 5.12)
OUTLINE = np.array([(-2000.0, -1500.0), (2000.0, -1500.0), (2000.0, 1500.0), (-2000.0, 1500.0)])
GATEWAYS = (
    "Depot",
    "Water tower",
    "Harbour",
    "School",
    "Town hall",
    "Station",
    "Stadium",
    "Hospital",
    "Mill",
)
SENSORS = [f"{kind} {n}" for kind in ("Bin", "Meter", "Pump", "Parking") for n in range(1, 6)]
VANS, GPS_VANS = ("Van 1", "Van 2"), ("GPS van 1", "GPS van 2")
DEVICES = {f"70b3d57ed00000{k:02x}": name for k, name in enumerate((*SENSORS, *VANS, *GPS_VANS), 1)}
SENSOR_INTERVAL_S, VAN_INTERVAL_S, VAN_M_S = 15.0, 4.0, 25.0  # all quicker than life, to be worth watching
AT_1M_DBM, EXPONENT, GATEWAY_HEIGHT_M = -12.0, 3.4, 30.0
SHADOWING_DB, SHADOW_M, FADING_DB, GPS_M = 5.0, 400.0, 2.5, 5.0
POWER_STEPS_DB = (0, -2, -4, -6)  # that adaptive data rate chooses from


class Town:
    def __init__(self, seed: int = 0) -> None:
        seed = abs(seed)
        self._random = random = np.random.default_rng(seed)
        lattice = np.indices((3, 3)).reshape(2, -1).T - 1
        self._gateways = (0.8 * lattice + random.uniform(-0.15, 0.15, lattice.shape)) * OUTLINE[2]
        self._locations = [Coordinates(*at) for at in ORIGIN.to_degrees(self._gateways).tolist()]
        self._terrain = Terrain(len(GATEWAYS), SHADOW_M, SHADOWING_DB, (seed, 1))
        self._still = dict(zip(DEVICES, scatter(OUTLINE, len(SENSORS), (seed, 2)), strict=False))
        self._routes = {device: Touring(OUTLINE, VAN_M_S, (seed, 3, k)) for k, device in enumerate(DEVICES)}

    def truth(self, device: str, time_s: float) -> Coordinates:
        return Coordinates(*ORIGIN.to_degrees(self._place(device, time_s)).tolist())

    def uplinks(self) -> Iterator[tuple[float, Uplink]]:
        """For ever, in order of time from 0. Every device sends within its first few seconds."""
        due_s = {device: self._random.uniform(0, VAN_INTERVAL_S) for device in DEVICES}
        while True:
            device = min(due_s, key=due_s.__getitem__)
            if (uplink := self._uplink(device, due_s[device])).receptions:
                yield due_s[device], uplink
            interval_s = SENSOR_INTERVAL_S if device in self._still else VAN_INTERVAL_S
            due_s[device] += interval_s * self._random.uniform(0.9, 1.1)

    def _place(self, device: str, time_s: float) -> Point:
        return self._still.get(device) or self._routes[device](time_s)

    def _uplink(self, device: str, time_s: float) -> Uplink:
        xy, random, profile = np.array(self._place(device, time_s)), self._random, AirProfile()
        levels_dbm = (
            AT_1M_DBM
            + random.choice(POWER_STEPS_DB)
            - 5 * EXPONENT * np.log10(((self._gateways - xy) ** 2).sum(axis=1) + GATEWAY_HEIGHT_M**2)
            - self._terrain.loss_db(xy[None])[0]
            + random.normal(0, FADING_DB, len(GATEWAYS))
        )
        receptions = tuple(
            Reception(
                f"0016c001f15000{k + 1:02x}",
                level_dbm,
                math.floor(4 * min(level_dbm - profile.noise_floor_dbm, HIGHEST_SNR_DB)) / 4,
                GATEWAYS[k],
                self._locations[k],
            )
            for k, level_dbm in enumerate(levels_dbm.tolist())
            if level_dbm >= profile.sensitivity_dbm
        )
        name, fix = DEVICES[device], None
        if name in GPS_VANS:
            fix = Coordinates(*ORIGIN.to_degrees(xy + random.normal(0, GPS_M, 2)).tolist())
        return Uplink(device, receptions, name, fix=fix)


def chirpstack_message(uplink: Uplink) -> tuple[str, bytes]:
    """The topic and the event, with those of ChirpStack's fields that lorafix reads."""
    receptions = [
        {
            "gatewayId": gateway,
            "rssi": round(signal_dbm + 10 * math.log10(1 + 10 ** (-(snr_db or 0) / 10))),  # with the noise
            "snr": snr_db,
            "location": location and location._asdict(),
            "metadata": {"gateway_name": name},
        }
        for gateway, signal_dbm, snr_db, name, location in uplink.receptions
    ]
    event = {
        "time": datetime.now(UTC).isoformat(),
        "deviceInfo": {"deviceName": uplink.name, "devEui": uplink.device},
        "object": uplink.fix and uplink.fix._asdict(),
        "rxInfo": receptions,
    }
    topic = UPLINK_TOPICS["chirpstack"].format(application="demo", device=uplink.device)
    return topic, json.dumps(event).encode()
