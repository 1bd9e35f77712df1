"""From single readings to one robust average for each directed link."""

import numpy as np

from lorafix.arrays import Flags, Floats, Indices
from lorafix.locate.graph import SWEEPS
from lorafix.locate.priors import RARE, STEP_DB
from lorafix.locate.types import Links
from lorafix.readings.columns import Readings

STEPS_PER_DB = 1 << 20  # a link and its reading share one integer, so that one sort groups and ranks them


def average(readings: Readings, *, transmits: Flags | None = None, listens: Flags | None = None) -> Links:
    """The winsorised mean of each link, whatever the order of the readings. A NaN reading is left out.

    By default a node transmits if it appears in `tx`, and listens if it appears in `rx`.
    """
    nodes, size = readings.nodes, len(readings.nodes)
    readings = readings.rows((readings.tx != readings.rx) & np.isfinite(readings.rssi_dbm))
    tx, rx, rssi_dbm = readings.tx.astype(np.int64), readings.rx.astype(np.int64), readings.level_dbm
    power_db = np.full(size, -np.inf)
    np.maximum.at(power_db, tx, readings.power_db)
    if readings.adaptive_power.any():
        rssi_dbm = rssi_dbm - _packet_power_db(readings)

    lowest_dbm = np.floor(rssi_dbm.min(initial=0))
    steps = np.rint((rssi_dbm - lowest_dbm) * STEPS_PER_DB).astype(np.int64)
    bits = int(steps.max(initial=0)).bit_length()
    packed = np.sort((tx * size + rx) << bits | steps)
    keys, values = packed >> bits, (packed & (1 << bits) - 1) / STEPS_PER_DB + lowest_dbm
    first = np.flatnonzero(np.diff(keys, prepend=-1))
    count = np.diff(first, append=len(keys))
    mean, spread = _winsorised(values, first, count)
    link_tx, link_rx = (end.astype(np.intp) for end in np.divmod(keys[first], max(size, 1)))
    return Links(
        nodes=tuple(nodes),
        tx=link_tx,
        rx=link_rx,
        rssi_dbm=mean,
        count=count.astype(float),
        spread_db=spread,
        transmits=np.bincount(link_tx, minlength=size) > 0 if transmits is None else transmits,
        listens=np.bincount(link_rx, minlength=size) > 0 if listens is None else listens,
        power_db=np.where(np.isfinite(power_db), power_db, 0.0),
        adaptive=np.bincount(tx, readings.adaptive_power, size) > 0,
    )


def _packet_power_db(readings: Readings) -> Floats:
    """For each reading, what its packet was sent with over its sender's mean, if the sender does not say.

    Otherwise a gateway that hears only the loud packets would seem nearer than it is.
    """
    adaptive = readings.rows(readings.adaptive_power)
    tx, level_dbm = adaptive.tx.astype(np.int64), adaptive.level_dbm
    moment = np.unique(adaptive.time_s, return_inverse=True)[1]
    link, packet = (
        np.unique(tx * (key.max() + 1) + key, return_inverse=True)[1] for key in (adaptive.rx, moment)
    )

    def means(group: Indices, values: Floats) -> Floats:
        return np.take(np.bincount(group, values) / np.bincount(group).clip(1), group)

    own_db = np.zeros(len(tx))
    for _ in range(SWEEPS):
        own_db = means(packet, level_dbm - means(link, level_dbm - own_db))
    power_db = np.zeros(len(readings))
    power_db[readings.adaptive_power] = own_db - means(tx, own_db)
    return power_db


def _winsorised(values: Floats, first: Indices, count: Indices) -> tuple[Floats, Floats]:
    """Mean and standard deviation of each sorted run, once clipped at RARE interquartile ranges."""
    last, quarter = first + count - 1, (count - 1) // 4
    median = (values[first + (count - 1) // 2] + values[first + count // 2]) / 2
    own = values[last - quarter] - values[first + quarter]
    usual = max(float(np.median(own[count > 1])) if (count > 1).any() else 0.0, STEP_DB)
    # With under five readings, a link's own quartiles are its extremes.
    limit = np.repeat(RARE * np.maximum(own * (quarter > 0), usual), count)
    deviation = (values - np.repeat(median, count)).clip(-limit, limit)
    shift = np.add.reduceat(deviation, first) / count
    scatter = np.maximum(np.add.reduceat(deviation**2, first) - count * shift**2, 0)
    return median + shift, np.sqrt(scatter / np.maximum(count - 1, 1))
