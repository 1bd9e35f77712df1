"""Airtime, the lawful pace, and what collisions cost."""

import math
from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from firmware_protocol import DEFAULT_BEACON_BYTES, GUARD_MS, beacon_bytes
from lorafix.arrays import Floats
from lorafix.simulation.channel import CAPTURE_DB
from lorafix.simulation.planning.layout import Design

TOLERABLE_LOSS = 0.1
LONGEST_INTERVAL_S = 1_000_000  # that is considered as a remedy for loss
SAMPLED_LINKS = 40_000
MOST_SAMPLED_NODES = 600


@dataclass(frozen=True)
class Traffic:
    beacon_bytes: int  # of a node that reports all it can hear; a tag's where only anchors listen
    airtime_s: float
    duty_cycle: float  # the sub-band's limit
    shortest_interval_s: float  # that a node accepts, which is the lawful one for a full beacon
    interval_s: float
    neighbours: float  # that a listener hears, on average
    collision_loss: float  # the share of receptions lost at `interval_s`
    quiet_interval_s: float  # the shortest lawful one whose loss is tolerable
    slotted_interval_s: float  # the shortest lawful one with a time slot for each node, and so no loss


def _interferers(design: Design) -> tuple[Floats, float]:
    """The share of other nodes strong enough to spoil each of some heard links, and the share heard."""
    random, conditions = np.random.default_rng(0), design.conditions
    scatter_db = math.hypot(conditions.shadowing_db, conditions.fading_db)
    count = min(design.nodes, MOST_SAMPLED_NODES)
    shares, layouts = [], min(math.ceil(SAMPLED_LINKS / count**2), 100)
    for _ in range(layouts):
        sample = random.permutation(design.nodes)[:count]
        sample[0] = sample[0] if design.listens[sample].any() else 0
        xy = design.layout(random)[sample]
        gain_db = random.normal(0, conditions.gain_db, count)
        margin_db = design.margin_db(xy[:, None], xy) + gain_db + gain_db[:, None]
        margin_db += random.normal(0, scatter_db, margin_db.shape)
        from_others_db = np.sort(margin_db[~np.eye(count, dtype=bool)].reshape(count, -1))
        for receiver in from_others_db[design.listens[sample]]:
            weaker = np.searchsorted(receiver, receiver[receiver >= 0] - CAPTURE_DB)
            shares.append((count - 2 - weaker) / (count - 2))
    interferers = np.concatenate(shares)
    return interferers[:: len(interferers) // SAMPLED_LINKS + 1], len(interferers) / (
        len(shares) * (count - 1)
    )


def _size(neighbours: float) -> int:
    return min(beacon_bytes(round(neighbours)), DEFAULT_BEACON_BYTES)


def predict_traffic(design: Design, interval_s: float, slots: int = 0) -> Traffic:
    """At this interval, or the shortest lawful one if that is longer. With no `slots`, beacons are jittered.

    Raises ValueError if the air profile is unlawful, or if nodes would have to share time slots.
    """
    profile, listeners = design.profile, design.nodes - design.tags
    if 0 < slots < listeners:
        raise ValueError(f"{listeners} nodes cannot share {slots} time slots; raise [beacon] slots")
    shortest_s = math.ceil(100 * profile.shortest_interval_s(DEFAULT_BEACON_BYTES)) / 100
    interferers, heard = _interferers(design)
    neighbours = heard * (design.nodes - 1)

    tag_share = design.tags / design.nodes
    reported = 0 if listeners == len(design.anchors) else neighbours

    def loss(interval_s: float) -> float:
        lost = 0.0
        for _ in range(
            3 if len(interferers) else 0
        ):  # a lost reading is not reported, which shortens beacons
            airtimes_s = profile.airtime_s(_size(neighbours * (1 - lost))), profile.airtime_s(_size(0))
            overlap = min(2 * (airtimes_s[0] * (1 - tag_share) + airtimes_s[1] * tag_share) / interval_s, 1.0)
            lost = 1 - (1 - overlap) * float(np.mean((1 - overlap * interferers) ** (design.nodes - 2)))
        return lost

    intervals_s = range(math.ceil(shortest_s), LONGEST_INTERVAL_S)
    quiet_s = intervals_s.start + bisect_left(intervals_s, True, key=lambda s: loss(s) <= TOLERABLE_LOSS)

    slotted_bytes = min(beacon_bytes(round(neighbours), slotted=True), DEFAULT_BEACON_BYTES)
    return Traffic(
        beacon_bytes=_size(reported),
        airtime_s=profile.airtime_s(_size(reported)),
        duty_cycle=profile.sub_band().duty_cycle,
        shortest_interval_s=shortest_s,
        interval_s=max(interval_s, shortest_s),
        neighbours=neighbours,
        # Tags keep no time slots, since they never listen.
        collision_loss=loss(max(interval_s, shortest_s)) * (1 - bool(slots) * (1 - tag_share) ** 2),
        quiet_interval_s=quiet_s,
        slotted_interval_s=max(listeners * (profile.airtime_ms(slotted_bytes) + GUARD_MS) / 1000, shortest_s),
    )
