"""Levels that no radio measured. Files and live sources are judged by these same rules."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lorafix.arrays import Flags
from lorafix.errors import listed
from lorafix.readings.columns import Readings, extremes

FEWEST_CONSTANT_LINKS = 5  # a tag in the middle of four anchors may truly reach them all alike
# A stand-in for "not heard" lies well below every real level, and is the same on many links.
STAND_IN_GAP_DB, STAND_IN_BELOW_DBM = 15.0, -99.0
SCREENED = 2_048  # of the latest live readings

NO_MINUS_SIGN = "most RSSI values are above 0 dBm, so their minus sign is missing; write -73, not 73"


def lacks_minus_sign(rssi_dbm: NDArray[Any]) -> bool:
    """A level passes 0 dBm only within arm's reach of the sender, and most links are longer."""
    return bool(2 * np.count_nonzero(rssi_dbm > 0) > np.count_nonzero(rssi_dbm))


def constant_level(readings: Readings) -> str | None:
    """What to tell the user if every link has one and the same RSSI, which says nothing of distance."""
    if not readings or np.ptp(readings.rssi_dbm) > 0 or readings.count_links() < FEWEST_CONSTANT_LINKS:
        return None
    return (
        f"every reading has the same RSSI, {readings.rssi_dbm[0]:g} dBm, so the positions mean nothing; "
        "have the firmware read the RSSI of each packet from the radio"
    )


def stand_ins(readings: Readings) -> Flags:
    """Rows with a value such as -128 or -150 where nothing was heard."""
    rssi_dbm, lowest = readings.rssi_dbm, readings.rssi_dbm.min()
    rows: Flags = rssi_dbm == lowest
    if lowest > STAND_IN_BELOW_DBM or rows.all() or rssi_dbm[~rows].min() < lowest + STAND_IN_GAP_DB:
        return np.zeros_like(rows)
    pairs = np.sort([readings.tx[rows], readings.rx[rows]], axis=0)
    return rows & (len(set(zip(*pairs.tolist(), strict=True))) >= FEWEST_CONSTANT_LINKS)


def faulty_receivers(readings: Readings) -> tuple[list[int], list[int]]:
    """The receivers whose levels all lack the minus sign, and those that give one level for every sender."""
    lowest, highest = extremes(len(readings.nodes), readings.rssi_dbm, readings.rx)
    heard = np.bincount(readings.rx, minlength=len(readings.nodes)) >= FEWEST_CONSTANT_LINKS
    flat = np.flatnonzero(heard & (lowest == highest)).tolist()
    unsigned: list[int] = np.flatnonzero(heard & (lowest > 0)).tolist()
    return unsigned, [k for k in flat if constant_level(readings.rows(readings.rx == k))]


class LevelScreen:
    """Applies these rules to live readings, judging by the latest few."""

    def __init__(self) -> None:
        self.faults: dict[str, str] = {}  # by code, as "cause; fix"
        self.useless = False  # the faults leave nothing to locate by
        self._latest: list[Readings] = []
        self._judged = self._unjudged = 0
        self._signless = False
        self._stand_in_dbm: float | None = None
        self._receivers: list[int] = []

    def passed(self, new: Readings) -> Readings:
        """Those of the new readings that are measurements."""
        self._latest.append(new)
        self._unjudged += len(new)
        if self._unjudged > self._judged // 8:
            latest = Readings.joined(self._latest).rows(slice(-SCREENED, None))
            self._latest, self._judged, self._unjudged = [latest], len(latest), 0
            self._judge(latest)
        if not self.faults and self._stand_in_dbm is None:
            return new
        unsigned = self._signless & (new.rssi_dbm > 0)
        return new.rows(~(unsigned | (new.rssi_dbm == self._stand_in_dbm) | np.isin(new.rx, self._receivers)))

    def _judge(self, latest: Readings) -> None:
        self._signless, self._receivers = lacks_minus_sign(latest.rssi_dbm), []
        constant = constant_level(latest)
        self.faults, self.useless = {}, self._signless or constant is not None
        self._stand_in_dbm = float(latest.rssi_dbm.min()) if stand_ins(latest).any() else None
        if self._signless:
            self.faults["no_minus_sign"] = NO_MINUS_SIGN
        elif constant:
            self.faults["constant_level"] = constant
        else:
            unsigned, flat = faulty_receivers(latest)
            self._receivers = unsigned + flat
            for code, receivers, fault in (
                ("no_minus_sign", unsigned, "is above 0 dBm; have its firmware write the minus sign"),
                ("constant_level", flat, "is the same; have its firmware read each packet's RSSI"),
            ):
                if receivers:
                    names = listed(latest.nodes[k] for k in receivers)
                    self.faults[code] = f"receiver {names} is left out, as every RSSI from it {fault}"
