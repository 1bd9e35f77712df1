"""Finding the RSSI values in a table that no radio measured."""

from pathlib import Path

from lorafix.arrays import Flags
from lorafix.errors import InputError
from lorafix.files.blocks import Warn
from lorafix.files.text import quoted
from lorafix.readings import levels
from lorafix.readings.columns import Readings
from lorafix.readings.reading import is_measurement


def measured(readings: Readings, name: Path | str, warn: Warn) -> Readings:
    """The readings without the rows that hold no measurement. Raises InputError if the rest say nothing."""
    total = len(readings)
    readings = _without(readings, ~is_measurement(readings.rssi_dbm), warn, total)
    if not readings:
        raise InputError(f"{name}: every RSSI is 0 or -200, which stand for no measurement")
    if levels.lacks_minus_sign(readings.rssi_dbm):
        raise InputError(f"{name}: {levels.NO_MINUS_SIGN}")
    readings = _without(readings, levels.stand_ins(readings), warn, total)
    if problem := levels.constant_level(readings):
        raise InputError(f"{name}: {problem}")
    unsigned, flat = levels.faulty_receivers(readings)  # one receiver's firmware may differ from the rest
    if unsigned:
        raise InputError(
            f"{name}: every RSSI from receiver {quoted(readings.nodes[unsigned[0]])} is above 0 dBm, so the "
            "minus sign is missing; write -73, not 73"
        )
    for k in flat:
        own = readings.rx == k
        warn(
            f"receiver {quoted(readings.nodes[k])} gives {readings.rssi_dbm[own][0]:g} dBm for every sender, "
            f"so its {own.sum():,} readings were left out; have its firmware read each packet's RSSI."
        )
        readings = readings.rows(~own)
    if not readings:
        raise InputError(f"{name}: each receiver gives the same RSSI for every sender; mend their firmware")
    return readings


def _without(readings: Readings, rows: Flags, warn: Warn, total: int) -> Readings:
    if not rows.any():
        return readings
    values = " or ".join(f"{value:zg}" for value in sorted(set(readings.rssi_dbm[rows].tolist())))
    warn(
        f"{rows.sum():,} of {total:,} readings were left out: an RSSI of {values} stands for no measurement."
    )
    return readings.rows(~rows)
