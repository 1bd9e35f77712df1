"""What each radio hears of a transmission."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from firmware_protocol import AirProfile
from lorafix.arrays import Floats
from lorafix.simulation.building import Building
from lorafix.simulation.motion import FloorPoint, on_floor
from lorafix.site.model import Point, Site

_NEAREST_M = 0.3  # about a wavelength, within which the path loss stops falling
_SHADOW_DISTANCE_M = 2.0  # moving a radio this far leaves 1/e of its links' shadowing
_BODY_WIDTH_M = 0.17  # the excess path at the edge of the first Fresnel zone: half a wavelength
CAPTURE_DB = 6.0  # a packet survives if it is this far above all that overlaps it
HIGHEST_SNR_DB = 10.0  # a LoRa receiver's estimate levels off


@dataclass(frozen=True)
class Conditions:
    """Log-distance path loss and the standard deviations around it. The defaults suggest an office."""

    loss_at_1m_db: float = 41.0
    exponent: float = 3.0
    shadowing_db: float = 4.0  # per link, the same both ways, fixed while neither end moves
    fading_db: float = 1.0  # per packet and receiver
    gain_db: float = 2.0  # per radio, sending and receiving alike
    body_db: float = 7.0  # the mean loss of a link with a person on its line of sight
    wall_db: float = 3.0  # at each edge of a zone
    floor_db: float = 16.0  # between one floor and the next

    def loss_db(self, building: Building, first: Floats, second: Floats) -> Floats:
        """The mean loss between places."""
        squared_m2 = np.maximum(building.squared_m2(first, second), _NEAREST_M**2)
        obstruction_db = building.obstruction_db(first, second, self.wall_db, self.floor_db)
        return self.loss_at_1m_db + 5 * self.exponent * np.log10(squared_m2) + obstruction_db


@dataclass(eq=False)
class Transmission:
    sender: int
    end_s: float
    power_dbm: Floats  # at each radio
    interference_mw: Floats  # at each radio; infinite where one was itself transmitting


class Decoding(NamedTuple):
    radio: int
    rssi_dbm: float  # whole dB, the signal alone
    snr_db: float


class Channel:
    """Radios are numbered by their row in `positions`, and all use one profile. `site` has the walls."""

    def __init__(
        self,
        positions: Floats,
        profile: AirProfile,
        conditions: Conditions,
        seed: int = 0,
        site: Site | None = None,
    ) -> None:
        self._profile, self._conditions = profile, conditions
        self._random = np.random.default_rng(seed)
        self._building = Building(site or Site())
        self._places = np.array([on_floor(tuple(place)) for place in positions], float)
        self._loss_db = conditions.loss_db(self._building, self._places[:, None], self._places)
        count = len(self._places)
        self._gain_db = self._random.normal(0, conditions.gain_db, count)
        shadowing_db = np.triu(self._random.normal(0, conditions.shadowing_db, (count, count)), 1)
        self._shadowing_db = shadowing_db + shadowing_db.T
        self._on_air: list[Transmission] = []

    def move(self, radio: int, to: FloorPoint) -> None:
        place = np.array(on_floor(to), float)
        step_m = math.sqrt(self._building.squared_m2(place, self._places[radio]))
        if step_m:
            kept = math.exp(-step_m / _SHADOW_DISTANCE_M)
            fresh_db = self._random.normal(0, self._conditions.shadowing_db, len(self._places))
            shadowing_db = kept * self._shadowing_db[radio] + math.sqrt(1 - kept**2) * fresh_db
            self._shadowing_db[radio] = self._shadowing_db[:, radio] = shadowing_db
            self._places[radio] = place
            loss_db = self._conditions.loss_db(self._building, place, self._places)
            self._loss_db[radio] = self._loss_db[:, radio] = loss_db

    def transmit(self, sender: int, size: int, now_s: float, body: Point | None = None) -> Transmission:
        """Start a packet of `size` bytes, with a person standing at `body`. Time must not run backwards."""
        power_dbm = self._power_dbm(sender, body)
        end_s = now_s + self._profile.airtime_s(size)
        started = Transmission(sender, end_s, power_dbm, np.zeros_like(power_dbm))
        started.interference_mw[sender] = np.inf
        self._on_air = [other for other in self._on_air if other.end_s > now_s]
        for other in self._on_air:
            for victim, culprit in (started, other), (other, started):
                victim.interference_mw += 10 ** (culprit.power_dbm / 10)
                victim.interference_mw[culprit.sender] = np.inf
        self._on_air.append(started)
        return started

    def receptions(self, transmission: Transmission) -> list[Decoding]:
        """Who decoded it. Ask at its `end_s` or later, when all that overlaps it has started."""
        power_dbm = transmission.power_dbm
        clear = 10 ** ((power_dbm - CAPTURE_DB) / 10) >= transmission.interference_mw
        radios = np.flatnonzero(clear & (power_dbm >= self._profile.sensitivity_dbm))
        heard_dbm = power_dbm[radios]
        snr_db = np.rint(4 * np.minimum(heard_dbm - self._profile.noise_floor_dbm, HIGHEST_SNR_DB)) / 4
        return list(map(Decoding, radios.tolist(), np.rint(heard_dbm).tolist(), snr_db.tolist()))

    def _power_dbm(self, sender: int, body: Point | None) -> Floats:
        conditions, places = self._conditions, self._places
        power_dbm: Floats = (
            (self._profile.tx_power_dbm - self._loss_db[sender] + self._gain_db[sender])
            + self._gain_db
            + self._shadowing_db[sender]
            + self._random.normal(0, conditions.fading_db, len(places))
        )
        if body is not None:
            to_body_m = np.sqrt(self._building.squared_m2(places, np.array(on_floor(body))))
            direct_m = np.sqrt(self._building.squared_m2(places, places[sender]))
            excess_m = to_body_m + to_body_m[sender] - direct_m
            loss_db = self._random.normal(conditions.body_db, conditions.body_db / 3, len(places))
            power_dbm -= loss_db * np.exp(-excess_m / _BODY_WIDTH_M)
        return power_dbm
