"""What receivers do to a level, as the links show it: a floor, a ceiling, and unequal directions."""

import numpy as np

from lorafix.arrays import Flags, Floats, Indices
from lorafix.locate.graph import SWEEPS
from lorafix.locate.priors import RARE, STEP_DB, WORTH

FLOOR_QUANTILE = 0.003  # a few stray readings must not set the floor


def floor(received_dbm: Floats) -> float:
    """The level below which a pair goes unheard."""
    rank = int(FLOOR_QUANTILE * len(received_dbm))
    return float(np.partition(received_dbm, rank)[rank])


def fading(spread_db: Floats, count: Floats) -> float:
    """The variance of one reading about the mean of its link. Without repeats it passes for shadowing."""
    freedom = count - 1
    return float(freedom @ spread_db**2 / max(freedom.sum(), 1))


def asymmetry(
    size: int, tx: Indices, rx: Indices, rssi_dbm: Floats, back: Indices, variance: Floats
) -> Floats:
    """Half of what each node's transmit gain exceeds its receive gain by.

    The path is the same both ways, so rssi(i→j) - rssi(j→i) = 2 (offset_i - offset_j). Links `back - 1` and
    `back` are the two directions of a pair.
    """
    offset = np.zeros(size)
    if not len(back):
        return offset
    node, other = np.concatenate([tx[back], rx[back]]), np.concatenate([rx[back], tx[back]])
    half = (rssi_dbm[back] - rssi_dbm[back - 1]) / 2
    noise = float((variance[back] + variance[back - 1]).mean()) / 4
    signal = float(half @ half / len(half) - noise) / 2
    if signal <= 0:
        return offset
    weight = np.bincount(node, minlength=size) + noise / signal + 1e-9
    total = np.bincount(node, np.concatenate([half, -half]), size)
    for _ in range(SWEEPS):
        offset += ((total + np.bincount(node, offset[other], size)) / weight - offset) / 2
    return offset


def survivor_bias(
    received_dbm: Floats, readings: Floats, a: Indices, b: Indices, size: int, fading_db: float
) -> Floats:
    """How much too high each pair reads because the floor took its weaker packets.

    If a share p of Gaussian readings survives, their mean is σ φ(Φ⁻¹(p)) / p too high, which is close to
    σ (-ln p)^0.72. The share comes from the counts on the same nodes' strong links.
    """
    above = (received_dbm - floor(received_dbm)) / max(fading_db, 1e-6)
    strong = above > RARE
    ends = np.concatenate([a[strong], b[strong]])
    if not len(ends):
        return np.zeros(len(a))
    usual = (np.bincount(ends, np.tile(readings[strong], 2), size) + readings[strong].mean()) / (
        np.bincount(ends, minlength=size) + 1
    )
    share = np.minimum(readings / np.minimum(usual[a], usual[b]), 1)
    bias: Floats = fading_db * (-np.log(share)) ** 0.72 * np.clip(RARE - above, 0, 1)
    return bias


def saturated(received_dbm: Floats, fading_db: float) -> Flags:
    """Strong links are rare, so a pile of them at the very top is the receiver's ceiling."""
    below = received_dbm.max() - received_dbm
    pile, next_down = np.count_nonzero(below <= STEP_DB), np.count_nonzero(below <= 2 * STEP_DB)
    clipped: Flags = below <= max(STEP_DB, fading_db)
    return clipped & (2 * pile > next_down + WORTH and 2 * clipped.sum() < len(below))
