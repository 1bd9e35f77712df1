"""The part of a file that tells where each node is now."""

from collections.abc import Container

import numpy as np

from lorafix.arrays import Flags, Floats
from lorafix.readings.columns import Readings, extremes
from lorafix.track.changes import ODD_DB, PACKET_S, Noise, fading_db, find_moves

SAMPLE = 400_000  # the most readings that one pass looks at
SMALLEST_SAMPLE, SAMPLE_PER_NODE = 100_000, 1_000  # a site of few nodes needs fewer
DRIFT_SHOWS_S = 3600.0  # a shorter file leaves no time for drift to look like a move
FIRST_PACKETS = 16  # after a shift, that show whether it was sudden


def last_stays(readings: Readings, anchors: Container[str]) -> tuple[Readings, dict[str, float]]:
    """The readings since each node's last move, and from when each node that moved was at its last place.

    Every node keeps some readings: if all its peers have moved since, those from its own last place.
    """
    size, time_s = len(readings.nodes), readings.time_s
    if not len(readings) or np.ptp(time_s) < PACKET_S:
        return readings, {}
    fixed = np.array([name in anchors for name in readings.nodes])
    arrived_s, _ = extremes(size, time_s, readings.tx, readings.rx)
    since_s, suspects, noise = np.full(size, -np.inf), ~fixed, None
    current = readings
    while suspects.any():  # each pass finds a node's plainest move, and the next looks after that
        sample = _sample(current, suspects)
        noise = noise or Noise(fading_db(sample, Noise().fading_db))
        moves = _moves(sample, suspects, fixed, np.maximum(arrived_s, since_s), np.isfinite(since_s), noise)
        since_s[list(moves)] = list(moves.values())
        suspects = np.isin(np.arange(size), list(moves))
        if suspects.any():
            current = current.rows(current.time_s >= np.maximum(since_s[current.tx], since_s[current.rx]))
    if current is readings:
        return readings, {}

    sender_there, receiver_there = time_s >= since_s[readings.tx], time_s >= since_s[readings.rx]
    alone = np.bincount(np.concatenate([current.tx, current.rx]), minlength=size) == 0
    kept = (sender_there | alone[readings.rx]) & (receiver_there | alone[readings.tx])
    moved = {readings.nodes[k]: float(since_s[k]) for k in np.flatnonzero(np.isfinite(since_s)).tolist()}
    return readings.rows(kept), moved


def absent(readings: Readings, anchors: Container[str]) -> set[str]:
    """The listeners, other than anchors, that were not there when most were. Their silence means nothing."""
    size = len(readings.nodes)
    first_s, last_s = extremes(size, readings.time_s, readings.tx, readings.rx)
    listens = np.flatnonzero(np.bincount(readings.rx, minlength=size))
    first_s, last_s = first_s[listens], last_s[listens]
    present = np.searchsorted(np.sort(first_s), first_s, "right") - np.searchsorted(np.sort(last_s), first_s)
    busiest_s = first_s[present.argmax()] if len(listens) else 0
    missing = listens[(first_s > busiest_s) | (last_s < busiest_s)]
    return {name for k in missing.tolist() if (name := readings.nodes[k]) not in anchors}


def _moves(
    readings: Readings, suspects: Flags, anchors: Flags, since_s: Floats, moving: Flags, noise: Noise
) -> dict[int, float]:
    """When each suspect that moved came to its new place.

    Over hours a shift could be drift. Such a shift counts if it is as plain in the first packets after it.
    """
    plain = possible = find_moves(readings, suspects, anchors, since_s, moving, noise)
    if len(readings) and np.ptp(readings.time_s) > DRIFT_SHOWS_S:
        possible = find_moves(readings, suspects, anchors, since_s, moving, noise._replace(drift_s=np.inf))
    arrivals_s = {}
    for node, about_s in (dict(zip(*possible, strict=True)) | dict(zip(*plain, strict=True))).items():
        own = readings.rows((readings.tx == node) | (readings.rx == node))
        arrival_s, only = _arrival_s(own, about_s), np.arange(len(suspects)) == node
        if node not in plain.nodes:
            later_s = np.unique(
                own.time_s[(own.time_s >= arrival_s) & ((own.tx == node) | (node not in own.tx))]
            )
            until_then = own.rows(own.time_s <= later_s[:FIRST_PACKETS].max(initial=arrival_s))
            if not len(find_moves(until_then, only, anchors, since_s, moving, noise).nodes):
                continue
        arrivals_s[int(node)] = arrival_s
    return arrivals_s


def _arrival_s(own: Readings, about_s: float) -> float:
    """The time from which one node's readings are nearer their later means than their earlier ones."""
    own = own.rows(np.argsort(own.time_s, kind="stable"))
    _, link = np.unique(own.tx.astype(np.int64) * len(own.nodes) + own.rx, return_inverse=True)
    level_dbm, after = own.level_dbm, own.time_s >= about_s
    misfits = []
    for part in (~after, after):
        count = np.bincount(link, part)
        mean_dbm = np.bincount(link, level_dbm * part) / count.clip(1)
        misfits.append(np.where(count[link] > 0, abs(level_dbm - mean_dbm[link]), ODD_DB))
    starts = np.flatnonzero(np.diff(own.time_s)) + 1
    return float(own.time_s[starts[np.cumsum(misfits[0] - misfits[1])[starts - 1].argmin()]])


def _sample(readings: Readings, suspects: Flags) -> Readings:
    """Of the suspects' readings: all the latest of each sender, and an even share of the older ones."""
    rows = np.flatnonzero(suspects[readings.tx] | suspects[readings.rx])
    tx, time_s, size = readings.tx[rows], readings.time_s[rows], len(readings.nodes)
    if (share := min(SAMPLE, SMALLEST_SAMPLE + SAMPLE_PER_NODE * size) / max(len(rows), 1)) < 1:
        first_s, last_s = extremes(size, time_s, tx)
        age = (last_s[tx] - time_s) / (last_s - first_s).clip(PACKET_S)[tx]
        rows = rows[(age < share / 4) | (np.random.default_rng(0).random(len(rows)) < share * 3 / 4)]
    link = readings.tx[rows].astype(np.int64) * size + readings.rx[rows]
    return readings.rows(np.sort(link << 32 | rows) & 0xFFFF_FFFF)  # link by link, which is quicker to search
