"""A synthetic room for tests and benchmarks, built on rays so that it shares no formula with the tracker.

A link is the sum of a direct ray and one by way of each reflector. A body dims any ray that it is near.
"""

import math

import numpy as np

from lorafix.presence.layout import PlacedNode
from lorafix.presence.tracker import PeopleTracker
from lorafix.readings.columns import Readings

WAVELENGTH_M = 0.345
BODY_DB = 8.0
BODY_WIDTH_M = 0.35


def ring(count, side_m, seed=0):
    """Nodes spread unevenly along the walls of a square."""
    along = (np.arange(count) + np.random.default_rng(seed).uniform(0, 0.5, count)) * 4 / count
    corners = np.array([0, 1, 1 + 1j, 1j, 0]) * side_m
    points = np.interp(along, np.arange(5), corners)
    return np.column_stack([points.real, points.imag])


def scattered(count, side_m, seed=0):
    return np.random.default_rng(seed).uniform(0, side_m, (count, 2))


def stroll(side_m, speed_m_s=1.0, seed=0):
    """A position for any time, on straight legs between random places."""
    places = np.random.default_rng(seed).uniform(0.1 * side_m, 0.9 * side_m, (2000, 2))
    times_s = np.append(0, np.linalg.norm(np.diff(places, axis=0), axis=1).cumsum()) / speed_m_s
    return lambda time_s: [tuple(np.interp(time_s, times_s, axis) for axis in places.T)]


def nobody(time_s):
    return []


def _dimming(start, end, bodies):
    """The amplitude left in rays between points given as complex numbers."""
    loss_db = np.zeros(np.broadcast(start, end).shape)
    for body in bodies:
        ray, offset = end - start + 1e-9, complex(*body) - start
        aside_m = np.abs(offset - (offset / ray).real.clip(0, 1) * ray)
        loss_db += BODY_DB * np.exp(-0.5 * (aside_m / BODY_WIDTH_M) ** 2)
    return 10 ** (-loss_db / 20)


class Room:
    """Drives a tracker. Every node beacons once each `interval_s`; `xy` and `alive` may be changed."""

    def __init__(
        self, xy, *, interval_s=1.0, fading_db=1.0, loss=0.1, reflectors=0, channels=1, seed=0, tracker=None
    ):
        self.xy, self.interval_s, self.fading_db, self.loss = np.array(xy, float), interval_s, fading_db, loss
        self.names = np.array([f"n{k}" for k in range(len(xy))], dtype=object)
        self.alive = np.ones(len(xy), dtype=bool)
        self.time_s = self.drift_db = 0.0
        self.random = np.random.default_rng(seed)
        low, high = self.xy.min(axis=0), self.xy.max(axis=0)
        self._reflectors = self.random.uniform(low, high, (reflectors, 2)) @ [1, 1j]
        self._wavelengths_m = WAVELENGTH_M * (1 + 0.01 * np.arange(channels))
        self.shadowing_db = self.random.normal(0, 3, (len(xy), len(xy)))
        self.shadowing_db += self.shadowing_db.T
        self._phase_s = self.random.uniform(0, interval_s, len(xy))
        self.tracker = tracker or PeopleTracker()
        self.tell()

    def tell(self, moving=(), radius_m=0.0):
        positions = dict(zip(self.names[self.alive], map(tuple, self.xy[self.alive]), strict=True))
        self.tracker.set_nodes({name: PlacedNode(*at, radius_m) for name, at in positions.items()}, moving)

    def move(self, node, to):
        self.xy[node] = to
        self.shadowing_db[node] = self.shadowing_db[:, node] = self.random.normal(0, 4, len(self.xy))

    def readings(self, step_s, bodies):
        """Move the clock on, and return what was heard."""
        rounds = [
            (time_s - self._phase_s) // self.interval_s for time_s in (self.time_s, self.time_s + step_s)
        ]
        self.time_s += step_s
        heard = np.outer((rounds[1] > rounds[0]) & self.alive, self.alive) & ~np.eye(len(self.xy), dtype=bool)
        tx, rx = np.nonzero(heard)
        rssi_dbm = self._rssi_dbm(tx, rx, bodies)
        link, channel = np.nonzero(self.random.random(rssi_dbm.shape) >= self.loss)
        time_s = np.full(len(link), self.time_s)
        return Readings.of(
            self.names, tx[link], rx[link], rssi_dbm[link, channel], channel=channel, time_s=time_s
        )

    def feed(self, readings):
        self.tracker.add(readings)
        return self.tracker.update(self.time_s)

    def tell_of_move(self, node):
        """As the tracker of nodes does: in transit, and then at rest."""
        self.tell(moving=[f"n{node}"])
        self.tell()

    def run(self, duration_s, people=nobody, step_s=None):
        """A (presence, true positions) for each step. `people` takes the time since the start of this run."""
        step_s, results = step_s or min(self.interval_s, 5.0), []
        for step in range(math.ceil(duration_s / step_s)):
            bodies = people(step * step_s)
            results.append((self.feed(self.readings(step_s, bodies)), bodies))
        return results

    def _rssi_dbm(self, tx, rx, bodies):
        points = self.xy @ [1, 1j]
        length_m = np.abs(points[tx] - points[rx])[:, None] + 0.1
        waves = -2j * np.pi / self._wavelengths_m
        field = _dimming(points[tx], points[rx], bodies)[:, None] * np.exp(waves * length_m) / length_m
        if len(self._reflectors):
            leg_m = np.abs(points[:, None] - self._reflectors)
            leg = _dimming(points[:, None], self._reflectors, bodies)[..., None] * np.exp(
                waves * leg_m[..., None]
            )
            echoes = leg[tx] * leg[rx] / (leg_m[tx] + leg_m[rx])[..., None]
            field += echoes.sum(axis=1) / math.sqrt(len(self._reflectors))
        level_db = self.shadowing_db[tx, rx][:, None] + self.drift_db - 30
        return np.rint(
            20 * np.log10(np.abs(field)) + level_db + self.random.normal(0, self.fading_db, field.shape)
        )


def errors_m(results):
    """From the first person reported to the first true one; NaN where nobody is reported."""
    return np.array(
        [
            math.dist((presence.people[0].x, presence.people[0].y), truth[0]) if presence.people else math.nan
            for presence, truth in results
        ]
    )


def share_present(results):
    return float(np.mean([presence.present is True for presence, _ in results]))
